"""`write_table`, `Writer` and `convert`."""

import functools
import os
import warnings
import weakref
from collections.abc import Iterable
from dataclasses import replace
from typing import IO, Any, Self, TypeAlias, Unpack

import pyarrow as pa

from colstore.api.arguments import Columns, Filters, Properties, Schema, inference_for, names_of
from colstore.errors import ColstoreError, SchemaError, UnsupportedError, located
from colstore.formats import instants
from colstore.formats.protocols import FormatName, Inference
from colstore.io import Location, locate
from colstore.io.streams import is_stream, locate_stream, spooled
from colstore.sql.origin import Origin, bind, declared_for
from colstore.table.metadata.listing import Path, Sources
from colstore.table.metadata.properties import check_properties
from colstore.table.read.restart import with_type_restarts
from colstore.table.read.scan import Scan
from colstore.table.schema.row_notes import without_extent
from colstore.table.tools import convert as conversion
from colstore.table.tools.convert import Conversion, Progress, Runner
from colstore.table.write.attempt import conform_rows
from colstore.table.write.inputs import as_tables, check_same_columns, detached, with_index_column
from colstore.table.write.lookahead import Output
from colstore.table.write.output import begin, existing_columns, keeps_row_places, write
from colstore.table.write.overwriting import check_keys_were_read
from colstore.table.write.spec import WriteArguments, WriteResult, WriteSpec
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps, TimestampUnit

Target: TypeAlias = Path | IO[bytes] | pa.NativeFile


def write_table(
    data: Any,
    path: Target,
    *,
    filesystem: Any = None,
    threads: int | None = None,
    **options: Unpack[WriteArguments],
) -> WriteResult:
    """Write rows to a path, all of them or none; or to an open binary file, as they come.

    Args:
        data: A table or dataset of pyarrow; a frame of pandas, Polars or Dask; a dict of columns;
            an iterable of batches; or anything with the Arrow C stream interface.
        format: By default the suffix tells; a folder without one is ORC.
        compression: A codec, with a level as in "zstd:9".
        compat: "standard", "legacy" (for Hive 2 and 3) or "latest"; by default the table's.
        sort_by: Columns, each as "name" or "name desc". NULL is the least value.
        bloom_filters: Columns that lookups will use, in ORC and Parquet.
        row_group_size: The rows in each Parquet row group or ORC stripe.
        partition_by: Columns that become `name=value` folders.
        bucket_by: Columns whose hash, as Hive's, picks one of `buckets` files.
        properties: Hive's table properties, such as "orc.stripe.size".
        mode: For a folder that is not empty: "append", "overwrite" or "overwrite_partitions".
        target_size: Write a folder of files of about this size, in bytes or like "256MB".
        time_zone: Whose wall clock an instant becomes in Hive text and legacy ORC.
        verify: Read the result back and compare it before publishing it.
    """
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
        joined = existing_columns(location, threads) if may_have_index else None
        with located(str(location)):
            schema, tables = as_tables(data, keeps_places, joined)
    return write(tables, schema, location, spec, Workers(threads))


class Writer:
    """Writes data batch by batch, with the options of `write_table`.

    At a path, nothing is visible until it is closed. If its `with` block raises, nothing is.
    """

    def __init__(
        self,
        path: Target,
        schema: pa.Schema | str,
        *,
        filesystem: Any = None,
        threads: int | None = None,
        **options: Unpack[WriteArguments],
    ) -> None:
        location, spec = _target(path, filesystem, options)
        self._name = str(location)
        if not (given := declared_for(schema, location)):
            raise SchemaError(f"{location}: a Writer needs a schema")
        if (table := given.get("definition")) is not None:
            spec = spec.with_defaults(table)
        self.schema: pa.Schema = given["schema"] if table is None else table.schema
        self.schema = without_extent(self.schema)  # It may be that of the first rows alone.
        self.result: WriteResult | None = None
        """What was stored, once the writer is closed."""
        self._output = begin(location, self.schema, spec, Workers(threads))
        self._read_as = self.schema
        """With the zone in which instants become the wall clocks that the schema declares."""
        if zone := spec.time_zone:
            self._read_as = pa.schema(instants.in_zone(each, zone) for each in self.schema)
        self._process = os.getpid()
        self._unclosed = weakref.finalize(self, _drop, self._output, self._name, self._process)

    def write(self, data: Any) -> None:
        """Add rows. Their columns go by name, and must convert exactly to the schema's types."""
        self._check_open()
        try:
            with located(self._name):
                schema, tables = as_tables(data, joins=self.schema.names)
                check_same_columns(schema, self.schema)
            for table in tables:
                with located(self._name):
                    table = conform_rows(conform_rows(table, self._read_as), self.schema)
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

    def __repr__(self) -> str:
        state = "open" if self._unclosed.alive else "closed" if self.result else "aborted"
        return f"<colstore.Writer to {self._name}: {state}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and os.getpid() == self._process:
            self.close()
        self.abort()


def convert(
    source: Sources,
    path: Target,
    *,
    columns: Columns = None,
    filters: Filters = None,
    schema: Schema = None,
    source_format: FormatName | None = None,
    source_properties: Properties = None,
    timestamp_unit: TimestampUnit | None = None,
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
    location, spec = _target(path, filesystem, options)
    if client is not None and is_stream(location):
        raise UnsupportedError(f"{location}: a cluster cannot write to an open file; give a path")
    source = spooled(source)
    with located(str(location)):
        shared = check_properties(spec.properties) if source_properties is None else {}
    has_delimiter = bool(shared.keys() & {"field.delim", "escape.delim"})
    is_retargeted = has_delimiter and conversion.has_delimited_target(location, spec)
    moves_rows = filters is not None or not keeps_row_places(location, spec)

    def run(timestamps: Timestamps, inference: Inference) -> Conversion:
        if is_stream(location) and location.filesystem.is_begun:
            raise UnsupportedError(
                f"{location}: a timestamp needs another unit than the rows that were already "
                'written; write it again with timestamp_unit="us", or to a path'
            )
        origin = Origin(source, schema, source_format, source_properties, timestamps, filesystem)
        dataset = origin.open(
            fallback_properties=shared,
            is_retargeted=is_retargeted,
            moves_rows=moves_rows,
            inference=inference,
            target=location,
        )
        wanted = dataset, names_of(columns), bind(filters, dataset)
        own = conversion.without_reading_options(dataset.definition, location, spec)
        own = replace(own, nanosecond_columns=timestamps.stored_as_nanoseconds)
        runner = None if client is None else _cluster_runner(client, threads)
        return conversion.convert(*wanted, location, own, Workers(threads), progress, runner)

    # An append is checked against the table's types before any row is read.
    may_restart = client is None and not spec.keeps_rows and not is_stream(location)
    inference = replace(inference_for(columns, filters, None, threads, may_restart), notes=set())
    return with_type_restarts(run, timestamp_unit, inference)


def _target(path: Target, filesystem: Any, options: WriteArguments) -> tuple[Location, WriteSpec]:
    is_path = isinstance(path, str | os.PathLike) or not hasattr(path, "write")
    location = locate(path, filesystem) if is_path else locate_stream(path)  # type: ignore[arg-type]
    with located(str(location)):
        return location, WriteSpec.of(path, options)


def _cluster_runner(client: Any, threads: int | None) -> Runner:
    from colstore.exec.convert import convert_on_cluster

    return functools.partial(convert_on_cluster, client, threads)


def _drop(output: Output, name: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must leave its parent's files alone.
        output.close()
        message = f"{name}: the Writer was never closed, so its rows were not written"
        warnings.warn(message, ResourceWarning, stacklevel=1)
