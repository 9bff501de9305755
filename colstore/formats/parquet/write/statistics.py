"""The bounds and counts that the writer records for pages and column chunks."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from pyarrow import types

from colstore.arrow.buffers import Vector
from colstore.formats.parquet.physical import Values
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import BoundaryOrder, Type
from colstore.formats.parquet.thrift import Fields
from colstore.formats.parquet.write.dictionary import Numbered
from colstore.kernels.parquet import summaries

_PAGE_BOUND_BYTES = 64
_CHUNK_BOUND_BYTES = 512


class Bound(NamedTuple):
    key: Any
    """Orders as the value does."""
    plain: bytes


class PageStatistics(NamedTuple):
    nulls: int
    nans: int
    bounds: tuple[Bound, Bound] | None
    """None if the page has no value, or its type no order."""


def summarise(
    leaf: Leaf, values: Values, numbered: Numbered | None, edges: Vector, nulls: Vector
) -> list[PageStatistics]:
    """Each page's statistics. `edges` cuts the values into pages."""
    filled = np.flatnonzero(edges[1:] > edges[:-1])
    found = [PageStatistics(count, 0, None) for count in nulls.tolist()]
    if not len(filled) or not leaf.is_ordered:
        return found
    starts = edges[filled]
    nans = [0] * len(starts)
    if types.is_floating(leaf.type):
        lower, upper, nans = _float_extremes(values, starts)
    elif numbered is not None and not _is_big_endian(leaf):
        lower = _bounds(leaf, numbered.entries, np.minimum.reduceat(numbered.indices, starts))
        upper = _bounds(leaf, numbered.entries, np.maximum.reduceat(numbered.indices, starts))
    elif values.numbers is not None:
        lower = _number_bounds(np.minimum.reduceat(values.numbers, starts))
        upper = _number_bounds(np.maximum.reduceat(values.numbers, starts))
    else:
        lowest, highest = np.empty((2, len(starts)), np.int64)
        runs = np.append(starts, edges[-1])
        summaries.find_extremes(
            values.data, values.string_offsets(), runs, _is_big_endian(leaf), lowest, highest
        )
        lower, upper = _bounds(leaf, values, lowest), _bounds(leaf, values, highest)
    for page, low, high, count in zip(filled.tolist(), lower, upper, nans, strict=True):
        found[page] = PageStatistics(found[page].nulls, count, (low, high))
    return found


def _is_big_endian(leaf: Leaf) -> bool:
    return leaf.physical == Type.FIXED_LEN_BYTE_ARRAY and types.is_decimal(leaf.type)


def _float_extremes(values: Values, starts: Vector) -> tuple[list[Bound], list[Bound], list[int]]:
    assert values.numbers is not None
    with np.errstate(invalid="ignore"):
        lower = np.minimum.reduceat(values.numbers, starts)
        upper = np.maximum.reduceat(values.numbers, starts)
        lower[lower == 0], upper[upper == 0] = -0.0, 0.0
    nans = [0] * len(starts)
    if np.isnan(lower).any():
        nans = np.add.reduceat(np.isnan(values.numbers), starts, dtype=np.int64).tolist()
    return _number_bounds(lower), _number_bounds(upper), nans


def _number_bounds(numbers: Vector) -> list[Bound]:
    return list(map(Bound, numbers.tolist(), numbers.view(f"V{numbers.itemsize}").tolist()))


def _bounds(leaf: Leaf, values: Values, positions: Vector) -> list[Bound]:
    if values.numbers is not None:
        return _number_bounds(values.numbers[positions])
    offsets = values.string_offsets()
    # One byte more than is ever stored shows that a value was cut.
    texts = [
        values.data[start : min(stop, start + _CHUNK_BOUND_BYTES + 1)].tobytes()
        for start, stop in zip(
            offsets[positions].tolist(), offsets[positions + 1].tolist(), strict=True
        )
    ]
    if _is_big_endian(leaf):
        return [Bound(int.from_bytes(text, signed=True), text) for text in texts]
    return [Bound(text, text) for text in texts]


