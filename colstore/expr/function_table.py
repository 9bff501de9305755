"""Every operator and function: how its call is bound, and what computes it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.expr import operators, parameters, signatures
from colstore.expr.compute import (
    arithmetic,
    arrow_functions,
    assignment,
    casts,
    date_patterns,
    dates,
    delimited,
    json_paths,
    masks,
    nested,
    patterns,
    predicates,
    printf,
    spellings,
    strings,
    text,
    time_zones,
    widths,
)
from colstore.expr.compute.decimals import Rounding
from colstore.expr.compute.values import Value
from colstore.expr.parameters import (
    bigint,
    bigint_or_binary,
    binary,
    boolean,
    clock,
    collection,
    date,
    date_pattern,
    double,
    integer,
    json_text,
    moment_or_string,
    number,
    plain,
    regex,
    string,
    string_or_binary,
    text_in_capitals,
    timestamp,
    whole,
)
from colstore.expr.signatures import Binder, takes
from colstore.expr.tree import Expr
from colstore.expr.typing import is_number
from colstore.types.storage import plain_type

BOOLEAN, INT, BIGINT, DOUBLE = pa.bool_(), pa.int32(), pa.int64(), pa.float64()
STRING, BINARY = pa.string(), pa.binary()


@dataclass(frozen=True)
class Function:
    """`run` takes one array for each argument, all of one length and none empty, except that:"""

    bind: Binder | None
    """None where only a dedicated builder makes the call."""
    run: Callable[..., pa.Array] | None = None
    """None where binding leaves another function, or the evaluator does the work itself."""
    fixed: tuple[int, ...] = ()
    """These arguments come as Python values; rows that differ in them are run apart."""
    scalars: bool = False
    """Constant arguments come as scalars, but at least one argument is an array."""
    typed: bool = False
    """The result's type comes as the keyword `type`."""
    strict: bool = True
    """The result is NULL wherever an argument is, so `run` never sees a NULL constant."""
    width: Callable[..., float] | None = None
    """If it can make rows much wider: its result's bytes, from their number and the arguments."""


def _calculate(operator: str, left: Value, right: Value, *, type: pa.DataType) -> pa.Array:
    if pa.types.is_temporal(type):
        return dates.calculate(operator, left, right)
    return arithmetic.calculate(operator, left, right, type=type)


def _hash(version: int, *columns: pa.Array) -> pa.Array:
    from colstore.expr.hive_hash import hive_hash

    return hive_hash(list(columns), version)


def _format_number(numbers: pa.Array, style: int | str) -> pa.Array:
    if isinstance(style, str):
        return printf.format_by_pattern(numbers, style)
    return spellings.format_number(numbers, style)


def _bind_trunc(name: str, args: Sequence[Expr]) -> Expr:
    if args and is_number(plain_type(args[0].type)):
        return operators.round_to("truncate", args)
    return takes(date, string, gives=STRING)(name, args)


def _padding(on_left: bool) -> Function:
    signature = takes(text_in_capitals, integer, text_in_capitals)
    return Function(signature, partial(strings.pad, on_left), (1, 2), width=widths.of_padding)


def _of_double(run: Callable[..., pa.Array]) -> Function:
    return Function(takes(double), run)


def _of_string(run: Callable[..., pa.Array], gives: pa.DataType = STRING) -> Function:
    return Function(takes(string, gives=gives), run)


_LOGIC = {
    **{
        name: Function(signatures.comparison, partial(predicates.compare, name), scalars=True)
        for name in predicates.NEGATED
    },
    "<=>": Function(signatures.comparison, predicates.null_safe_equal, strict=False),
    "in": Function(signatures.membership, predicates.is_in, scalars=True),
    "and": Function(signatures.connective),
    "or": Function(signatures.connective),
    "not": Function(takes(boolean), pc.invert),
    "isnull": Function(takes(plain, gives=BOOLEAN), pc.is_null, strict=False),
    "isnotnull": Function(takes(plain, gives=BOOLEAN), pc.is_valid, strict=False),
    "case": Function(signatures.case),
    "if": Function(signatures.if_else),
    "coalesce": Function(signatures.coalesce),
    "nvl": Function(signatures.coalesce),
    "nullif": Function(signatures.nullif),
    "greatest": Function(signatures.extreme, partial(predicates.extreme, ">")),
    "least": Function(signatures.extreme, partial(predicates.extreme, "<")),
    "cast": Function(None, casts.cast_values, typed=True),
    "pyarrow": Function(None, arrow_functions.call_arrow, (0, 1), scalars=True, strict=False),
    "only_row": Function(None, predicates.only_row, strict=False),
    "assert_true": Function(takes(boolean, gives=pa.null()), predicates.assert_true, strict=False),
    "assign": Function(None, assignment.assign, (1,), typed=True),
}

