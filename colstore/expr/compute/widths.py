"""About how many bytes the functions that widen rows will give, from their arguments."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow.buffers import Vector
from colstore.arrow.sizes import plain_size
from colstore.expr.compute.values import Value, as_array, decoded, integers


def of_all(rows: int, *args: Value) -> float:
    """The arguments side by side."""
    sizes = (plain_size(pa.record_batch([as_array(arg)], [""])) for arg in args)
    return sum(
        size * (rows if isinstance(a, pa.Scalar) else 1)
        for size, a in zip(sizes, args, strict=True)
    )


def of_repeat(rows: int, text: Value, times: Value) -> float:
    return _total(rows, _lengths(text) * _counts(times))


def of_space(rows: int, times: Value) -> float:
    return _total(rows, _counts(times))


def of_padding(rows: int, text: Value, length: Value, filler: Value) -> float:
    return _total(rows, _counts(length))


def of_replacement(rows: int, text: Value, old: Value, new: Value) -> float:
    """At most: a pattern may match at every character."""
    return _total(rows, (_lengths(text) + 1) * np.maximum(_lengths(new), 1))


def _lengths(texts: Value) -> Vector:
    return _counts(pc.binary_length(decoded(texts)))


def _counts(numbers: Value) -> Vector:
    return np.maximum(integers(as_array(decoded(numbers))), 0.0)


def _total(rows: int, sizes: Vector) -> float:
    return float(np.broadcast_to(sizes, rows).sum())
