"""A write into a table's folder, as a Hadoop job: tasks stage files, and a commit adds them all."""

import itertools
import posixpath
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

import pyarrow as pa

from colstore.errors import SchemaError, located
from colstore.formats.registry import is_columnar, is_self_describing
from colstore.io import Location
from colstore.io.files import Entry
from colstore.table.metadata import buckets, table_note
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.state import State, list_entries, visible_files
from colstore.table.schema import appending
from colstore.table.schema.row_notes import for_moved_rows
from colstore.table.write import overwriting, upgrading
from colstore.table.write.attempt import Attempt, Manifest, StagedFile, WriteTask
from colstore.table.write.commit import Change, Transaction
from colstore.table.write.file_writer import trial
from colstore.table.write.naming import Naming, inherit_access
from colstore.table.write.routing import PartitionBucket
from colstore.table.write.spec import WriteResult, WriteSpec
from colstore.table.write.spelling import Spelling, check_distinct, check_none_left
from colstore.table.write.target import Target, check_empty, has_empty_value
from colstore.table.write.time_zones import counted_in_zone, wall_clock_zone
from colstore.table.write.timestamp_range import check_old_rows, watched_fields
from colstore.threads import SERIAL


class WritePlan:
    """What a write's files will be, given those that are there. It changes nothing."""

    def __init__(
        self, root: Location, schema: pa.Schema, spec: WriteSpec, threads: int | None = None
    ) -> None:
        self._root, self._spec, self._schema = root, spec, for_moved_rows(schema)
        self._threads = threads
        self.target = target = Target(root, self._schema, spec, threads)
        with located(str(root)):
            self._check_folder(target.state, target.entries)
            self._definition = table = target.definition(
                target.existing() if spec.keeps_rows else None
            )
            storage = target.storage(table)
            rows = target.rows(table, storage)
            options, digest = target.file_options(rows, storage), None
            if is_columnar(table.format):
                note, digest = table_note.encode(
                    self._known(rows), options.schema, options.compat, options.hides_names
                )
                options = replace(options, table_note=note)
            conformed = target.with_zones(rows)
            if target.joins_instants(table):
                conformed, options = counted_in_zone(conformed, options)
            self._reader_properties = dict(getattr(trial(options)[1], "properties", {}))
            target_size = spec.target_bytes
        self.digest = digest
        self._hive_buckets = table.buckets or (spec.kept_buckets and spec.kept_buckets.hive_count)
        self.task = WriteTask(
            root,
            root,  # A transaction's staging folder takes its place.
            conformed,
            options,
            None if self._hive_buckets else target_size,
            target.suffix(options, bool(self._hive_buckets)),
            allows_empty_value=spec.has_empty_value or has_empty_value(target.files),
            must_match=bool(target.files) and (spec.keeps_rows or bool(storage.forms)),
            watched=watched_fields(table) if target.files and spec.keeps_rows else (),
            row_zones=spec.row_zones,
        )

    def naming(self, transaction: Transaction) -> Naming:
        return Naming(
            transaction.staging,
            transaction.token,
            self.digest,
            records_size=not is_self_describing(self._definition.format),
            has_spark_buckets=not self._hive_buckets,
        )

    def _check_folder(self, state: State, entries: list[Entry]) -> None:
        """A write that replaces only the files that it has read may find anything beside them."""

    def _known(self, table: Definition) -> Definition:
        """The definition less buckets that were only inferred from another tool's rows."""
        stated = self._spec.definition.bucket_by if self._spec.definition else self._spec.bucket_by
        is_inferred = not stated and self.target.has_inferred_buckets
        return buckets.with_buckets_of(table, None) if is_inferred else table


