"""What rows take in their plain types. `nbytes` counts all of a buffer that a slice shares."""

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow import buffers

_WITH_OFFSETS = (pa.string(), pa.binary(), pa.large_string(), pa.large_binary())
_GUESSED_BYTES = 256 << 20


def plain_size(column: pa.ChunkedArray) -> int:
    """Roughly the column's bytes, once any views, dictionaries and runs are undone."""
    return sum(map(_size, column.chunks))


def _size(array: pa.Array) -> int:
    kind, count = array.type, len(array)
    if not count:
        return 0
    if isinstance(kind, pa.BaseExtensionType):
        return _size(array.storage)
    if types.is_string_view(kind) or types.is_binary_view(kind):
        views = buffers.view(array.buffers()[1], np.uint32)[4 * array.offset :]
        return 4 * count + int(views[: 4 * count : 4].sum())
    if types.is_dictionary(kind):
        return _expanded_size(array)
    if not kind.num_fields:
        return int(array.nbytes)
    if types.is_run_end_encoded(kind):
        return _share(array.values, count)
    if types.is_struct(kind):
        return sum(_size(array.field(number)) for number in range(kind.num_fields))
    if types.is_union(kind):
        return max(_share(array.field(number), count) for number in range(kind.num_fields))
    if types.is_fixed_size_list(kind):
        start, length = array.offset * kind.list_size, count * kind.list_size
    elif types.is_list_view(kind) or types.is_large_list_view(kind):
        return 4 * count + _size(array.flatten())
    else:
        start = array.offsets[0].as_py()
        length = array.offsets[count].as_py() - start
    return 4 * count + _size(array.values.slice(start, length))


def _expanded_size(array: pa.DictionaryArray) -> int:
    """The average entry will do, unless one that is far longer could be in many of the rows."""
    entries, count = array.dictionary, len(array)
    if entries.type in _WITH_OFFSETS and count * entries.nbytes > _GUESSED_BYTES:
        import pyarrow.compute as pc

        lengths = pc.binary_length(entries)
        if count * (pc.max(lengths).as_py() or 0) > _GUESSED_BYTES:
            return 4 * count + int(pc.sum(lengths.take(array.indices)).as_py() or 0)
    return _share(entries, count)


def _share(values: pa.Array, count: int) -> int:
    """The size of `count` average values."""
    return count * _size(values) // max(len(values), 1)
