"""Where INSERT and LOAD DATA put rows: the table's folder, or the LOCATION of one partition."""

import posixpath
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from colstore.formats.registry import get_format, infers_types, is_delimited, is_text
from colstore.io import Location, files
from colstore.sql.catalog import StoredTable
from colstore.sql.parse.syntax import Name
from colstore.sql.partition_list import PartitionList, folder_for
from colstore.sql.records import changing_partition_records
from colstore.sql.warehouse import is_within
from colstore.table.metadata.definition import DEFINITION_NAME, Definition
from colstore.table.metadata.state import list_entries, read_state, visible_files
from colstore.table.schema.evolution import is_positional
from colstore.table.write.spec import WriteSpec
from colstore.types.hive import column_list
from colstore.types.storage import children

_HEADER_ROWS = "colstore.csv.header.rows"
_DEFAULT_SPELLING = {
    "field.delim": "\x01",
    "collection.delim": "\x02",
    "mapkey.delim": "\x03",
    "escape.delim": None,
    "serialization.format": "1",
    "serialization.null.format": "\\N",
    "serialization.encoding": "UTF-8",
    "skip.header.line.count": "0",
    "skip.footer.line.count": "0",
}


class Destination:
    """`static` has the values in the PARTITION clause.

    Attributes:
        location, definition: Of what is written. A partition's LOCATION is a table by itself.
        options: For its WriteSpec.
    """

    def __init__(
        self, partitions: PartitionList, static: Mapping[str, pa.Scalar], overwrite: bool
    ) -> None:
        self._partitions, table = partitions, partitions.definition
        self.location, self.definition = partitions.table.location, replace(table, location=None)
        is_one = bool(static) and len(static) == len(table.partition_by)
        self.options: dict[str, Any] = {"static_partition": static if is_one else {}}
        self._named = folder_for(table, static) if is_one else None
        self._located = [folder for folder, place in partitions.recorded.items() if place]
        if self._named and (found := partitions.same_as(self._named, self._located)):
            self.location = partitions.location_of(found[0])
            self.definition = replace(self.definition, schema=table.data_schema, partition_by=())
            # No definition is left in a folder that is only a partition.
            self.options, self._located, self._named = {"is_guessed": True}, [], None
        elif partitions.table.is_external:
            partitions.check_folders_nest_as_declared()
            if not overwrite and is_text(table.format):
                partitions.check_folders_give_no_data_column()
            if not overwrite and not table.partition_by:
                partitions.check_no_folder_is_a_partition()
            if _would_pass_for_data(self.location, table):
                self.options["is_guessed"] = True  # The warehouse's definition is enough.
        self._written = {self._named} if self._named else set()
        replaces = "overwrite_partitions" if self.definition.partition_by else "overwrite"
        self.mode = replaces if overwrite else "append"
        if self.mode != "overwrite" and self.location != partitions.table.folder:
            _check_same_layout(partitions.name, self.location, self.definition)

    def before_commit(self, folders: set[str]) -> None:
        self._written |= folders
        for folder in self._restored():
            if self._located and (holder := self._partitions.holder_of(folder)):
                raise self._partitions.name.error(
                    f"the folder {folder} holds the partition {holder}, so nothing was written; "
                    "first ADD this partition with a LOCATION of its own"
                )
            if self.mode == "append" and _holds_dropped_rows(self._partitions.table, folder):
                raise self._partitions.name.error(
                    f"the partition {folder} was dropped, but its folder still holds files whose "
                    "rows would come back, so nothing was written; use INSERT OVERWRITE to "
                    "replace them, or ADD PARTITION first to keep them"
                )
        for folder in folders if self._located else ():
            if self._partitions.same_as(folder, self._located):
                raise self._partitions.name.error(
                    f"the partition {folder} has a LOCATION of its own, so nothing was written; "
                    "give its values in the PARTITION clause of an INSERT by itself"
                )

    def after_commit(self) -> None:
        """As in Hive, a partition that is written exists, even if it was dropped or got no rows."""
        partitions = self._partitions
        if partitions.table.is_declared:
            self.keep_partition()
        if restored := self._restored():
            with changing_partition_records(partitions.table.folder) as records:
                for folder in restored:
                    records.pop(folder, None)

    def keep_partition(self) -> None:
        """Give the partition that was named a folder, unless it has one under any spelling."""
        if self._named is None:
            return
        partitions = self._partitions
        folder = partitions.as_others_are_spelled(self._named)
        if files.kind_of(self.location / folder):
            return
        others = partitions.same_as(folder, [*partitions.folders, *partitions.recorded])
        if not any(files.kind_of(self.location / other) for other in others):
            files.make_folders(self.location / folder)

    def _restored(self) -> list[str]:
        """The dropped partitions among those that are written."""
        partitions = self._partitions
        dropped = [folder for folder, place in partitions.recorded.items() if place is None]
        return [f for each in self._written if dropped for f in partitions.same_as(each, dropped)]


