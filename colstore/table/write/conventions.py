"""What the readers of a table's present files expect of new ones: format, codec, types, suffix."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import pyarrow as pa

from colstore.errors import ColstoreError
from colstore.formats.detection import format_by_magic, format_by_name, is_hive_text, split_suffixes
from colstore.formats.protocols import ColumnarReader, ReadOptions, Storage
from colstore.formats.registry import HIVE_TEXT, get_format, is_text
from colstore.io import Location, Source
from colstore.io.files import list_prefixed
from colstore.table.metadata import file_names, table_note
from colstore.table.metadata.listing import DataFile, table_above
from colstore.table.metadata.state import is_visible
from colstore.table.schema.evolution import UNITS
from colstore.table.schema.names import Names
from colstore.table.write.time_zones import with_zones_of
from colstore.types.storage import plain_type
from colstore.types.timestamps import timestamp_types

_SUFFIX = re.compile(r"(\.[A-Za-z][A-Za-z0-9]{0,15})?")


@dataclass(frozen=True)
class Conventions:
    format: str | None = None
    storage: Storage = field(default_factory=Storage)
    schema: pa.Schema = field(default_factory=lambda: pa.schema([]))
    """A file's own columns, if it names them."""
    suffix: str | None = None
    """The one that all the files share, less a codec's. Polars refuses a folder that has two."""
    has_note: bool = False
    declared_keys: frozenset[str] = frozenset()
    """In lower case, the partition columns whose types a table note gives."""
    noted_names: tuple[str, ...] = ()
    """The names that a table note gives to columns that go by position."""

    def storage_for(self, schema: pa.Schema) -> Storage:
        """The storage, with the forms of only those columns whose types stay as they were."""
        names = Names(self.schema)
        same = {
            column.name.lower()
            for column in schema
            if (at := names.index(column.name)) is not None and self.schema[at].type == column.type
        }
        forms = {path: form for path, form in self.storage.forms.items() if path[0] in same}
        return replace(self.storage, forms=forms)

    def with_units_for(self, rows: pa.Schema, files: Sequence[DataFile]) -> "Conventions":
        """With a finer unit that one of `files` stores, wherever ours is too coarse for the rows.

        Elsewhere ours stays, since a finer one has less range.
        """
        forms = dict(self.storage.forms)
        if not files or set(UNITS).isdisjoint(forms.values()):
            return self
        needed = {
            column.name.lower(): max(UNITS.index(kind.unit) for kind in kinds)
            for column in rows
            if (kinds := list(timestamp_types(plain_type(column.type))))
        }
        for file in files if needed else ():
            for path, unit in _of_file(file).storage.forms.items():
                if unit in UNITS and (ours := forms.get(path)) in UNITS:
                    is_too_coarse = UNITS.index(ours) < needed.get(path[0], 0)
                    forms[path] = max(ours, unit, key=UNITS.index) if is_too_coarse else ours
        return replace(self, storage=replace(self.storage, forms=forms))


def conventions_of(files: Sequence[DataFile]) -> Conventions:
    """Other writers' files come before ours, since their readers were there first."""
    names = {file: file.name for file in files}
    commits = {file: file_names.commit_of(name) for file, name in names.items()}
    ordered = sorted(files, key=commits.__getitem__)
    theirs = [file for file in ordered if commits[file] < 0]
    # A column that was added later is only in the later files.
    sample = dict.fromkeys([*theirs[:1], *theirs[-1:], *ordered[-1:]])
    found = [each for each in map(_of_file, sample) if each.format is not None]
    if not found:
        return Conventions()
    alike = [each.storage for each in found if each.format == found[0].format]
    storage = Storage(
        next(filter(None, (each.compression for each in alike)), None),
        next(filter(None, (each.compat for each in alike)), None),
        {path: form for each in reversed(alike) for path, form in each.forms.items()},
    )
    by_ending = {name.partition(".")[1:]: name for name in names.values()}
    suffix, *others = set(map(own_suffix, by_ending.values()))
    is_shared = not others and _SUFFIX.fullmatch(suffix)
    schema = found[0].schema
    for each in found[1:]:  # Spark's first ORC file may be empty, and so name no zone.
        schema = with_zones_of(each.schema, schema)
    return replace(
        found[0],
        schema=schema,
        storage=storage,
        suffix=suffix if is_shared else None,
        noted_names=found[-1].noted_names,
    )


def own_suffix(name: str) -> str:
    """As it is spelled, and before any codec's: `.CSV` of `a.CSV.gz`."""
    stem, suffix = posixpath.splitext(name)
    return posixpath.splitext(stem)[1] if split_suffixes(name)[1] else suffix


def conventions_beside(partition: Location) -> Conventions:
    """Those of another tool's table, for a write that goes straight into a new partition of it."""
    root, prefix = table_above(partition)
    key = prefix.partition("=")[0]
    with suppress(OSError):  # A user need not be allowed to look above their own folder.
        if file := _first_file(root, f"{key}=") if prefix else None:
            return Conventions() if file_names.is_ours(file.name) else conventions_of([file])
    return Conventions()


def _first_file(folder: Location, prefix: str = "") -> DataFile | None:
    for entry in sorted(list_prefixed(folder, prefix)):
        if is_visible(entry.path, entry.is_folder):
            if entry.is_folder and (found := _first_file(folder / entry.path)):
                return found
            if not entry.is_folder and entry.size:
                return DataFile(folder / entry.path, entry.size)
    return None


def _of_file(file: DataFile) -> Conventions:
    assert isinstance(file.location, Location)
    staged = file.staged and describe_file(replace(file.staged, shown=str(file)))
    return staged if staged and staged.format else describe_file(file.location)


def describe_file(file: Location) -> Conventions:
    """Nothing is learnt from a file that is damaged or gone; an overwrite may be its cure."""
    with suppress(ColstoreError, FileNotFoundError), Source(file) as source:
        return _of_source(source, file.shown)
    return Conventions()


def _of_source(source: Source, name: str) -> Conventions:
    if (format_name := format_by_magic(source)) is None:
        named = format_by_name(name)
        text = named if is_text(named) else HIVE_TEXT if is_hive_text(source) else None
        return Conventions(text, Storage(split_suffixes(name)[1] or "none"))
    format = get_format(format_name)
    schema = None if format.is_self_describing else pa.schema([("line", pa.string())])
    reader = format.open(source, ReadOptions(schema))
    if not isinstance(reader, ColumnarReader):
        own = reader.schema if format.is_self_describing else pa.schema([])
        return Conventions(format_name, Storage(reader.describe().compression), own)
    found = Conventions(format_name, reader.storage(), reader.schema)
    if not reader.table_note:
        return found
    table, _, is_legacy, names = table_note.decode(reader.table_note)
    return replace(
        found,
        storage=replace(found.storage, compat="legacy") if is_legacy else found.storage,
        has_note=True,
        noted_names=names,
        declared_keys=frozenset(
            k.lower() for k in table.partition_by if k not in table.guessed_keys
        ),
    )
