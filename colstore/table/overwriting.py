"""Which files an overwrite removes, and the check that they are all a table's."""

import posixpath
import re

from colstore.errors import ColstoreError
from colstore.formats import get_format
from colstore.io import Location, Source
from colstore.io.files import Entry
from colstore.table.definition import Definition
from colstore.table.detection import TEXT_FORMATS, format_by_magic, format_by_name, split_suffixes
from colstore.table.partitions import parse_folder, respell
from colstore.table.sidecar import sidecar_name
from colstore.table.state import is_visible, visible_files

# As Hive, Spark, Hadoop and colstore name their files.
_DATA_NAME = re.compile(r"([0-9]{6}_[0-9]+(_copy_[0-9]+)?|part-([mr]-)?[0-9]{5}[\w-]*)(\..*)?")
_DATA_FOLDER = re.compile(r"[^=]+=.*|HIVE_UNION_SUBDIR_[0-9]+", re.DOTALL)


def check_only_table_data(
    root: Location, entries: list[Entry], declared: Definition | None
) -> None:
    """Refuse to go on where the folder holds anything visible that is not a table's."""
    paths = {entry.path for entry in entries}
    for entry in entries:
        folder, name = posixpath.split(entry.path)
        if not is_visible(name, entry.is_folder):
            continue
        if entry.is_folder:
            is_data = bool(_DATA_FOLDER.fullmatch(name))
        else:
            is_defined = posixpath.join(folder, sidecar_name(name)) in paths
            is_data = is_defined or _is_data_file(root / entry.path, entry.size, declared)
        if not is_data:
            raise ColstoreError(
                f"{entry.path} is not table data, so the folder is not overwritten; "
                "move it away, or write somewhere else"
            )


def _is_data_file(file: Location, size: int, declared: Definition | None) -> bool:
    if _DATA_NAME.fullmatch(file.name):
        return True
    named = format_by_name(file.name)
    # Only a statement's word makes a text file data: it could be anyone's notes.
    is_text_table = declared is not None and declared.format in TEXT_FORMATS
    if is_text_table and (named in TEXT_FORMATS or not split_suffixes(file.name)[0]):
        return True
    if not size:
        return named is not None and named not in TEXT_FORMATS
    with Source(file) as source:
        return format_by_magic(source) is not None or get_format("textfile").sniff(source)


def files_to_remove(entries: list[Entry], folders: set[str] | None) -> list[str]:
    """The data files of these partitions, or of all, with the hidden files that describe them."""
    paths = {entry.path for entry in entries}
    removals = []
    for entry in visible_files(entries):
        folder, name = posixpath.split(entry.path)
        if folders is None or folder in folders:
            companions = (posixpath.join(folder, n) for n in (f".{name}.crc", sidecar_name(name)))
            removals += [entry.path, *paths.intersection(companions)]
    return removals


def same_partitions(entries: list[Entry], definition: Definition, written: set[str]) -> set[str]:
    """The folders that hold the same partitions as those `written`, however they are spelled."""
    folders = [*{posixpath.dirname(entry.path) for entry in visible_files(entries)}, *written]
    spelled = [{k.lower(): v for k, v in parse_folder(folder).items()} for folder in folders]
    columns = [
        respell(definition.schema.field(key), [texts.get(key.lower()) for texts in spelled])
        for key in definition.partition_by
    ]
    values = {folder: tuple(column[n] for column in columns) for n, folder in enumerate(folders)}
    wanted = {values[folder] for folder in written}
    return {folder for folder in folders if values[folder] in wanted}
