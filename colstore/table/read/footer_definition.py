"""The definition of a table that keeps it in its files' footers, as table notes.

Files that colstore wrote with one schema and one note can be told by their names, so one footer
speaks for them all. Every other file speaks for itself, and so another writer's columns are seen.
"""

from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from colstore.errors import CorruptFileError, SchemaError, TimestampRangeError
from colstore.table.metadata import buckets, file_names, table_note
from colstore.table.metadata.definition import DEFINITION_NAME, Definition
from colstore.table.metadata.listing import DataFile, Listing
from colstore.table.metadata.partitions import parse_folder, parse_values
from colstore.table.metadata.table_note import TableNote
from colstore.table.read.file_index import PartitionKeys
from colstore.table.read.identify import ReadSettings
from colstore.table.read.opener import Opener
from colstore.table.schema.adapter import Adapter
from colstore.table.schema.evolution import is_positional
from colstore.table.schema.names import Names
from colstore.types.storage import plain_field
from colstore.types.timestamps import Timestamps


class Notes(NamedTuple):
    definition: Definition
    """The newest note's, less any buckets or order on which the notes disagree."""
    sample: list[DataFile]
    """Files that between them have all of the table's schemas."""
    is_complete: bool
    """Whether every file has a note."""
    column_names: tuple[str, ...]
    """For files that go by position."""

    def laid_out(self, files: Definition) -> Definition:
        """The files' columns, with the table's buckets, order and properties."""
        if self.column_names and is_positional(schema := files.schema):
            named = list(map(pa.Field.with_name, schema, self.column_names))
            files = replace(files, schema=pa.schema(named + list(schema)[len(named) :]))
        noted, names = self.definition, set(files.schema.names)
        if names.issuperset(noted.bucket_by):
            files = buckets.with_buckets_of(files, noted)
        is_sorted = names.issuperset(name for name, _ in noted.sort_by)
        return replace(
            files,
            sort_by=noted.sort_by if is_sorted else (),
            properties={**noted.properties, **files.properties},
        )

    def trusted(self, is_owned: bool) -> Definition:
        """What may be assumed of every file. Another writer's need not follow our hash."""
        noted = self.definition if is_owned else replace(self.definition, partition_by=())
        return noted if self.is_complete else buckets.with_buckets_of(noted, None)

    def typed(self, keys: PartitionKeys, listing: Listing, timestamps: Timestamps) -> PartitionKeys:
        """The partition columns, with the noted names and types in place of guesses."""
        schema = timestamps.apply(self.definition.schema)
        fields, guessed, names = [], [], Names(schema)
        folders = list(map(parse_folder, {file.folder for file in listing.files}))
        for key in keys.schema:
            is_guess = key.name in keys.guessed
            if is_guess and (index := names.index(key.name)) is not None:
                texts = [folder.get(key.name) for folder in folders]
                declared = _holding(schema.field(index), texts)
                is_guess = declared is None
                key = declared or key.with_name(schema.field(index).name)
            fields.append(key)
            guessed += [key.name] * is_guess
        return PartitionKeys(pa.schema(fields), frozenset(guessed))


def _holding(declared: pa.Field, texts: list[str | None]) -> pa.Field | None:
    """The declared column, unless another writer has added a partition that it cannot hold."""
    if pa.types.is_null(declared.type):
        return None
    for field in (declared, plain_field(declared)):
        try:
            return field.with_nullable(parse_values(field, texts).null_count > 0 or field.nullable)
        except TimestampRangeError:
            raise
        except SchemaError:
            continue
    return None


def read_notes(listing: Listing, opener: Opener) -> Notes | None:
    """None where no file has a note, or something else defines the table."""
    stated = opener.settings.definition
    if not listing.is_table or listing.definition is not None or (stated and not stated.bucket_by):
        return None
    noted: list[tuple[DataFile, TableNote]] = []
    covered: set[DataFile] = set()
    for digest, files in _batches(listing):
        if (found := _first_note(files, opener)) and digest in (None, found[1].digest):
            noted.append(found)
            covered.update(files)
    others = [file for file in listing.files if file not in covered]
    if listing.state.is_owned and not stated and any(map(_needs_definition, others)):
        raise CorruptFileError(f"{listing.name}: {DEFINITION_NAME} is empty; restore it")
    if not noted:
        return None
    if listing.state.is_owned and opener.settings.schema is None:
        _check_related(noted[0][0], others, opener)
    sample = [file for file, _ in noted] + others
    agreed = _agreed([note.definition for _, note in noted])
    return Notes(agreed, sample, not others, max((note.column_names for _, note in noted), key=len))


def check_no_emptied_bucket(listing: Listing, settings: ReadSettings) -> None:
    """Hive leaves an empty bucket's file empty. colstore gives it a footer, like its siblings'."""
    if not listing.empty:
        return
    siblings = {(file.folder, buckets.copy_of_file(file.name)): file for file in listing.files}
    with closing(Opener(settings)) as opener:
        for path in listing.empty:
            folder, _, name = path.rpartition("/")
            copy = buckets.copy_of_file(name)
            sibling = None if copy is None else siblings.pop((folder, copy), None)
            if sibling is not None and _first_note([sibling], opener):
                raise CorruptFileError(
                    f"{listing.name}/{path}: it has lost all of its bytes; restore it, or remove it"
                )


def _check_related(ours: DataFile, others: list[DataFile], opener: Opener) -> None:
    """A file of another table, dropped into one that colstore made, would add rows of NULLs."""
    with opener.open(ours) as opened:
        table = opened.reader.schema
    for file in others:
        with opener.open(file) as opened:
            Adapter(opened.reader.schema, table).check_related()


def _needs_definition(file: DataFile) -> bool:
    return file_names.written_size(file.name) is not None


def _batches(listing: Listing) -> list[tuple[str | None, list[DataFile]]]:
    """Files that are alike if they are ours, newest first, with the digest in their names.

    A bucket's name has no digest, but a write gives all buckets of a folder one copy number.
    """
    has_commits = listing.state.is_owned or listing.state.commit[0] > 0
    by_digest: dict[str, list[DataFile]] = defaultdict(list)
    by_copy: dict[tuple[int, str], list[DataFile]] = defaultdict(list)
    for file in listing.files:
        if digest := file_names.digest_of(name := file.name):
            by_digest[digest].append(file)
        elif has_commits and (copy := buckets.copy_of_file(name)) is not None:
            by_copy[copy, file.folder].append(file)
    newest = sorted(by_digest, key=lambda digest: -_last_commit(by_digest[digest]))
    copies = sorted(by_copy, reverse=True)
    return [(digest, by_digest[digest]) for digest in newest] + [(None, by_copy[c]) for c in copies]


def _last_commit(files: list[DataFile]) -> int:
    return max(file_names.commit_of(file.name) for file in files)


def _first_note(files: list[DataFile], opener: Opener) -> tuple[DataFile, TableNote] | None:
    for file in files:
        # A damaged file must not stop a scan that has no need of it.
        with suppress(CorruptFileError), opener.open(file) as opened:
            note = opened.columnar and opened.columnar.table_note
            return (file, table_note.decode(note)) if note else None
    return None


def _agreed(definitions: list[Definition]) -> Definition:
    newest = definitions[0]
    if any(other.sort_by != newest.sort_by for other in definitions):
        newest = replace(newest, sort_by=())
    if any(buckets.hashing(other) != buckets.hashing(newest) for other in definitions):
        newest = buckets.with_buckets_of(newest, None)
    return newest
