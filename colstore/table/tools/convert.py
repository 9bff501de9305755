"""Copying a dataset's rows into another format or layout, as a stream."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeAlias

import pyarrow as pa

from colstore.errors import UnsupportedError
from colstore.expr.tree import Expr
from colstore.formats.detection import format_by_name
from colstore.formats.registry import (
    get_format,
    infers_types,
    is_columnar,
    is_delimited,
    is_self_describing,
)
from colstore.io import Location, ScanStats, files
from colstore.render.notebook import html_facts
from colstore.render.terminal import counted, size
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import path_below
from colstore.table.metadata.properties import used_by
from colstore.table.read.dataset import Dataset
from colstore.table.read.scan import Scan
from colstore.table.tools import rewrite
from colstore.table.tools.source_zones import with_instants
from colstore.table.write.conventions import conventions_of
from colstore.table.write.output import is_folder_target, write
from colstore.table.write.spec import WriteResult, WriteSpec
from colstore.table.write.target import has_empty_value, holds_foreign_files
from colstore.threads import Workers

Progress: TypeAlias = Callable[[int, int, int], object]
"""Told the rows done, the bytes read, and the source's size in bytes."""
Runner: TypeAlias = Callable[
    [Dataset, Sequence[str] | None, Expr | None, Location, WriteSpec], WriteResult
]
"""Does a conversion's work somewhere else."""


@dataclass(frozen=True)
class Conversion:
    """What `convert` did."""

    source: str
    path: str
    format: str
    compression: str
    rows: int
    files: int
    source_bytes: int
    output_bytes: int
    seconds: float
    verified: bool
    stats: ScanStats
    """What reading the source cost in this process."""
    time_zone: str | None = None
    """Whose wall clocks instants became, if the target could not hold them."""
    notes: tuple[str, ...] = ()
    """Each names a cell that kept a column of numbers or dates as text."""

    def as_dict(self) -> dict[str, Any]:
        """Values that JSON can hold."""
        return asdict(self)

    def __repr__(self) -> str:
        sizes = f"{size(self.source_bytes)} -> {size(self.output_bytes)}"
        return f"<colstore.Conversion to {self.path}: {counted(self.rows, 'row')}, {sizes}>"

    def _repr_html_(self) -> str:
        names = "format", "compression", "rows", "files", "source_bytes", "output_bytes"
        facts = {name: getattr(self, name) for name in names} | {"seconds": round(self.seconds, 3)}
        return html_facts("; ".join([f"{self.source} -> {self.path}", *self.notes]), facts)


def conversion_spec(
    dataset: Dataset, columns: Sequence[str] | None, location: Location, spec: WriteSpec
) -> WriteSpec:
    """The options, completed so that a folder goes to a folder and keeps its layout."""
    is_file = format_by_name(location.name) is not None or files.kind_of(location) == "file"
    if is_file and not is_folder_target(location, spec):
        return _onto_itself(dataset, location, spec)
    if not dataset.is_table and not is_folder_target(location, spec):
        return spec
    source, names = dataset.definition, set(dataset.select(columns).names)
    read = dataset.files_in(location)
    if read is not None and source.format is None and dataset.files:
        # Text may not show its format, but it has just been read as one, and must stay so.
        with dataset.opener.open(dataset.files[0]) as opened:
            source = replace(source, format=opened.format)
    spec = replace(
        spec,
        as_folder=True,
        files_read=read,
        guessed_keys=source.guessed_keys,
        has_empty_value=has_empty_value(dataset.files),
    )
    if not dataset.is_table or (spec.keeps_rows and files.list_folder(location)):
        return spec  # The target's own layout holds.
    if spec.format is None and format_by_name(location.name) is None:
        # Overwriting another table keeps that table's format.
        is_other = read is None and spec.mode == "overwrite" and holds_foreign_files(location)
        spec = replace(spec, format=None if is_other else source.format)
    if read is not None and source.format and spec.format == source.format:
        # Whoever else reads this table still expects its delimiters.
        kept = used_by(source.format, source.properties)
        if infers_types(source.format):
            kept = dict(_dialect(dataset))
        spec = replace(
            spec,
            properties={**kept, **(spec.properties or {})},
            is_guessed=dataset.opener.settings.schema is None,
        )
    if spec.partition_by is None and (source.partition_by or read is not None):
        spec = replace(spec, partition_by=[key for key in source.partition_by if key in names])
    is_silent = spec.bucket_by is None and spec.buckets is None
    if is_silent and rewrite.has_known_buckets(dataset) and names.issuperset(source.bucket_by):
        spec = spec.with_buckets_of(source)
    # Merging sorted files would otherwise lose their order.
    if spec.sort_by is None and names.issuperset(name for name, _ in source.sort_by):
        spec = replace(spec, sort_by=source.sort_by or None)
    return spec


