"""Split-block bloom filters: a Thrift header, then blocks of eight 32-bit words.

A key is the XXH64 of a PLAIN value, a byte array's without its length.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError
from colstore.formats.parquet import leaves, structs, thrift
from colstore.formats.parquet.checksums import CheckedSource
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import Type
from colstore.formats.parquet.thrift import Record
from colstore.kernels.common.batches import Batches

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


def keys_of(leaf: Leaf, values: pa.Array | pa.ChunkedArray) -> Vector:
    """The keys of values of the leaf's type, less the nulls. SchemaError if one is invalid."""
    from colstore.kernels.parquet_writer.chunks import Leaves, bloom_keys

    plan = leaves.plan_of(leaf) | {"max_repetition": 0, "max_definition": 1}
    keys = bloom_keys(Leaves([plan]), Batches(pa.table([values], ["values"])))
    return np.frombuffer(keys, np.uint64)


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


def stored_length(file: CheckedSource, offset: int, length: int) -> int:
    """The bytes of a chunk's filter with its header. Older footers give no `length`."""
    if length > 0:
        return length
    [data] = file.fetch([(offset, min(_HEADER_BYTES, file.data_end - offset))])
    header, end = thrift.decode(structs.BLOOM_FILTER_HEADER, data)
    return end + int(header["numBytes"])
