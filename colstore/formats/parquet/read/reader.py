"""A Parquet file as a Reader: row groups are its splits, and are read in pieces."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from colstore import limits
from colstore.arrow.rows import rows_only
from colstore.errors import ColstoreError, add_place, located
from colstore.expr import ranges
from colstore.expr.zones import ColumnPath, Zones
from colstore.formats.description import Description, Verification
from colstore.formats.parquet import arrow_schema, compression, forms, times
from colstore.formats.parquet.footer import Footer, chunk_range
from colstore.formats.parquet.read import declared
from colstore.formats.parquet.read.chunk_reader import ChunkReader, estimated_bytes
from colstore.formats.parquet.read.page_index import PageIndex
from colstore.formats.parquet.read.pieces import pieces, read_in_halves
from colstore.formats.parquet.read.split_reader import GroupReader
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import CHUNK_PAGES
from colstore.formats.parquet.thrift import Record
from colstore.formats.protocols import TABLE_NOTE_KEY, ReadOptions, ReadRequest, Split, Storage
from colstore.io import Source
from colstore.threads import Workers
from colstore.types import storage

if TYPE_CHECKING:
    from colstore.formats.parquet.read.zone_maps import FileZones


class ParquetReader:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.options = options
        self.footer = footer = Footer(source)
        if options.schema is not None:
            declared.widen_leaves(footer.nodes, options.schema)
        self.schema = arrow_schema.restore(
            footer.nodes, footer.key_values, footer.is_ours, options.timestamps
        )
        if options.plain_types:
            self.schema = pa.schema(map(storage.plain_field, self.schema), self.schema.metadata)
        self.num_rows, self.page_index = footer.num_rows, PageIndex(footer)
        self.nodes = {node.name: node for node in footer.nodes}
        if any(node.children for node in footer.nodes):
            storage.check_schema(self.schema)
        self.rules = times.time_rules(
            footer.key_values, footer.root_name, options.properties, options.timestamps
        )
        self.schema = self.rules.with_zones(self.schema, footer.nodes)

    @property
    def table_note(self) -> bytes | None:
        return self.footer.key_values.get(TABLE_NOTE_KEY)

    def storage(self) -> Storage:
        footer = self.footer
        first = footer.chunks(0, [0]) if footer.groups and footer.leaves else []
        codec = compression.NAMES.get(first[0]["codec"]) if first else None
        # Hive names the root so. Hive 2 and Spark 2 come with parquet-mr 1.8.
        is_old = footer.root_name == b"hive_schema" or (
            bool(footer.created_by) and footer.is_older("parquet-mr", 1, 10)
        )
        return Storage(codec, "legacy" if is_old else None, dict(forms.forms_of(footer.nodes)))

    def splits(self) -> Sequence[Split]:
        return self._splits

    @cached_property
    def _splits(self) -> list[Split]:
        found = []
        for number, group in enumerate(self.footer.groups):
            rows = group["num_rows"]
            offset, length = group.get("file_offset", -1), group.get("total_compressed_size", -1)
            if min(offset, length) < 0:
                spans = list(map(chunk_range, self.footer.chunks(number, layout=CHUNK_PAGES)))
                offset = min((start for start, _ in spans), default=0)
                length = sum(size for _, size in spans)
            size = self.footer.file.data_end
            found.append(Split(number, min(max(offset, 0), size), min(max(length, 0), size), rows))
        return found

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        total = self.footer.group_rows[split.number]
        rows = ranges.everything(total)
        if request.rows is not None:
            rows = ranges.window(request.rows, 0, total)
        if not len(request.fields):
            for piece in pieces(ranges.everything(ranges.count(rows)), limits.PIECE_ROWS):
                yield rows_only(ranges.count(piece))
        elif len(rows):
            with located(f"row group {split.number}"):
                group = GroupReader(self, split.number, request, rows, workers)
                for piece in pieces(rows, group.piece_rows):
                    yield from read_in_halves(group.read, piece)

    def chunk_readers(
        self, group: int, leaves: Sequence[Leaf], chunks: Sequence[Record], indexed: bool
    ) -> list[ChunkReader]:
        """With `indexed`, those that have an offset index will use it."""
        rows = self.footer.group_rows[group]
        readers = []
        for leaf, chunk in zip(leaves, chunks, strict=True):
            try:
                readers.append(ChunkReader(self.footer, leaf, chunk, rows, self.rules))
            except ColstoreError as error:
                add_place(error, f"column {leaf.name!r}")
                raise
        if indexed and not self.footer.carries_prefixes:
            for reader, index in zip(
                readers, self.page_index.offset_indexes(group, chunks), strict=True
            ):
                reader.index = index
        return readers

    @cached_property
    def _zones(self) -> "FileZones":
        from colstore.formats.parquet.read.zone_maps import FileZones

        return FileZones(self.footer, self.page_index, self.nodes, self.schema, self.rules)

    def file_zones(self, columns: Sequence[ColumnPath]) -> Mapping[ColumnPath, Zones]:
        return self._zones.of_file(columns)

    def split_zones(self, columns: Sequence[ColumnPath]) -> Mapping[ColumnPath, Zones]:
        return self._zones.of_groups(columns)

    def index_zones(
        self, split: Split, columns: Sequence[ColumnPath]
    ) -> Mapping[ColumnPath, Zones]:
        with located(f"row group {split.number}"):
            return self._zones.of_pages(split.number, columns)

    def decoded_bytes(self, column: str) -> int:
        return sum(
            estimated_bytes(leaf, chunk)
            for leaf in self.nodes[column].leaves
            for chunk in self.footer.column_chunks(leaf.number)
        )

    def describe(self) -> Description:
        from colstore.formats.parquet.read.describe import describe

        return describe(self)

    def verify(self, workers: Workers) -> Verification:
        from colstore.formats.parquet.read.verify import verify

        return verify(self, workers)
