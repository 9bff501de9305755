"""A page's least and greatest value, in the order that Parquet gives its type."""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.growing import reuse
from cython.cimports.colstore.kernels.common.machine import Source, Target, load32, load64, swap32
from cython.cimports.colstore.kernels.common.views import (
    INLINE_BYTES,
    VIEW_BYTES,
    View,
    is_less,
    number_at,
    set_view,
    text_of,
    views_of,
)
from cython.cimports.colstore.kernels.parquet_writer.bounds import CHUNK_BOUND_BYTES
from cython.cimports.colstore.kernels.parquet_writer.records import (
    BYTE_ARRAY,
    Column,
    Leaf,
    Page,
    Plan,
)
from cython.cimports.libc.stdint import (
    INT32_MAX,
    INT32_MIN,
    INT64_MAX,
    INT64_MIN,
    int32_t,
    int64_t,
    uint64_t,
)
from cython.cimports.libc.string import memcpy

Bound = cython.typedef(pointer[cython.const[View]])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _normalized(leaf: Plan, bits: int64_t) -> int64_t:
    """A left-aligned number as a signed integer that orders as it does. This undoes itself."""
    if leaf.is_float:
        return bits ^ (bits >> 63 & INT64_MAX)
    return bits if leaf.is_signed else bits ^ INT64_MIN


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _left_aligned(leaf: Plan, number: uint64_t) -> int64_t:
    return number << (64 - 8 * leaf.width)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_nan(leaf: Plan, bits: int64_t) -> cython.bint:
    exponent_bits: cython.int = 11 if leaf.width == 8 else 8 if leaf.width == 4 else 5
    return bits & INT64_MAX > INT64_MAX ^ INT64_MAX >> exponent_bits


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _extremes_of_8(leaf: Plan, values: Column, found: pointer[int64_t]) -> cython.void:
    """The least and the greatest, left-aligned. Eight lanes keep no step waiting for another."""
    plan: Leaf = leaf[0]
    low = cython.declare(int64_t[8])
    high = cython.declare(int64_t[8])
    data: Source = values.data
    key: int64_t
    lane: int64_t
    i: int64_t
    for lane in range(8):
        low[lane] = high[lane] = _normalized(
            leaf, number_at(values, max(values.count - 1 - lane, 0))
        )
    for i in range(values.count >> 3):
        for lane in range(8):
            key = _normalized(address(plan), load64(data + 64 * i + 8 * lane))
            low[lane], high[lane] = min(low[lane], key), max(high[lane], key)
    for lane in range(1, 8):
        low[0], high[0] = min(low[0], low[lane]), max(high[0], high[lane])
    found[0], found[1] = _normalized(leaf, low[0]), _normalized(leaf, high[0])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _extremes_of_4(leaf: Plan, values: Column, found: pointer[int64_t]) -> cython.void:
    """As `_extremes_of_8`, with keys of 32 bits, of which a vector register holds twice as many."""
    data: Source = values.data
    shift: cython.int = 32 - 8 * leaf.width
    negative_flip: int32_t = INT32_MAX if leaf.is_float else 0
    flip: int32_t = 0 if leaf.is_signed else INT32_MIN
    low: int32_t = INT32_MAX
    high: int32_t = INT32_MIN
    i: int64_t
    for i in range(values.count):
        key: int32_t = load32(data + 4 * i) << shift
        key ^= (key >> 31 & negative_flip) ^ flip
        low, high = min(low, key), max(high, key)
    found[0] = cast(uint64_t, low ^ (low >> 31 & negative_flip) ^ flip) << 32
    found[1] = cast(uint64_t, high ^ (high >> 31 & negative_flip) ^ flip) << 32


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _set_number(bound: pointer[View], leaf: Plan, bits: uint64_t) -> cython.void:
    bits >>= 64 - 8 * leaf.width
    set_view(bound, cast(Source, address(bits)), leaf.width, 8)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _bound_numbers(page: pointer[Page], leaf: Plan, values: Column) -> cython.void:
    found = cython.declare(int64_t[2])
    i: int64_t
    if values.width == 8:
        _extremes_of_8(leaf, values, found)
    else:
        _extremes_of_4(leaf, values, found)
    if leaf.is_float:
        if _is_nan(leaf, found[0]) or _is_nan(leaf, found[1]):
            for i in range(values.count):
                page.nans += _is_nan(leaf, _left_aligned(leaf, number_at(values, i)))
        # A zero bound is -0.0 below and +0.0 above.
        found[0] = found[0] if found[0] else INT64_MIN
        found[1] = found[1] if found[1] != INT64_MIN else 0
    _set_number(address(page.low), leaf, found[0])
    _set_number(address(page.high), leaf, found[1])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_less_in_bytes(a: Bound, b: Bound, is_signed: cython.bint) -> cython.bint:
    """A signed one is a big-endian decimal."""
    if is_signed and a.prefix != b.prefix:
        return cast(int32_t, swap32(a.prefix)) < cast(int32_t, swap32(b.prefix))
    return is_less(a, b)


@cython.cfunc
@cython.nogil
def _bound_strings(page: pointer[Page], leaf: Plan, values: Column) -> cython.int:
    """Keeps one byte more than is ever stored, which shows that a value was cut."""
    views: Bound = views_of(values)
    low: Bound = views
    high: Bound = views
    is_signed: cython.bint = leaf.is_decimal
    i: int64_t
    for i in range(1, values.count):
        if _is_less_in_bytes(views + i, low, is_signed):
            low = views + i
        elif _is_less_in_bytes(high, views + i, is_signed):
            high = views + i
    low_size: int64_t = min(low.length, CHUNK_BOUND_BYTES + 1)
    high_size: int64_t = min(high.length, CHUNK_BOUND_BYTES + 1)
    text: Target = reuse(address(page.bound_text), low_size + high_size)
    memcpy(text, text_of(low), low_size)
    memcpy(text + low_size, text_of(high), high_size)
    set_view(address(page.low), text, low_size, INLINE_BYTES)
    set_view(address(page.high), text + low_size, high_size, INLINE_BYTES)
    return 0


def find_bounds(page: pointer[Page], leaf: Plan, values: Column) -> cython.int:
    page.has_bounds = leaf.is_ordered and values.count > 0
    if page.has_bounds and values.width == VIEW_BYTES:
        _bound_strings(page, leaf, values)
    elif page.has_bounds:
        _bound_numbers(page, leaf, values)
    return 0


def precedes(leaf: Plan, a: Bound, b: Bound) -> cython.bint:
    if leaf.physical >= BYTE_ARRAY and not leaf.is_float:
        return _is_less_in_bytes(a, b, leaf.is_decimal)
    left: int64_t = _left_aligned(leaf, load64(text_of(a)))
    right: int64_t = _left_aligned(leaf, load64(text_of(b)))
    return _normalized(leaf, left) < _normalized(leaf, right)