def _dialect(dataset: Dataset) -> Mapping[str, str]:
    for file in dataset.files[:1]:
        with dataset.opener.open(file) as opened:
            return opened.guesser.dialect if opened.guesser else {}
    return {}


def _onto_itself(dataset: Dataset, file: Location, spec: WriteSpec) -> WriteSpec:
    """The options for one file, which keeps its codec and physical types if it is the source."""
    if len(dataset.files) > 1 or file.name not in (read := dataset.files_in(file.parent) or {}):
        return spec
    found = conventions_of(dataset.files)
    if is_columnar(found.format) and (spec.format or format_by_name(file.name)) == found.format:
        storage = found.storage_for(pa.schema([]) if spec.compat else dataset.schema)
        spec = replace(spec, stored_like=storage)
    return replace(spec, files_read=read)


def has_delimited_target(location: Location, spec: WriteSpec) -> bool:
    """Whether the target is known to be of a format that `field.delim` applies to."""
    return is_delimited(spec.format or format_by_name(location.name))


def without_reading_options(source: Definition, location: Location, spec: WriteSpec) -> WriteSpec:
    """The options, less the properties that only a source can mean."""
    target = spec.format or format_by_name(location.name) or source.format
    if target is None or is_self_describing(source.format) or not spec.properties:
        return spec
    for_source = get_format(target).reading_properties
    kept = {key: value for key, value in spec.properties.items() if key not in for_source}
    return replace(spec, properties=kept)


def convert(
    dataset: Dataset,
    columns: Sequence[str] | None,
    filter: Expr | None,
    location: Location,
    spec: WriteSpec,
    workers: Workers,
    progress: Progress | None = None,
    runner: Runner | None = None,
) -> Conversion:
    """Reading runs ahead on other threads while this one writes."""
    started = time.perf_counter()
    _check_outside(dataset, location)
    spec = conversion_spec(dataset, columns, location, spec)
    if spec.files_read is not None and spec.mode != "append":
        rewrite.check_nothing_is_lost(dataset, columns)
    if spec.as_folder and spec.files_read is not None:
        is_whole = spec.mode == "overwrite_partitions" and not dataset.definition.partition_by
        if filter is not None and (spec.mode == "overwrite" or is_whole):
            raise UnsupportedError(
                f"{location}: with filters, mode={spec.mode!r} would delete every row that does "
                "not match; use mode='overwrite_partitions' to rewrite some partitions or, to "
                "delete the rest, write_table(scan(path, filters=...), path, mode='overwrite')"
            )
        dataset = rewrite.with_stored_keys(dataset)
        by_folder = rewrite.by_folder(dataset, dataset.select(columns).names, spec)
        # A cluster's tasks route rows by their values, which cannot keep buckets of unknown hash.
        spec = by_folder if runner is None or by_folder.kept_buckets else spec
    dataset, filter, cast, has_both_passes = with_instants(dataset, filter, spec.time_zone)
    spec = replace(spec, wall_clock_columns=cast, takes_first_pass=not has_both_passes)
    with Scan(dataset, columns, filter, workers=workers) as scan:
        reporter = _Reporter(scan.stats, progress)
        if spec.is_by_folder:
            result = rewrite.rewrite(scan, columns, filter, location, spec, workers, reporter.add)
        elif runner is not None:
            result = runner(dataset, columns, filter, location, spec)
        else:
            with closing(scan.tables()) as tables:
                result = write(reporter.watched(tables), scan.schema, location, spec, workers)
    return Conversion(
        dataset.name,
        str(location),
        result.format,
        result.compression,
        result.rows,
        result.files,
        dataset.stored_bytes,
        result.stored_bytes,
        time.perf_counter() - started,
        spec.verify,
        scan.stats,
        spec.time_zone if cast else result.time_zone,
        tuple(sorted(dataset.opener.settings.inference.notes or ())),
    )


def _check_outside(dataset: Dataset, location: Location) -> None:
    if dataset.folder is None or not dataset.is_defined:
        return
    if path_below(dataset.folder, location):
        raise UnsupportedError(
            f"{location}: it is inside the table {dataset.name}, which would then hold its rows "
            "twice; write somewhere else"
        )


class _Reporter:
    def __init__(self, stats: ScanStats, progress: Progress | None) -> None:
        self._stats, self._progress, self._rows = stats, progress, 0

    def add(self, rows: int) -> None:
        self._rows += rows
        if self._progress is not None:
            total = self._stats.bytes_total
            self._progress(self._rows, min(self._stats.bytes_read, total), total)

    def watched(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for table in tables:
            rows = table.num_rows
            yield table
            del table
            self.add(rows)
