"""Planning a write into a folder: what is there, and what the table and its new files will be."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import pyarrow as pa

from colstore.errors import ColstoreError, SchemaError, UnsupportedError
from colstore.formats import instants
from colstore.formats.detection import format_by_name
from colstore.formats.protocols import Inference, Storage
from colstore.formats.registry import (
    DEFAULT_FORMAT,
    get_format,
    infers_types,
    is_columnar,
    is_delimited,
    is_self_describing,
    is_text,
)
from colstore.io import Location, files
from colstore.io.files import Entry
from colstore.options import boolean, option
from colstore.table.metadata import buckets, table_logs
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import DataFile, data_files, table_above
from colstore.table.metadata.partitions import parse_folder
from colstore.table.metadata.properties import (
    MERGE_SCHEMA,
    check_properties,
    used_by,
)
from colstore.table.metadata.state import State, is_visible, list_entries, read_state
from colstore.table.read.dataset import Dataset, open_dataset
from colstore.table.schema import appending
from colstore.table.schema.conform import left_out
from colstore.table.schema.defaults import noted_defaults
from colstore.table.schema.evolution import UNITS, is_positional
from colstore.table.schema.names import Names, as_list, find_column
from colstore.table.schema.row_notes import for_moved_rows, with_partition_types
from colstore.table.write import foreign_buckets
from colstore.table.write.conventions import conventions_beside, conventions_of
from colstore.table.write.declared import as_files_store
from colstore.table.write.spec import (
    FileWriteOptions,
    WriteSpec,
    check_layout,
    define,
    file_options,
)
from colstore.table.write.time_zones import plan_zones, with_zones_of
from colstore.types.storage import children


class Target:
    """A folder as a write of rows of `schema` finds it."""

    def __init__(
        self, root: Location, schema: pa.Schema, spec: WriteSpec, threads: int | None
    ) -> None:
        self.root, self._schema, self._spec = root, schema, spec
        self._open = partial(open_dataset, root, inference=Inference(threads=threads))
        if (kind := files.kind_of(root)) == "file":
            raise UnsupportedError(f"{root}: it is a file, and this write needs a folder")
        table_logs.check_ancestors(root)
        self.state = read_state(root) if kind else State()
        _check_is_a_tables_own(root, self.state)
        self.entries = list_entries(root) if kind else []
        self.files = data_files(root, self.state, self.entries)
        self.conventions = conventions_of(self.files) if self.files else conventions_beside(root)
        self.has_inferred_buckets = False
        self._rows, self._time_zone = schema, spec.time_zone
        """The rows' schema, with its instants as `definition` has chosen to store them."""
        # An empty folder may be another tool's table, which only mode=None says that it is not.
        is_empty = kind is None or (spec.mode is None and not self.entries)
        self.is_new = is_empty and self.conventions.format is None

    @property
    def is_foreign(self) -> bool:
        """Whether only its files tell what the table is."""
        return not self.state.is_owned and self.state.definition is None

    def existing(self) -> Definition | None:
        """The table that the rows join. What it only guesses, the rows' own types settle."""
        spec = self._spec
        if spec.definition is not None and (spec.definition.is_declared or not self.files):
            stored = self.state.definition
            # What an earlier write left in an external table's folder yields to the statement.
            is_left = stored is not None and not stored.is_declared and not self.state.is_owned
            return spec.definition if stored is None or is_left else stored
        if not self.files:
            return self.state.definition
        properties = check_properties(spec.properties)
        with closing(self._open(fallback_properties=properties)) as dataset:
            found, unlike = self._with_found_buckets(dataset), dataset.opener.unlike_files
        self.conventions = self.conventions.with_units_for(self._schema, unlike)
        if self.state.definition is None and not is_self_describing(found.format):
            found = self._as_text(found, properties)
        return appending.with_key_types(found, self._schema)

    def _as_text(self, found: Definition, properties: dict[str, str]) -> Definition:
        if infers_types(found.format) or (found.format is None and is_text(self._spec.format)):
            # One definition would give all of the files the new ones' delimiters and encoding.
            raise SchemaError(
                "its files need not be spelled alike, so rows cannot be appended to them; "
                "convert the folder to a table first"
            )
        if not (is_delimited(found.format) and is_positional(found.data_schema)):
            return found
        options = {"schema": self._schema, "format": found.format, "properties": properties}
        with closing(self._open(**options)) as dataset:
            return replace(self._with_found_buckets(dataset), guessed_keys=found.guessed_keys)

    def _with_found_buckets(self, dataset: Dataset) -> Definition:
        spec, table = self._spec, dataset.definition
        if table.bucket_by or not self._may_have_hive_buckets():
            return table
        if spec.bucket_by and is_positional(table.data_schema):
            return table
        key = [find_column(table.schema, n, "to bucket by").name for n in as_list(spec.bucket_by)]
        table = foreign_buckets.with_hive_buckets(dataset, key, spec.buckets if key else None)
        self.has_inferred_buckets = bool(table.bucket_by)
        return table

    def _may_have_hive_buckets(self) -> bool:
        spec = self._spec
        is_waived = spec.is_by_folder or (spec.bucket_by is not None and not spec.bucket_by)
        return self.is_foreign and not is_waived and foreign_buckets.may_be_hives(self.files)

    def definition(self, existing: Definition | None) -> Definition:
        """The table as it will be, if no other writer changes it meanwhile."""
        spec = self._spec
        self._check_not_spark_buckets()
        if spec.definition is not None:
            new = replace(spec.definition, location=None)
            check_layout(new)
            if existing is not None and not new.is_declared and not new.bucket_by:
                new = replace(buckets.with_buckets_of(new, existing), sort_by=existing.sort_by)
        else:
            options = appending.inherit(spec, existing, self._schema) if existing else spec
            format_name = self._format(options)
            if existing is None:
                options = self._replacing(options, format_name)
            is_rewrite = spec.files_read is not None and format_name == self.conventions.format
            rows = get_format(format_name).storable(self._schema)
            rows = appending.with_null_keys_typed(rows, existing) if existing else rows
            self._rows, self._time_zone = plan_zones(
                rows, spec, format_name, existing and existing.schema, is_rewrite, bool(self.files)
            )
            new = define(self._rows, options, format_name)
            guessed = tuple(key for key in new.partition_by if self._is_guess(key))
            new = replace(
                new, properties=used_by(format_name, new.properties), guessed_keys=guessed
            )
        if existing is not None:
            appending.check_same_spelling(existing, new)
            self._check_adds_no_column(existing, new)
            self._check_keeps_defaults(existing)
            new = replace(appending.extend(existing, new), location=None)
            new = replace(new, schema=for_moved_rows(new.schema))  # An old file's notes.
        elif new.partition_by and new.format == self.conventions.format:
            noted = with_partition_types(new.schema, new.partition_by, self.conventions.schema)
            new = replace(new, schema=noted)
        return self._with_stored_keys(replace(new, format=new.format or self._format(spec)))

    def _check_adds_no_column(self, table: Definition, new: Definition) -> None:
        spec, found = self._spec, self.conventions
        is_guest = self.is_foreign and not found.has_note and spec.definition is None
        if not (is_guest and found.format and get_format(found.format).needs_same_columns):
            return
        is_told = option(check_properties(spec.properties), MERGE_SCHEMA, boolean, False)
        extended = appending.extend(table, new).schema
        if is_told or is_positional(table.data_schema):
            return
        advice = f"leave it out, or set the property {MERGE_SCHEMA}=true"
        if (added := left_out(extended, table.schema)) is not None:
            raise SchemaError(
                f"the table has no column {added!r}, and Polars and DuckDB fail on files that "
                f"differ in their columns; {advice}"
            )
        for old, field in zip(table.data_schema, extended, strict=False):
            if old.type != field.type and _untyped(old.type) > _untyped(field.type):
                raise SchemaError(
                    f"column {old.name!r} is {old.type} in the table's files, and pandas, Polars "
                    f"and DuckDB fail beside a file where it is {field.type}; convert the table "
                    f"onto itself with a schema= that gives its type, {advice}"
                )

    def _check_keeps_defaults(self, table: Definition) -> None:
        """Some of a table's files, read by themselves, do not show what later files note."""
        if self._spec.files_read and self._spec.mode == "overwrite_partitions":
            held = Names(self._schema)
            for name in noted_defaults(table.schema):
                if held.index(name) is None and Names(table.schema).index(name) is not None:
                    raise SchemaError(
                        f"the rows lack the column {name!r}, whose DEFAULT in Spark would become "
                        "NULL; read the table's own folder, and pick its partitions with filters"
                    )

    def _is_guess(self, key: str) -> bool:
        """Rows that replace another tool's say nothing of the type that its owner declared."""
        if self._spec.files_read is None and self.is_foreign and self.files:
            present = {name.lower() for name in parse_folder(self.files[0].folder)}
            if key.lower() in present - self.conventions.declared_keys:
                return True
        return key in self._spec.guessed_keys

    def _format(self, spec: WriteSpec) -> str:
        stored = self.state.definition
        found = (stored and stored.format) or self.conventions.format
        named = spec.format or format_by_name(self.root.name)
        return get_format(named or found or DEFAULT_FORMAT).name

    def _replacing(self, spec: WriteSpec, format_name: str) -> WriteSpec:
        """An overwrite's options, with what other readers cannot be told: delimiters and layout."""
        stored = self.state.definition
        if stored and stored.format == format_name and is_delimited(format_name):
            spec = replace(spec, properties={**stored.properties, **(spec.properties or {})})
        if not self.is_foreign or not self.files:
            return spec
        names, keys = Names(self._schema), list(parse_folder(self.files[0].folder))
        if spec.partition_by is None and all(names.index(key) is not None for key in keys):
            spec = replace(spec, partition_by=keys)
        if spec.bucket_by is None and spec.buckets is None and self._may_have_hive_buckets():
            old = self._old_buckets()
            if old and old.bucket_by and all(names.index(key) is not None for key in old.bucket_by):
                spec = replace(spec.with_buckets_of(old), sort_by=spec.sort_by or old.sort_by)
        return spec

    def _old_buckets(self) -> Definition | None:
        try:
            with closing(self._open()) as dataset:
                return self._with_found_buckets(dataset)
        except ColstoreError:  # A table that cannot be read can still be replaced.
            return None

    def _check_not_spark_buckets(self) -> None:
        spec = self._spec
        is_told = spec.mode == "overwrite" and spec.bucket_by is not None
        if not (is_told or spec.is_by_folder) and foreign_buckets.are_sparks(self.files):
            raise UnsupportedError(
                "Spark bucketed this table, and would refuse or misread files that are not hashed "
                "its way; write the rows with Spark, or drop the buckets with mode='overwrite' "
                "and bucket_by=[]"
            )

    def _with_stored_keys(self, table: Definition) -> Definition:
        """Where the files hold a partition column too, as Polars' do, so will the new ones."""
        if self.state.definition is not None or table.format != self.conventions.format:
            return replace(table, stored_keys=()) if not is_columnar(table.format) else table
        held, schema, stored = self.conventions.schema, table.schema, []
        for key in table.partition_by:
            index = Names(held).index(key)
            if index is not None and not pa.types.is_null(held[index].type):
                if self._spec.keeps_rows or self._spec.definition is not None:
                    at = schema.get_field_index(key)
                    schema = schema.set(at, held[index].with_name(key).with_nullable(True))
            elif key not in table.stored_keys:
                continue
            stored.append(key)
        guessed = tuple(key for key in table.guessed_keys if key not in stored)
        return replace(table, schema=schema, stored_keys=tuple(stored), guessed_keys=guessed)

    def storage(self, table: Definition) -> Storage:
        """How the new files are stored, so that whoever read the old ones reads them."""
        spec, found = self._spec, self.conventions
        if found.format != table.format:
            return Storage()
        if spec.definition is not None and (self.state.definition or not is_columnar(table.format)):
            # As in Hive, the settings of the moment choose the codec of a statement's own table.
            found = replace(found, storage=replace(found.storage, compression=None))
        if spec.keeps_rows:
            return found.storage
        is_replaced = self.state.is_owned and spec.files_read is None and spec.definition is None
        if spec.compat is not None or is_replaced:
            return replace(found.storage, forms={})
        return found.storage_for(table.schema)

    def rows(self, table: Definition, storage: Storage) -> Definition:
        """The table with the types in which rows are written.

        Rows keep their own unit, which their range may need, unless the files store one.
        """
        held = {(field.name.lower(), field.type) for field in self.conventions.schema}
        alike = {f.name.lower() for f in self._rows if (f.name.lower(), f.type) in held}
        with_unit = {path[0] for path, form in storage.forms.items() if form in UNITS}
        fixed = with_unit - alike if self._spec.definition is None else ()
        return replace(table, schema=appending.written_schema(table.schema, self._rows, fixed))

    def with_zones(self, rows: Definition) -> Definition:
        """What rows are conformed to. A zone that only this write gives is not for the files."""
        if self._spec.definition is not None:
            return replace(rows, schema=self._as_stored(rows.schema, rows))
        return replace(rows, schema=with_zones_of(self._rows, rows.schema))

    def joins_instants(self, table: Definition) -> bool:
        """Whether the rows bring instants to files whose timestamps count from a writer's zone."""
        spec, format = self._spec, get_format(table.format or DEFAULT_FORMAT)
        if not (self.files and format.is_columnar) or format.legacy_holds_instants:
            return False
        if spec.definition is not None:
            return bool(spec.row_zones)
        return spec.keeps_rows and any(map(instants.has_instants, self._schema))

    def _as_stored(self, schema: pa.Schema, table: Definition) -> pa.Schema:
        """A statement's columns, with what their declared types leave unsaid."""
        if self._spec.definition is None or not is_columnar(table.format):
            return schema
        is_alike = self.conventions.format == table.format
        stored = self.conventions.schema if is_alike else pa.schema([])
        return as_files_store(schema, table, stored, self._spec)

    def file_options(self, rows: Definition, storage: Storage) -> FileWriteOptions:
        options = file_options(
            rows, replace(self._spec, stored_like=storage, time_zone=self._time_zone)
        )
        options = replace(options, schema=self._as_stored(options.schema, rows))
        if not rows.stored_keys:
            return replace(options, hides_names=self._hides_names(options))
        order = {name.lower(): at for at, name in enumerate(self.conventions.schema.names)}
        fields = [*options.schema, *map(rows.schema.field, rows.stored_keys)]
        if not rows.is_declared:  # Hive may go by the statement's order.
            fields.sort(key=lambda field: order.get(field.name.lower(), len(order)))
        return replace(options, schema=pa.schema(fields, options.schema.metadata))

    def _hides_names(self, options: FileWriteOptions) -> bool:
        """Beside files of `_col0`, `_col1`, a reader that goes by name needs those names again."""
        spec, found = self._spec, self.conventions
        is_alike = found.format == options.format and is_columnar(found.format)
        if self.state.is_owned or not is_alike or not is_positional(found.schema):
            return False
        is_compaction = spec.is_guessed and found.noted_names == tuple(options.schema.names)
        has_neighbours = spec.keeps_rows or spec.is_partial
        return (has_neighbours or is_compaction) and not is_positional(options.schema)

    def suffix(self, options: FileWriteOptions, has_hive_buckets: bool) -> str:
        format, found = get_format(options.format), self.conventions
        is_kept = (self._spec.keeps_rows or self.is_foreign) and found.format == format.name
        if is_kept and format.is_columnar and found.suffix is not None:
            return found.suffix
        suffix = format.file_suffix(options.compression.name)
        of_codec = suffix.removeprefix(format.file_suffix("none"))
        if has_hive_buckets and format.hive is not None:  # Hive gives none but a codec's.
            return of_codec
        # A reader of `*.ndjson` would miss a `.jsonl`. But `.tsv` must not mislead about its text.
        if is_kept and (shared := found.suffix) and shared.lower() in format.suffixes:
            implied = format.suffix_properties.get(shared.lower(), {})
            if implied.items() <= options.properties.items():
                return shared + of_codec
        return suffix


