"""An open ORC file's metadata: its columns, its stripes and its zone maps."""

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

from colstore.errors import located
from colstore.expr.zones import ColumnPath, RowRanges, Zones
from colstore.formats.orc.footer import Tail
from colstore.formats.orc.options import DEFAULT_ZONE, PROLEPTIC_BY_DEFAULT
from colstore.formats.orc.proto import Calendar
from colstore.formats.orc.read import sizes
from colstore.formats.orc.read.columns import read_columns
from colstore.formats.orc.read.stripe import Stripe
from colstore.formats.orc.read.times import WriterClock, writer_clock
from colstore.formats.protocols import Part, Reader, ReadOptions, Split, Storage
from colstore.io import Source
from colstore.options import boolean, option

if TYPE_CHECKING:
    from colstore.formats.orc.read.zone_maps import ZoneMapReader

_CACHED_STRIPES = 16


class OrcFile:
    """Reads the tail when it is made, and each stripe's footer when that is first needed."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.tail, self.options = Tail(source), options
        self.num_rows = self.tail.rows
        self._stripes: dict[int, Stripe] = {}
        self.typed, self.schema, self.table_note = read_columns(
            self.tail, options, self._first_zone
        )
        self.columns = self.typed.by_name
        self._is_hybrid = self._has_hybrid_calendar()

    def _first_zone(self) -> str:
        return self.stripe(0).writer_zone if self.tail.footer.stripes else ""

    def _has_hybrid_calendar(self) -> bool:
        if calendar := self.tail.footer.calendar:
            return bool(calendar == Calendar.JULIAN_GREGORIAN)
        proleptic = option(self.options.properties, PROLEPTIC_BY_DEFAULT, boolean, None)
        return self.tail.provenance.is_java if proleptic is None else not proleptic

    def stripe(self, number: int) -> Stripe:
        if (stripe := self._stripes.get(number)) is None:
            if len(self._stripes) >= _CACHED_STRIPES:
                self._stripes = {}
            with located(f"stripe {number}"):
                stripe = self._stripes[number] = Stripe(self.tail, number)
        return stripe

    def clock_of(self, stripe: Stripe) -> WriterClock:
        zone = stripe.writer_zone or self.options.properties.get(DEFAULT_ZONE, "UTC")
        is_java_util = self.tail.provenance.is_java or self.tail.provenance.is_ours
        return writer_clock(zone, self._is_hybrid, is_java_util, self.options.timestamps)

    def splits(self) -> Sequence[Split]:
        return [
            Split(n, s.offset, s.index_length + s.data_length + s.footer_length, s.number_of_rows)
            for n, s in enumerate(self.tail.footer.stripes)
        ]

    def part(self, split: Split, rows: RowRanges | None = None) -> Part:
        return Part(cast(Reader, self), split, rows)

    def storage(self) -> Storage:
        tail = self.tail
        return Storage(tail.compression.name, "legacy" if tail.provenance.is_legacy else None)

    @functools.cached_property
    def zone_maps(self) -> "ZoneMapReader":
        from colstore.formats.orc.read.zone_maps import ZoneMapReader

        return ZoneMapReader(self.tail, self.schema, self.columns, self._is_hybrid)

    def file_zones(self, columns: Sequence[ColumnPath]) -> Mapping[ColumnPath, Zones]:
        return self.zone_maps.file_zones(columns)

    def split_zones(self, columns: Sequence[ColumnPath]) -> Mapping[ColumnPath, Zones]:
        return self.zone_maps.stripe_zones([self.tail], columns)

    def joined_split_zones(
        self, readers: Sequence["OrcFile"], columns: Sequence[ColumnPath]
    ) -> Mapping[ColumnPath, Zones] | None:
        if len({(each.typed, each.tail.provenance, each._is_hybrid) for each in readers}) > 1:
            return None
        # Where there are none, each file's own bounds may still rule it out.
        return self.zone_maps.stripe_zones([each.tail for each in readers], columns) or None

    def index_zones(
        self, split: Split, columns: Sequence[ColumnPath]
    ) -> Mapping[ColumnPath, Zones]:
        stripe = self.stripe(split.number)
        with located(f"stripe {split.number}"):
            return self.zone_maps.group_zones(stripe, columns)

    def decoded_bytes(self, column: str) -> int:
        return sizes.decoded_bytes(self.columns[column], self.num_rows, self.tail.footer.statistics)