_NUMBERS = {
    **{
        name: Function(operators.arithmetic, partial(_calculate, name), scalars=True, typed=True)
        for name in "+-*/%"
    },
    "div": Function(takes(bigint, bigint), arithmetic.integer_divide, scalars=True),
    "pmod": Function(operators.pmod, arithmetic.positive_modulo, typed=True),
    "&": Function(operators.bitwise, pc.bit_wise_and, scalars=True),
    "|": Function(operators.bitwise, pc.bit_wise_or, scalars=True),
    "^": Function(operators.bitwise, pc.bit_wise_xor, scalars=True),
    "~": Function(operators.bitwise, pc.bit_wise_not),
    "shiftleft": Function(takes(whole, integer), partial(arithmetic.shift, np.left_shift)),
    "shiftright": Function(takes(whole, integer), partial(arithmetic.shift, np.right_shift)),
    "shiftrightunsigned": Function(
        takes(whole, integer), partial(arithmetic.shift, arithmetic.shift_in_zeros)
    ),
    "factorial": Function(takes(integer, gives=BIGINT), spellings.factorial),
    "negative": Function(operators.negative, partial(arithmetic.checked, pc.negate_checked, "-")),
    "positive": Function(signatures.converted(plain)),
    "abs": Function(operators.absolute, partial(arithmetic.checked, pc.abs_checked, "abs")),
    "sign": Function(operators.sign, arithmetic.sign, typed=True),
    **{
        name: Function(operators.round_to, partial(arithmetic.round_to, mode), (1,), typed=True)
        for name, mode in (("round", Rounding.HALF_UP), ("bround", Rounding.HALF_EVEN))
    },
    **{
        name: Function(operators.round_whole, partial(arithmetic.round_whole, mode), typed=True)
        for name, mode in (("floor", Rounding.FLOOR), ("ceil", Rounding.CEILING))
    },
    "pow": Function(takes(double, double), pc.power, scalars=True),
    "sqrt": _of_double(arithmetic.square_root),
    "exp": _of_double(pc.exp),
    "log": Function(takes(double, double, optional=1), arithmetic.log),
    **{
        name: _of_double(partial(arithmetic.logarithm, getattr(pc, name)))
        for name in ("ln", "log2", "log10")
    },
    **{
        name: _of_double(partial(arithmetic.elementwise, getattr(np, name)))
        for name in ("sin", "cos", "tan", "asin", "acos", "atan", "degrees", "radians", "cbrt")
    },
    "pi": Function(signatures.constant(math.pi)),
    "e": Function(signatures.constant(math.e)),
    "truncate": Function(None, partial(arithmetic.round_to, Rounding.DOWN), (1,), typed=True),
    "rand": Function(signatures.rand),
    "uuid": Function(signatures.uuid, spellings.uuid),
    "hash": Function(takes(plain, gives=INT, repeated=True), partial(_hash, 1), strict=False),
    "murmur_hash": Function(
        takes(plain, gives=INT, repeated=True), partial(_hash, 2), strict=False
    ),
}

