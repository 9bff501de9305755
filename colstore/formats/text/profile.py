"""The sizes, NULLs and bounds of text columns, for `inspect`."""

import pyarrow as pa

from colstore.formats.description import ColumnSummary
from colstore.formats.text.decode import Decoded, RowDecoder
from colstore.formats.text.fields import Fields
from colstore.types.conversion import convert_column
from colstore.types.hive import type_name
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

    @staticmethod
    def measure(decoder: RowDecoder, rows: Fields) -> tuple[Decoded, list[int]]:
        """What `add` takes. Any thread may make it."""
        return decoder.decode(rows), decoder.column_bytes(rows)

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
        total = max(sum(self._sizes), 1)
        return [
            ColumnSummary(
                field.name,
                type_name(field),
                ["text"],
                size if stored_bytes is None else size * stored_bytes // total,
                size,
                nulls,
                *_bounds(extremes),
            )
            for field, size, nulls, extremes in zip(
                self._schema, self._sizes, self._nulls, self._extremes, strict=True
            )
        ]


def _extremes(column: pa.ChunkedArray) -> pa.Array:
    import pyarrow.compute as pc

    return pa.concat_arrays([pa.repeat(value, 1) for value in pc.min_max(column).values()])


def _bounds(kept: list[pa.Array]) -> tuple[pa.Scalar | None, pa.Scalar | None]:
    if not kept or (extremes := _extremes(pa.chunked_array(kept))).null_count:
        return None, None
    return extremes[0], extremes[1]
