"""Copying a dataset's rows into another format or layout, as a stream."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeAlias

import pyarrow as pa

from colstore.errors import UnsupportedError
from colstore.expr.tree import Expr
from colstore.formats.detection import format_by_name
from colstore.formats.registry import get_format, infers_types, is_delimited, is_self_describing
from colstore.io import Location, ScanStats, files
from colstore.io.atomic import resolve_links
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.properties import BUCKETING_VERSION, used_by
from colstore.table.metadata.state import is_visible
from colstore.table.read.dataset import Dataset
from colstore.table.read.scan import Scan
from colstore.table.write.output import is_folder_target, write
from colstore.table.write.spec import WriteResult, WriteSpec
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
    notes: tuple[str, ...] = ()
    """Each names a cell that kept a column of numbers or dates as text."""

    def as_dict(self) -> dict[str, Any]:
        """Values that JSON can hold."""
        return asdict(self)


def conversion_spec(
    dataset: Dataset, columns: Sequence[str] | None, location: Location, spec: WriteSpec
) -> WriteSpec:
    """The options, completed so that a folder goes to a folder and keeps its layout."""
    is_file = format_by_name(location.name) is not None or files.kind_of(location) == "file"
    if not dataset.is_table or (is_file and not is_folder_target(location, spec)):
        return spec
    spec = replace(spec, as_folder=True, files_read=dataset.files_in(location))
    if spec.keeps_rows and files.list_folder(location):
        return spec  # The target's own layout holds.
    source, names = dataset.definition, set(dataset.select(columns).names)
    if spec.format is None and format_by_name(location.name) is None:
        spec = replace(spec, format=source.format)
    if (
        spec.files_read is not None
        and source.format
        and spec.format == source.format
        and not infers_types(source.format)
    ):
        # Whoever else reads this table still expects its delimiters.
        kept = used_by(str(source.format), source.properties)
        spec = replace(spec, properties={**kept, **(spec.properties or {})})
    if spec.partition_by is None:
        spec = replace(spec, partition_by=[key for key in source.partition_by if key in names])
    is_silent = spec.bucket_by is None and spec.buckets is None
    if is_silent and dataset.is_bucketed and names.issuperset(source.bucket_by):
        properties = {BUCKETING_VERSION: source.bucketing_version, **(spec.properties or {})}
        spec = replace(
            spec, bucket_by=source.bucket_by, buckets=source.buckets, properties=properties
        )
    # Merging sorted files would otherwise lose their order.
    if spec.sort_by is None and names.issuperset(name for name, _ in source.sort_by):
        spec = replace(spec, sort_by=source.sort_by or None)
    return spec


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
    with Scan(dataset, columns, filter, workers=workers) as scan:
        if runner is not None:
            result = runner(dataset, columns, filter, location, spec)
        else:
            with closing(scan.tables()) as tables:
                rows = tables if progress is None else _reporting(tables, scan.stats, progress)
                result = write(rows, scan.schema, location, spec, workers)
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
        tuple(sorted(dataset.opener.settings.inference.notes or ())),
    )


def _check_outside(dataset: Dataset, location: Location) -> None:
    if dataset.folder is None or not dataset.is_defined:
        return
    target, folder = resolve_links(location).path, f"{resolve_links(dataset.folder).path}/"
    if target.startswith(folder) and is_visible(target[len(folder) :].partition("/")[0], True):
        raise UnsupportedError(
            f"{location}: it is inside the table {dataset.name}, which would then hold its rows "
            "twice; write somewhere else"
        )


def _reporting(
    tables: Iterator[pa.Table], stats: ScanStats, progress: Progress
) -> Iterator[pa.Table]:
    rows = 0
    for table in tables:
        rows += table.num_rows
        yield table
        del table
        progress(rows, min(stats.bytes_read, stats.bytes_total), stats.bytes_total)
