"""A Parquet file as a Reader: row groups are its splits, and are read in batches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from colstore.errors import located
from colstore.expr.zones import ColumnPath, Zones
from colstore.formats.description import Description, Verification
from colstore.formats.parquet import arrow_schema, compression, forms
from colstore.formats.parquet.footer import Footer
from colstore.formats.parquet.read import batch_reader
from colstore.formats.parquet.read.planning import DecodePlan
from colstore.formats.protocols import (
    TABLE_NOTE_KEY,
    Part,
    ReadOptions,
    ReadRequest,
    Split,
    Storage,
)
from colstore.io import Source
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps

if TYPE_CHECKING:
    from colstore.formats.parquet.read.zone_maps import ZoneMapReader


class ParquetReader:
    read_parts = staticmethod(batch_reader.read_parts)

    def __init__(self, source: Source, options: ReadOptions, checks_all_crcs: bool = False) -> None:
        self._options = options
        self.footer = footer = Footer(source, options, checks_all_crcs)
        self.schema, self.num_rows = footer.metadata.schema, footer.num_rows

    @property
    def table_note(self) -> bytes | None:
        return self.footer.metadata.key_values.get(TABLE_NOTE_KEY)

    def storage(self) -> Storage:
        footer, writer = self.footer, self.footer.metadata.writer
        first = footer.chunks(0, [0]) if footer.group_rows and footer.columns.leaves else []
        codec = compression.NAMES.get(first[0]["codec"]) if first else None
        # Hive names the root so. Hive 2 and Spark 2 come with parquet-mr 1.8.
        is_old = footer.metadata.root_name == b"hive_schema" or (
            bool(writer.created_by) and writer.is_older("parquet-mr", 1, 10)
        )
        has_note = arrow_schema.NOTE_KEY in footer.metadata.key_values
        stored = dict(forms.forms_of(footer.columns.nodes, has_note))
        return Storage(codec, "legacy" if is_old else None, stored)

    def splits(self) -> Sequence[Split]:
        return self.footer.splits

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        return batch_reader.read_parts([Part(self, split)], request, workers)

    @cached_property
    def _zones(self) -> "ZoneMapReader":
        from colstore.formats.parquet.read.zone_maps import ZoneMapReader

        return ZoneMapReader(self.footer)

    def file_zones(self, columns: Sequence[ColumnPath]) -> Mapping[ColumnPath, Zones]:
        return self._zones.of_file(columns)

    def split_zones(self, columns: Sequence[ColumnPath]) -> Mapping[ColumnPath, Zones]:
        return self._zones.of_groups(columns)

    def joined_split_zones(
        self, readers: Sequence["ParquetReader"], columns: Sequence[ColumnPath]
    ) -> Mapping[ColumnPath, Zones] | None:
        footers = [reader.footer for reader in readers]
        kinds = {(id(footer.columns), footer.metadata.writer.created_by) for footer in footers}
        if len(kinds) == 1:
            return self._zones.of_groups_in(footers, columns)
        return None

    def index_zones(
        self, split: Split, columns: Sequence[ColumnPath]
    ) -> Mapping[ColumnPath, Zones]:
        with located(f"row group {split.number}"):
            return self._zones.of_pages(split.number, columns)

    def decoded_bytes(self, column: str) -> int:
        footer, columns = self.footer, self.footer.columns
        plan = DecodePlan(columns, ReadRequest(pa.schema([columns.named[column].stored])))
        groups = range(len(footer.group_rows))
        return sum(plan.kernel.sizes(footer.row_groups, group)[1] for group in groups)

    def describe(self) -> Description:
        from colstore.formats.parquet.read.describe import describe

        return describe(self.footer, self._zones)

    def verify(self, workers: Workers) -> Verification:
        from colstore.formats.parquet.read.verify import verify

        # Whether INT96 values fit in nanoseconds is no concern of the file's.
        options = replace(self._options, timestamps=Timestamps("us"))
        strict = ParquetReader(self.footer.file.source, options, checks_all_crcs=True)
        return verify(strict, strict.footer, workers)
