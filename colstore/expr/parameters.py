"""What functions take. A parameter checks one argument, and converts it as Hive does."""

from collections.abc import Callable
from typing import TypeAlias

import pyarrow as pa
from pyarrow import types

from colstore.errors import QueryError
from colstore.expr.compute.date_patterns import parse_pattern
from colstore.expr.compute.patterns import compile_regex
from colstore.expr.compute.text import parse_loose_dates
from colstore.expr.tree import Call, Expr, Literal, literal
from colstore.expr.typing import (
    cast,
    is_bytes,
    is_moment,
    is_number,
    working_type,
)
from colstore.expr.walk import describe_type
from colstore.types import variants
from colstore.types.storage import is_any_list, plain_type

Parameter: TypeAlias = Callable[[Expr], Expr]


def wrong_type(arg: Expr, wanted: str) -> QueryError:
    return QueryError(f"expected {wanted}, not {describe_type(arg.type)}")


def plain(arg: Expr) -> Expr:
    """Anything, in a plain layout."""
    return cast(arg, plain_type(arg.type))


def boolean(arg: Expr) -> Expr:
    return _one_of(arg, types.is_boolean, pa.bool_(), "a boolean")


def integer(arg: Expr) -> Expr:
    return _one_of(arg, types.is_integer, pa.int32(), "an integer")


def bigint(arg: Expr) -> Expr:
    return _one_of(arg, types.is_integer, pa.int64(), "an integer")


def whole(arg: Expr) -> Expr:
    """An integer, of at least 32 bits."""
    narrow = types.is_integer(type := working_type(arg.type)) and type.bit_width <= 32
    return integer(arg) if narrow else bigint(arg)


def number(arg: Expr) -> Expr:
    """Any number; a string or a bare NULL counts as a double."""
    type = working_type(arg.type)
    if types.is_decimal256(type):
        raise QueryError("cannot compute with more than 38 digits; cast to double or decimal(38)")
    return cast(arg, type) if is_number(type) else double(arg)


def double(arg: Expr) -> Expr:
    return _one_of(arg, lambda t: is_number(t) or types.is_string(t), pa.float64(), "a number")


def string(arg: Expr) -> Expr:
    if types.is_boolean(plain_type(arg.type)):
        return Call("lower", (cast(arg, pa.string()),), pa.string())
    return _one_of(arg, lambda t: not types.is_nested(t), pa.string(), "a string")


def text(arg: Expr) -> Expr:
    """A string, and nothing that would only convert to one."""
    return _one_of(arg, types.is_string, pa.string(), "a string")


def integer_or_string(arg: Expr) -> Expr:
    return text(arg) if types.is_string(plain_type(arg.type)) else integer(arg)


def text_in_capitals(arg: Expr) -> Expr:
    """A string, for the functions to which a boolean is TRUE or FALSE, as it is to CAST."""
    return cast(arg, pa.string()) if types.is_boolean(plain_type(arg.type)) else string(arg)


def json_text(arg: Expr) -> Expr:
    """A string, or a VARIANT as its JSON."""
    is_variant = variants.has_layout(plain_type(arg.type))
    return Call("variant_json", (plain(arg),), pa.string()) if is_variant else string(arg)


def binary(arg: Expr) -> Expr:
    return _one_of(arg, lambda t: is_bytes(t) or types.is_string(t), pa.binary(), "a string")


def string_or_binary(arg: Expr) -> Expr:
    return binary(arg) if is_bytes(plain_type(arg.type)) else string(arg)


def bigint_or_binary(arg: Expr) -> Expr:
    return bigint(arg) if is_number(plain_type(arg.type)) else binary(arg)


def strings(arg: Expr) -> Expr:
    """A string or an array of strings."""
    return cast(arg, pa.list_(pa.string())) if is_any_list(plain_type(arg.type)) else string(arg)


def regex(arg: Expr) -> Expr:
    return _checked_pattern(arg, compile_regex)


def date_pattern(arg: Expr) -> Expr:
    return _checked_pattern(arg, parse_pattern)


def moment_or_string(arg: Expr) -> Expr:
    if is_moment(plain_type(arg.type)):
        return plain(arg)
    return _one_of(arg, types.is_string, pa.string(), "a date or timestamp")


def date(arg: Expr) -> Expr:
    """The day of a date or timestamp, or the date that a string begins with."""
    value = moment_or_string(arg)
    if not types.is_string(value.type):
        return cast(value, pa.date32())
    if isinstance(value, Literal):
        return Literal(parse_loose_dates(pa.repeat(value.value, 1))[0])
    return Call("to_date", (value,), pa.date32())


def timestamp(arg: Expr) -> Expr:
    """In milliseconds. A string that only begins with a date is that day's midnight."""
    value, type = moment_or_string(arg), pa.timestamp("ms")
    floored = Call("floor_timestamp", (value,), type)
    if types.is_string(value.type):
        return Call("coalesce", (floored, cast(date(value), type)), type)
    return floored


def clock(arg: Expr) -> Expr:
    """What has a time of day. In Hive a date has none."""
    type = plain_type(arg.type)
    if types.is_date(type):
        return literal(None, pa.string())
    return plain(arg) if types.is_time(type) else moment_or_string(arg)


def array(arg: Expr) -> Expr:
    if not is_any_list(plain_type(arg.type)):
        raise wrong_type(arg, "an array")
    return plain(arg)


def collection(arg: Expr) -> Expr:
    """An array or a map."""
    if types.is_null(arg.type):
        return cast(arg, pa.list_(pa.string()))
    return plain(arg) if types.is_map(plain_type(arg.type)) else array(arg)


def _one_of(
    arg: Expr, accepts: Callable[[pa.DataType], bool], type: pa.DataType, wanted: str
) -> Expr:
    if arg.type != type and not types.is_null(arg.type) and not accepts(plain_type(arg.type)):
        raise wrong_type(arg, wanted)
    return cast(arg, type)


def _checked_pattern(arg: Expr, check: Callable[[str], object]) -> Expr:
    pattern = string(arg)
    if isinstance(pattern, Literal) and pattern.value.is_valid:
        check(pattern.value.as_py())
    return pattern
