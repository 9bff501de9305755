"""Compaction: rewriting a table in place one folder at a time, so that no row changes folder.

Nothing is routed or hashed. Each partition keeps its folder's name, however it is spelled, and
another tool's buckets keep their numbers.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import pyarrow as pa

from colstore.errors import SchemaError, located
from colstore.expr.tree import Expr
from colstore.formats.registry import get_format, is_columnar, is_self_describing
from colstore.io import Location, ScanStats
from colstore.table.metadata import buckets, file_names
from colstore.table.metadata.listing import DataFile
from colstore.table.read.dataset import Dataset
from colstore.table.read.read_ahead import TYPICAL_COMPRESSION_RATIO
from colstore.table.read.scan import Scan
from colstore.table.schema.conform import left_out
from colstore.table.schema.evolution import is_positional
from colstore.table.schema.names import Names, as_list
from colstore.table.schema.row_notes import geometries, geometry_meaning
from colstore.table.write import foreign_buckets
from colstore.table.write.attempt import Attempt, Manifest
from colstore.table.write.conventions import conventions_of
from colstore.table.write.job import TableWrite
from colstore.table.write.overwriting import partition_of
from colstore.table.write.routing import PartitionBucket, waves
from colstore.table.write.spec import WriteResult, WriteSpec
from colstore.threads import Workers
from colstore.types.storage import plain_type


def by_folder(dataset: Dataset, names: Sequence[str], spec: WriteSpec) -> WriteSpec:
    """The options for `rewrite`, if the table's own files are rewritten in the same partitions."""
    source, read = dataset.definition, spec.files_read
    keys = source.partition_by if spec.partition_by is None else as_list(spec.partition_by)
    if (
        read is None
        or spec.mode not in ("overwrite", "overwrite_partitions")
        or [key.lower() for key in keys] != [key.lower() for key in source.partition_by]
        or not set(names).issuperset(source.partition_by)
        or not all(file.path in read for file in dataset.files)
    ):
        return spec
    spec = replace(spec, is_by_folder=True)
    if spec.bucket_by is not None or spec.buckets is not None or has_known_buckets(dataset):
        return spec
    kept, found = foreign_buckets.kept_buckets(dataset)
    is_sortable = spec.sort_by is None and set(names).issuperset(key for key, _ in found.sort_by)
    return replace(spec, kept_buckets=kept, sort_by=found.sort_by if is_sortable else spec.sort_by)


def has_known_buckets(dataset: Dataset) -> bool:
    """Whether it has buckets, by its own definition or by a statement that its rows bear out."""
    is_own = dataset.is_defined and not dataset.opener.settings.is_declared
    return dataset.is_bucketed or (is_own and bool(dataset.definition.bucket_by))


def with_stored_keys(dataset: Dataset) -> Dataset:
    """The dataset, reading from its files any partition column that they hold.

    Under a declared schema the folders would give it, and the files' own values would be lost.
    """
    table = dataset.definition
    if not table.partition_by or dataset.opener.settings.schema is None:
        return dataset
    held, stored = conventions_of(dataset.files).schema, []
    for key in table.partition_by:
        if (index := Names(held).index(key)) is None or pa.types.is_null(held[index].type):
            continue
        if dataset.opener.settings.is_declared and held[index].type != table.schema.field(key).type:
            raise SchemaError(
                f"{dataset.name}: its files hold the partition column {key!r} as "
                f"{held[index].type}; declare that type, or leave schema= out"
            )
        stored.append(key)
    whole = dataset.subset(dataset.files)
    whole.definition = replace(table, stored_keys=tuple(stored))
    return whole


def undeclared_column(dataset: Dataset) -> tuple[DataFile, str] | None:
    """A column or field that a file has and the declared schema lacks, which a copy would lose."""
    checked = pa.schema([])
    for file in dataset.files:
        with dataset.opener.open(file) as opened:
            if not is_self_describing(opened.format):
                return None
            stored = opened.reader.schema
            properties = opened.properties
            by_position = get_format(opened.format).matches_by_position(properties)
        if stored.equals(checked):
            continue
        checked, columns = stored, dataset.definition.data_schema.names
        if by_position or is_positional(stored):
            renamed = list(map(pa.Field.with_name, stored, columns))
            stored = pa.schema(renamed + list(stored)[len(renamed) :])
        if (name := left_out(stored, dataset.schema)) is not None:
            return file, name
    return None