def _untyped(kind: pa.DataType) -> int:
    """How many of its leaves have the type of a column that held only NULLs."""
    return int(pa.types.is_null(kind)) + sum(_untyped(child.type) for child in children(kind))


def has_empty_value(files: Sequence[DataFile]) -> bool:
    """Whether a folder is named like `k=`."""
    folders = {file.folder for file in files}
    return any("" in parse_folder(folder).values() for folder in folders)


def holds_foreign_files(folder: Location) -> bool:
    state = read_state(folder)
    is_ours = state.is_owned or state.definition is not None
    return not is_ours and any(is_visible(e.path, e.is_folder) for e in files.list_folder(folder))


def check_empty(state: State, entries: Sequence[Entry]) -> None:
    is_filled = any(is_visible(e.path, e.is_folder) for e in entries if "/" not in e.path)
    if is_filled or state.definition is not None or state.record is not None:
        raise ColstoreError(
            "the folder is not empty; pass mode='append', 'overwrite' or 'overwrite_partitions'"
        )


def _check_is_a_tables_own(folder: Location, state: State) -> None:
    """A commit anywhere but in a table's own folder would be unknown to the table's readers."""
    if state.definition is not None:
        state.definition.check_is_in(folder)
    root, prefix = table_above(folder)
    if prefix:
        above = read_state(root)
        if above.definition.partition_by if above.definition else above.is_owned:
            raise UnsupportedError(
                f"{folder}: it is a partition of {root}; write to that table, with the partition "
                "columns, and with mode='append' or 'overwrite_partitions'"
            )
