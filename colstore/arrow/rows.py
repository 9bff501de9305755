"""Joining, filtering and reordering tables of any Arrow type, or of no columns at all."""

from collections.abc import Callable, Sequence

import pyarrow as pa

from colstore.arrow.gather import take_column, true_rows
from colstore.arrow.vectors import array_of, numbers_of
from colstore.threads import Workers
from colstore.types.conversion import convert_column
from colstore.types.storage import plain_field, plain_type

# Below this, handing columns to other threads costs more than it saves.
_PARALLEL_ROWS = 20_000


def assemble(columns: Sequence[pa.ChunkedArray], schema: pa.Schema, count: int) -> pa.Table:
    """A table of the schema, except that a column which is still encoded stays so."""
    if not len(schema):
        return rows_only(count)
    for index, (column, kind) in enumerate(zip(columns, schema.types, strict=True)):
        if column.type != kind:
            schema = schema.set(index, schema.field(index).with_type(column.type))
    return pa.Table.from_arrays(columns, schema=schema)


def concatenate(tables: Sequence[pa.Table], schema: pa.Schema) -> pa.Table:
    """The tables' chunks as one table. A column stays encoded only if it is so in all of them."""
    if not len(schema):
        return rows_only(sum(table.num_rows for table in tables))
    if not tables:
        return pa.Table.from_batches([], schema)
    if len(tables) == 1:
        return tables[0]
    if not all(table.schema.equals(tables[0].schema) for table in tables):
        tables = [retyped(table, schema) for table in tables]
    return pa.concat_tables(tables)


def retyped(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The same values under another schema."""
    if table.schema.equals(schema):
        return table
    columns = map(convert_column, table.columns, schema.types)
    return pa.Table.from_arrays(list(columns), schema=schema)


def compacted(table: pa.Table) -> pa.Table:
    """The table in types of which a slice holds only its own bytes, as one of views does not."""
    return retyped(table, pa.schema(map(plain_field, table.schema), table.schema.metadata))


def filter_rows(table: pa.Table, keep: pa.BooleanArray, workers: Workers) -> pa.Table:
    count = keep.true_count
    if count == table.num_rows:
        return table
    # Arrow takes faster than it filters, unless it must first join chunks or most rows stay.
    if count * 2 <= table.num_rows and {column.num_chunks for column in table.columns} == {1}:
        return take_rows(table, array_of(true_rows(keep)), workers)
    return _per_column(table, lambda column: column.filter(keep), count, workers)


def take_rows(table: pa.Table, positions: pa.Array, workers: Workers) -> pa.Table:
    return _per_column(table, lambda column: _take(column, positions), len(positions), workers)


def _take(column: pa.ChunkedArray, positions: pa.Array) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type) and column.num_chunks > 1:
        # Taking unites the chunks' dictionaries, which narrow indices may not reach.
        wide = pa.dictionary(pa.int32(), column.type.value_type, column.type.ordered)
        return convert_column(convert_column(column, wide).take(positions), column.type)
    if column.num_chunks == 1 and positions.type == pa.int32():
        return pa.chunked_array([take_column(column.chunk(0), numbers_of(positions))])
    return column.take(positions)


def _per_column(
    table: pa.Table,
    change: Callable[[pa.ChunkedArray], pa.ChunkedArray],
    count: int,
    workers: Workers,
) -> pa.Table:
    def apply(column: pa.ChunkedArray) -> pa.ChunkedArray:
        try:
            return change(column)
        except pa.ArrowNotImplementedError:  # String views and run-end encoding, at any depth.
            plain = convert_column(column, plain_type(column.type))
            return convert_column(change(plain), column.type)

    if table.num_rows < _PARALLEL_ROWS:
        return assemble([apply(column) for column in table.columns], table.schema, count)
    return assemble(workers.map(apply, table.columns), table.schema, count)


def slices(table: pa.Table, size: int) -> list[pa.Table]:
    """The table in slices of about `size` bytes."""
    if table.get_total_buffer_size() <= size:
        return [table]
    rows = max(1, table.num_rows * size // max(1, table.nbytes))
    return [table.slice(start, rows) for start in range(0, table.num_rows, rows)]


def rows_only(count: int) -> pa.Table:
    """A table of `count` rows and no columns."""
    return pa.table({"": pa.Array.from_buffers(pa.null(), count, [None])}).select([])
