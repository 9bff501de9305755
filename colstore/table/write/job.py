"""A write into a table's folder: tasks stage files, and one commit publishes them all."""

import itertools
import posixpath
from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa

from colstore.errors import ColstoreError, SchemaError, UnsupportedError, located
from colstore.formats.detection import format_by_name
from colstore.formats.registry import DEFAULT_FORMAT, get_format, is_self_describing
from colstore.io import Location, files
from colstore.io.files import Entry
from colstore.table.metadata import buckets
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import table_above
from colstore.table.metadata.properties import used_by
from colstore.table.metadata.state import Addition, State, is_visible, list_entries, read_state
from colstore.table.schema import appending
from colstore.table.schema.row_notes import for_moved_rows
from colstore.table.write import overwriting
from colstore.table.write.attempt import Attempt, Manifest, StagedFile, WriteTask
from colstore.table.write.commit import Change, Transaction
from colstore.table.write.file_writer import trial
from colstore.table.write.routing import PartitionBucket
from colstore.table.write.spec import (
    WriteResult,
    WriteSpec,
    check_layout,
    define,
    file_options,
)
from colstore.threads import SERIAL


class TableWrite:
    """Run `.task` anywhere, many times; then `commit` some of its manifests, or `abort`."""

    def __init__(self, location: Location, schema: pa.Schema, spec: WriteSpec) -> None:
        self._root, self._spec = location, spec
        self._keeps_rows = spec.keeps_rows
        schema = for_moved_rows(schema)
        if files.kind_of(location) == "file":
            raise UnsupportedError(f"{location}: it is a file, and this write needs a folder")
        stored = read_state(location).definition
        _check_is_a_tables_own(location, stored)
        existing = stored
        if self._keeps_rows and stored is None:
            existing = spec.definition or appending.infer_definition(location, schema, spec)
        with located(str(location)):
            self._check_target(stored)
            self._definition = self._define(schema, existing)
            format_name = self._definition.format or self._format_for(None)
            written = appending.written_schema(self._definition.schema, schema)
            rows = replace(self._definition, schema=written)
            options = file_options(replace(rows, format=format_name), spec)
            self._reader_properties = dict(getattr(trial(options)[1], "properties", {}))
            target_size = spec.target_bytes
        self._transaction = Transaction(location)
        self.task = WriteTask(location, self._transaction.staging, rows, options, target_size)

    def _check_target(self, stored: Definition | None) -> None:
        """Refuse now what the commit would refuse after all the work."""
        if self._spec.mode is None:
            self._check_empty(stored)
        elif self._spec.mode != "append":
            overwriting.check_only_table_data(
                self._root, list_entries(self._root), self._spec.definition
            )

    def _check_empty(self, stored: Definition | None) -> None:
        entries = files.list_folder(self._root)
        if stored is not None or any(is_visible(e.path, e.is_folder) for e in entries):
            raise ColstoreError(
                "the folder is not empty; pass mode='append', 'overwrite' or 'overwrite_partitions'"
            )

    def _format_for(self, existing: Definition | None) -> str:
        named = self._spec.format or format_by_name(self._root.name)
        return get_format(named or (existing and existing.format) or DEFAULT_FORMAT).name

    def _define(self, schema: pa.Schema, existing: Definition | None) -> Definition:
        """The table as it will be, if no other writer changes it meanwhile."""
        spec, kept = self._spec, existing if self._keeps_rows else None
        if spec.definition is not None:
            new = replace(spec.definition, location=None)
            check_layout(new)
        else:
            options = spec if kept is None else appending.inherit(spec, kept, schema)
            format_name = (
                get_format(options.format).name if options.format else self._format_for(existing)
            )
            new = define(schema, options, format_name)
            new = replace(new, properties=used_by(format_name, new.properties))
        if kept is None:
            return new
        appending.check_same_spelling(kept, new)
        return replace(appending.extend(kept, new), location=None)

    def commit(self, manifests: Iterable[Manifest]) -> WriteResult:
        """Publish the manifests' files, all or none."""
        try:
            manifests = list(manifests)
            staged = [file for manifest in manifests for file in manifest.files]
            staged += (
                Attempt(self.task, "empty", SERIAL).finish_empty(self._empty_buckets(staged)).files
            )
            for manifest in manifests:
                self._reader_properties.update(manifest.properties)
            self._transaction.commit(lambda state: self._decide(state, staged))
        finally:
            self._transaction.close()
        options = self.task.options
        return WriteResult(
            options.format,
            str(options.compression),
            sum(file.rows for file in staged),
            len(staged),
            sum(file.size for file in staged),
        )

    def abort(self) -> None:
        """Remove whatever was staged. After a commit this does nothing."""
        self._transaction.close()

    def _empty_buckets(self, staged: list[StagedFile]) -> list[PartitionBucket]:
        """Hive tells a bucket by its file's place in the folder, so each needs a file."""
        filled = {file.group for file in staged}
        every = itertools.product(
            {group.folder for group in filled}, range(self._definition.buckets or 0)
        )
        return sorted({PartitionBucket(*pair) for pair in every} - filled)

    def _decide(self, state: State, staged: list[StagedFile]) -> Change:
        mode = self._spec.mode
        entries = list_entries(self._root) if mode != "append" or self._definition.bucket_by else []
        with located(str(self._root)):
            if mode is None:
                self._check_empty(state.definition)
            definition = self._final_definition(state.definition)
            removals = [] if mode in (None, "append") else self._removals(entries, staged)
            if self._spec.files_read is not None:
                overwriting.check_all_were_read(entries, removals, self._spec.files_read)
        taken = {entry.path for entry in entries} - set(removals)
        return Change(definition, self._additions(staged, state.commit[0], taken), removals)

    def _final_definition(self, stored: Definition | None) -> Definition:
        ours = self._definition
        if self._keeps_rows and stored is not None:
            merged = appending.extend(stored, ours)
            if not _still_reads(merged, ours):
                raise SchemaError(
                    "another writer changed the table's columns or delimiters meanwhile, "
                    "so nothing was written; write again"
                )
            ours = merged
        return replace(ours, properties={**self._reader_properties, **ours.properties})

    def _removals(self, entries: list[Entry], staged: list[StagedFile]) -> list[str]:
        overwriting.check_only_table_data(self._root, entries, self._spec.definition)
        if self._spec.mode == "overwrite":
            return overwriting.files_to_remove(entries, None)
        written = {file.group.folder for file in staged}
        if self._spec.static_partition.keys() >= set(self._definition.partition_by):
            written.add(self.task.folder_of(self._spec.static_partition))
        folders = overwriting.same_partitions(entries, self._definition, written)
        return overwriting.files_to_remove(entries, folders)

    def _additions(self, staged: list[StagedFile], commit: int, taken: set[str]) -> list[Addition]:
        """Names sort in the order written, and only a bucket's is ever used again."""
        token, additions = self._transaction.token, []
        # A store's listing cannot tell a file from an older one of the same name and size.
        first_copy = 0 if self._root.is_local else commit
        copies: dict[PartitionBucket, itertools.count[int]] = {}
        stems = {_stem(path) for path in taken}
        for number, file in enumerate(staged):
            folder, bucket = file.group
            if bucket is None:
                stem = posixpath.join(folder, f"part-{commit:06}-{number:06}-{token}")
            else:
                numbers = copies.setdefault(file.group, itertools.count(first_copy))
                names = (posixpath.join(folder, buckets.file_name(bucket, n)) for n in numbers)
                stem = next(name for name in names if name not in stems)
            source = f"{self._transaction.staging.name}/{file.name}"
            additions.append(Addition(source, stem + file.suffix, file.size))
        return additions


def _check_is_a_tables_own(folder: Location, stored: Definition | None) -> None:
    """A commit anywhere but in a table's own folder would be unknown to the table's readers."""
    if stored is not None:
        stored.check_is_in(folder)
    root, prefix = table_above(folder)
    if prefix and (above := read_state(root).definition) is not None and above.partition_by:
        raise UnsupportedError(
            f"{folder}: it is a partition of {root}; write to that table, with the partition "
            "columns, and with mode='append' or 'overwrite_partitions'"
        )


def _stem(path: str) -> str:
    folder, name = posixpath.split(path)
    return posixpath.join(folder, name.partition(".")[0])


def _still_reads(table: Definition, written: Definition) -> bool:
    """Whether files written to one definition mean the same under a later one."""
    for key in written.bucket_by:
        if table.schema.field(key).type != written.schema.field(key).type:
            return False
    if is_self_describing(written.format):
        return True
    # Text goes by position, at every level.
    ours, theirs = written.data_schema, table.data_schema
    return all(
        table.properties.get(key) == value for key, value in written.properties.items()
    ) and all(
        a.name == b.name and (a.type == b.type or not pa.types.is_nested(a.type))
        for a, b in zip(ours, theirs, strict=False)
    )
