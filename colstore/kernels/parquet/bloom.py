"""Split-block bloom filters (BloomFilter.md), and XXH64, which makes their keys.

A filter is blocks of eight 32-bit words. A key's high half picks a block, and its low half one bit
in each word.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import Source, load32, load64, store32
from cython.cimports.colstore.kernels.parquet.bloom import BLOCK_BYTES
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uint64_t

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
def _rotate(value: uint64_t, bits: cython.int) -> uint64_t:
    return value << bits | value >> (64 - bits)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _round(state: uint64_t, lane: uint64_t) -> uint64_t:
    return _rotate(state + lane * _PRIME_2, 31) * _PRIME_1


def xxh64(text: Source, length: int64_t) -> uint64_t:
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


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bit(hashed: uint64_t, word: cython.int) -> uint32_t:
    mixed: uint32_t = cython.cast(uint32_t, hashed) * _SALT[word]
    return cython.cast(uint32_t, 1) << (mixed >> 27)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _block_start(size: int64_t, hashed: uint64_t) -> int64_t:
    return BLOCK_BYTES * ((hashed >> 32) * (size // BLOCK_BYTES) >> 32)


def insert(bitset: cython.pointer[uint8_t], size: int64_t, hashed: uint64_t) -> cython.void:
    """Add a key to a filter of `size` bytes."""
    block = bitset + _block_start(size, hashed)
    word: cython.int
    for word in range(8):
        store32(block + 4 * word, load32(block + 4 * word) | _bit(hashed, word))


def may_hold(bitset: cython.const[uint8_t][::1], hashes: cython.const[uint64_t][::1]) -> int:
    """How many of the hashes a filter may hold."""
    held: int64_t = hashes.shape[0]
    i: int64_t
    word: cython.int
    with cython.nogil:
        for i in range(hashes.shape[0] if bitset.shape[0] >= BLOCK_BYTES else 0):
            block = cython.address(bitset[_block_start(bitset.shape[0], hashes[i])])
            absent: uint32_t = 0
            for word in range(8):
                absent |= _bit(hashes[i], word) & ~load32(block + 4 * word)
            held -= absent != 0
    return held
