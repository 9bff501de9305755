"""Store assignment: INSERT's implicit cast, which refuses to change a value.

It is CAST, followed by a check of each pair of types for which CAST can give another value.
Rounding to a decimal's scale, or to the nearest float or double, does not count as a change.
"""

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore.arrow.vectors import as_list
from colstore.errors import QueryError, located
from colstore.expr.compute import text
from colstore.expr.compute.casts import cast_values, relayout
from colstore.expr.walk import describe_type
from colstore.types.storage import member_of, plain_type


def assign(values: pa.Array, column: str, *, type: pa.DataType) -> pa.Array:
    """The values as the type of the column that they go into."""
    with located(f"the column {column!r}"):
        result = cast_values(values, type=type)
        _check(relayout(values, plain_type(values.type)), result)
    return result


def _check(given: pa.Array, result: pa.Array) -> None:
    if given.type == result.type or given.null_count == len(given):
        return
    if types.is_struct(given.type):
        for number in range(given.type.num_fields):
            _check(member_of(given, number), member_of(result, number))
    elif types.is_nested(given.type):
        _check(as_list(given).flatten(), as_list(result).flatten())
    else:
        wrong = pc.and_(
            pc.is_valid(given), pc.or_kleene(pc.is_null(result), _changed(given, result))
        )
        if (at := pc.index(wrong, True).as_py()) >= 0:
            raise QueryError(
                f"{_shown(given, at)} would be stored in {describe_type(result.type)} as "
                f"{_shown(result, at)}; write a CAST, or SET colstore.insert.strict=false"
            )


def _changed(given: pa.Array, result: pa.Array) -> pa.Array | bool:
    """Which of the results that are not NULL differ from what was given."""
    source, target = given.type, result.type
    if types.is_floating(target):
        return pc.and_not(pc.is_inf(result.cast(pa.float64())), _is_infinite(given))
    if types.is_string(source):
        return _misread(given, result)
    if types.is_floating(source) and types.is_integer(target):
        # The greatest bigint is no double: 2**63 saturates to it, and converts back unchanged.
        limit = 2.0 ** (target.bit_width - types.is_signed_integer(target))
        doubles = given.cast(pa.float64())
        differs = pc.not_equal(result.cast(pa.float64(), safe=False), doubles)
        return pc.or_(differs, pc.greater_equal(doubles, limit))
    drops_a_part = (
        types.is_boolean(target)
        or types.is_date(target)
        or (types.is_decimal(source) and types.is_integer(target))
        or (types.is_binary(source) and types.is_string(target))
    )
    if drops_a_part and types.is_float16(source):
        given = given.cast(pa.float32())
    return drops_a_part and pc.not_equal(cast_values(result, type=given.type), given).fill_null(
        True
    )


def _is_infinite(given: pa.Array) -> pa.Array | bool:
    if types.is_string(given.type):
        return pc.match_substring(given, "inf", ignore_case=True)
    return types.is_floating(given.type) and pc.is_inf(given.cast(pa.float64()))


def _misread(texts: pa.Array, result: pa.Array) -> pa.Array | bool:
    if types.is_boolean(result.type):  # CAST makes any text true, even 'false'.
        return pc.not_equal(pc.ascii_lower(texts), "true")
    if types.is_integer(result.type):
        return pc.match_substring_regex(texts, r"\.0*[1-9]")
    return types.is_temporal(result.type) and text.misread_times(texts, result.type)


def _shown(values: pa.Array, at: int) -> str:
    if not values[at].is_valid:
        return "NULL"
    if types.is_string(values.type) or types.is_binary(values.type):
        return f"{values[at].as_py()!r:.60}"
    return str(cast_values(values.slice(at, 1), type=pa.string())[0])
