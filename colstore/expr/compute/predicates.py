"""Comparisons and IN. NaN equals itself and is above everything; the two zeros are equal."""

import functools
import math
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow import buffers
from colstore.arrow.buffers import Mask
from colstore.arrow.vectors import array_of, booleans_of, mask_of, numbers_of, strings_of
from colstore.errors import QueryError
from colstore.expr.compute import decimals
from colstore.expr.compute.choices import look_up
from colstore.expr.compute.values import Value, null_unless
from colstore.kernels.expr import match

MIRRORED = {"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<=", "<=>": "<=>"}
NEGATED = {"=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_KERNELS = {
    "=": pc.equal,
    "!=": pc.not_equal,
    "<": pc.less,
    "<=": pc.less_equal,
    ">": pc.greater,
    ">=": pc.greater_equal,
}
_UFUNCS = {
    "=": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
# NumPy compares these faster than Arrow does, and starts much sooner.
_WHOLE = frozenset(type.id for type in (pa.int32(), pa.int64(), pa.date32(), pa.timestamp("s")))
_TEXT = frozenset({pa.string().id, pa.binary().id})
# Up to this many members, comparing with each is faster than hashing.
_FEW_MEMBERS = 8
_TABLE_BYTES_PER_ROW = 16


def compare(operator: str, left: Value, right: Value) -> pa.Array:
    """Compare values of one type, of which at least one is an array and neither a NULL scalar."""
    if isinstance(left, pa.Scalar):
        return compare(MIRRORED[operator], right, left)
    type = left.type
    if type.id in _WHOLE and right.type == type:
        return array_of(_compare_whole(operator, left, right), pa.bool_(), left, right)
    if pa.types.is_decimal128(type):
        return decimals.compare(operator, left, right)
    if pa.types.is_floating(type):
        return _compare_floats(operator, left, right)
    if type.id in _TEXT and operator in ("=", "!=") and isinstance(right, pa.Scalar):
        same = match_texts(match.equals_any, left, pa.repeat(right, 1))
        return same if operator == "=" else pc.invert(same)
    return _KERNELS[operator](left, right)


def holds(operator: str, left: pa.Array, right: Value, null: bool) -> Mask:
    """`compare` as a NumPy mask, with `null` for NULL."""
    has_nulls = left.null_count or (isinstance(right, pa.Array) and right.null_count)
    if left.type.id in _WHOLE and right.type == left.type and not has_nulls:
        return _compare_whole(operator, left, right)
    return mask_of(compare(operator, left, right), null)


def _compare_whole(operator: str, left: pa.Array, right: Value) -> Mask:
    if isinstance(right, pa.Scalar):
        other = right.as_py() if pa.types.is_integer(right.type) else right.value
    else:
        other = numbers_of(right)
    found: Mask = _UFUNCS[operator](numbers_of(left), other)
    return found


def null_safe_equal(left: pa.Array, right: pa.Array) -> pa.Array:
    """`<=>`: NULL equals NULL, and nothing else."""
    return pc.coalesce(compare("=", left, right), pc.and_(pc.is_null(left), pc.is_null(right)))


def is_in(values: pa.Array, members: pa.ListScalar) -> pa.Array:
    """IN: where nothing matches, a NULL member makes the answer NULL."""
    known = members.values.drop_null()
    if values.type.id in _TEXT and len(known) <= _FEW_MEMBERS:
        found = match_texts(match.equals_any, values, known)
    elif not len(known):
        found = booleans_of(np.zeros((len(values) + 7) // 8, np.uint8), len(values), values)
    elif len(known) > 2 and (tabulated := _in_narrow_range(values, known)) is not None:
        found = tabulated
    elif len(known) <= _FEW_MEMBERS:
        found = functools.reduce(pc.or_, [compare("=", values, member) for member in known])
    else:
        found = pc.is_in(canonical(values), value_set=canonical(known))
        found = null_unless(found, pc.is_valid(values)) if values.null_count else found
    return null_unless(found, found) if len(known) < len(members) else found


def canonical(values: pa.Array) -> pa.Array:
    """Floats with one zero and one NaN, so that equal values have equal bits."""
    if not pa.types.is_floating(values.type):
        return values
    zero, nan = pa.scalar(0.0, values.type), pa.scalar(math.nan, values.type)
    return pc.if_else(pc.is_nan(values), nan, pc.add(values, zero))


def extreme(operator: str, *columns: pa.Array) -> pa.Array:
    """greatest (for ">") or least (for "<"), which are NULL if any argument is."""
    return functools.reduce(lambda a, b: pc.if_else(compare(operator, b, a), b, a), columns)


def _in_narrow_range(values: pa.Array, members: pa.Array) -> pa.Array | None:
    """IN by a table of flags, for integers or dates that lie close together."""
    if not (pa.types.is_integer(values.type) or pa.types.is_date(values.type)):
        return None
    keys = numbers_of(members)
    least = keys.min()
    span = int(keys.max()) - int(least)
    if span > _TABLE_BYTES_PER_ROW * len(values):
        return None
    table = np.zeros(span + 2, np.bool_)
    table[(keys - least).view(f"u{keys.itemsize}")] = True
    return look_up(table, numbers_of(values) - least, values)


def match_texts(kernel: Callable[..., object], values: pa.Array, texts: pa.Array) -> pa.Array:
    """Run a kernel that sets the bit of each value that some constant texts match."""
    bits = buffers.empty((len(values) + 7) // 8)
    bits[:] = 0
    kernel(*strings_of(values), *strings_of(texts), bits)
    return booleans_of(bits, len(values), values)


def _compare_floats(operator: str, left: pa.Array, right: Value) -> pa.Array:
    if operator in (">", ">=", "!="):
        return pc.invert(_compare_floats(NEGATED[operator], left, right))
    ordinary = _KERNELS[operator](left, right)
    if isinstance(right, pa.Scalar) and not math.isnan(right.as_py()):
        return ordinary
    top = pc.is_nan(right)
    if operator != "<=":
        top = (pc.and_ if operator == "=" else pc.and_not)(top, pc.is_nan(left))
    return pc.or_(ordinary, top)


def assert_true(tests: pa.Array) -> pa.Array:
    if tests.true_count < len(tests):
        raise QueryError("assert_true: the assertion failed")
    return pa.nulls(len(tests))


def only_row(values: pa.Array, counts: pa.Array) -> pa.Array:
    """A correlated scalar subquery's values, given how many rows it has for each."""
    if pc.max(counts).as_py() > 1:
        raise QueryError("a scalar subquery gave more than one row; aggregate it")
    return values
