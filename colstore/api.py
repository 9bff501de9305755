"""The public functions for reading and writing. docs/python-api.md describes their options."""

from __future__ import annotations

import os
import warnings
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, Unpack

import pyarrow as pa

from colstore.errors import ColstoreError, SchemaError, located
from colstore.formats.protocols import Inference
from colstore.io import Location, locate
from colstore.sql.declared import declared
from colstore.table.metadata.listing import name_of
from colstore.table.metadata.properties import check_properties
from colstore.table.read.dataset import Dataset, open_dataset
from colstore.table.read.restart import (
    with_change_restart,
    with_timestamp_restart,
    with_type_restarts,
)
from colstore.table.read.scan import Scan
from colstore.table.schema.names import Names, as_list
from colstore.table.schema.row_notes import without_extent
from colstore.table.write.inputs import as_tables, detached, with_index_column
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps

if TYPE_CHECKING:
    from typing import TypeAlias

    from colstore.expr.tree import Expr
    from colstore.table.metadata.listing import Path, Sources
    from colstore.table.tools.convert import Conversion, Progress, Runner
    from colstore.table.tools.diff import Diff
    from colstore.table.tools.inspect import Inspection
    from colstore.table.tools.verify import VerifyReport
    from colstore.table.write.lookahead import Output
    from colstore.table.write.spec import WriteArguments, WriteResult, WriteSpec

    Columns: TypeAlias = str | Sequence[str] | None
    Filters: TypeAlias = str | Sequence[Any] | None
    Schema: TypeAlias = pa.Schema | str | None
    Properties: TypeAlias = Mapping[str, object] | None


def scan(
    source: Sources,
    *,
    columns: Columns = None,
    filters: Filters = None,
    schema: Schema = None,
    format: str | None = None,
    properties: Properties = None,
    timestamp_unit: str | None = None,
    limit: int | None = None,
    filesystem: Any = None,
    threads: int | None = None,
) -> Scan:
    """Stream the rows that `read_table` would return, as record batches, in bounded memory.

    DuckDB, Polars, pandas and `write_table` take the result through the Arrow C stream.
    """
    # A stream cannot take back rows, so its types never rest on a sample.
    inference = _inference(columns, filters, limit, threads, may_restart=False)
    options = schema, format, properties, Timestamps(timestamp_unit), filesystem
    dataset = _open(source, *options, moves_rows=filters is not None, inference=inference)
    return _scan(dataset, columns, filters, limit, threads)


def read_table(
    source: Sources,
    *,
    columns: Columns = None,
    filters: Filters = None,
    schema: Schema = None,
    format: str | None = None,
    properties: Properties = None,
    timestamp_unit: str | None = None,
    limit: int | None = None,
    filesystem: Any = None,
    threads: int | None = None,
) -> pa.Table:
    """Read a file, a table's folder, a glob, a URI, a list of those, or an open binary file.

    Args:
        columns: The columns to read; "a.b" gives the struct `a` with only its field `b`.
        filters: A HiveQL condition, or pyarrow's lists of tuples. Exactly its rows are returned.
        schema: A pyarrow schema, "id int, tags array<string>", or a CREATE TABLE statement.
        format: "orc", "parquet", "textfile", "sequencefile", "csv", "json", "avro" or "arrow";
            found if left out.
        properties: Hive's table properties, such as "field.delim".
        timestamp_unit: The unit for timestamps that have none stored; finer values are floored.
        limit: Stop after this many rows.
        filesystem: One from pyarrow or fsspec.
        threads: By default, one for each CPU that the process may use.
    """

    def read(timestamps: Timestamps, inference: Inference) -> pa.Table:
        options = schema, format, properties, timestamps, filesystem
        dataset = _open(source, *options, moves_rows=filters is not None, inference=inference)
        return _scan(dataset, columns, filters, limit, threads).to_table()

    inference = _inference(columns, filters, limit, threads, may_restart=True)
    return with_change_restart(lambda: with_type_restarts(read, timestamp_unit, inference))


def write_table(
    data: Any,
    path: Path,
    *,
    filesystem: Any = None,
    threads: int | None = None,
    **options: Unpack[WriteArguments],
) -> WriteResult:
    """Write a pandas frame, or anything with the Arrow C stream interface: all of it or none.

    Args:
        format: By default the suffix tells; a folder without one is ORC.
        compression: A codec, with a level as in "zstd:9".
        compat: "standard", "legacy" (for Hive 2 and 3) or "latest"; by default the table's.
        sort_by: Columns, each as "name" or "name desc". NULL is the least value.
        bloom_filters: Columns that lookups will use, in ORC and Parquet.
        partition_by: Columns that become `name=value` folders.
        bucket_by: Columns whose hash, as Hive's, picks one of `buckets` files.
        properties: Hive's table properties, such as "orc.stripe.size".
        mode: For a folder that is not empty: "append", "overwrite" or "overwrite_partitions".
        target_size: Write a folder of files of about this size, in bytes or like "256MB".
        time_zone: Whose wall clock an instant becomes in Hive text and legacy ORC.
        verify: Read the result back and compare it before publishing it.
    """
    from colstore.table.write.output import existing_columns, keeps_row_places, write
    from colstore.table.write.overwriting import check_keys_were_read

    location, spec = _target(path, filesystem, options)
    tables: Iterable[pa.Table]
    keeps_places = keeps_row_places(location, spec)
    if isinstance(data, Scan):
        schema, tables = data.schema, data.tables()
        if not keeps_places:
            schema, tables = with_index_column(
                schema, tables, Scan(data.dataset, workers=Workers(threads)).count_rows
            )
        read, guessed = data.dataset.files_in(location), data.definition.guessed_keys
        check_keys_were_read(read or (), data.definition, location)
        spec = replace(spec, files_read=read, guessed_keys=guessed)
    else:
        may_have_index = spec.keeps_rows and not isinstance(data, pa.Table)
        joined = existing_columns(location) if may_have_index else None
        with located(str(location)):
            schema, tables = as_tables(data, keeps_places, joined)
    return write(tables, schema, location, spec, Workers(threads))


