"""An open ORC file."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.arrow.rows import rows_only
from colstore.errors import UnsupportedError, located
from colstore.expr.zones import ColumnPath, RowRanges, Zones
from colstore.formats import instants
from colstore.formats.description import Description, Verification
from colstore.formats.orc import options as properties
from colstore.formats.orc.footer import Tail
from colstore.formats.orc.proto import CODECS, Calendar, Kind
from colstore.formats.orc.read import sizes
from colstore.formats.orc.read.column_reader import Interpretation
from colstore.formats.orc.read.declared import as_declared
from colstore.formats.orc.read.split_reader import StripeScan
from colstore.formats.orc.read.stripe import Stripe
from colstore.formats.orc.schema import (
    CATEGORIES_NOTE,
    TIMESTAMPS,
    Column,
    attribute,
    noted_field,
    read_tree,
)
from colstore.formats.protocols import TABLE_NOTE_KEY, ReadOptions, ReadRequest, Split, Storage
from colstore.io import Source
from colstore.options import boolean, option
from colstore.threads import Workers
from colstore.types import storage
from colstore.types.timestamps import Timestamps

if TYPE_CHECKING:
    from colstore.formats.orc.read.zone_maps import Judge

_ACID_FIELDS = ["operation", "originaltransaction", "bucket", "rowid", "currenttransaction", "row"]
_NANOSECOND_RANGE_MILLIS = 2**63 // 10**6
_CACHED_STRIPES = 16
_SPARK_VERSION = b"org.apache.spark.version"


class OrcReader:
    """Reads the tail when it is made, and each stripe's footer when that is first needed."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.tail = tail = Tail(source)
        self._options = options
        as_binary = option(options.properties, properties.STRINGS_AS_BINARY, boolean, False)
        self.root = read_tree(tail.footer.types, bool(as_binary))
        # A file of anything but rows has one column.
        tops = self.root.children if self.root.kind == Kind.STRUCT else (self.root,)
        names = [column.field.name.lower() for column in tops]
        if names == _ACID_FIELDS and not tail.provenance.is_ours:
            raise UnsupportedError(
                "the file is part of a Hive ACID table, whose updates and deletes are in other "
                "files; copy the table to a non-transactional one in Hive first"
            )
        self.stripe = functools.lru_cache(_CACHED_STRIPES)(functools.partial(Stripe, tail))
        self._entries = functools.cache(functools.partial(_noted_entries, tail))
        metadata = {item.key: item.value for item in tail.footer.metadata}
        self.table_note: bytes | None = metadata.pop(TABLE_NOTE_KEY, None)
        self._is_sparks = tail.provenance.is_java and _SPARK_VERSION in metadata
        # Old Hive named its columns by position.
        self._declared = {f"_col{at}": field for at, field in enumerate(options.schema or ())}
        self._declared |= {field.name.lower(): field for field in options.schema or ()}
        fields, columns = zip(*map(self._type_column, tops), strict=True) if tops else ((), ())
        self.schema = pa.schema(fields, metadata or None)
        storage.check_schema(self.schema)
        self.columns: dict[str, Column] = {column.field.name: column for column in columns}
        self.num_rows = tail.rows
        self._interpretation = Interpretation(
            is_hybrid=self._is_hybrid(),
            default_zone=options.properties.get(properties.DEFAULT_ZONE, "UTC"),
            timestamps=options.timestamps,
        )

    @functools.cached_property
    def judge(self) -> "Judge":
        from colstore.formats.orc.read.zone_maps import Judge

        return Judge(self.tail, self.schema, self.columns, self._interpretation.is_hybrid)

    def storage(self) -> Storage:
        codec = CODECS[self.tail.postscript.compression]
        return Storage(codec, "legacy" if self.tail.provenance.is_legacy else None)

    def _is_hybrid(self) -> bool:
        if self.tail.footer.calendar != Calendar.UNKNOWN:
            return bool(self.tail.footer.calendar == Calendar.JULIAN_GREGORIAN)
        proleptic = option(self._options.properties, properties.PROLEPTIC_BY_DEFAULT, boolean, None)
        return self.tail.provenance.is_java if proleptic is None else not proleptic

    def _type_column(self, column: Column) -> tuple[pa.Field, Column]:
        """A top-level column's field, and the column as it is decoded."""
        name, noted = column.field.name, None
        # Another writer may have carried our note over to other values.
        if self.tail.provenance.is_ours:
            noted = noted_field(column, self.tail.footer.types[column.id])
        if noted is not None:
            column = column.with_field(storage.hive_field(noted))
        else:
            column = self._with_zone(self._with_units(column, name))
        zone = instants.zone_of(column.field)
        # Our own values always fit their types.
        if (noted is None or zone) and (declared := self._declared.get(name.lower())) is not None:
            retyped = as_declared(column, storage.plain_type(declared.type), zone)
            if retyped.field.type != column.field.type:
                return retyped.field, retyped
        if noted is None:
            return column.field, column
        return storage.plain_field(noted) if self._options.plain_types else noted, column

    def _with_zone(self, column: Column) -> Column:
        """To Spark a TIMESTAMP is an instant, and the stripes say in which zone it is shown."""
        if not self._is_sparks or all(node.kind != Kind.TIMESTAMP for node in column.walk()):
            return column
        zone = self.stripe(0).writer_zone if self.tail.footer.stripes else None
        return column._replace(field=instants.with_zone(column.field, zone or None))

    def _with_units(self, column: Column, owner: str) -> Column:
        if column.children:
            return column.with_children([self._with_units(c, owner) for c in column.children])
        if column.kind not in TIMESTAMPS:
            return column
        is_far = False
        if column.id < len(self.tail.footer.statistics):
            known = self.tail.footer.statistics[column.id].timestamp_statistics
            bounds = known.minimum_utc, known.maximum_utc, known.minimum, known.maximum
            is_far = max(map(abs, bounds)) > _NANOSECOND_RANGE_MILLIS + 1
        unit = self._options.timestamps.unit_for(owner, "us" if is_far else "ns")
        return column._replace(
            field=column.field.with_type(pa.timestamp(unit, column.field.type.tz))
        )

    def splits(self) -> Sequence[Split]:
        return [
            Split(n, s.offset, s.index_length + s.data_length + s.footer_length, s.number_of_rows)
            for n, s in enumerate(self.tail.footer.stripes)
        ]

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        total = self.tail.footer.stripes[split.number].number_of_rows
        rows = np.array([[0, total]]) if request.rows is None else request.rows
        count = int((rows[:, 1] - rows[:, 0]).sum())
        if not count or not len(request.fields):
            for start in range(0, count, limits.PIECE_ROWS):
                yield rows_only(min(limits.PIECE_ROWS, count - start))
            return
        with located(f"stripe {split.number}"):
            yield from self.tables(
                self.scan(split.number, request, workers), rows, request, workers
            )

    def tables(
        self, scan: StripeScan, rows: RowRanges, request: ReadRequest, workers: Workers
    ) -> Iterator[pa.Table]:
        """The scan's pieces in the types of the request."""
        pieces = scan.pieces(rows, request.is_streamed)
        return map(functools.partial(self._as_table, request, workers), pieces)

    def scan(self, number: int, request: ReadRequest, workers: Workers) -> StripeScan:
        """A pass over a stripe that gives columns in their stored types."""
        columns = [self.columns[field.name] for field in request.fields]
        for at, field in enumerate(request.fields):
            if columns[at].children:
                columns[at] = columns[at].with_field(storage.hive_field(field))
        stripe = self.stripe(number)
        return StripeScan(
            stripe, self.root, columns, request.encoded, self._interpretation, workers
        )

    def file_zones(self, columns: Sequence[ColumnPath]) -> Mapping[ColumnPath, Zones]:
        return self.judge.file_zones(columns)

    def split_zones(self, columns: Sequence[ColumnPath]) -> Mapping[ColumnPath, Zones]:
        return self.judge.stripe_zones(columns)

    def index_zones(
        self, split: Split, columns: Sequence[ColumnPath]
    ) -> Mapping[ColumnPath, Zones]:
        with located(f"stripe {split.number}"):
            return self.judge.group_zones(self.stripe(split.number), columns)

    def decoded_bytes(self, column: str) -> int:
        return sizes.decoded_bytes(self.columns[column], self.num_rows, self.tail.footer.statistics)

    def describe(self) -> Description:
        from colstore.formats.orc.read.describe import describe

        return describe(self)

    def verify(self, workers: Workers) -> Verification:
        from colstore.formats.orc.read.verify import verify

        # No sound file fails to read in this unit.
        options = dataclasses.replace(self._options, timestamps=Timestamps("us"), plain_types=True)
        return verify(OrcReader(self.tail.source, options), workers)

    def _as_table(
        self, request: ReadRequest, workers: Workers, arrays: list[pa.ChunkedArray]
    ) -> pa.Table:
        fields = list(request.fields)
        for at, field in enumerate(fields):
            if field.name in request.encoded and pa.types.is_dictionary(arrays[at].type):
                fields[at] = field.with_type(arrays[at].type)

        def restore(at: int) -> None:
            arrays[at] = self._restored(arrays[at], fields[at])

        workers.map(restore, [n for n, field in enumerate(fields) if arrays[n].type != field.type])
        return pa.Table.from_arrays(arrays, schema=pa.schema(fields, request.fields.metadata))

    def _restored(self, values: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
        is_dictionary = pa.types.is_dictionary(field.type)
        if not is_dictionary or (entries := self._entries(self.columns[field.name].id)) is None:
            return storage.convert_column(values, field.type)
        from colstore.formats.orc import categories

        return categories.restore(values, field.type, entries)


def _noted_entries(tail: Tail, column: int) -> pa.Array | None:
    from colstore.formats.orc import categories

    note = attribute(tail.footer.types[column], CATEGORIES_NOTE)
    return None if note is None else categories.read_note(note)


class EmptyReader:
    """A file of no bytes, which Hive leaves for an empty bucket."""

    num_rows = 0

    def __init__(self, options: ReadOptions) -> None:
        self.schema = pa.schema([]) if options.schema is None else options.schema

    def splits(self) -> Sequence[Split]:
        return []

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        return iter([])

    def describe(self) -> Description:
        return Description("orc", "none", 0, 0, {}, [], [])

    def verify(self, workers: Workers) -> Verification:
        return Verification([], ["whether the file was always empty"], [])
