"""Which files an overwrite removes, and the checks that it may: write conflicts and stray files."""

import functools
import posixpath
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import pyarrow as pa

from colstore.errors import ColstoreError
from colstore.formats.detection import (
    format_by_magic,
    format_by_name,
    is_hive_text,
    split_suffixes,
)
from colstore.formats.protocols import ReadOptions
from colstore.formats.registry import get_format, is_self_describing, is_text
from colstore.io import Location, Source, files
from colstore.io.files import Entry
from colstore.table.metadata import file_names
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.partitions import parse_folder
from colstore.table.metadata.sidecar import read_sidecar, sidecar_name
from colstore.table.metadata.state import is_visible, visible_files
from colstore.table.schema.evolution import is_positional

# As Hive, Spark, Hadoop and colstore name their files.
_HIVE_NAME = re.compile(r"[0-9]{6}_[0-9]+(_copy_[0-9]+)?(\.[^.]*)?")
_PART_NAME = re.compile(r"part-([mr]-)?[0-9]{5}[\w-]*(\..*)?")
_UNION_FOLDER = re.compile(r"(HIVE_UNION_SUBDIR_)?[0-9]+")
_SUMMARIES = ("_metadata", "_common_metadata", "._metadata.crc", "._common_metadata.crc")


def check_only_table_data(
    root: Location, entries: list[Entry], stored: Definition | None, declared: Definition | None
) -> None:
    """Refuse to go on where the folder holds anything visible that is not a table's."""
    paths = {entry.path for entry in entries}
    # Tez numbers the folders of a UNION. Numbered folders with other files may mean something.
    others = {posixpath.dirname(e.path) for e in entries if not _is_tez_output(e)}
    unknown = []
    for entry in entries:
        folder, name = posixpath.split(entry.path)
        if not is_visible(name, entry.is_folder):
            continue
        if not entry.is_folder and _is_named_as_data(name, stored):
            continue
        if entry.is_folder:
            is_union = _UNION_FOLDER.fullmatch(name) and not (
                name.isdigit() and entry.path in others
            )
            is_data = bool(is_union) or "=" in name[1:]
        else:
            is_defined = posixpath.join(folder, sidecar_name(name)) in paths
            is_data = is_defined or _is_data_file(root / entry.path, entry.size, declared)
            unknown.append(entry.path)
        if not is_data:
            raise ColstoreError(
                f"{entry.path} is not table data, so the folder is not overwritten; "
                "move it away, or write somewhere else"
            )
    check_one_table(root, unknown, declared or stored)


def _is_tez_output(entry: Entry) -> bool:
    name = posixpath.basename(entry.path)
    return not is_visible(name, entry.is_folder) or _HIVE_NAME.fullmatch(name) is not None


def partition_of(folder: str) -> str:
    """The partition that a folder of data files is, or is the output of a UNION in."""
    while _UNION_FOLDER.fullmatch(posixpath.basename(folder)):
        folder = posixpath.dirname(folder)
    return folder


def as_read(folder: str) -> frozenset[tuple[str, str | None]]:
    """What a reader takes from a path: `k=x y` is `K=x%20y`, and `p=1/q=2` is `q=2/p=1`."""
    return frozenset({name.lower(): text for name, text in parse_folder(folder).items()}.items())


def _is_named_as_data(name: str, stored: Definition | None) -> bool:
    """A photo or an export named by its date, 240131_1200.jpg, differs only in its suffix."""
    if file_names.is_ours(name):
        return True
    suffix = split_suffixes(name)[0]
    if _PART_NAME.fullmatch(name):
        return bool(format_by_name(name) or re.fullmatch(r"(\.c[0-9]+)?", suffix))
    if suffix == ".csv" and stored is not None and stored.bucket_by:
        name, suffix = name.replace(suffix, ""), ""
    return not suffix and _HIVE_NAME.fullmatch(name) is not None


def check_one_table(root: Location, paths: list[str], table: Definition | None) -> None:
    """Files that share few columns are tables of their own, which someone keeps in one folder."""
    first, known = "the table", set(map(str.lower, table.data_schema.names if table else ()))
    for path in paths:
        names = _column_names(root / path)
        if known and names and 2 * len(known & names) <= min(len(known), len(names)):
            raise ColstoreError(
                f"{path} has other columns than {first}, so the folder is not one table and is "
                "not overwritten; write to a file or a folder inside it"
            )
        first, known = (first, known) if known else (path, names)


