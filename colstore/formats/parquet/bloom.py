"""Split-block bloom filters: a Thrift header, then blocks of eight 32-bit words.

A key is the XXH64 of a PLAIN value, a byte array's without its length.
"""

import math
from collections.abc import Sequence

import numpy as np
from pyarrow import types

from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError
from colstore.formats.parquet import structs, thrift
from colstore.formats.parquet.checksums import CheckedSource
from colstore.formats.parquet.physical import Values
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import Type
from colstore.formats.parquet.thrift import Record
from colstore.kernels.parquet import summaries

_BLOCK_BYTES = 32
_HEADER_BYTES = 64
_KINDS: thrift.Fields = {
    "algorithm": {"BLOCK": {}},
    "hash": {"XXHASH": {}},
    "compression": {"UNCOMPRESSED": {}},
}


def has_keys(leaf: Leaf) -> bool:
    """Whether each value has one stored form, and enough others for a filter to help."""
    if leaf.physical == Type.BYTE_ARRAY:
        return not types.is_decimal(leaf.type)
    return leaf.physical not in (Type.BOOLEAN, Type.INT96) and not types.is_null(leaf.type)


def hashes_of(values: Values) -> Vector:
    hashes = np.empty(values.count, np.uint64)
    summaries.hash_strings(values.data, values.string_offsets(), hashes)
    return hashes


class BloomBuilder:
    """Collects a chunk's keys, so that the filter can be sized for how many differ."""

    def __init__(self, false_positives: float, most_bytes: int) -> None:
        self._bits_per_key = -8 / math.log(1 - false_positives ** (1 / 8))
        self._most_bytes = 1 << max(most_bytes, _BLOCK_BYTES).bit_length() - 1
        self._keys: list[Vector] = []
        self._bitset: Vector | None = None

    def add(self, values: Values) -> None:
        self._keys.append(_distinct(hashes_of(values)))
        if values.numbers is not None and values.numbers.dtype.kind == "f":
            self._keys.append(_twins(values.numbers))
        if self._bitset is not None or sum(map(len, self._keys)) > self._most_bytes // 4:
            self._settle()

    def _settle(self) -> None:
        """Keep the keys within about twice the largest filter's size, by moving to that filter."""
        keys = _distinct(np.concatenate(self._keys))
        self._keys = [keys]
        if self._bitset is None and len(keys) > self._most_bytes // 8:
            self._bitset = np.zeros(self._most_bytes, np.uint8)
        if self._bitset is not None:
            summaries.insert(self._bitset, self._keys.pop())

    def finish(self) -> bytes:
        bitset = self._bitset
        if bitset is None:
            keys = _distinct(np.concatenate([np.empty(0, np.uint64), *self._keys]))
            needed = max(math.ceil(len(keys) * self._bits_per_key / 8), _BLOCK_BYTES)
            # Arrow's and DuckDB's readers take only a power of two.
            bitset = np.zeros(min(1 << (needed - 1).bit_length(), self._most_bytes), np.uint8)
            summaries.insert(bitset, keys)
        header = thrift.encode(structs.BLOOM_FILTER_HEADER, {"numBytes": len(bitset), **_KINDS})
        return header + bitset.tobytes()


def _distinct(keys: Vector) -> Vector:
    keys.sort()
    return np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])


def _twins(numbers: Vector) -> Vector:
    """Keys for the other zero and the usual NaN, which SQL takes as equal but hashes apart."""
    twins = [0.0, -0.0] * bool((numbers == 0).any()) + [math.nan] * bool(np.isnan(numbers).any())
    data = np.array(twins, numbers.dtype).view(np.uint8)
    hashes = np.empty(len(twins), np.uint64)
    offsets = np.arange(0, len(data) + 1, numbers.itemsize, dtype=np.int32)
    summaries.hash_strings(data, offsets, hashes)
    return hashes


def read_filters(file: CheckedSource, chunks: Sequence[Record]) -> list[Vector | None]:
    """Each chunk's bitset; None if it has none, or one of an unknown kind."""
    places = [(chunk["bloom_offset"], chunk["bloom_length"]) for chunk in chunks]
    places = [
        (offset, length if length > 0 else min(_HEADER_BYTES, file.data_end - offset))
        for offset, length in places
    ]
    fetched = iter(file.fetch([place for place in places if place[0] > 0]))
    return [_bitset(file, offset, next(fetched)) if offset > 0 else None for offset, _ in places]


def _bitset(file: CheckedSource, offset: int, data: Vector) -> Vector | None:
    header, end = thrift.decode(structs.BLOOM_FILTER_HEADER, data)
    size = header.pop("numBytes")
    if header != _KINDS:
        return None
    if size <= 0 or size % _BLOCK_BYTES:
        raise CorruptFileError(f"a bloom filter claims {size:,} bytes, which is not whole blocks")
    return (
        data[end : end + size] if end + size <= len(data) else file.fetch([(offset + end, size)])[0]
    )


def stored_length(file: CheckedSource, chunk: Record) -> int:
    """The bytes of a chunk's filter with its header, which older footers leave out."""
    offset, length = chunk["bloom_offset"], chunk["bloom_length"]
    if length > 0:
        return length
    [data] = file.fetch([(offset, min(_HEADER_BYTES, file.data_end - offset))])
    header, end = thrift.decode(structs.BLOOM_FILTER_HEADER, data)
    return end + int(header["numBytes"])


def count_held(bitset: Vector, hashes: Vector) -> int:
    """How many of the keys the filter may hold."""
    return summaries.may_hold(bitset, hashes)
