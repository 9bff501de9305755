"""A file's named pandas RangeIndex as a virtual column, which filters and scans treat as any."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pyarrow as pa

from colstore.arrow.gather import true_rows
from colstore.expr.zones import ColumnPath, Zones
from colstore.formats.protocols import Part, Reader, ReadRequest, Split
from colstore.table.schema.row_notes import RangeIndex, noted_range_index, range_index
from colstore.threads import SERIAL, Workers


def with_range_index(reader: Reader, is_columnar: bool) -> Reader:
    """If the reader's file notes a named RangeIndex, it gains that column."""
    if noted_range_index(reader.schema) is None:
        return reader
    counts = _split_rows(reader)
    if (index := range_index(reader.schema, lambda: sum(counts))) is None:
        return reader
    kind = _IndexedColumnarReader if is_columnar else _IndexedReader
    return cast(Reader, kind(reader, index, counts))


def _split_rows(reader: Reader) -> list[int]:
    def count(split: Split) -> int:
        return sum(map(len, reader.read(split, ReadRequest(pa.schema([])), SERIAL)))

    return [count(split) if split.rows is None else split.rows for split in reader.splits()]


class _IndexedReader:
    def __init__(self, reader: Any, index: RangeIndex, split_rows: list[int]) -> None:
        self._reader, self._index = reader, index
        self.schema = index.stored_in(reader.schema)
        self._name: str = self.schema.names[-1]
        self._first_rows = [0, *itertools.accumulate(split_rows)]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader, name)

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        if (place := request.fields.get_field_index(self._name)) < 0:
            yield from self._reader.read(split, request, workers)
            return
        stored, done = replace(request, fields=request.fields.remove(place)), 0
        for table in self._reader.read(split, stored, workers):
            positions = np.arange(done, done := done + table.num_rows)
            labels = self._index.values(self._first_rows[split.number] + positions)
            yield table.add_column(place, request.fields.field(place), labels)


class _IndexedColumnarReader(_IndexedReader):
    joined_split_zones = None
    """The reader that it wraps would join files without the index."""

    def read_parts(
        self, parts: Sequence[Part], request: ReadRequest, workers: Workers
    ) -> Iterator[pa.Table]:
        start = 0
        for part in parts:
            keep = None if request.keep is None else request.keep.slice(start, part.num_rows)
            start += part.num_rows
            indexed = cast(_IndexedColumnarReader, part.reader)
            yield from indexed._read_part(part, replace(request, keep=keep), workers)

    def _read_part(self, part: Part, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        parts = [part._replace(reader=self._reader)]
        if (place := request.fields.get_field_index(self._name)) < 0:
            yield from self._reader.read_parts(parts, request, workers)
            return
        rows = np.array([[0, part.split.rows]]) if part.rows is None else part.rows
        kept = None if request.keep is None else true_rows(request.keep)
        ends, done = np.cumsum(rows[:, 1] - rows[:, 0]), 0
        stored = replace(request, fields=request.fields.remove(place))
        for table in self._reader.read_parts(parts, stored, workers):
            counted = np.arange(done, done := done + table.num_rows)
            counted = counted if kept is None else kept[counted]
            positions = counted + (rows[:, 1] - ends)[ends.searchsorted(counted, "right")]
            labels = self._index.values(self._first_rows[part.split.number] + positions)
            yield table.add_column(place, request.fields.field(place), labels)

    def _stored(self, columns: Sequence[ColumnPath]) -> list[ColumnPath]:
        return [path for path in columns if path != (self._name,)]

    def file_zones(self, columns: Sequence[ColumnPath]) -> Mapping[ColumnPath, Zones]:
        return dict(self._reader.file_zones(self._stored(columns)))

    def split_zones(self, columns: Sequence[ColumnPath]) -> Mapping[ColumnPath, Zones]:
        return dict(self._reader.split_zones(self._stored(columns)))

    def index_zones(
        self, split: Split, columns: Sequence[ColumnPath]
    ) -> Mapping[ColumnPath, Zones]:
        return dict(self._reader.index_zones(split, self._stored(columns)))

    def decoded_bytes(self, column: str) -> int:
        is_index = column == self._name
        return 8 * self._first_rows[-1] if is_index else int(self._reader.decoded_bytes(column))