class Writer:
    """Writes data batch by batch, with the options of `write_table`.

    Nothing is visible until it is closed. If its `with` block raises, nothing is written.
    """

    def __init__(
        self,
        path: Path,
        schema: pa.Schema | str,
        *,
        filesystem: Any = None,
        threads: int | None = None,
        **options: Unpack[WriteArguments],
    ) -> None:
        from colstore.table.write.output import begin

        location, spec = _target(path, filesystem, options)
        self._name = str(location)
        if not (given := _declared(schema, location)):
            raise SchemaError(f"{location}: a Writer needs a schema")
        if (table := given.get("definition")) is not None:
            spec = spec.with_defaults(table)
        self.schema: pa.Schema = given["schema"] if table is None else table.schema
        self.schema = without_extent(self.schema)  # It may be that of the first rows alone.
        self.result: WriteResult | None = None
        """What was stored, once the writer is closed."""
        self._output = begin(location, self.schema, spec, Workers(threads))
        self._process = os.getpid()
        self._unclosed = weakref.finalize(self, _drop, self._output, self._name, self._process)

    def write(self, data: Any) -> None:
        """Add rows. Their columns go by name, and must convert exactly to the schema's types."""
        from colstore.table.write.attempt import conform_rows

        self._check_open()
        try:
            with located(self._name):
                schema, tables = as_tables(data, joins=self.schema.names)
                _check_same_columns(schema, self.schema)
            for table in tables:
                with located(self._name):
                    table = conform_rows(table, self.schema)
                # Rows wait here for a full stripe, while the caller may refill its arrays.
                self._output.write(detached(table))
        except BaseException:
            self.abort()
            raise

    def close(self) -> None:
        """Publish the rows."""
        if self.result is None:
            self._check_open()
            try:
                self.result = self._output.commit()
            finally:
                self.abort()

    def abort(self) -> None:
        """Drop the rows, and leave the target as it was. So does an error in `write`."""
        if self._unclosed.detach() and os.getpid() == self._process:
            self._output.close()

    def _check_open(self) -> None:
        if os.getpid() != self._process:
            raise ColstoreError(
                f"{self._name}: the writer belongs to the process that opened it; "
                "open another after the fork"
            )
        if not self._unclosed.alive:
            state = "is closed" if self.result else "has failed or was aborted; it wrote nothing"
            raise ColstoreError(f"{self._name}: the writer {state}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and os.getpid() == self._process:
            self.close()
        self.abort()


def convert(
    source: Sources,
    path: Path,
    *,
    columns: Columns = None,
    filters: Filters = None,
    schema: Schema = None,
    source_format: str | None = None,
    source_properties: Properties = None,
    timestamp_unit: str | None = None,
    client: Any = None,
    progress: Progress | None = None,
    filesystem: Any = None,
    threads: int | None = None,
    **options: Unpack[WriteArguments],
) -> Conversion:
    """Stream `source` into `path`, with the options of `read_table` and of `write_table`.

    A folder goes to a folder, keeps its partitions and buckets, and has its small files merged.

    Args:
        properties: For the target, and for a source that has no definition of its own.
        source_properties: For the source alone; `properties` then go to the target alone.
        client: A Dask client, whose workers then do the work.
        progress: Called with the rows done, the bytes read, and the source's size.
    """
    from colstore.table.tools import convert as conversion
    from colstore.table.write.output import keeps_row_places

    location, spec = _target(path, filesystem, options)
    with located(str(location)):
        shared = check_properties(spec.properties) if source_properties is None else {}
    has_delimiter = bool(shared.keys() & {"field.delim", "escape.delim"})
    is_retargeted = has_delimiter and conversion.has_delimited_target(location, spec)
    moves_rows = filters is not None or not keeps_row_places(location, spec)

    def run(timestamps: Timestamps, inference: Inference) -> Conversion:
        reading = schema, source_format, source_properties, timestamps, filesystem
        dataset = _open(
            source,
            *reading,
            fallback_properties=shared,
            is_retargeted=is_retargeted,
            moves_rows=moves_rows,
            inference=inference,
            target=location,
        )
        wanted = dataset, _names(columns), _bind(filters, dataset)
        own = conversion.without_reading_options(dataset.definition, location, spec)
        own = replace(own, nanosecond_columns=timestamps.stored_as_nanoseconds)
        runner = None if client is None else _cluster_runner(client)
        return conversion.convert(*wanted, location, own, Workers(threads), progress, runner)

    # An append is checked against the table's types before any row is read.
    may_restart = client is None and not spec.keeps_rows
    inference = replace(_inference(columns, filters, None, threads, may_restart), notes=set())
    return with_type_restarts(run, timestamp_unit, inference)


def inspect(
    path: Sources,
    *,
    schema: Schema = None,
    format: str | None = None,
    properties: Properties = None,
    filesystem: Any = None,
) -> Inspection:
    """What takes the space in a file or table: its columns, and each file's regions."""
    from colstore.table.tools.inspect import inspect as describe

    with closing(_open(path, schema, format, properties, Timestamps(), filesystem)) as dataset:
        return describe(dataset)


def verify(
    path: Sources,
    *,
    schema: Schema = None,
    format: str | None = None,
    properties: Properties = None,
    filesystem: Any = None,
    threads: int | None = None,
) -> VerifyReport:
    """Check a file or table: checksums, structure, and statistics against the data.

    Damage is reported, not raised: see the result's `ok`, `damage` and `unchecked`.
    """
    from colstore.table.tools.verify import verify as check

    options = {"format": format, "properties": properties, "filesystem": filesystem}
    return check(path, Workers(threads), **_declared(schema, path), **options)


def diff(
    a: Sources,
    b: Sources,
    *,
    columns: Columns = None,
    filters: Filters = None,
    schema: Schema = None,
    format: str | None = None,
    properties: Properties = None,
    timestamp_unit: str | None = None,
    limit: int = 10,
    filesystem: Any = None,
    threads: int | None = None,
) -> Diff:
    """Compare two tables' schemas and their rows in order, and keep the first `limit` differences.

    The read options apply to both.
    """
    from colstore.table.tools.diff import diff_tables

    def run(timestamps: Timestamps) -> Diff:
        options = schema, format, properties, timestamps, filesystem
        sides = (_open(side, *options, inference=Inference(threads=threads)) for side in (a, b))
        x, y = (_scan(side, columns, filters, None, threads) for side in sides)
        with closing(x.tables()) as first, closing(y.tables()) as second:
            return diff_tables(x.schema, first, y.schema, second, limit, Workers(threads))

    return with_timestamp_restart(run, timestamp_unit)


def _declared(schema: Schema, source: Sources) -> dict[str, Any]:
    with located(name_of(source)):
        return declared(schema)


def _open(
    source: Sources,
    schema: Schema,
    format: str | None,
    properties: Properties,
    timestamps: Timestamps,
    filesystem: Any,
    **others: Any,
) -> Dataset:
    return open_dataset(
        source,
        **_declared(schema, source),
        format=format,
        properties=properties,
        timestamps=timestamps,
        filesystem=filesystem,
        **others,
    )


def _inference(
    columns: Columns, filters: Filters, limit: int | None, threads: int | None, may_restart: bool
) -> Inference:
    if filters is not None:  # A filter is bound by its columns' types, and may never read them.
        return Inference(threads=threads)
    rows = limit if isinstance(limit, int) else None
    return Inference(rows, tuple(_names(columns) or ()), may_restart, threads=threads)


def _scan(
    dataset: Dataset, columns: Columns, filters: Filters, limit: int | None, threads: int | None
) -> Scan:
    return Scan(dataset, _names(columns), _bind(filters, dataset), limit, Workers(threads))


def _names(columns: Columns) -> list[str] | None:
    return None if columns is None else as_list(columns)


def _bind(filters: Filters, dataset: Dataset) -> Expr | None:
    if filters is None:
        return None
    from colstore.sql.bind.conditions import bind_filter

    with located(dataset.name):
        return bind_filter(filters, dataset.schema, dataset.guessed_values)


def _target(path: Path, filesystem: Any, options: WriteArguments) -> tuple[Location, WriteSpec]:
    from colstore.table.write.spec import WriteSpec

    location = locate(path, filesystem)
    with located(str(location)):
        return location, WriteSpec.of(path, options)


def _cluster_runner(client: Any) -> Runner:
    import functools

    from colstore.exec.convert import convert_on_cluster

    return functools.partial(convert_on_cluster, client)


def _check_same_columns(given: pa.Schema, wanted: pa.Schema) -> None:
    if given.names != wanted.names:
        found = sorted(
            -1 if (n := Names(wanted).index(name)) is None else n for name in given.names
        )
        if found != list(range(len(wanted))):
            raise SchemaError(
                f"the data's columns ({', '.join(given.names):.200}) are not the writer's "
                f"({', '.join(wanted.names):.200})"
            )


def _drop(output: Output, name: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must leave its parent's files alone.
        output.close()
        message = f"{name}: the Writer was never closed, so its rows were not written"
        warnings.warn(message, ResourceWarning, stacklevel=1)