def _shortened(leaf: Leaf, low: Bound, high: Bound, most: int) -> tuple[Bound, Bound] | None:
    """Bounds of at most about `most` bytes that still enclose the values, if there are any."""
    if max(len(low.plain), len(high.plain)) <= most:
        return low, high
    if leaf.physical != Type.BYTE_ARRAY:
        return (low, high) if leaf.width <= _CHUNK_BOUND_BYTES else None
    is_text = types.is_string(leaf.type)
    lower = low.plain[:most].decode(errors="ignore").encode() if is_text else low.plain[:most]
    upper = high.plain if len(high.plain) <= most else _above(high.plain[:most], is_text)
    return None if upper is None else (Bound(lower, lower), Bound(upper, upper))


def _above(prefix: bytes, is_text: bool) -> bytes | None:
    """A short value greater than any that begins with `prefix`."""
    if not is_text:
        kept = prefix.rstrip(b"\xff")
        return kept[:-1] + bytes([kept[-1] + 1]) if kept else None
    if not (text := prefix.decode(errors="ignore").rstrip("\U0010ffff")):
        return None
    after = 0xE000 if text[-1] == "\ud7ff" else ord(text[-1]) + 1
    return (text[:-1] + chr(after)).encode()


def of_chunk(leaf: Leaf, pages: Sequence[PageStatistics], legacy: bool) -> Fields:
    """A Statistics struct.

    A chunk that holds NaN has no bounds: Spark and DuckDB sort NaN above everything, yet would skip
    it by bounds that leave it out.
    """
    nans = sum(page.nans for page in pages)
    fields: Fields = {"null_count": sum(page.nulls for page in pages)}
    if (every := [page.bounds for page in pages if page.bounds]) and not nans:
        low, high = min(bounds[0] for bounds in every), max(bounds[1] for bounds in every)
        if (bounds := _shortened(leaf, low, high, _CHUNK_BOUND_BYTES)) is not None:
            lower, upper = bounds[0].plain, bounds[1].plain
            if legacy and leaf.physical not in (Type.BYTE_ARRAY, Type.FIXED_LEN_BYTE_ARRAY):
                fields = {"max": upper, "min": lower, **fields}
            fields |= {"max_value": upper, "min_value": lower}
            fields["is_max_value_exact"] = len(high.plain) <= _CHUNK_BOUND_BYTES
            fields["is_min_value_exact"] = len(low.plain) <= _CHUNK_BOUND_BYTES
    return fields | {"nan_count": nans if types.is_floating(leaf.type) else None}


def column_index(leaf: Leaf, pages: Sequence[PageStatistics]) -> Fields | None:
    """A ColumnIndex struct, if every page that has values can be bounded."""
    if not leaf.is_ordered or any(page.nans for page in pages):
        return None
    bounds = [page.bounds and _shortened(leaf, *page.bounds, _PAGE_BOUND_BYTES) for page in pages]
    if any(page.bounds and not short for page, short in zip(pages, bounds, strict=True)):
        return None
    return {
        "null_pages": [pair is None for pair in bounds],
        "min_values": [pair[0].plain if pair else b"" for pair in bounds],
        "max_values": [pair[1].plain if pair else b"" for pair in bounds],
        "boundary_order": _boundary_order([pair for pair in bounds if pair]),
        "null_counts": [page.nulls for page in pages],
        "nan_counts": [0] * len(pages) if types.is_floating(leaf.type) else None,
    }


def _boundary_order(bounds: list[tuple[Bound, Bound]]) -> BoundaryOrder:
    if all(a[0].key <= b[0].key and a[1].key <= b[1].key for a, b in pairwise(bounds)):
        return BoundaryOrder.ASCENDING
    if all(a[0].key >= b[0].key and a[1].key >= b[1].key for a, b in pairwise(bounds)):
        return BoundaryOrder.DESCENDING
    return BoundaryOrder.UNORDERED
