"""Probing a row group's bloom filter. kernels/orc/bloom.py has the hashes."""

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.formats.orc.proto import MOST_BLOOM_BYTES, Message
from colstore.formats.orc.schema import TIMESTAMPS, Column
from colstore.kernels.common.batches import Batches
from colstore.kernels.orc import bloom
from colstore.types.units import PER_SECOND

_MOST_PROBES = 64


def hash_values(column: Column, values: pa.Array) -> Vector:
    """The hash of each value that is not NULL. A CHAR must be padded already."""
    per_second = PER_SECOND[values.type.unit] if column.kind in TIMESTAMPS else 0
    batches = Batches(pa.Table.from_arrays([values], [""]))
    return bloom.hash_column(batches, column.kind, getattr(values.type, "scale", 0), per_second)


def count_present(hashes: Vector, stored: Message) -> int:
    """How many of the hashes the filter may hold: all, if it makes no sense."""
    bitset = stored.utf8bitset or np.array(stored.bitset, "<u8").tobytes()
    if not 0 < len(bitset) <= MOST_BLOOM_BYTES or stored.num_hash_functions > _MOST_PROBES:
        return len(hashes)
    return bloom.count_in_bloom(hashes, stored.num_hash_functions, bitset)
