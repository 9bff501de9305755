"""A column chunk's dictionary, which grows as batches of values are written."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import from_buffers
from colstore.formats.parquet.physical import Values
from colstore.kernels.common import dictionary

# Beyond 16-bit indices a dictionary seldom pays, and every lookup of one row must read it all.
MOST_ENTRIES = 1 << 16


class Numbered(NamedTuple):
    """Values as indices into their distinct values, which are sorted."""

    entries: Values
    indices: Vector


def _number(values: Values, most: int) -> tuple[Vector, Vector] | None:
    """Each value's number in order of appearance, and where each number first appears."""
    indices = buffers.empty(values.count, np.int32)
    firsts = buffers.empty(min(most, values.count), np.int32)
    if values.offsets is None:
        count = dictionary.number_fixed(values.data, values.width, indices, firsts)
    else:
        count = dictionary.number_strings(values.data, values.offsets, indices, firsts)
    return None if count < 0 else (indices, firsts[:count])


def number(values: Values, most_entries: int, most_bytes: int) -> Numbered | None:
    """None if the distinct values are too many, or too large."""
    most = min(most_entries, most_bytes // (values.width or 4))
    if (close := _number_close_integers(values)) is not None:
        return close if close.entries.count <= most else None
    if (found := _number(values, most)) is None:
        return None
    indices, firsts = found
    entries = values.take(firsts)
    if entries.size > most_bytes:
        return None
    if entries.numbers is None:
        order = buffers.view(pc.sort_indices(entries.array).buffers()[1], np.int64)[: len(firsts)]
    else:
        order = entries.numbers.argsort()
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    dictionary.renumber(indices, ranks)
    return Numbered(entries.take(order), indices)


def _number_close_integers(values: Values) -> Numbered | None:
    """Integers that all lie near the first need neither hashing nor sorting."""
    numbers, reach = values.numbers, min(values.count, MOST_ENTRIES)
    if numbers is None or numbers.dtype.kind != "i" or abs(int(numbers[0])) > 2**62:
        return None
    low, seen = int(numbers[0]) - reach, np.zeros(2 * reach, np.uint8)
    indices = buffers.empty(values.count, np.int32)
    if not dictionary.mark_integers(values.data, values.width, low, indices, seen):
        return None
    distances = np.flatnonzero(seen.view(bool))
    ranks = np.empty(len(seen), np.int32)
    ranks[distances] = np.arange(len(distances))
    dictionary.renumber(indices, ranks)
    entries = (distances + low).astype(numbers.dtype)
    return Numbered(Values(from_buffers(values.array.type, len(entries), None, entries)), indices)


def merge(entries: Values | None, more: Values) -> tuple[Values, Vector | None]:
    """The entries followed by those of `more` that are new, and where each of `more` now is."""
    if entries is None:
        return more, None
    both = Values(pa.concat_arrays([entries.array, more.array]))
    found = _number(both, both.count)
    assert found is not None
    return both.take(found[1]), found[0][entries.count :]


def as_indices(indices: Vector, places: Vector | None, entries: int) -> Values:
    """The indices, moved in place to their `places`, as the values that a data page holds."""
    if places is not None:
        dictionary.renumber(indices, places)
    # Some readers fail on a width of zero.
    bits = max(entries - 1, 1).bit_length()
    return Values(from_buffers(pa.int32(), len(indices), None, indices), bits)
