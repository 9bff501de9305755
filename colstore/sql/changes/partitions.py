"""Statements on partitions: ADD, DROP, RENAME, SET LOCATION, MSCK REPAIR, TRUNCATE, CONCATENATE.

A folder is a partition as soon as it is there. Only the exceptions are recorded: a partition whose
files are somewhere else, and one that was dropped while its files stay.
"""

import posixpath
import re

from colstore.errors import QueryError
from colstore.formats.registry import is_columnar, is_delimited
from colstore.io import Location, files
from colstore.plan.settings import Settings
from colstore.sql.catalog import Catalog, holds_files
from colstore.sql.changes.tables import declared_definition
from colstore.sql.parse import commands
from colstore.sql.parse.syntax import Name
from colstore.sql.partition_list import PartitionList
from colstore.sql.partitions import find_column
from colstore.sql.records import BELOW_TABLE, changing_partition_records
from colstore.sql.warehouse import is_within
from colstore.table.compaction.run import compact_table
from colstore.table.metadata import table_logs
from colstore.table.metadata.located import partition_above, read_partition_records
from colstore.table.metadata.partitions import parse_folder
from colstore.table.read.dataset import Dataset
from colstore.table.write import drop
from colstore.table.write.spec import Mode, WriteSpec
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps


def add_partitions(command: commands.AddPartitions, catalog: Catalog) -> None:
    """A partition with files that another tool wrote is already there, and is not an error."""
    table = PartitionList(catalog, command.table)
    added: dict[str, str | None] = {}
    for spec, path in command.partitions:
        folder = table.as_others_are_spelled(table.named(spec))
        folder = next(iter(table.same_as(folder, [*table.folders, *table.recorded])), folder)
        place = _place(path, table, folder, catalog) if path else None
        is_there = folder in table.folders and (
            folder in table.recorded or not table.table.is_external
        )
        if is_there or folder in added:
            if not command.if_not_exists:
                raise spec[0][0].error(f"the partition {folder} already exists")
        elif not path and folder in table.recorded and (holder := table.holder_of(folder)):
            raise spec[0][0].error(
                f"the folder {folder} holds the partition {holder}, whose rows would be in both; "
                "give this partition a LOCATION"
            )
        else:
            added[folder] = place
    _record(table, added)
    _forget(
        table, {f for new, at in added.items() if at for f in _respelled(table, new, at, catalog)}
    )


def _respelled(table: PartitionList, partition: str, place: str, catalog: Catalog) -> list[str]:
    """The folder `dt=2024-03-01`, if it is the LOCATION of `dt=20240301`: one partition, not two.

    Under an unlike name, such as `dt=latest`, the same files are meant to be seen twice.
    """

    def plain(folder: str) -> list[str]:
        values = parse_folder(folder).values()
        return [re.sub(r"[\W_]", "", value or "").lstrip("0").lower() for value in values]

    location, wanted = catalog.locate_partition(table.table, place), plain(partition)
    below = (f for f in table.folders if f not in table.recorded and f != partition)
    return [f for f in below if plain(f) == wanted and is_within(location, table.location_of(f))]


def set_partition_location(command: commands.SetLocation, catalog: Catalog) -> None:
    table = PartitionList(catalog, command.table)
    folder = _one(table, command.partition)
    _record(table, {folder: _place(command.path, table, folder, catalog)})


def _one(table: PartitionList, spec: commands.PartitionSpec) -> str:
    if len(found := table.same_as(table.named(spec), table.folders)) != 1:
        problem = f"is in several folders: {', '.join(found)}" if found else "does not exist"
        raise spec[0][0].error(f"this partition {problem}")
    return found[0]


def _place(path: Name, table: PartitionList, folder: str, catalog: Catalog) -> str | None:
    """A partition's LOCATION as it is recorded, or None if that is its own folder."""
    if not (text := path.text):
        raise path.error("LOCATION is empty")
    own = table.table.location / folder
    # As in Hive, a relative path is below the table's, but not on a session's own filesystem.
    if "://" in text or text.startswith("/") or catalog.warehouse.filesystem:
        place = catalog.warehouse.to_store(text)
    else:
        place = BELOW_TABLE + posixpath.normpath(text)
    location = catalog.locate_partition(table.table, place)
    if is_within(location, own) and is_within(own, location):
        return None
    if files.kind_of(location) == "file" or is_within(table.table.location, location):
        raise path.error("a partition's LOCATION is a folder, and not one that holds the table")
    table_logs.check_ancestors(location)
    return place


def _record(table: PartitionList, places: dict[str, str | None]) -> None:
    """Make each partition exist, at a LOCATION or, for None, in its own folder."""
    if any(places.values()) or table.recorded.keys() & places.keys():
        with table.name.blamed():
            declared_definition(table.table)
        with changing_partition_records(table.table.folder) as records:
            for folder, place in places.items():
                records.pop(folder, None)
                records.update({folder: place} if place else {})
    for folder, place in places.items():
        if place is None and not files.kind_of(table.table.location / folder):
            files.make_folders(table.table.location / folder)


def drop_partitions(
    command: commands.DropPartitions, catalog: Catalog, may_be_missing: bool
) -> None:
    table = PartitionList(catalog, command.table)
    table.check_is_partitioned()
    dropped: set[str] = set()
    for tests in command.partitions:
        if not (found := table.passing(tests)) and not (command.if_exists or may_be_missing):
            raise tests[0].column.error(f"the table {table.name.text!r} has no such partition")
        dropped.update(found)
    stored, own = table.table, dropped - table.recorded.keys()
    if own and not stored.is_external:
        with table.name.blamed():
            catalog.check_may("delete from", stored, *(stored.folder / folder for folder in own))
            if not stored.is_declared:
                _check_no_rows_stay(stored.folder, own)
        drop.drop_partitions(stored.folder, own, table.definition)
        remove_folders(stored.folder, own)
    _forget(table, dropped)


