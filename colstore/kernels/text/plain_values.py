"""Parses a column of CSV or JSON values in their plain spellings, and measures them for inference.

    boolean    true | false                            in any letter case
    integer    -?digits
    decimal    -?digits[.digits]
    float      -?digits[.digits][e[+-]digits] | nan | inf | infinity
    date       YYYY-MM-DD
    timestamp  date[( |T)hh:mm[:ss[.digits]][ ][Z | UTC | +hh[[:]mm]]]

The grammars are in plain_values.pxd. Fields are as `split` describes them, and the text must be
followed by 16 readable bytes.
"""

# ruff: noqa: F821
import cython
from cython.cimports.colstore.kernels.common.machine import int128
from cython.cimports.colstore.kernels.text.characters import SPACE
from cython.cimports.colstore.kernels.text.digits import (
    DATE,
    DECIMAL,
    FLOAT,
    INTEGER,
    TIMESTAMP,
    look_ahead,
    store_integer,
)
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.libc.string import memset

Column = cython.struct(
    data=cython.p_const_uchar,
    starts=cython.pointer[cython.const[int32_t]],
    stops=cython.pointer[cython.const[int32_t]],
    count=int64_t,
    quote=cython.int,
    nulls=cython.pointer[cython.const[uint64_t]],
    null_spellings=int64_t,
    size=cython.int,
    scale=cython.int,
    mark=uint8_t,
    is_loose=cython.bint,
    out=cython.p_uchar,
    validity=cython.p_uchar,
)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_null(
    column: cython.pointer[Column], text: cython.p_const_uchar, length: int64_t
) -> cython.bint:
    if length < 0 or length > 7:
        return length < 0
    word: uint64_t = cython.cast(uint64_t, length) << 56
    i: int64_t
    for i in range(length):
        word |= cython.cast(uint64_t, text[i] + 32 * (ord("A") <= text[i] <= ord("Z"))) << (8 * i)
    for i in range(column.null_spellings):
        if word == column.nulls[i]:
            return True
    return False


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _parse(column: Column, kind: cython.int, measures: cython.pointer[Measures]) -> int64_t:
    """The number of NULLs, or -1."""
    seen: Measures = measures[0]
    largest: uint64_t = cython.cast(uint64_t, -1) >> (65 - 8 * min(column.size, 8))
    decimals = cython.cast(cython.pointer[int128], column.out)
    nulls: int64_t = 0
    value: int64_t = 0
    is_read: cython.bint
    length: int64_t
    i: int64_t
    for i in range(column.count):
        look_ahead(column.data, column.starts, i, column.count)
        text = column.data + column.starts[i]
        length = column.stops[i] - column.starts[i] - 1
        if length > 0 and (text[0] == SPACE or text[0] == column.quote):
            while length > 0 and text[0] == SPACE:
                text, length = text + 1, length - 1
            if length > 1 and text[0] == column.quote and text[length - 1] == column.quote:
                text, length = text + 1, length - 2
        if length <= 0:
            is_read = False
        elif kind == INTEGER:
            is_read = read_integer(
                text, length, largest, cython.address(seen), cython.address(value)
            )
        elif kind == FLOAT:
            is_read = read_float(
                text, length, column.mark, column.size, cython.address(seen), cython.address(value)
            )
        elif kind == DECIMAL:
            is_read = read_decimal(
                text,
                length,
                column.mark,
                column.size,
                column.scale,
                cython.address(seen),
                decimals + i,
            )
        elif kind == DATE:
            is_read = length == DATE_LENGTH and read_day(text, cython.address(value))
        elif kind == TIMESTAMP:
            is_read = read_moment(
                text,
                length,
                column.scale,
                column.is_loose,
                cython.address(seen),
                cython.address(value),
            )
        else:
            is_read = read_boolean(text, length, column.is_loose, cython.address(value))
        if not is_read:
            if not _is_null(cython.address(column), text, length):
                return -1
            column.validity[i >> 3] &= ~(1 << (i & 7))
            seen.named_null |= column.stops[i] > column.starts[i] + 1
            nulls, value = nulls + 1, 0
            if kind == DECIMAL:
                decimals[i] = 0
        if kind != DECIMAL:
            store_integer(column.out, i, column.size, value)
    measures[0] = seen
    return nulls


def parse(
    data: cython.const[uint8_t][::1],
    starts: cython.const[int32_t][::1],
    stops: cython.const[int32_t][::1],
    quote: cython.int,
    nulls: cython.const[uint64_t][::1],
    kind: str,
    size: cython.int,
    scale: cython.int,
    mark: uint8_t,
    is_loose: cython.bint,
    out: uint8_t[::1],
    validity: uint8_t[::1],
) -> tuple | None:
    """The number of NULLs and the measures, or None at the first value that is not plain.

    `kind`, `size` and `scale` are as for `parse.parse_columns`, and a "float" has 4 or 8 bytes.
    `nulls` are the lower-case spellings of NULL, each padded to 7 bytes and followed by its length.
    `is_loose` lets a boolean be t or f, and floors a timestamp to its unit.
    """
    column = cython.declare(Column)
    column.data, column.count = cython.address(data[0]), starts.shape[0]
    column.starts, column.stops = cython.address(starts[0]), cython.address(stops[0])
    column.nulls, column.null_spellings = cython.address(nulls[0]), nulls.shape[0]
    column.quote, column.mark, column.is_loose = quote, mark, is_loose
    column.size, column.scale = size, scale
    column.out, column.validity = cython.address(out[0]), cython.address(validity[0])
    number: cython.int = ("boolean", "integer", "decimal", "date", "timestamp", "float").index(kind)
    seen = cython.declare(Measures)
    absent: int64_t
    with cython.nogil:
        memset(cython.address(seen), 0, cython.sizeof(Measures))
        memset(column.validity, 0xFF, validity.shape[0])
        absent = _parse(column, number, cython.address(seen))
    return None if absent < 0 else (absent, seen)
