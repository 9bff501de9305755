"""LOAD DATA: files join a table as they are, in one commit, once their rows are checked.

Hive trusts a loaded file to hold one bucket. Here each row is hashed to its own, as in Hive 3.
A file that stores its rows otherwise than the table does is also written anew.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import pyarrow as pa

from colstore.errors import SchemaError
from colstore.formats.protocols import Inference
from colstore.formats.registry import is_delimited, is_text
from colstore.io import Location, files
from colstore.plan.settings import Settings
from colstore.sql.catalog import Catalog
from colstore.sql.destination import Destination
from colstore.sql.output import reading_properties
from colstore.sql.parse.commands import Load
from colstore.sql.partition_list import PartitionList
from colstore.sql.partitions import static_values
from colstore.sql.warehouse import is_within
from colstore.table.metadata import table_logs
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import Listing, list_source
from colstore.table.metadata.sidecar import sidecar_name
from colstore.table.read.dataset import Dataset, open_dataset
from colstore.table.read.restart import with_timestamp_restart
from colstore.table.read.scan import Scan
from colstore.table.schema.evolution import is_positional
from colstore.table.schema.names import Names
from colstore.table.tools.diff import diff_tables
from colstore.table.tools.rewrite import undeclared_column
from colstore.table.write.attempt import Manifest
from colstore.table.write.conventions import describe_file
from colstore.table.write.job import TableWrite
from colstore.table.write.spec import WriteSpec
from colstore.table.write.timestamp_range import extremes_of
from colstore.threads import SERIAL, Workers
from colstore.types.storage import hive_field
from colstore.types.timestamps import Timestamps

_ANY_DATE = Timestamps("us")


def load_files(load: Load, catalog: Catalog, settings: Settings) -> None:
    """With LOCAL the files are copied. Otherwise, as in Hive, they are moved."""
    table = PartitionList(catalog, load.table)
    partition = static_values(load.table, load.partition, table.definition)
    if len(partition) < len(table.definition.partition_by):
        keys = ", ".join(f"{key}=..." for key in table.definition.partition_by)
        raise load.table.error(f"LOAD DATA into this table needs PARTITION ({keys})")
    into = Destination(table, partition, load.overwrite)
    into.before_commit(set())
    listing = _list(load, catalog)
    sources = _locations(listing)
    if not load.local and any(is_within(source, into.location) for source in sources):
        raise load.path.error("these files are in the table already")
    for source in sources[:1] if not load.local else ():
        table_logs.check_ancestors(source)  # Moving a file away would break its own table.
    copy_files(listing, into, partition, settings, is_move=not load.local)
    into.after_commit()
    for source in () if load.local else sources:
        files.remove_file(source)
        files.remove_file(source.parent / sidecar_name(source.name))


def _locations(listing: Listing) -> list[Location]:
    return [file.location for file in listing.files if isinstance(file.location, Location)]


def copy_files(
    listing: Listing,
    into: Destination,
    partition: Mapping[str, pa.Scalar],
    settings: Settings,
    is_move: bool,
) -> None:
    """Check the files and commit them. With `is_move`, the caller will delete them."""
    properties, workers = reading_properties(settings), Workers(settings.threads)
    definition, sources = into.definition, _locations(listing)
    as_file = Definition(
        definition.data_schema, definition.format, {**definition.properties, **properties}
    )

    def commit(timestamps: Timestamps) -> None:
        spec = WriteSpec.for_table(definition, into.mode, **into.options)
        write = TableWrite(
            into.location, timestamps.apply(definition.schema), spec, workers.threads
        )
        try:
            staged, to_encode = [], []
            for source in sources:
                if definition.bucket_by or _is_stored_otherwise(source, as_file, workers):
                    to_encode.append(source)
                else:
                    staged.append(write.task.copy("load", source, partition))
                _check_spelling(source, listing.definition, as_file, workers)
            for source in (each for each in sources if each not in to_encode):
                rows = _rows([source], as_file, timestamps, workers)
                found = (extremes_of(table, write.task.watched) for table in rows)
                staged.append(Manifest([], {}, frozenset().union(*found)))
            if to_encode:
                rows = _rows(to_encode, as_file, timestamps, workers, loses_extras=is_move)
                keyed = (_with_keys(table, partition, definition) for table in rows)
                staged.append(
                    write.task.write(
                        "load", keyed, workers, settings["colstore.memory.limit"] or None
                    )
                )
            write.commit(staged)
        finally:
            write.abort()

    with_timestamp_restart(commit)


def _open(source: Location | list[Location], workers: Workers, **options: Any) -> Dataset:
    return open_dataset(source, inference=Inference(threads=workers.threads), **options)


def _is_stored_otherwise(file: Location, table: Definition, workers: Workers) -> bool:
    """Whether only its own header or footer makes it fit, so that other engines would misread it.

    They go by the table's delimiters, and want all of its files to store a column alike.
    """
    if is_text(table.format) or describe_file(file).format != table.format:
        return False
    options = {"fallback_properties": table.properties, "timestamps": _ANY_DATE}
    with closing(_open(file, workers, **options)) as dataset:
        own = dataset.schema
    if is_delimited(table.format):
        return not is_positional(own)
    names = Names(declared := _ANY_DATE.apply(table.schema))
    pairs = ((f, declared.field(at)) for f in own if (at := names.index(f.name)) is not None)
    return any(hive_field(ours).type != hive_field(theirs).type for ours, theirs in pairs)


def _rows(
    sources: list[Location],
    as_file: Definition,
    timestamps: Timestamps,
    workers: Workers,
    loses_extras: bool = False,
) -> Iterator[pa.Table]:
    """With `loses_extras`, these rows will be all that is left of the files."""
    with Scan(
        _open(sources, workers, definition=as_file, timestamps=timestamps), workers=workers
    ) as scan:
        if loses_extras and (found := undeclared_column(scan.dataset)):
            raise SchemaError(
                f"{found[0]}: the table has no column {found[1]!r}, which would be lost; nothing "
                "was loaded. Add it, or keep the file with LOAD DATA LOCAL"
            )
        if scan.dataset.stored_bytes:
            yield from scan.tables()


def _with_keys(rows: pa.Table, partition: Mapping[str, pa.Scalar], table: Definition) -> pa.Table:
    values = [pa.repeat(partition[key], len(rows)) for key in table.partition_by]
    return pa.table([*rows.columns, *values], table.schema.names)


def _list(load: Load, catalog: Catalog) -> Listing:
    if not load.path.text:
        raise load.path.error("the path is empty")
    listing = list_source(catalog.warehouse.locate(load.path.text, local=load.local))
    if not listing.files:
        raise load.path.error("there are no files to load here")
    if any("=" in file.folder for file in listing.files):
        raise load.path.error("this folder holds partitions; load each by itself")
    return listing


def _check_spelling(
    file: Location, own: Definition | None, table: Definition, workers: Workers
) -> None:
    """Refuse delimited text that the table would read as other rows than it holds.

    `own` is the definition of the folder that the file is in.
    """
    as_loaded = Scan(_open(file, workers, definition=table, timestamps=_ANY_DATE), workers=workers)
    if not as_loaded.dataset.stored_bytes or not is_delimited(table.format):
        return
    if (as_written := _as_written(file, own, table, workers)) is not None:
        with closing(as_written.tables()) as written, closing(as_loaded.tables()) as loaded:
            found = diff_tables(as_written.schema, written, as_loaded.schema, loaded, 1, SERIAL)
        if not found.equal:
            raise _misfit(file, "it was written with other delimiters or properties")


def _as_written(
    file: Location, own: Definition | None, table: Definition, workers: Workers
) -> Scan | None:
    """Delimited text under the table's columns but its own definition, if it has one."""
    own = own and Definition(own.data_schema, own.format, own.properties)
    options = {"definition": own, "format": table.format, "timestamps": _ANY_DATE}
    with closing(_open(file, workers, fallback_properties=table.properties, **options)) as dataset:
        shown = dataset.schema
    if is_positional(shown):
        if len(shown) == 1 < len(table.schema):
            raise _misfit(file, "its lines lack the table's delimiter, so each is one field")
        return None
    theirs, ours = ([name.lower() for name in each.names] for each in (shown, table.schema))
    if any(name in ours and ours.index(name) != place for place, name in enumerate(theirs)):
        raise _misfit(file, f"its columns ({', '.join(shown.names):.200}) are in another order")
    return Scan(_open(file, workers, schema=table.schema, **options), workers=workers)


def _misfit(file: Location, reason: str) -> SchemaError:
    return SchemaError(
        f"{file}: {reason}, and the table would misread it; nothing was loaded. "
        "Register the file, and INSERT its rows"
    )
