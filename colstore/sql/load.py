"""LOAD DATA: files join a table as they are, in one commit."""

from dataclasses import replace

from colstore.io import Location, files
from colstore.sql.catalog import Catalog, is_within
from colstore.sql.parse.statements import Load
from colstore.sql.partitions import static_values
from colstore.table.metadata.listing import list_source
from colstore.table.write.job import TableWrite
from colstore.table.write.spec import WriteSpec


def load_files(load: Load, catalog: Catalog) -> None:
    """With LOCAL the files are copied. Otherwise, as in Hive, they are moved."""
    with load.table.blamed():
        table = catalog.stored(load.table.text)
    definition = replace(catalog.definition_of(load.table.text), location=None)
    partition = static_values(load.table, load.partition, definition)
    if len(partition) < len(definition.partition_by):
        keys = ", ".join(f"{key}=..." for key in definition.partition_by)
        raise load.table.error(f"LOAD DATA into this table needs PARTITION ({keys})")
    if definition.bucket_by:
        raise load.table.error("LOAD DATA cannot fill buckets; load another table, then INSERT")
    sources = _sources(load, catalog)
    if not load.local and any(is_within(source, table.location) for source in sources):
        raise load.path.error("these files are in the table already")

    mode = ("overwrite_partitions" if partition else "overwrite") if load.overwrite else "append"
    spec = WriteSpec.for_table(definition, mode, static_partition=partition)
    write = TableWrite(table.location, definition.schema, spec)
    try:
        write.commit([write.task.copy(f"load{n}", s, partition) for n, s in enumerate(sources)])
    except BaseException:
        write.abort()
        raise
    for source in () if load.local else sources:
        files.remove_file(source)


def _sources(load: Load, catalog: Catalog) -> list[Location]:
    if not load.path.text:
        raise load.path.error("the path is empty")
    listed = list_source(catalog.locate(load.path.text, local=load.local)).files
    if not listed:
        raise load.path.error("there are no files to load here")
    if any("=" in file.folder for file in listed):
        raise load.path.error("this folder holds partitions; load each by itself")
    return [file.location for file in listed if isinstance(file.location, Location)]