def _check_no_rows_stay(root: Location, partitions: set[str]) -> None:
    """Only a declared table can hide the files that DROP leaves, those that are not ours."""
    for path in drop.left_by_dropping(root, partitions):
        raise QueryError(
            f"{root / path} is not colstore's to delete, and a table that no statement "
            "declared cannot hide its rows, so nothing was dropped; move that file away first"
        )


def remove_folders(root: Location, partitions: set[str]) -> None:
    for folder in partitions:
        while folder:
            files.remove_if_empty(root / folder)
            folder = posixpath.dirname(folder)


def _forget(table: PartitionList, partitions: set[str]) -> None:
    """Hide these partitions, if their folders are still there."""
    left = {folder for folder in partitions if files.kind_of(table.table.location / folder)}
    if table.table.is_declared and (left or partitions & table.recorded.keys()):
        with changing_partition_records(table.table.folder) as records:
            for folder in partitions:
                records.pop(folder, None)
            records.update(dict.fromkeys(left))


def rename_partition(command: commands.RenamePartition, catalog: Catalog) -> None:
    """A managed table's files move. Any others stay, and their folder becomes the LOCATION."""
    table = PartitionList(catalog, command.table)
    old, new, stored = _one(table, command.old), table.named(command.new), table.table
    if table.same_as(new, table.folders) or holds_files(stored.location / new):
        raise command.new[0][0].error(f"the partition {new} already exists")
    if table.definition.stored_keys:
        raise table.name.error("its files hold the partition's values too; use INSERT and DROP")
    if stored.is_external or old in table.recorded:
        place = read_partition_records(stored.folder).get(old) or BELOW_TABLE + old
        _record(table, {new: place})
    else:
        with table.name.blamed():
            catalog.check_may("move", stored, stored.folder / old)
        drop.move_partition(stored.folder, old, new)
        remove_folders(stored.folder, {old})
        _record(table, {new: None})
    _forget(table, {old})


def repair(command: commands.Repair, catalog: Catalog) -> None:
    """New folders are seen anyway, so this only brings back those that were dropped.

    One that holds another partition's files, as after a RENAME, stays hidden, or they count twice.
    """
    table = PartitionList(catalog, command.table)
    dropped = [
        folder
        for folder, place in table.recorded.items()
        if place is None and not table.holder_of(folder)
    ]
    if dropped:
        with changing_partition_records(table.table.folder) as records:
            for folder in dropped:
                if not records.get(folder):
                    records.pop(folder, None)


def truncate(command: commands.Truncate, catalog: Catalog) -> None:
    table = PartitionList(catalog, command.table)
    stored, folders = table.table, table.existing(command.partition)
    with table.name.blamed():
        stored.check_is_ours("delete")
        check_in_own_folders(table, folders)
    drop.truncate(
        stored.folder, table.definition, set(folders) if table.definition.partition_by else None
    )
    for folder in folders if stored.is_declared else ():  # The partitions stay, with no rows.
        files.make_folders(stored.folder / folder)


def check_in_own_folders(table: PartitionList, folders: list[str]) -> None:
    if located := [folder for folder in folders if folder in table.recorded]:
        raise QueryError(
            f"the partition {located[0]} has a LOCATION of its own; use INSERT OVERWRITE"
        )


def concatenate(command: commands.Concatenate, catalog: Catalog, settings: Settings) -> None:
    """Compact each partition in place, as `colstore compact` does."""
    table = PartitionList(catalog, command.table)
    stored, folders = table.table, table.existing(command.partition)
    depth, wanted = len(table.definition.partition_by), set(folders)
    with table.name.blamed():
        check_in_own_folders(table, folders)
    spec = WriteSpec(mode="overwrite")  # Any other would give old files the later columns.
    options: dict[str, object] = {"properties": {"colstore.text.malformed": "error"}}
    if stored.is_declared and not stored.is_external:
        mode: Mode = "overwrite_partitions" if depth else "overwrite"
        spec = WriteSpec(mode=mode, definition=table.definition)
    elif stored.location != stored.folder:
        options["definition"] = None  # The files may hold more than the statement declared.
    format = table.definition.format
    if not is_columnar(format) and not (spec.definition and is_delimited(format)):
        raise table.name.error(
            "CONCATENATE is for ORC, Parquet and a managed table's delimited text"
        )

    def opening(timestamps: Timestamps) -> tuple[Dataset, None]:
        whole = catalog.open_stored(stored, timestamps=timestamps, **options)
        chosen = [f for f in whole.files if not depth or partition_above(f.folder, depth) in wanted]
        return whole.subset(chosen), None

    workers = Workers(settings.threads)
    compact_table(stored.location, opening, spec, workers, memory=settings.memory_limit)


def analyze(command: commands.Analyze, catalog: Catalog) -> str:
    """Check the names, and give the notice that there is nothing to compute."""
    table = PartitionList(catalog, command.table)
    table.existing(command.partition)
    for column in command.columns:
        find_column(column, table.definition.schema.names, "column")
    return "ANALYZE has no effect: statistics come from the files, so they are never out of date"


def touch(command: commands.Touch, catalog: Catalog) -> str:
    PartitionList(catalog, command.table).existing(command.partition)
    return "TOUCH has no effect: there are no hooks to run"
