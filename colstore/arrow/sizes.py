"""What rows take in their plain types. `nbytes` counts all of a buffer that a slice shares."""

import pyarrow as pa

from colstore.arrow.gather import GATHERED
from colstore.arrow.vectors import offsets_of
from colstore.kernels.common.batches import Batches
from colstore.kernels.exec.columns import lengths

_STRINGS = (pa.string().id, pa.binary().id)
# Up to this length, it matters little which of a dictionary's entries the rows use.
_SHORT_ENTRY_BYTES = 256


def plain_size(rows: pa.Table | pa.RecordBatch) -> int:
    """Roughly their bytes, once any views, dictionaries and runs are undone."""
    return sum(Batches(rows).leaf_sizes)


def batch_size(batch: pa.RecordBatch) -> int:
    """As `plain_size`, for operators: the commonest types are sized with no look at their rows."""
    rows = len(batch)
    return sum(
        rows * kind.byte_width if kind.id in GATHERED else _column_size(batch, place)
        for place, kind in enumerate(batch.schema.types)
    )


def _column_size(batch: pa.RecordBatch, place: int) -> int:
    column = batch.column(place)
    if column.type.id in _STRINGS:
        offsets = offsets_of(column)
        return int(4 * len(column) + offsets.item(-1) - offsets.item(0))
    if isinstance(column, pa.DictionaryArray):
        entries = column.dictionary
        if entries.type.id in _STRINGS and 0 < len(entries) <= len(column):
            total, longest, _ = lengths(entries)
            if longest <= _SHORT_ENTRY_BYTES:
                return int(len(column) * (4 + total / len(entries)))
    return plain_size(batch.select([place]))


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
        return 4 + lengths(column)[1]
    if pa.types.is_list(kind) or pa.types.is_map(kind):
        longest = lengths(column)[1]
        return 4 + min(longest * _widest_value(column.values), int(column.nbytes))
    if pa.types.is_nested(kind):
        return sum(_widest_value(column.field(number)) for number in range(kind.num_fields))
    return int(column.nbytes) // len(column)
