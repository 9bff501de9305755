"""`read_table` and `scan`."""

from typing import Any

import pyarrow as pa

from colstore.api.arguments import Columns, Filters, Properties, Schema, inference_for, names_of
from colstore.formats.protocols import FormatName, Inference
from colstore.io.streams import spooled
from colstore.sql.origin import Origin, bind
from colstore.table.metadata.listing import Sources
from colstore.table.read.dataset import Dataset
from colstore.table.read.restart import with_change_restart, with_type_restarts
from colstore.table.read.row_numbers import shard_of
from colstore.table.read.scan import Scan
from colstore.table.schema.row_notes import index_columns
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps, TimestampUnit


def scan(
    source: Sources,
    *,
    columns: Columns = None,
    filters: Filters = None,
    schema: Schema = None,
    format: FormatName | None = None,
    properties: Properties = None,
    timestamp_unit: TimestampUnit | None = None,
    limit: int | None = None,
    batch_size: int | None = None,
    shard: tuple[int, int] | None = None,
    use_pandas_metadata: bool = True,
    filesystem: Any = None,
    threads: int | None = None,
) -> Scan:
    """Stream the rows that `read_table` would return, as record batches, in bounded memory.

    DuckDB, Polars, pandas and `write_table` take the result through the Arrow C stream.

    Args:
        batch_size: Give batches of exactly this many rows, but for the last.
        shard: (i, n) gives the ith of n even shares of the rows, and reads only that.
    """
    # A stream cannot take back rows, so its types never rest on a sample.
    inference = inference_for(columns, filters, limit, threads, may_restart=False)
    timestamps = Timestamps(timestamp_unit)
    origin = Origin(spooled(source), schema, format, properties, timestamps, filesystem)
    moves_rows = any(option is not None for option in (filters, limit, shard))
    dataset = origin.open(moves_rows=moves_rows, inference=inference)
    names = _columns(dataset, columns, use_pandas_metadata)
    condition = bind(filters, dataset)
    if shard is not None:
        dataset = shard_of(dataset, condition, shard)
    return Scan(dataset, names, condition, limit, Workers(threads), batch_size)


def read_table(
    source: Sources,
    *,
    columns: Columns = None,
    filters: Filters = None,
    schema: Schema = None,
    format: FormatName | None = None,
    properties: Properties = None,
    timestamp_unit: TimestampUnit | None = None,
    limit: int | None = None,
    use_pandas_metadata: bool = True,
    filesystem: Any = None,
    threads: int | None = None,
) -> pa.Table:
    """Read a file, a table's folder, a glob, a URL, bytes, an open binary file, or a list.

    Args:
        columns: The columns to read; "a.b" gives the struct `a` with only its field `b`.
        filters: A HiveQL condition, or pyarrow's tuples or expression. Just its rows are returned.
        schema: A pyarrow schema, "id int, tags array<string>", or a CREATE TABLE statement.
        format: "orc", "parquet", "textfile", "sequencefile", "csv", "json", "avro" or "arrow";
            found if left out.
        properties: Hive's table properties, such as "field.delim".
        timestamp_unit: The unit for timestamps that have none stored; finer values are floored.
        limit: Stop after this many rows.
        use_pandas_metadata: Whether a stored pandas index comes along with `columns`.
        filesystem: One from pyarrow or fsspec.
        threads: By default, one for each CPU that the process may use.
    """

    def read(timestamps: Timestamps, inference: Inference) -> pa.Table:
        origin = Origin(source, schema, format, properties, timestamps, filesystem)
        moves_rows = filters is not None or limit is not None
        wants_all = columns is None and not moves_rows
        dataset = origin.open(moves_rows=moves_rows, wants_all=wants_all, inference=inference)
        names = _columns(dataset, columns, use_pandas_metadata)
        return Scan(dataset, names, bind(filters, dataset), limit, Workers(threads)).to_table()

    source = spooled(source)
    inference = inference_for(columns, filters, limit, threads, may_restart=True)
    return with_change_restart(lambda: with_type_restarts(read, timestamp_unit, inference))


def _columns(dataset: Dataset, columns: Columns, with_index: bool) -> list[str] | None:
    names = names_of(columns)
    return [*names, *index_columns(dataset.schema)] if names and with_index else names
