"""Bloom filters, bit for bit as Java builds them."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.formats.orc import proto
from colstore.formats.orc.arrays import fixed_values, string_values
from colstore.formats.orc.proto import Kind, Message
from colstore.formats.orc.schema import STRINGS, TIMESTAMPS, Column
from colstore.kernels.orc import statistics
from colstore.types.units import PER_SECOND

_MOST_BYTES = (1 << 28) - 8
_MOST_PROBES = 64


def hash_values(column: Column, array: pa.Array) -> Vector:
    """The hash of each value that is not NULL. A CHAR must be padded already."""
    out = buffers.empty(len(array) - array.null_count, np.uint64)
    if column.kind in (*STRINGS, Kind.BINARY):
        statistics.hash_strings(*string_values(array), out)
        return out
    values = fixed_values(array)
    if column.kind == Kind.DECIMAL:
        statistics.hash_decimals(values, array.type.scale, out)
        return out
    if column.kind in TIMESTAMPS:
        per_second = PER_SECOND[array.type.unit]
        values = values * 1000 if per_second == 1 else values // (per_second // 1000)
    elif column.kind in (Kind.FLOAT, Kind.DOUBLE):
        with np.errstate(invalid="ignore"):
            values = np.where(np.isnan(values), np.nan, values.astype(np.float64)).view(np.int64)
    statistics.hash_integers(values.astype(np.int64, copy=False), out)
    return out


def build_filters(hashes: Vector, edges: Sequence[int], stride: int, fpp: float) -> bytes:
    """A BloomFilterIndex with a filter for each row group."""
    bits = int(-stride * math.log(fpp) / math.log(2) ** 2)
    bits += 64 - bits % 64
    limits.check("the size of a bloom filter", bits // 8, _MOST_BYTES)
    probes = max(1, round(bits / stride * math.log(2)))
    index = proto.new("BloomFilterIndex")
    for start, stop in pairwise(edges):
        bitset = np.zeros(bits // 8, np.uint8)
        statistics.add_to_bloom(hashes[start:stop], probes, bitset)
        index.bloom_filter.add(num_hash_functions=probes, utf8bitset=bitset.tobytes())
    return bytes(index.SerializeToString())


def count_present(hashes: Vector, bloom: Message) -> int:
    """How many of the hashes the filter may hold: all, if it makes no sense."""
    bitset = bloom.utf8bitset or np.array(bloom.bitset, "<u8").tobytes()
    if not 0 < len(bitset) <= _MOST_BYTES or bloom.num_hash_functions > _MOST_PROBES:
        return len(hashes)
    return statistics.count_in_bloom(hashes, bloom.num_hash_functions, bitset)