_STRINGS = {
    "like": Function(takes(string, string, gives=BOOLEAN), patterns.like, (1,)),
    "rlike": Function(takes(string, regex, gives=BOOLEAN), patterns.rlike, (1,)),
    "regexp_replace": Function(
        takes(string, regex, string), patterns.regexp_replace, (1, 2), width=widths.of_replacement
    ),
    "regexp_extract": Function(
        takes(string, regex, integer, optional=1), patterns.regexp_extract, (1, 2)
    ),
    "split": Function(takes(text_in_capitals, regex, gives=pa.list_(STRING)), patterns.split, (1,)),
    "length": Function(takes(string_or_binary, gives=INT), strings.length),
    "octet_length": Function(takes(string_or_binary, gives=INT), pc.binary_length),
    "upper": _of_string(partial(strings.recase, pc.ascii_upper, str.upper)),
    "lower": _of_string(partial(strings.recase, pc.ascii_lower, str.lower)),
    "initcap": _of_string(strings.initcap),
    "trim": _of_string(partial(pc.ascii_trim, characters=" ")),
    "ltrim": _of_string(partial(pc.ascii_ltrim, characters=" ")),
    "rtrim": _of_string(partial(pc.ascii_rtrim, characters=" ")),
    "reverse": _of_string(pc.utf8_reverse),
    "ascii": _of_string(strings.first_byte, INT),
    "lpad": _padding(on_left=True),
    "rpad": _padding(on_left=False),
    "substr": Function(
        takes(string_or_binary, integer, integer, optional=1), strings.substr, (1, 2)
    ),
    "substring_index": Function(takes(string, string, integer), strings.substring_index, (1, 2)),
    "concat": Function(signatures.concat, strings.concat, scalars=True, width=widths.of_all),
    "concat_ws": Function(
        takes(string, parameters.strings, repeated=True),
        strings.concat_ws,
        strict=False,
        width=widths.of_all,
    ),
    "instr": Function(
        takes(text_in_capitals, text_in_capitals, gives=INT), strings.instr, scalars=True
    ),
    "locate": Function(
        takes(text_in_capitals, text_in_capitals, integer, gives=INT, optional=1),
        strings.locate,
        (2,),
    ),
    "replace": Function(
        takes(string, string, string), strings.replace, scalars=True, width=widths.of_replacement
    ),
    "translate": Function(takes(string, string, string), strings.translate, (1, 2)),
    "repeat": Function(takes(string, integer), strings.repeat, width=widths.of_repeat),
    "space": Function(takes(integer, gives=STRING), strings.space, width=widths.of_space),
    "md5": Function(takes(binary, gives=STRING), partial(strings.digest, "md5")),
    "sha1": Function(takes(binary, gives=STRING), partial(strings.digest, "sha1")),
    "sha2": Function(takes(binary, integer, gives=STRING), strings.sha2, (1,)),
    "crc32": Function(takes(binary, gives=BIGINT), strings.crc32),
    "base64": Function(takes(binary, gives=STRING), strings.to_base64),
    "hex": Function(takes(bigint_or_binary, gives=STRING), strings.to_hex),
    "unhex": _of_string(strings.from_hex, BINARY),
    "unbase64": _of_string(spellings.from_base64, BINARY),
    "encode": Function(takes(string, string, gives=BINARY), spellings.encode, (1,)),
    "decode": Function(takes(binary, string, gives=STRING), spellings.decode, (1,)),
    "conv": Function(takes(string, integer, integer), spellings.conv, (1, 2)),
    "bin": Function(takes(bigint, gives=STRING), spellings.to_binary_digits),
    "chr": Function(takes(bigint, gives=STRING), spellings.character),
    "format_number": Function(
        takes(number, parameters.integer_or_string, gives=STRING), _format_number, (1,)
    ),
    "printf": Function(signatures.printf, printf.printf, (0,), strict=False),
    "mask": Function(takes(parameters.text, *[string] * 3, optional=3), masks.mask, (1, 2, 3)),
    **{
        f"mask_{'show_' * shows}{end}_n": Function(
            takes(parameters.text, integer, *[string] * 3, optional=4),
            partial(masks.mask_part, end == "last", shows),
            (1, 2, 3, 4),
        )
        for end in ("first", "last")
        for shows in (False, True)
    },
    "mask_hash": Function(takes(binary, gives=STRING), partial(strings.digest, "md5")),
    "soundex": _of_string(spellings.soundex),
    "levenshtein": Function(takes(string, string, gives=INT), spellings.levenshtein),
    "elt": Function(signatures.elt),
    "find_in_set": Function(takes(string, string, gives=INT), delimited.find_in_set),
    "parse_url": Function(takes(string, string, string, optional=1), delimited.parse_url, (1, 2)),
    "str_to_map": Function(
        takes(string, regex, regex, gives=pa.map_(STRING, STRING), optional=2),
        delimited.str_to_map,
        (1, 2),
        strict=False,
    ),
    "get_json_object": Function(takes(json_text, string), json_paths.get_json_object, (1,)),
    "variant_json": Function(None, json_paths.variant_texts),
    "json_members": Function(None, json_paths.members, strict=False),
}