def _holds_dropped_rows(table: StoredTable, folder: str) -> bool:
    """Hive would have deleted a managed table's. An external table's stay, and come back."""
    place = table.location / folder
    if table.is_external or not files.kind_of(place):
        return False
    return any(entry.size for entry in visible_files(list_entries(place)))


def _check_same_layout(name: Name, location: Location, table: Definition) -> None:
    """A write lays text out as the folder's own definition does, and the table would misread it."""
    has_header = infers_types(table.format) and table.properties.get(_HEADER_ROWS) != "0"
    if not is_delimited(table.format) or has_header or not files.kind_of(location):
        return
    if (stored := (state := read_state(location)).definition) is None:
        return
    if not (stored.is_declared or state.is_owned):  # The write replaces it with the table's.
        return
    theirs, ours = (_names_in(each.data_schema) for each in (stored, table))
    spelling = {} if infers_types(table.format) else stored.properties
    said = set(table.properties)
    if "field.delim" in said:  # It overrules the older name.
        said.add("serialization.format")
    unsaid = [
        key
        for key, default in _DEFAULT_SPELLING.items()
        if key not in said and spelling.get(key, default) != default
    ]
    if theirs != ours[: len(theirs)] and not is_positional(stored.data_schema):
        found = f"the columns ({column_list(stored.data_schema):.200})"
    elif unsaid:
        found = f"{unsaid[0]}={spelling[unsaid[0]]!r}"
    else:
        return
    raise name.error(
        f"its folder was written with {found}, so new rows would be misread, and nothing was "
        "written; declare the table alike"
    )


def _names_in(fields: Iterable[pa.Field]) -> list[str]:
    """The names of columns and of their structs' fields, in the order of their values."""
    names = []
    for field in fields:
        names.append(field.name.lower())
        inner = children(field.type)
        is_struct = pa.types.is_struct(field.type)
        names += _names_in(inner if is_struct else (each.with_name("") for each in inner))
    return names


def _would_pass_for_data(location: Location, table: Definition) -> bool:
    """Whether the glob that finds the data files, `*.json`, would find a definition file too."""
    suffix = posixpath.splitext(DEFINITION_NAME)[1]
    if not (table.format and suffix in get_format(table.format).suffixes):
        return False
    entries = list_entries(location) if files.kind_of(location) else []
    return any(entry.path.endswith(suffix) for entry in visible_files(entries))


class InsertTargets:
    """What the inserts of one statement write. None may overwrite the rows of another."""

    def __init__(self) -> None:
        self._written: list[tuple[Location, str | None, set[str]]] = []
        """A table, the mode, and the partitions that it fills or clears."""

    def checking(
        self, name: Name, location: Location, spec: WriteSpec, then: Callable[[set[str]], None]
    ) -> Callable[[set[str]], None]:
        """What to call with the partitions that an insert has filled, before any is committed."""

        def check(folders: set[str]) -> None:
            then(folders)
            if spec.static_partition and spec.definition:
                folders = {folder_for(spec.definition, spec.static_partition)}
            for place, mode, others in self._written:
                is_shared = is_within(location, place) or is_within(place, location)
                meets = bool(folders & others) or "overwrite" in (mode, spec.mode)
                if is_shared and meets and not mode == spec.mode == "append":
                    raise name.error(
                        "an earlier INSERT of this statement writes here too, and one would "
                        "overwrite the other; give each its own partition, or use UNION ALL"
                    )
            self._written.append((location, spec.mode, folders))

        return check
