"""EXCHANGE PARTITION: partitions move to another table, as by LOAD DATA and then DROP PARTITION.

Two tables cannot share a commit. The copy comes first, so a kill leaves the rows in both.
"""

from colstore.formats.registry import is_columnar
from colstore.plan.settings import Settings
from colstore.sql.catalog import Catalog, holds_files
from colstore.sql.changes.load import copy_files
from colstore.sql.changes.partitions import check_in_own_folders, remove_folders
from colstore.sql.destination import Destination
from colstore.sql.parse.commands import ExchangePartition
from colstore.sql.partition_list import PartitionList, folder_for
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import list_source
from colstore.table.metadata.properties import used_by
from colstore.table.write import drop
from colstore.types.hive import type_name


def exchange_partition(command: ExchangePartition, catalog: Catalog, settings: Settings) -> None:
    target, source = PartitionList(catalog, command.table), PartitionList(catalog, command.source)
    source.check_is_partitioned()
    if _layout(source.definition) != _layout(target.definition):
        raise source.name.error(
            "the tables must have the same columns, partition columns, format and delimiters"
        )
    folders, stored = source.existing(command.partition), source.table
    with source.name.blamed():
        catalog.check_may("move", stored, *(stored.folder / folder for folder in folders))
        check_in_own_folders(source, folders)
    moves = []
    for folder in folders:
        values = dict(
            zip(target.definition.partition_by, source.values_of(folder).values(), strict=True)
        )
        new = folder_for(target.definition, values)
        if target.same_as(new, target.folders) or holds_files(target.table.location / new):
            raise target.name.error(f"the partition {new} already exists")
        (into := Destination(target, values, overwrite=False)).before_commit(set())
        moves.append((folder, values, into))
    for folder, values, into in moves:
        with drop.moving_out(stored.folder, folder):
            if holds_files(stored.folder / folder):
                copy_files(
                    list_source(stored.folder / folder), into, values, settings, is_move=True
                )
            else:
                into.keep_partition()
            into.after_commit()
        remove_folders(stored.folder, {folder})


def _layout(table: Definition) -> object:
    spelling = used_by(table.format, table.properties) if table.format else {}
    spelling.pop("comment", None)
    columns = [(field.name.lower(), type_name(field)) for field in table.schema]
    return columns, len(table.partition_by), table.format, is_columnar(table.format) or spelling