_DATES = {
    **{
        name: Function(takes(date, gives=INT), partial(dates.calendar_field, name))
        for name in dates.CALENDAR_FIELDS
    },
    **{
        name: Function(takes(clock, gives=INT), partial(dates.clock_field, name))
        for name in dates.CLOCK_FIELDS
    },
    "floor_timestamp": Function(None, casts.floor_timestamps, typed=True),
    "to_date": Function(signatures.converted(date), text.parse_loose_dates),
    "next_day": Function(takes(date, string, gives=STRING), dates.next_day, (1,)),
    "datediff": Function(takes(date, date, gives=INT), dates.datediff),
    "date_add": Function(takes(date, bigint), partial(dates.add_days, 1)),
    "date_sub": Function(takes(date, bigint), partial(dates.add_days, -1)),
    "add_months": Function(takes(date, integer, gives=STRING), dates.add_months),
    "last_day": Function(takes(date, gives=STRING), dates.last_day),
    "trunc": Function(_bind_trunc, dates.trunc, (1,)),
    "months_between": Function(takes(timestamp, timestamp, gives=DOUBLE), dates.months_between),
    "date_format": Function(
        takes(timestamp, date_pattern, gives=STRING),
        date_patterns.date_format,
        (1,),
    ),
    "from_unixtime": Function(
        takes(bigint, date_pattern, gives=STRING, optional=1), date_patterns.from_unixtime, (1,)
    ),
    "unix_timestamp": Function(
        takes(moment_or_string, date_pattern, gives=BIGINT, optional=1),
        date_patterns.unix_timestamp,
        (1,),
    ),
    "from_utc_timestamp": Function(time_zones.bind, partial(time_zones.shift, False), (1,)),
    "to_utc_timestamp": Function(time_zones.bind, partial(time_zones.shift, True), (1,)),
    "interval_months": Function(
        takes(integer, gives=pa.month_day_nano_interval()), dates.interval_of_months
    ),
    "interval_seconds": Function(takes(bigint, gives=pa.duration("us")), dates.interval_of_seconds),
}

_NESTED = {
    "field": Function(signatures.field, nested.field, (1,), typed=True),
    "index": Function(signatures.index, nested.index, scalars=True),
    "size": Function(takes(collection, gives=INT), nested.size, strict=False),
    "array_contains": Function(signatures.array_contains, nested.array_contains, strict=False),
    "sort_array": Function(takes(signatures.sortable), nested.sort_array),
    "sort_array_by": Function(signatures.sort_array_by, nested.sort_array),
    "array_distinct": Function(takes(signatures.sortable), nested.array_distinct),
    "map_keys": Function(
        signatures.map_part, partial(nested.map_part, 0), typed=True, strict=False
    ),
    "map_values": Function(
        signatures.map_part, partial(nested.map_part, 1), typed=True, strict=False
    ),
    "array": Function(
        signatures.make_array, nested.make_array, typed=True, strict=False, width=widths.of_all
    ),
    "map": Function(
        signatures.make_map, nested.make_map, typed=True, strict=False, width=widths.of_all
    ),
    "struct": Function(signatures.make_struct, nested.make_struct, typed=True, strict=False),
    "named_struct": Function(signatures.make_struct),
}

FUNCTIONS = {**_LOGIC, **_NUMBERS, **_STRINGS, **_DATES, **_NESTED}

ALIASES = {
    "==": "=",
    "<>": "!=",
    "mod": "%",
    "power": "pow",
    "ceiling": "ceil",
    "regexp": "rlike",
    "char_length": "length",
    "character_length": "length",
    "ucase": "upper",
    "lcase": "lower",
    "substring": "substr",
    "sha": "sha1",
    "dayofmonth": "day",
    "to_unix_timestamp": "unix_timestamp",
}
