"""A column chunk's bloom filter: sized for all of its keys, then folded to fit those that differ.

    filter = BloomFilterHeader | bitset

A key is the XXH64 of a PLAIN value, a byte array's without its length. Sizes are powers of two,
since Arrow's and DuckDB's readers take no others.
"""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.growing import Buffer, append, extend, release, reuse
from cython.cimports.colstore.kernels.common.machine import bit_width, count_ones, store64
from cython.cimports.colstore.kernels.common.views import (
    VIEW_BYTES,
    Values,
    number_at,
    text_of,
    views_of,
)
from cython.cimports.colstore.kernels.parquet.bloom import BLOCK_BYTES, insert, xxh64
from cython.cimports.colstore.kernels.parquet_writer import compact as thrift
from cython.cimports.colstore.kernels.parquet_writer import field_ids as ids
from cython.cimports.colstore.kernels.parquet_writer.compact import Fields
from cython.cimports.colstore.kernels.parquet_writer.records import (
    Chunk,
    Plan,
    Settings,
    Shredded,
)
from cython.cimports.libc.math import log, pow
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memset

Rows = cython.typedef(pointer[cython.const[Shredded]])


@cython.cfunc
@cython.nogil
def _put_number(out: pointer[Buffer], leaf: Plan, bits: uint64_t) -> cython.int:
    store64(extend(out, 8), xxh64(cast(pointer[uint8_t], address(bits)), leaf.width))
    return 0


def put_hashes(out: pointer[Buffer], leaf: Plan, rows: Rows) -> cython.int:
    """The key of each value, or of each entry where the rows have indices."""
    values: Values = rows.entries if rows.indices else rows.values
    i: int64_t
    for i in range(values.count):
        if values.width == VIEW_BYTES:
            view = views_of(address(values)) + i
            store64(extend(out, 8), xxh64(text_of(view), view.length))
        else:
            _put_number(out, leaf, number_at(address(values), i))
    return 0


@cython.cfunc
@cython.nogil
def _put_twins(out: pointer[Buffer], leaf: Plan, rows: Rows) -> cython.int:
    """Keys for the other zero and the usual NaN, which SQL takes as equal but hashes apart."""
    values: Values = rows.entries if rows.indices else rows.values
    sign: uint64_t = cast(uint64_t, 1) << (8 * leaf.width - 1)
    infinity: uint64_t = sign - (sign >> (11 if leaf.width == 8 else 8 if leaf.width == 4 else 5))
    i: int64_t
    for i in range(values.count):
        bits: uint64_t = number_at(address(values), i)
        if bits & ~sign == 0:
            _put_number(out, leaf, bits ^ sign)
        elif bits & ~sign > infinity:
            _put_number(out, leaf, infinity | infinity >> 1)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _largest_size(options: Settings) -> int64_t:
    return cast(int64_t, 1) << (bit_width(max(options.bloom_size, BLOCK_BYTES)) - 1)


@cython.cfunc
@cython.nogil
def _insert_waiting(chunk: pointer[Chunk], size: int64_t) -> cython.int:
    """Move the keys into the bitset, which is given `size` bytes if it has none yet."""
    i: int64_t
    if not chunk.bitset.size:
        memset(reuse(address(chunk.bitset), size), 0, size)
    for i in range(chunk.hashes.size // 8):
        insert(chunk.bitset.data, chunk.bitset.size, cast(pointer[uint64_t], chunk.hashes.data)[i])
    release(address(chunk.hashes))
    return 0


def add_keys(chunk: pointer[Chunk], leaf: Plan, options: Settings, rows: Rows) -> cython.int:
    put_hashes(address(chunk.hashes), leaf, rows)
    if leaf.is_float:
        _put_twins(address(chunk.hashes), leaf, rows)
    if chunk.bitset.size or chunk.hashes.size > _largest_size(options):
        _insert_waiting(chunk, _largest_size(options))
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _folded_false_positives(words: pointer[uint32_t], blocks: int64_t) -> cython.double:
    """The chance that an absent key would find all its bits set, in a filter of half the size."""
    total: cython.double = 0
    block: int64_t
    word: int64_t
    for block in range(blocks // 2):
        chance: cython.double = 1
        for word in range(16 * block, 16 * block + 8):
            chance *= count_ones(words[word] | words[word + 8]) / 32.0
        total += chance
    return total / (blocks // 2)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _fold(bitset: pointer[Buffer], most_false_positives: cython.double) -> cython.void:
    """Halving a filter sends the keys of each two neighbouring blocks to one."""
    words = cast(pointer[uint32_t], bitset.data)
    blocks: int64_t = bitset.size // BLOCK_BYTES
    i: int64_t
    while blocks > 1 and _folded_false_positives(words, blocks) <= most_false_positives:
        blocks //= 2
        for i in range(8 * blocks):
            words[i] = words[i + (i & ~7)] | words[i + (i & ~7) + 8]
    bitset.size = blocks * BLOCK_BYTES


def finish_filter(chunk: pointer[Chunk], options: Settings) -> cython.int:
    """Leave the filter, with its header, in the chunk's `bloom_filter`."""
    out: pointer[Buffer] = address(chunk.bloom_filter)
    header: Fields = Fields(out, 0)
    bytes_per_key: cython.double = -1 / log(1 - pow(options.bloom_fpp, 0.125))
    needed: int64_t = max(cast(int64_t, chunk.hashes.size // 8 * bytes_per_key), BLOCK_BYTES)
    union_id: cython.int
    _insert_waiting(chunk, min(cast(int64_t, 1) << bit_width(needed), _largest_size(options)))
    _fold(address(chunk.bitset), options.bloom_fpp)
    thrift.put_i32(address(header), ids.NUM_BYTES, chunk.bitset.size)
    for union_id in range(ids.ALGORITHM, ids.COMPRESSION + 1):
        member: Fields = Fields(out, 0)
        thrift.field(address(header), union_id, thrift.STRUCT)
        thrift.field(address(member), 1, thrift.STRUCT)
        thrift.end(address(member))
        thrift.end(address(member))
    thrift.end(address(header))
    append(out, chunk.bitset.data, chunk.bitset.size)
    release(address(chunk.bitset))
    return 0
