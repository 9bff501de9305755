"""Arrow's values as Parquet's physical types, with the checks that their annotations call for.

INT96:                  u64 nanoseconds within the day | i32 Julian day number
a decimal in bytes:     two's complement, big-endian
"""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.growing import reuse
from cython.cimports.colstore.kernels.common.machine import (
    Source,
    Target,
    load64,
    store32,
    store64,
    swap64,
)
from cython.cimports.colstore.kernels.common.views import (
    VIEW_BYTES,
    Values,
    View,
    number_at,
    set_view,
)
from cython.cimports.colstore.kernels.parquet_writer.records import (
    BYTE_ARRAY,
    FIXED_LEN_BYTE_ARRAY,
    INT96,
    Column,
    Plan,
    Shredded,
)
from cython.cimports.libc.stdint import (
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint16_t,
    uint64_t,
)

from colstore.errors import SchemaError

_JULIAN_EPOCH = cython.declare(int64_t, 2_440_588)
_NANOSECONDS_PER_DAY = cython.declare(int64_t, 86_400_000_000_000)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _widen(given: Column, is_signed: cython.bint, out: pointer[int32_t]) -> cython.void:
    """Values of one or two bytes as four."""
    data: Source = given.data
    shorts = cast(pointer[cython.const[uint16_t]], data)
    i: int64_t
    if given.width == 1:
        for i in range(given.count):
            out[i] = cast(int8_t, data[i]) if is_signed else cast(int32_t, data[i])
    else:
        for i in range(given.count):
            out[i] = cast(int16_t, shorts[i]) if is_signed else cast(int32_t, shorts[i])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _narrow_decimals(leaf: Plan, given: Column, out: Target) -> cython.bint:
    """128 bits as INT32, INT64, or a view of up to 8 bytes. False if one has too many digits."""
    data: Source = given.data
    most: uint64_t = load64(leaf.decimal_limit) - 1
    width: int64_t = leaf.width
    is_view: cython.bint = leaf.physical == FIXED_LEN_BYTE_ARRAY
    outside: uint64_t = 0
    i: int64_t
    for i in range(given.count):
        value: int64_t = load64(data + 16 * i)
        outside |= load64(data + 16 * i + 8) ^ cast(uint64_t, value >> 63)
        outside |= cast(uint64_t, value) + most > 2 * most
        if is_view:
            stored: uint64_t = swap64(cast(uint64_t, value) << (64 - 8 * width))
            store64(out + VIEW_BYTES * i, width | stored << 32)
            store64(out + VIEW_BYTES * i + 8, stored >> 32)
        elif width == 8:
            store64(out + 8 * i, value)
        else:
            store32(out + 4 * i, value)
    return outside == 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_below_limit(value: Source, words: int64_t, limit: Source) -> cython.bint:
    """Whether a little-endian integer's magnitude is less than `limit`."""
    sign: uint64_t = cast(int64_t, load64(value + 8 * words - 8)) >> 63
    carry: uint64_t = sign & 1
    is_below: cython.bint = False
    word: int64_t
    for word in range(words):
        magnitude: uint64_t = (load64(value + 8 * word) ^ sign) + carry
        bound: uint64_t = load64(limit + 8 * word)
        carry &= magnitude == 0
        is_below = (magnitude < bound) | ((magnitude == bound) & is_below)
    return is_below


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _reverse_decimals(leaf: Plan, given: Column, text: Target, out: pointer[View]) -> cython.bint:
    """As `_narrow_decimals`, to big-endian bytes. `text` has room for all of the given bytes."""
    words: int64_t = given.width // 8
    fits: cython.bint = True
    i: int64_t
    word: int64_t
    for i in range(given.count):
        value: Source = given.data + i * given.width
        fits &= _is_below_limit(value, words, cast(Source, leaf.decimal_limit))
        for word in range(words):
            store64(text + 8 * word, swap64(load64(value + 8 * (words - 1 - word))))
        text += given.width
        set_view(out + i, text - leaf.width, leaf.width, VIEW_BYTES)
    return fits


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _to_int96(leaf: Plan, given: Column, out: pointer[View]) -> cython.bint:
    """False if a day's number does not fit."""
    per_day: int64_t = leaf.units_per_day
    fits: cython.bint = True
    i: int64_t
    for i in range(given.count):
        value: int64_t = load64(given.data + 8 * i)
        is_before: cython.bint = value % per_day < 0  # C's division rounds towards zero.
        day: int64_t = value // per_day - is_before + _JULIAN_EPOCH
        within: int64_t = value % per_day + is_before * per_day
        out[i].length = 12
        store64(cast(Target, out + i) + 4, within * (_NANOSECONDS_PER_DAY // per_day))
        store32(cast(Target, out + i) + 12, day)
        fits &= day == cast(int32_t, day)
    return fits


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _are_times_of_day(leaf: Plan, given: Column) -> cython.bint:
    latest: uint64_t = 0
    i: int64_t
    for i in range(given.count):
        latest = max(latest, number_at(given, i))
    return latest < cast(uint64_t, leaf.units_per_day)


@cython.cfunc
@cython.nogil
def _to_views(rows: pointer[Shredded], leaf: Plan, given: Column) -> cython.int:
    """INT96 and FIXED_LEN_BYTE_ARRAY."""
    views = cast(pointer[View], reuse(address(rows.views), VIEW_BYTES * given.count))
    width: int64_t = given.width
    i: int64_t
    if leaf.physical == INT96:
        if not _to_int96(leaf, given, views):
            raise SchemaError(
                "a timestamp is over five million years away, which INT96 cannot hold"
            )
    elif leaf.is_decimal and leaf.width <= 8 and width == 16:
        if not _narrow_decimals(leaf, given, cast(Target, views)):
            raise SchemaError("a decimal has more digits than its type allows")
    elif leaf.is_decimal:
        text: Target = reuse(address(rows.converted), width * given.count)
        if not _reverse_decimals(leaf, given, text, views):
            raise SchemaError("a decimal has more digits than its type allows")
    else:
        for i in range(given.count):
            set_view(views + i, given.data + i * width, width, (given.count - i) * width)
    return 0


def to_physical(
    rows: pointer[Shredded], leaf: Plan, given: Column, out: pointer[Values]
) -> cython.int:
    """Gathered values as numbers of 4 or 8 bytes, or views. Any copy is in the rows' memory."""
    count: int64_t = given.count
    converted: Target
    if leaf.physical == BYTE_ARRAY:
        out[0] = Values(given.data, count, VIEW_BYTES)
    elif leaf.physical == INT96 or (leaf.physical == FIXED_LEN_BYTE_ARRAY and not leaf.is_float):
        _to_views(rows, leaf, given)
        out[0] = Values(rows.views.data, count, VIEW_BYTES)
    elif leaf.is_decimal:
        converted = reuse(address(rows.converted), leaf.width * count)
        if not _narrow_decimals(leaf, given, converted):
            raise SchemaError("a decimal has more digits than its type allows")
        out[0] = Values(converted, count, leaf.width)
    elif given.width < 4:
        converted = reuse(address(rows.converted), 4 * count)
        _widen(given, leaf.is_signed and not leaf.is_float, cast(pointer[int32_t], converted))
        out[0] = Values(converted, count, 4)
    elif leaf.units_per_day and not _are_times_of_day(leaf, given):
        raise SchemaError("a time of day is negative, or 24 hours or more")
    else:
        out[0] = given[0]
    return 0
