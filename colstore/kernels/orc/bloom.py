"""Bloom filters, bit for bit as org.apache.orc.util.BloomFilter builds them.

Numbers are hashed as 64-bit integers, and strings and the text of decimals by Murmur3. Each probe
adds a multiple of the hash's high half to its low half (Kirsch and Mitzenmacher's double hashing).
"""

import cython
import numpy as np
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.batches import Batches
from cython.cimports.colstore.kernels.common.gather import Gathered, gather, restart
from cython.cimports.colstore.kernels.common.growing import Buffer, extend, release
from cython.cimports.colstore.kernels.common.machine import Source, Target, int128, load64
from cython.cimports.colstore.kernels.common.varints import put_varint
from cython.cimports.colstore.kernels.common.views import Values, text_of, views_of
from cython.cimports.colstore.kernels.orc.decimals import DECIMAL_TEXT, spell_decimal
from cython.cimports.colstore.kernels.orc.format import (
    DECIMAL,
    DOUBLE,
    FLOAT,
    is_bytes,
    is_timestamp,
)
from cython.cimports.colstore.kernels.orc.protobuf import (
    DELIMITED,
    begin_message,
    end_message,
    put_unsigned,
    tag_of,
)
from cython.cimports.colstore.kernels.orc.writing import ColumnType, Options, float_at, integer_at
from cython.cimports.libc.stdint import INT64_MIN, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy, memset

Type = cython.typedef(pointer[cython.const[ColumnType]])
Dense = cython.typedef(pointer[cython.const[Values]])

MURMUR_SEED = cython.declare(cython.const[uint64_t], 104729)
JAVA_NAN = cython.declare(cython.const[int64_t], 0x7FF8 << 48)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _wang(key: int64_t) -> uint64_t:
    """Thomas Wang's hash, with signed right shifts."""
    key = key * 2097151 - 1
    key = (key ^ key >> 24) * 265
    key = (key ^ key >> 14) * 21
    key ^= key >> 28
    return key + (cast(uint64_t, key) << 31)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _scramble(block: uint64_t) -> uint64_t:
    block *= cython.cast(uint64_t, 0x87C37B91114253D5)
    return (block << 31 | block >> 33) * cython.cast(uint64_t, 0x4CF5AD432745937F)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _murmur(data: Source, size: int64_t) -> uint64_t:
    """One lane of Murmur3, over blocks of eight bytes."""
    state: uint64_t = MURMUR_SEED
    tail: uint64_t = 0
    i: int64_t
    for i in range(size >> 3):
        state ^= _scramble(load64(data + 8 * i))
        state = (state << 27 | state >> 37) * 5 + 0x52DCE729
    memcpy(cython.address(tail), data + (size & ~7), size & 7)
    state ^= _scramble(tail) ^ size
    state = (state ^ state >> 33) * cython.cast(uint64_t, 0xFF51AFD7ED558CCD)
    state = (state ^ state >> 33) * cython.cast(uint64_t, 0xC4CEB9FE1A85EC53)
    return state ^ state >> 33


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _hash(type: Type, values: Dense, i: int64_t) -> uint64_t:
    text = cython.declare(uint8_t[DECIMAL_TEXT])
    if is_bytes(type.kind):
        return _murmur(text_of(views_of(values) + i), views_of(values)[i].length)
    if type.kind == DECIMAL:
        start: int64_t = spell_decimal(cast(pointer[int128], values.data)[i], type.scale, text)
        return _murmur(address(text[start]), DECIMAL_TEXT - start)
    if type.kind == FLOAT or type.kind == DOUBLE:
        number: cython.double = float_at(values, i)
        return _wang(load64(address(number)) if number == number else JAVA_NAN)
    key: int64_t = integer_at(values, i)
    if not is_timestamp(type.kind):
        return _wang(key)
    if type.per_second == 1:
        return _wang(key * 1000)
    per_milli: int64_t = type.per_second // 1000
    return _wang(key // per_milli - (key % per_milli < 0))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bit(code: uint64_t, probe: int64_t, bits: uint32_t) -> uint32_t:
    combined: int32_t = cython.cast(int32_t, code + probe * (code >> 32))
    return cython.cast(uint32_t, combined ^ (combined >> 31)) % bits


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _add(code: uint64_t, probes: int64_t, bitset: Target, size: int64_t) -> cython.void:
    probe: int64_t
    for probe in range(1, probes + 1):
        bit: uint32_t = _bit(code, probe, 8 * size)
        bitset[bit >> 3] |= 1 << (bit & 7)


def put_filter(
    out: pointer[Buffer], type: Type, values: Dense, options: pointer[cython.const[Options]]
) -> cython.int:
    """Add a row group's BloomFilter (1: num_hash_functions, 3: utf8bitset) to its index."""
    size: int64_t = options.bloom_bytes
    start: int64_t = begin_message(out, 1)
    put_unsigned(out, 1, options.bloom_probes)
    put_varint(out, tag_of(3, DELIMITED))
    put_varint(out, size)
    bitset: Target = extend(out, size)
    memset(bitset, 0, size)
    is_float: cython.bint = type.kind == FLOAT or type.kind == DOUBLE
    i: int64_t
    for i in range(values.count):
        _add(_hash(type, values, i), options.bloom_probes, bitset, size)
        # Java looks for just the zero that it was asked for, so either zero files both.
        if is_float and float_at(values, i) == 0:
            _add(_wang(0), options.bloom_probes, bitset, size)
            _add(_wang(INT64_MIN), options.bloom_probes, bitset, size)
    return end_message(out, start)


def hash_column(batches: Batches, kind: int64_t, scale: int64_t, per_second: int64_t):
    """The hash of each value that is not NULL, in a table of one column that has no children."""
    type = cython.declare(ColumnType)
    type.kind, type.scale, type.per_second = kind, scale, per_second
    gathered = cython.declare(Gathered)
    memset(address(gathered), 0, cython.sizeof(Gathered))
    field = batches.fields.children
    restart(address(gathered), field)
    i: int64_t
    try:
        for i in range(batches.count):
            array = batches.arrays[i].children[0]
            gather(address(gathered), field, array, 0, array.length)
        hashes = np.empty(gathered.values.count, np.uint64)
        out: uint64_t[::1] = hashes
        with cython.nogil:
            for i in range(gathered.values.count):
                out[i] = _hash(address(type), address(gathered.values), i)
        return hashes
    finally:
        release(address(gathered.valid))
        release(address(gathered.copies))


def count_in_bloom(
    hashes: cython.const[uint64_t][::1], probes: int64_t, bitset: cython.const[uint8_t][::1]
) -> int:
    """How many of the hashes the filter may hold."""
    if not 0 < bitset.shape[0] < 1 << 28:
        raise ValueError("a filter's bits must be countable in 31 bits")
    found: int64_t = hashes.shape[0]
    bit: uint32_t
    probe: int64_t
    i: int64_t
    with cython.nogil:
        for i in range(hashes.shape[0]):
            for probe in range(1, probes + 1):
                bit = _bit(hashes[i], probe, 8 * bitset.shape[0])
                if not bitset[bit >> 3] >> (bit & 7) & 1:
                    found -= 1
                    break
    return found
