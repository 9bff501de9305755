"""What lets a reader skip data: the extremes of byte strings, and split-block bloom filters."""

import cython
from cython.cimports.colstore.kernels.common.machine import load32, load64, store32, swap64
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcmp

Source = cython.typedef(cython.pointer[cython.const[uint8_t]])

_PRIME_1 = cython.declare(uint64_t, 0x9E3779B185EBCA87)
_PRIME_2 = cython.declare(uint64_t, 0xC2B2AE3D27D4EB4F)
_PRIME_3 = cython.declare(uint64_t, 0x165667B19E3779F9)
_PRIME_4 = cython.declare(uint64_t, 0x85EBCA77C2B2AE63)
_PRIME_5 = cython.declare(uint64_t, 0x27D4EB2F165667C5)
_SALT = cython.declare(
    uint32_t[8],
    [
        0x47B6137B,
        0x44974D91,
        0x8824AD5B,
        0xA2B7289D,
        0x705495C7,
        0x2DF1424B,
        0x9EFC4947,
        0x5C6BFB31,
    ],
)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _leading(text: Source, length: int64_t, end: Source) -> uint64_t:
    """The first eight bytes, as a number that orders as they do."""
    word: uint64_t = 0
    i: int64_t
    if length >= 8:
        word = load64(text)
    elif end - text >= 8:
        word = load64(text) & ((cython.cast(uint64_t, 1) << (8 * length)) - 1)
    else:
        for i in range(length):
            word |= cython.cast(uint64_t, text[i]) << (8 * i)
    return swap64(word)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_less(
    text: Source, ends: cython.pointer[cython.const[int32_t]], a: int64_t, b: int64_t
) -> cython.bint:
    length: int32_t = ends[a + 1] - ends[a]
    other: int32_t = ends[b + 1] - ends[b]
    order: cython.int = memcmp(text + ends[a], text + ends[b], min(length, other))
    return order < 0 or (order == 0 and length < other)


def find_extremes(
    data: cython.const[uint8_t][::1],
    offsets: cython.const[int32_t][::1],
    edges: cython.const[int64_t][::1],
    is_signed: cython.bint,
    lowest: int64_t[::1],
    highest: int64_t[::1],
) -> None:
    """Which string is least and which greatest between each two edges; none may be empty runs.

    With `is_signed`, they are big-endian integers of one length.
    """
    text = cython.address(data[0])
    ends = cython.address(offsets[0])
    end: Source = text + data.shape[0]
    flip: uint64_t = cython.cast(uint64_t, is_signed) << 63
    run: int64_t
    i: int64_t
    with cython.nogil:
        for run in range(edges.shape[0] - 1):
            low: int64_t = edges[run]
            high: int64_t = low
            low_key: uint64_t = _leading(text + ends[low], ends[low + 1] - ends[low], end) ^ flip
            high_key: uint64_t = low_key
            for i in range(low + 1, edges[run + 1]):
                key: uint64_t = _leading(text + ends[i], ends[i + 1] - ends[i], end) ^ flip
                if key < low_key or (key == low_key and _is_less(text, ends, i, low)):
                    low, low_key = i, key
                if key > high_key or (key == high_key and _is_less(text, ends, high, i)):
                    high, high_key = i, key
            lowest[run], highest[run] = low, high


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _rotate(value: uint64_t, bits: cython.int) -> uint64_t:
    return value << bits | value >> (64 - bits)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _round(state: uint64_t, lane: uint64_t) -> uint64_t:
    return _rotate(state + lane * _PRIME_2, 31) * _PRIME_1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _xxh64(text: Source, length: int64_t) -> uint64_t:
    """XXH64 with seed 0."""
    lanes = cython.declare(uint64_t[4])
    state: uint64_t = _PRIME_5
    at: int64_t = 0
    i: cython.int
    if length >= 32:
        lanes[0], lanes[1], lanes[2], lanes[3] = _PRIME_1 + _PRIME_2, _PRIME_2, 0, 0 - _PRIME_1
        while at + 32 <= length:
            for i in range(4):
                lanes[i] = _round(lanes[i], load64(text + at + 8 * i))
            at += 32
        state = _rotate(lanes[0], 1) + _rotate(lanes[1], 7)
        state += _rotate(lanes[2], 12) + _rotate(lanes[3], 18)
        for i in range(4):
            state = (state ^ _round(0, lanes[i])) * _PRIME_1 + _PRIME_4
    state += length
    while at + 8 <= length:
        state = _rotate(state ^ _round(0, load64(text + at)), 27) * _PRIME_1 + _PRIME_4
        at += 8
    if at + 4 <= length:
        state = _rotate(state ^ load32(text + at) * _PRIME_1, 23) * _PRIME_2 + _PRIME_3
        at += 4
    while at < length:
        state = _rotate(state ^ text[at] * _PRIME_5, 11) * _PRIME_1
        at += 1
    state = (state ^ state >> 33) * _PRIME_2
    state = (state ^ state >> 29) * _PRIME_3
    return state ^ state >> 32


def hash_strings(
    data: cython.const[uint8_t][::1], offsets: cython.const[int32_t][::1], out: uint64_t[::1]
) -> None:
    i: int64_t
    with cython.nogil:
        for i in range(min(out.shape[0], offsets.shape[0] - 1)):
            out[i] = _xxh64(cython.address(data[0]) + offsets[i], offsets[i + 1] - offsets[i])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bit(hashed: uint64_t, word: cython.int) -> uint32_t:
    mixed: uint32_t = cython.cast(uint32_t, hashed) * _SALT[word]
    return cython.cast(uint32_t, 1) << (mixed >> 27)


def insert(bitset: uint8_t[::1], hashes: cython.const[uint64_t][::1]) -> None:
    """Add to a filter of one or more 32-byte blocks."""
    blocks: uint64_t = bitset.shape[0] // 32
    i: int64_t
    word: cython.int
    with cython.nogil:
        for i in range(hashes.shape[0] if blocks else 0):
            block = cython.address(bitset[32 * ((hashes[i] >> 32) * blocks >> 32)])
            for word in range(8):
                store32(block + 4 * word, load32(block + 4 * word) | _bit(hashes[i], word))


def may_hold(bitset: cython.const[uint8_t][::1], hashes: cython.const[uint64_t][::1]) -> int:
    """How many of the hashes a filter may hold."""
    blocks: uint64_t = bitset.shape[0] // 32
    held: int64_t = hashes.shape[0]
    i: int64_t
    word: cython.int
    with cython.nogil:
        for i in range(hashes.shape[0] if blocks else 0):
            block = cython.address(bitset[32 * ((hashes[i] >> 32) * blocks >> 32)])
            absent: uint32_t = 0
            for word in range(8):
                absent |= _bit(hashes[i], word) & ~load32(block + 4 * word)
            held -= absent != 0
    return held
