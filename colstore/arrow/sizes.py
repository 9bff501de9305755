"""What rows take in their plain types. `nbytes` counts all of a buffer that a slice shares."""

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow import buffers
from colstore.arrow.gather import GATHERED
from colstore.arrow.vectors import numbers_of, offsets_of

_STRINGS = (pa.string().id, pa.binary().id)
_LARGE_STRINGS = (pa.large_string().id, pa.large_binary().id)
# Up to this length, it matters little which of a dictionary's entries the rows use.
_SHORT_ENTRY_BYTES = 256


def batch_size(batch: pa.RecordBatch) -> int:
    """As `plain_size`, for all of a batch."""
    rows = len(batch)
    return sum(
        rows * kind.byte_width if kind.id in GATHERED else _size(batch.column(place))
        for place, kind in enumerate(batch.schema.types)
    )


def plain_size(column: pa.ChunkedArray) -> int:
    """Roughly the column's bytes, once any views, dictionaries and runs are undone."""
    return sum(map(_size, column.chunks))


def _size(array: pa.Array) -> int:
    kind, count = array.type, len(array)
    if not count:
        return 0
    if kind.id in _STRINGS:  # Array.nbytes is slow, and releases the GIL.
        offsets = offsets_of(array)
        return int(4 * count + offsets.item(-1) - offsets.item(0))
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
    if entries.type.id in _STRINGS + _LARGE_STRINGS:
        offsets = offsets_of(entries, np.int32 if entries.type.id in _STRINGS else np.int64)
        if len(entries) > count or np.diff(offsets).max(initial=0) > _SHORT_ENTRY_BYTES:
            used = numbers_of(array.indices.drop_null())
            return 4 * count + int((offsets[1:][used] - offsets[used]).sum(dtype=np.int64))
    return _share(entries, count)


def _share(values: pa.Array, count: int) -> int:
    """The size of `count` average values."""
    return count * _size(values) // max(len(values), 1)


def widest_row(batch: pa.RecordBatch) -> int:
    """About the most bytes that a row has, for when one row may be repeated many times."""
    return sum(map(_widest_value, batch.columns))


def _widest_value(column: pa.Array) -> int:
    kind = column.type
    if not len(column):
        return 0
    if kind.id in GATHERED:
        return int(kind.byte_width)
    if isinstance(column, pa.DictionaryArray):
        return _widest_value(column.dictionary)
    if kind.id in _STRINGS:
        return 4 + int(np.diff(offsets_of(column)).max())
    if pa.types.is_list(kind) or pa.types.is_map(kind):
        longest = int(np.diff(offsets_of(column)).max())
        return 4 + min(longest * _widest_value(column.values), int(column.nbytes))
    if pa.types.is_nested(kind):
        return sum(_widest_value(column.field(number)) for number in range(kind.num_fields))
    return int(column.nbytes) // len(column)
