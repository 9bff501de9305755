"""The page index: each chunk's OffsetIndex and ColumnIndex."""

from collections.abc import Sequence

import numpy as np

from colstore.arrow.buffers import Vector
from colstore.errors import located
from colstore.formats.parquet import thrift
from colstore.formats.parquet.footer import Footer, chunk_range
from colstore.formats.parquet.structs import COLUMN_INDEX, LOCATION, OFFSET_INDEX
from colstore.formats.parquet.thrift import Fields, Record
from colstore.kernels.parquet import offset_index


class OffsetIndex:
    """Where a chunk's data pages are, and the rows that each holds."""

    def __init__(self, data: Vector, rows: int) -> None:
        self._words = LOCATION.read_member(data, OFFSET_INDEX, "page_locations")
        self._rows = rows

    @property
    def locations(self) -> Vector:
        return LOCATION.records(self._words)

    @property
    def edges(self) -> Vector:
        """The row at which each page starts, and that at which the last ends."""
        return np.concatenate([self.locations["first_row"], [self._rows]])

    def is_usable(self, start: int, length: int) -> bool:
        """Whether it lists pages in order, within these bytes, that cover every row."""
        return offset_index.is_sound(self._words, self._rows, start, length)


def offset_indexes(
    footer: Footer, group: int, chunks: Sequence[Record]
) -> list[OffsetIndex | None]:
    """Each chunk's, if it has one that can be used."""
    with located("offset index"):
        stored, rows = _fetch(footer, chunks, "offset_index"), footer.group_rows[group]
        found = [None if data is None else OffsetIndex(data, rows) for data in stored]
    return [
        index if index and index.is_usable(*chunk_range(chunk)) else None
        for index, chunk in zip(found, chunks, strict=True)
    ]


def column_indexes(footer: Footer, chunks: Sequence[Record]) -> list[Fields | None]:
    """Each chunk's, if it has one."""
    with located("column index"):
        stored = _fetch(footer, chunks, "column_index")
        return [None if data is None else thrift.decode(COLUMN_INDEX, data)[0] for data in stored]


def _fetch(footer: Footer, chunks: Sequence[Record], index: str) -> list[Vector | None]:
    places = [(chunk[f"{index}_offset"], chunk[f"{index}_length"]) for chunk in chunks]
    present = [place for place in places if place[0] > 0 < place[1]]
    fetched = iter(footer.file.fetch(present))
    return [next(fetched) if offset > 0 < length else None for offset, length in places]


def index_pages(index: Fields) -> int:
    """How many pages a ColumnIndex describes, or -1 if its lists disagree."""
    lengths = {len(entries) for entries in index.values() if isinstance(entries, list)}
    return lengths.pop() if len(lengths) == 1 else -1
