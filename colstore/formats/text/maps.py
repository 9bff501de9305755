"""Hive's rule for a map's keys: of equal ones the first wins."""

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import numbers_of
from colstore.kernels.text import split


def first_keys(keys: pa.Array, offsets: Vector) -> Vector:
    """For each entry, whether no earlier one in its map has the same key. `offsets` start at 0."""
    first = np.ones(len(keys), np.uint8)
    if len(keys) and np.diff(offsets).max() > 1:
        encoded = keys.dictionary_encode(null_encoding="encode")
        numbers = numbers_of(encoded.indices)
        last_map = np.full(len(encoded.dictionary), -1, np.int32)
        split.keep_first_keys(offsets, numbers, last_map, first)
    return first.view(np.bool_)
