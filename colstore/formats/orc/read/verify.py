"""Checks a whole ORC file: its checksums, its structure, and its indexes against its data."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.errors import ColstoreError, CorruptFileError, located
from colstore.expr.zones import ColumnPath, Zones
from colstore.formats.description import Verification
from colstore.formats.orc.proto import MAGIC, Kind, Message, optional
from colstore.formats.orc.read import bloom
from colstore.formats.orc.read.batch_reader import StripeReader, read_parts
from colstore.formats.orc.read.file import OrcFile
from colstore.formats.orc.read.stripe import Stripe
from colstore.formats.orc.schema import Column
from colstore.formats.protocols import ReadRequest, Split
from colstore.formats.verify import check_zone, noting, overlaps
from colstore.threads import Workers


def verify(reader: OrcFile, workers: Workers) -> Verification:
    tail, check = reader.tail, _Check(reader, workers)
    with check.noting():
        if bytes(tail.source.read(0, len(MAGIC))) != MAGIC:
            raise CorruptFileError('the header is not "ORC"')
    check.all_stripes()
    checked = ["structure", "every value", "bounds and counts against the data", "row index seeks"]
    unchecked = ["sums in the statistics, and bounds inside lists, maps and unions"]
    if not check.has_all_counts:
        unchecked.append("counts of values in stripes that have very large rows")
    if check.has_blooms:
        checked.append("bloom filters against the data")
    if tail.is_sealed:
        checked.insert(0, "checksums over every byte")
    elif check.has_checksums:
        checked.insert(0, "checksums of some streams")
        unchecked.insert(0, f"checksums of the footers: {tail.provenance} merged the file without")
    else:
        unchecked.insert(0, f"checksums: {tail.provenance} writes none")
    return Verification(checked, unchecked, check.damage)


def _paths(column: Column, parent: ColumnPath = ()) -> Iterator[ColumnPath]:
    path = (*parent, column.field.name)
    if column.kind != Kind.UNION:  # It has no zones, and Arrow aborts if a struct's NULLs reach it.
        yield path
    for child in column.children if column.kind == Kind.STRUCT else ():
        yield from _paths(child, path)


def _values_at(table: pa.Table, path: ColumnPath) -> pa.ChunkedArray:
    values = table.column(path[0])
    for name in path[1:]:
        values = pc.struct_field(values, [values.type.get_field_index(name)])
    return values


def _check_zones(level: str, zones: Zones | None, start: int, values: pa.ChunkedArray) -> None:
    if zones is not None:
        for zone, held in overlaps(zones.edges, start, values):
            check_zone(level, zones, zone, held)


def _same(a: pa.Table, b: pa.Table) -> bool:
    """NaN does not equal itself, but prints the same."""
    return all(x.equals(y) or str(x) == str(y) for x, y in zip(a, b, strict=True))


class _Check:
    """One pass over a file, which goes on to the next stripe after damage."""

    def __init__(self, reader: OrcFile, workers: Workers) -> None:
        self._reader, self._workers = reader, workers
        self._paths = [path for column in reader.columns.values() for path in _paths(column)]
        self._counts: Counter[int] = Counter()
        self._levels: dict[str, Mapping[ColumnPath, Zones]] = {}
        self._stripe_statistics: Sequence[Message] = []
        self.damage: list[str] = []
        self.has_blooms = self.has_checksums = False
        self.has_all_counts = True

    def noting(self) -> AbstractContextManager[None]:
        return noting(self.damage, ColstoreError)

    def all_stripes(self) -> None:
        reader, first_row = self._reader, 0
        self._levels["file"] = reader.file_zones(self._paths)
        with self.noting():
            self._stripe_statistics = reader.tail.stripe_statistics
            self._levels["stripe"] = reader.split_zones(self._paths)
        for split in reader.splits():
            with self.noting():
                stripe = reader.stripe(split.number)
                if self._streams_are_sound(stripe) and stripe.rows and reader.columns:
                    self._check_rows(stripe, split, first_row)
            first_row += split.rows or 0
        if self.has_all_counts and not self.damage:
            with self.noting():
                self._check_counts(self._counts, reader.tail.footer.statistics, "file")

    def _streams_are_sound(self, stripe: Stripe) -> bool:
        def check(number: int) -> str | None:
            try:
                stripe.footer.check_stream(number)
            except CorruptFileError as error:
                column = streams[number].column
                owner = next((n for n, c in reversed(columns) if c.id <= column), None)
                return f"stripe {stripe.number}: {f'column {owner!r}: ' if owner else ''}{error}"
            return None

        columns, streams = list(self._reader.columns.items()), stripe.streams()
        self.has_checksums |= any(stream.has_checksums for stream in streams)
        found = list(filter(None, self._workers.map(check, range(len(streams)))))
        self.damage += found
        return not found

    def _check_rows(self, stripe: Stripe, split: Split, first_row: int) -> None:
        reader, place = self._reader, located(f"stripe {split.number}")
        decoder = StripeReader(reader, ReadRequest(reader.schema), self._workers)
        with place:
            groups = reader.zone_maps.group_zones(stripe, self._paths)
        start, first_rows = 0, []
        for table in decoder.tables([reader.part(split)]):
            with place:
                self._check_batch(stripe, groups, table, first_row, start)
            if stripe.groups > 1:
                first_rows.append(
                    table.take(np.arange(-start % stripe.stride, len(table), stripe.stride))
                )
            start += len(table)
        counts = decoder.values_read()
        self._counts.update(counts)
        self.has_all_counts &= counts is not None
        if counts and self._stripe_statistics:
            with place:
                self._check_counts(
                    counts, self._stripe_statistics[split.number].col_stats, "stripe"
                )
        if first_rows:
            self._check_seeks(stripe, split, pa.concat_tables(first_rows))

    def _check_batch(
        self,
        stripe: Stripe,
        groups: Mapping[ColumnPath, Zones],
        table: pa.Table,
        first_row: int,
        start: int,
    ) -> None:
        """The stripe begins at `first_row` of the file, and the table at `start` of the stripe."""
        for path in self._paths:
            values = _values_at(table, path)
            with located(f"column {'.'.join(path)!r}"):
                for level, zones in self._levels.items():
                    _check_zones(level, zones.get(path), first_row + start, values)
                _check_zones("row index", groups.get(path), start, values)
                if path in groups and groups[path].bloom:
                    self._check_blooms(stripe, path, groups[path], start, values)

    def _check_blooms(
        self, stripe: Stripe, path: ColumnPath, zones: Zones, start: int, values: pa.ChunkedArray
    ) -> None:
        zone_maps = self._reader.zone_maps
        column = zone_maps.targets([path])[path].column
        kind = zone_maps.bloom_stream(stripe, column)
        filters = stripe.bloom_filters(column.id, kind) if kind else []
        for group, held in overlaps(zones.edges, start, values) if filters else ():
            self.has_blooms = True
            hashes = zone_maps.bloom_hashes(column, held.combine_chunks())
            if hashes is not None and bloom.count_present(hashes, filters[group]) < len(hashes):
                raise CorruptFileError(f"the bloom filter of row group {group} lacks a value")

    def _check_counts(
        self, counts: Mapping[int, int], known: Sequence[Message], level: str
    ) -> None:
        for number, count in counts.items():
            # A count of 0 may only mean that the writer did not know (HIVE-20604).
            claimed = optional(known[number], "number_of_values") if number < len(known) else None
            if claimed and claimed != count:
                raise CorruptFileError(
                    f"column {number} has {count:,} values; the {level} statistics say {claimed:,}"
                )

    def _check_seeks(self, stripe: Stripe, split: Split, expected: pa.Table) -> None:
        """Seek to every row group, and compare its first row with what reading onward gave."""
        starts = np.arange(0, stripe.rows, stripe.stride)
        request = ReadRequest(self._reader.schema)
        found: list[pa.Table] = []
        # Neighbouring row groups are read onward, so alternate ones are taken in two passes.
        for firsts in (starts[::2], starts[1::2]):
            part = self._reader.part(split, np.column_stack([firsts, firsts + 1]))
            found += read_parts([part], request, self._workers)
        order = np.argsort(np.concatenate([starts[::2], starts[1::2]]))
        sought = pa.concat_tables(found).take(order)
        if not sought.equals(expected):
            for group in range(stripe.groups):
                if not _same(sought.take([group]), expected.take([group])):
                    raise CorruptFileError(
                        f"stripe {split.number}: the row index of row group {group} points astray"
                    )
