"""The sizes, NULLs and bounds of text columns, for `inspect`."""

from dataclasses import replace

import pyarrow as pa

from colstore.formats.description import ColumnSummary, shared_out
from colstore.formats.text.decode import Decoded
from colstore.types.conversion import convert_column
from colstore.types.storage import hive_field

_KEPT_EXTREMES = 64


class TableProfile:
    """Totals over the batches of a file."""

    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema
        self.rows = self.malformed = 0
        self._sizes = [0] * len(schema)
        self._nulls = [0] * len(schema)
        self._extremes: list[list[pa.Array]] = [[] for _ in schema]

    def add(self, decoded: Decoded, sizes: list[int]) -> None:
        self.rows += decoded.table.num_rows
        self.malformed += decoded.malformed
        for number, field in enumerate(decoded.table.schema):
            column = convert_column(decoded.table.column(number), hive_field(field).type)
            self._sizes[number] += sizes[number]
            self._nulls[number] += column.null_count
            if not column.type.num_fields:
                kept = self._extremes[number]
                kept.append(_extremes(column))
                if len(kept) > _KEPT_EXTREMES:
                    kept[:] = [_extremes(pa.chunked_array(kept))]

    def columns(self, stored_bytes: int | None) -> list[ColumnSummary]:
        """`stored_bytes`, for a compressed file, is shared out among the columns."""
        stored = sum(self._sizes) if stored_bytes is None else stored_bytes
        columns = shared_out(self._schema, ["text"], self._sizes, self._nulls, stored)
        return list(map(_with_bounds, columns, self._extremes))


def _extremes(column: pa.ChunkedArray) -> pa.Array:
    import pyarrow.compute as pc

    return pa.concat_arrays([pa.repeat(value, 1) for value in pc.min_max(column).values()])


def _with_bounds(column: ColumnSummary, kept: list[pa.Array]) -> ColumnSummary:
    if not kept or (extremes := _extremes(pa.chunked_array(kept))).null_count:
        return column
    return replace(column, lower=extremes[0], upper=extremes[1])