def _column_names(file: Location) -> set[str]:
    """Empty for a file that has none of its own, or is damaged."""
    with suppress(ColstoreError), Source(file) as source:
        if (found := format_by_magic(source)) and is_self_describing(found):
            schema = get_format(found).open(source, ReadOptions()).schema
        else:
            schema = own.schema if (own := read_sidecar(file, source)) else pa.schema([])
        return set() if is_positional(schema) else {name.lower() for name in schema.names}
    return set()


def _is_data_file(file: Location, size: int, declared: Definition | None) -> bool:
    named = format_by_name(file.name)
    # Only a statement's word makes a text file data: it could be anyone's notes.
    is_text_table = declared is not None and is_text(declared.format)
    if is_text_table and (is_text(named) or not split_suffixes(file.name)[0]):
        return True
    if not size:
        return named is not None and not is_text(named)
    with Source(file) as source:
        return format_by_magic(source) is not None or is_hive_text(source)


def check_unchanged(
    entries: list[Entry],
    at_start: list[Entry],
    replaced: set[str] | None,
    read: Mapping[str, tuple[int, int | None]],
) -> None:
    """Optimistic concurrency: a rewrite must not lose rows added since, or restore removed ones.

    `replaced` are the partitions that it replaces, or None for all.
    """
    present = {entry.path: entry for entry in visible_files(entries)}
    partition_at = functools.cache(as_read)
    targets = set(map(as_read, replaced or ()))
    sources = {partition_at(path.rpartition("/")[0]) for path in read}
    known = set(at_start)
    for path in sorted(present.keys() | read.keys()):
        partition, entry = partition_at(path.rpartition("/")[0]), present.get(path)
        if replaced is not None and partition not in targets:
            continue
        if entry is None:
            change = f"removed {path}"
        elif path in read:
            if read[path] in ((entry.size, entry.modified), (entry.size, None)):
                continue
            change = f"replaced {path}"
        elif not entry.size or (replaced and partition not in sources and entry in known):
            continue  # Rows of one partition may be meant to replace another.
        else:
            raise ColstoreError(
                f"another writer added {path} while the table was being rewritten, or the source "
                "leaves it out, so nothing was changed; run it again on all that it replaces"
            )
        raise ColstoreError(
            f"another writer {change} while the table was being rewritten, "
            "so nothing was changed; run it again"
        )


def check_keys_were_read(paths: Iterable[str], source: Definition, table: Location) -> None:
    """A scan of one partition has no column for its key, which its table would then lose."""
    columns = {name.lower() for name in source.schema.names}
    for folder in set(map(posixpath.dirname, paths)):
        if lost := [key for key in parse_folder(folder) if key.lower() not in columns]:
            raise ColstoreError(
                f"{table}: the scan is of its partition {folder}, and so lacks the column "
                f"{lost[0]!r}; scan the table itself, with filters"
            )


def files_to_remove(entries: list[Entry], partitions: set[str] | None) -> list[str]:
    """The data files of these partitions, or of all, with the hidden files that describe them."""
    paths = [entry.path for entry in visible_files(entries)]
    if partitions is not None:
        targets, partition_at = set(map(as_read, partitions)), functools.cache(as_read)
        paths = [path for path in paths if partition_at(posixpath.dirname(path)) in targets]
    return with_companions(paths, entries)


def with_companions(paths: Iterable[str], entries: list[Entry]) -> list[str]:
    """The data files, and the checksums and definitions that lie beside them."""
    present = {entry.path for entry in entries}
    found = []
    for path in paths:
        folder, slash, name = path.rpartition("/")
        companions = (folder + slash + each for each in (f".{name}.crc", sidecar_name(name)))
        found += [path, *present.intersection(companions)]
    return found


def summaries(entries: list[Entry]) -> list[str]:
    """Parquet's summary files, which pyarrow, Dask and fastparquet would follow when stale."""
    return [e.path for e in entries if not e.is_folder and posixpath.basename(e.path) in _SUMMARIES]


def remove_summaries_above(folder: Location) -> None:
    """For a write into one partition. A table reads the same without them, committed or not."""
    while "=" in folder.name:
        remove_summaries(folder := folder.parent)


def remove_summaries(folder: Location) -> None:
    for summary in files.likely_in(folder, _SUMMARIES):
        if files.kind_of(summary) == "file":
            files.remove_file(summary)