class TableWrite(WritePlan):
    """Run `.task` anywhere, many times; then `commit` some of its manifests, or `abort`."""

    def __init__(
        self, root: Location, schema: pa.Schema, spec: WriteSpec, threads: int | None = None
    ) -> None:
        super().__init__(root, schema, spec, threads)
        self._transaction = Transaction(root)
        self.task = replace(self.task, staging=self._transaction.staging)

    def _check_folder(self, state: State, entries: list[Entry]) -> None:
        """Also run before any work, to refuse at once what the commit would refuse."""
        if self._spec.mode is None:
            check_empty(state, entries)
        elif self._spec.mode != "append":
            stated = self._spec.definition
            overwriting.check_only_table_data(self._root, entries, state.definition, stated)

    def commit(self, manifests: Iterable[Manifest]) -> WriteResult:
        """Publish the manifests' files, all or none."""
        with closing(self._transaction):
            manifests = list(manifests)
            staged = [file for manifest in manifests for file in manifest.files]
            empty = Attempt(self.task, "empty", SERIAL).finish_empty(self._empty_buckets(staged))
            staged += empty.files
            for manifest in manifests:
                self._reader_properties.update(manifest.properties)
            extremes = {each for manifest in manifests for each in manifest.extremes}
            check_old_rows(self._root, self._spec.definition, extremes, self._threads)
            self._transaction.commit(lambda state: self._decide(state, staged))
        options = self.task.options
        return WriteResult(
            options.format,
            str(options.compression),
            sum(file.rows for file in staged),
            len(staged),
            sum(file.size for file in staged),
            wall_clock_zone(self.task.definition.schema, options),
        )

    def abort(self) -> None:
        """Remove whatever was staged. After a commit this does nothing."""
        self._transaction.close()

    def _empty_buckets(self, staged: list[StagedFile]) -> list[PartitionBucket]:
        """Hive tells a bucket by its file's place in the folder, so each needs a file."""
        filled = {file.group for file in staged}
        folders = {group.folder for group in filled}
        every = itertools.product(folders, range(self._hive_buckets or 0))
        return sorted({PartitionBucket(*pair) for pair in every} - filled)

    def _decide(self, state: State, staged: list[StagedFile]) -> Change:
        """Runs under the table's lock."""
        spec, entries = self._spec, list_entries(self._root)
        present = sorted(entry.path for entry in visible_files(entries))
        with located(str(self._root)):
            self._check_folder(state, entries)
            table = self._final_definition(state)
            staged, written = self._placed(staged, table, present)
            removals = self._removals(entries, written)
        staying = set(present).difference(removals)
        additions = self.naming(self._transaction).additions(staged, state.commit[0], staying)
        inherit_access(self._root, additions, present)
        if additions or removals:
            removals += overwriting.summaries(entries)
            overwriting.remove_summaries_above(self._root)
        # Only CREATE TABLE makes a statement's table ours. An external one stays another's.
        is_made = self.target.is_new and (spec.definition is None or self._is_created_table)
        stored = self._to_store(table, state, bool(additions), staying)
        return Change(stored, additions, removals, state.is_owned or is_made, spec.is_export)

    @property
    def _is_created_table(self) -> bool:
        stated = self._spec.definition
        return self._spec.mode is None and stated is not None and bool(stated.is_declared)

    def _final_definition(self, state: State) -> Definition:
        ours = self._definition
        if self._spec.keeps_rows and state.commit != self.target.state.commit:
            current = Target(self._root, self._schema, self._spec, self._threads).existing()
            merged = ours if current is None else appending.extend(current, ours)
            if not appending.still_reads(merged, ours):
                raise SchemaError(
                    "another writer changed the table's columns or delimiters meanwhile, "
                    "so nothing was written; write again"
                )
            ours = merged
        return replace(ours, properties={**self._reader_properties, **ours.properties})

    def _placed(
        self, staged: list[StagedFile], table: Definition, present: list[str]
    ) -> tuple[list[StagedFile], set[str]]:
        """The files in folders spelled as the table's are, and all the partitions written to."""
        spec = self._spec
        folders = {overwriting.partition_of(posixpath.dirname(path)) for path in present}
        written = {file.group.folder for file in staged}
        if spec.definition and spec.static_partition.keys() >= set(table.partition_by):
            written.add(self.task.folder_of(spec.static_partition))
        spelling = Spelling(table, folders, replaces=spec.mode == "overwrite_partitions")
        spelled = {folder: spelling.of(folder) for folder in written}
        check_distinct(spelled.values(), folders, self._transaction.staging)
        # To a statement, as to Hive, and to a rewrite in place, each folder is its own partition.
        if spec.mode == "overwrite_partitions" and not (spec.definition or spec.is_by_folder):
            check_none_left(table, spelled.values(), folders)
        placed = [
            file._replace(group=file.group._replace(folder=spelled[file.group.folder]))
            for file in staged
        ]
        return placed, set(spelled.values())

    def _removals(self, entries: list[Entry], written: set[str]) -> list[str]:
        spec = self._spec
        if spec.mode in (None, "append"):
            return []
        is_whole = spec.mode == "overwrite" or not self._definition.partition_by
        replaced = None if is_whole and (written or spec.mode == "overwrite") else written
        if spec.files_read is not None:
            overwriting.check_unchanged(entries, self.target.entries, replaced, spec.files_read)
        return overwriting.files_to_remove(entries, replaced)

    def _to_store(
        self, table: Definition, state: State, adds_files: bool, staying: set[str]
    ) -> Definition | None:
        """What the definition file must hold: nothing, where the files can say it all."""
        spec, stored = self._spec, state.definition
        is_declared = self._is_created_table or (stored.is_declared if stored else False)
        table = replace(self._known(table), is_declared=is_declared)
        if is_declared or (stored and spec.definition) or not (adds_files or staying):
            return table
        if not is_columnar(table.format):
            is_as_found = spec.is_guessed and table.properties == dict(self.task.options.properties)
            return None if is_as_found and stored is None else table
        if stored is not None and stored.is_declared is None:
            is_upgraded = adds_files and upgrading.can_drop_definition(self._root, table, staying)
            return None if is_upgraded else table
        return None
