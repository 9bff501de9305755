"""Checks a whole ORC file: its checksums, its structure, and its indexes against its data."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.errors import ColstoreError, CorruptFileError, located
from colstore.expr.zones import ColumnPath, Zones
from colstore.formats.description import Verification
from colstore.formats.orc import bloom
from colstore.formats.orc.proto import MAGIC, Kind, Message, optional
from colstore.formats.orc.read.reader import OrcReader
from colstore.formats.orc.read.stripe import Stripe
from colstore.formats.orc.schema import Column
from colstore.formats.protocols import ReadRequest, Split
from colstore.threads import Workers


def verify(reader: OrcReader, workers: Workers) -> Verification:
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


def _overlaps(zones: Zones, start: int, values: pa.ChunkedArray) -> Iterator[tuple[int, pa.Array]]:
    """Each zone that holds some of the values, which begin at row `start`, and those values."""
    edges = (zones.edges - start).clip(0, len(values))
    for zone in np.flatnonzero(np.diff(edges)).tolist():
        yield zone, values[edges[zone] : edges[zone + 1]]


def _contradiction(zones: Zones, zone: int, values: pa.ChunkedArray) -> str | None:
    if values.null_count and not zones.may_be_null[zone]:
        return "deny its NULLs"
    if values.null_count < len(values) and not zones.may_have_value[zone]:
        return "deny its values"
    low, high = zones.lower[zone], zones.upper[zone]
    if pa.types.is_floating(values.type):
        values, low, high = (item.cast(pa.float64()) for item in (values, low, high))
        if not zones.may_be_nan[zone] and pc.any(pc.is_nan(values)).as_py():
            return "deny its NaNs"
    if low.is_valid and pc.any(pc.less(values, low)).as_py():
        return "have too high a minimum"
    if high.is_valid and pc.any(pc.greater(values, high)).as_py():
        return "have too low a maximum"
    return None


def _same(a: pa.Table, b: pa.Table) -> bool:
    """NaN does not equal itself, but prints the same."""
    return all(x.equals(y) or str(x) == str(y) for x, y in zip(a, b, strict=True))


class _Check:
    """One pass over a file, which goes on to the next stripe after damage."""

    def __init__(self, reader: OrcReader, workers: Workers) -> None:
        self._reader, self._workers = reader, workers
        self._paths = [path for column in reader.columns.values() for path in _paths(column)]
        self._counts: Counter[int] = Counter()
        self._levels: dict[str, Mapping[ColumnPath, Zones]] = {}
        self._stripe_statistics: Sequence[Message] = []
        self.damage: list[str] = []
        self.has_blooms = self.has_checksums = False
        self.has_all_counts = True

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except ColstoreError as error:
            self.damage.append(str(error))

    def all_stripes(self) -> None:
        reader, first_row = self._reader, 0
        self._levels["file"] = reader.file_zones(self._paths)
        with self.noting():
            self._stripe_statistics = reader.tail.stripe_statistics
            self._levels["stripe"] = reader.split_zones(self._paths)
        for split in reader.splits():
            with self.noting(), located(f"stripe {split.number}"):
                stripe = reader.stripe(split.number)
                if self._streams_are_sound(stripe) and stripe.rows and reader.columns:
                    self._check_rows(stripe, split, first_row)
            first_row += split.rows or 0
        if self.has_all_counts and not self.damage:
            with self.noting():
                self._check_counts(self._counts, reader.tail.footer.statistics, "file")

    def _streams_are_sound(self, stripe: Stripe) -> bool:
        def check(stream: Message) -> str | None:
            try:
                stripe.open(stream.column, stream.kind).check()
            except CorruptFileError as error:
                owner = next((n for n, c in reversed(columns) if c.id <= stream.column), None)
                return f"stripe {stripe.number}: {f'column {owner!r}: ' if owner else ''}{error}"
            return None

        columns = list(self._reader.columns.items())
        self.has_checksums |= any(stream.checksums for stream in stripe.footer.streams)
        found = list(filter(None, self._workers.map(check, stripe.footer.streams)))
        self.damage += found
        return not found

    def _check_rows(self, stripe: Stripe, split: Split, first_row: int) -> None:
        reader = self._reader
        request = ReadRequest(reader.schema)
        scan = reader.scan(stripe.number, request, self._workers)
        groups = reader.judge.group_zones(stripe, self._paths)
        start, first_rows = 0, []
        for table in reader.tables(scan, np.array([[0, stripe.rows]]), request, self._workers):
            for path in self._paths:
                values = _values_at(table, path)
                with located(f"column {'.'.join(path)!r}"):
                    for level, zones in self._levels.items():
                        self._check_zones(level, zones.get(path), first_row + start, values)
                    self._check_zones("row index", groups.get(path), start, values)
                    if path in groups and groups[path].bloom:
                        self._check_blooms(stripe, path, groups[path], start, values)
            if stripe.groups > 1:
                first_rows.append(
                    table.take(np.arange(-start % stripe.stride, len(table), stripe.stride))
                )
            start += len(table)
        counts = scan.values_read()
        self._counts.update(counts)
        self.has_all_counts &= counts is not None
        if counts and self._stripe_statistics:
            self._check_counts(counts, self._stripe_statistics[stripe.number].col_stats, "stripe")
        if first_rows:
            self._check_seeks(stripe, split, pa.concat_tables(first_rows))

    def _check_zones(
        self, level: str, zones: Zones | None, start: int, values: pa.ChunkedArray
    ) -> None:
        for zone, held in _overlaps(zones, start, values) if zones else ():
            if zones and (fault := _contradiction(zones, zone, held)):
                raise CorruptFileError(f"the {level} statistics {fault}")

    def _check_blooms(
        self, stripe: Stripe, path: ColumnPath, zones: Zones, start: int, values: pa.ChunkedArray
    ) -> None:
        judge = self._reader.judge
        column = judge.targets([path])[path].column
        kind = judge.bloom_stream(stripe, column)
        filters = stripe.bloom_filters(column.id, kind) if kind else []
        for group, held in _overlaps(zones, start, values) if filters else ():
            self.has_blooms = True
            hashes = judge.bloom_hashes(column, held.combine_chunks())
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
        request = ReadRequest(self._reader.schema, np.column_stack([starts, starts + 1]))
        found = pa.concat_tables(self._reader.read(split, request, self._workers))
        if not found.equals(expected):
            for group in range(stripe.groups):
                if not _same(found.take([group]), expected.take([group])):
                    raise CorruptFileError(f"the row index of row group {group} points astray")