def check_nothing_is_lost(dataset: Dataset, columns: Sequence[str] | None = None) -> None:
    """Before files are replaced by what is read of them."""
    _check_coordinates_are_kept(dataset, columns)
    settings = dataset.opener.settings
    if columns is not None or settings.schema is None:
        return
    # Another writer may have added columns. Those that only our own files have were dropped.
    if not settings.is_declared:
        dataset = dataset.subset([f for f in dataset.files if not _was_written_here(f, dataset)])
    if found := undeclared_column(dataset):
        where = "schema=" if settings.definition is None else "the table's definition"
        raise SchemaError(
            f"{found[0]}: {where} lacks its column {found[1]!r}, which would be lost in rewriting "
            "it; declare it, or drop it with convert's columns="
        )


def _was_written_here(file: DataFile, dataset: Dataset) -> bool:
    """Whether colstore encoded the file for this table. One that was loaded has no digest."""
    if buckets.bucket_of_file(file.name) is None:
        is_noted = is_columnar(dataset.definition.format)
        return bool(file_names.digest_of(file.name)) if is_noted else file_names.is_ours(file.name)
    with dataset.opener.open(file) as opened:
        return bool(opened.columnar and opened.columnar.table_note)


def _check_coordinates_are_kept(dataset: Dataset, columns: Sequence[str] | None) -> None:
    """Files that disagree on their geometries are read with no GeoParquet note."""
    if geometry_meaning(dataset.schema) or dataset.opener.settings.schema is not None:
        return
    kinds = {field.name: plain_type(field.type) for field in dataset.select(columns)}
    # A geometry is well-known binary, or nested coordinates.
    possible = {name for name, kind in kinds.items() if kind == pa.binary() or kind.num_fields}
    for file in dataset.files if possible else ():
        with dataset.opener.open(file) as opened:
            if lost := possible & geometries(opened.reader.schema).keys():
                raise SchemaError(
                    f"{file}: other files describe the geometries in {min(lost)!r} differently, so "
                    "rewriting them together would lose its coordinate system; reproject them to "
                    "one, or rewrite each partition's folder by itself"
                )


def rewrite(
    scan: Scan,
    columns: Sequence[str] | None,
    filter: Expr | None,
    root: Location,
    spec: WriteSpec,
    workers: Workers,
    report: Callable[[int], None],
) -> WriteResult:
    """`scan` is not run, but counts what the scan of each folder costs.

    `report` is told of rows that are done, on the caller's thread.
    """
    dataset = scan.dataset
    with located(dataset.name):
        files, filter = dataset.index.prune(dataset.files, filter, scan.stats)
    groups: dict[PartitionBucket, list[DataFile]] = defaultdict(list)
    for file in files:
        number = spec.kept_buckets.number_of(file.name) if spec.kept_buckets else None
        groups[PartitionBucket(partition_of(file.folder), number)].append(file)
    write = TableWrite(root, scan.schema, spec, workers.threads)

    def stage(report: Callable[[int], None], group: PartitionBucket) -> Manifest:
        part = Scan(dataset.subset(groups[group]), columns, filter, workers=workers)
        with (
            closing(Attempt(write.task, "", workers, group=group)) as attempt,
            closing(part.tables()) as tables,
        ):
            for table in tables:
                attempt.write(table)
                rows = table.num_rows
                del table  # Or it would stay in memory while the next is read.
                _move_counts(part.stats, scan.stats)
                report(rows)
            _move_counts(part.stats, scan.stats)
            return attempt.finish()

    sizes = {
        group: TYPICAL_COMPRESSION_RATIO * sum(file.size for file in members)
        for group, members in groups.items()
    }
    manifests = []
    try:
        for wave in waves(sizes, None):
            if len(wave) == 1:
                manifests.append(stage(report, wave[0]))
            else:
                manifests += workers.map(partial(stage, lambda _: None), wave)
                report(sum(f.rows for each in manifests[-len(wave) :] for f in each.files))
        return write.commit(manifests)
    finally:
        write.abort()


def _move_counts(part: ScanStats, whole: ScanStats) -> None:
    whole.add(**part.take() | {"bytes_total": 0})
