"""The data that users hand in: tables, frames, datasets, dicts of columns and streams of those."""

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from colstore.errors import SchemaError, UnsupportedError, located
from colstore.table.schema.names import Names
from colstore.table.schema.row_notes import (
    UNNAMED_INDEX,
    for_moved_rows,
    noted_range_index,
    range_index,
)
from colstore.threads import usable_cpus
from colstore.types.storage import children

# How far into a stream of batches to look for its length, or for the type of a column of NULLs.
_LOOKAHEAD_BYTES = 64 << 20
_NOT_BATCHES = (str, bytes, bytearray, memoryview, np.ndarray, pa.Array)


def as_tables(
    data: Any, keeps_order: bool = True, joins: Sequence[str] | None = None
) -> tuple[pa.Schema, Iterable[pa.Table]]:
    """The data's schema and rows.

    `joins` is given for rows that join others: the columns that those have.
    """
    if _is_instance(data, "pandas", "DataFrame"):
        data = _from_frame(data, _stores_index(data.index, keeps_order, joins))
    elif _is_instance(data, "polars", "DataFrame"):
        _check_polars(data)
        data = pa.table(_without_listed_views(data))
    elif _is_instance(data, "polars", "LazyFrame"):
        _check_polars(data)
        return _from_batches(itertools.chain([data.clear().collect()], _collected(data)), joins)
    elif _is_instance(data, "dask.dataframe", "DataFrame"):
        return _from_batches(_computed(data), joins)
    elif any(_is_instance(data, "pyarrow.dataset", name) for name in ("Dataset", "Scanner")):
        scanner = data.scanner(filter=None) if hasattr(data, "scanner") else data
        schema, tables = as_tables(scanner.to_reader())
        return for_moved_rows(schema), tables  # Its notes are those of its first file.
    elif isinstance(data, Mapping):
        data = _from_columns(data)
    if isinstance(data, pa.RecordBatch):
        data = pa.Table.from_batches([data])
    if isinstance(data, pa.Table):
        if keeps_order:
            return data.schema, [data]
        return with_index_column(data.schema, [data], data.__len__)
    if not hasattr(data, "__arrow_c_stream__"):
        if isinstance(data, Iterable) and not isinstance(data, _NOT_BATCHES):
            return _from_batches(iter(data), joins)
        raise UnsupportedError(
            f"cannot write a {type(data).__name__}: give a pyarrow table, a pandas or Polars "
            "frame, a dict of columns, an iterable of those, or anything with __arrow_c_stream__"
        )
    # Python's own readers are used as they are, so that their errors keep their classes.
    if isinstance(data, pa.RecordBatchReader):
        tables = (detached(pa.Table.from_batches([batch])) for batch in data)
    else:
        try:
            data = pa.RecordBatchReader.from_stream(data)
        except pa.ArrowInvalid as error:
            raise UnsupportedError(f"the {type(data).__name__} is not a table: {error}") from None
        tables = (pa.Table.from_batches([batch]) for batch in data)
    return (data.schema, tables) if keeps_order else _with_stream_index(data.schema, tables)


def _with_stream_index(
    schema: pa.Schema, tables: Iterator[pa.Table]
) -> tuple[pa.Schema, Iterable[pa.Table]]:
    """`with_index_column` for rows that are not counted yet. A note that miscounts them is stale.

    Where there are too many to hold, the note is believed, and checked at the end.
    """
    if (index := noted_range_index(schema)) is None:
        return schema, tables
    held: list[pa.Table] = []
    count = size = 0
    for table in tables:
        held.append(table)
        count, size = count + table.num_rows, size + table.nbytes
        if count > len(index.labels):
            return schema, itertools.chain(iter(held), tables)
        if size > _LOOKAHEAD_BYTES:
            break
    else:
        return with_index_column(schema, held, lambda: sum(map(len, held)))

    def checked(rows: Iterator[pa.Table]) -> Iterator[pa.Table]:
        count = 0
        for table in rows:
            count += table.num_rows
            yield table
        if count != len(index.labels):
            raise SchemaError(
                f"the stream has {count:,} rows, but its schema notes a pandas index "
                f"{index.name!r} of {len(index.labels):,}; remove the schema's metadata, or store "
                "the index with preserve_index=True"
            )

    rows = checked(itertools.chain(iter(held), tables))
    return with_index_column(schema, rows, index.labels.__len__)


def _is_instance(data: object, module: str, name: str) -> bool:
    """Without importing the library: if nobody has, the data is not its own."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _collected(lazy: Any) -> Iterator[Any]:
    """A LazyFrame's rows from Polars' streaming engine, which starts only when they are wanted."""
    yield from lazy.collect_batches()


def _computed(frame: Any) -> Iterator[Any]:
    """A Dask frame's partitions in order, with as many computed at once as there are CPUs."""
    partitions, step = frame.to_delayed(), usable_cpus()
    for start in range(0, len(partitions), step):
        yield from sys.modules["dask"].compute(*partitions[start : start + step])


def _from_columns(columns: Mapping[Any, Any]) -> pa.Table:
    arrays = {}
    for name, values in columns.items():
        if not isinstance(name, str):
            raise SchemaError(f"columns go by name, and {name!r} is not one")
        if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
            raise SchemaError(
                f"column {name!r} is one {type(values).__name__}, and not a list or an array; "
                "for a list of rows, use pyarrow.Table.from_pylist"
            )
        try:
            arrays[name] = pa.table({name: values}).column(0)
        except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
            raise SchemaError(f"column {name!r} does not convert to Arrow: {error}") from None
    lengths = {len(array): name for name, array in arrays.items()}
    if len(lengths) > 1:
        counts = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise SchemaError(f"the columns differ in length: {counts:.200}")
    return pa.table(arrays)


def _from_batches(
    batches: Iterator[Any], joins: Sequence[str] | None
) -> tuple[pa.Schema, Iterable[pa.Table]]:
    """The first batch gives the columns and their types, to which the others must convert."""
    tables, schema, size = _each_table(batches, joins), pa.schema([]), 0
    held: list[pa.Table] = []
    for table in tables:
        held.append(table)
        size += table.nbytes + 1
        schema = held[0].schema if len(held) == 1 else _with_nulls_typed(schema, table.schema)
        if pa.null() not in schema.types or size > _LOOKAHEAD_BYTES:
            break
    if held:
        return for_moved_rows(schema), itertools.chain(iter(held), tables)
    if joins:
        return pa.schema([(name, pa.null()) for name in joins]), []
    raise SchemaError("there are no batches, and so no columns; use a Writer, which takes a schema")


def _each_table(batches: Iterator[Any], joins: Sequence[str] | None) -> Iterator[pa.Table]:
    first: pa.Schema | None = None
    for number, batch in enumerate(batches):
        with located(f"batch {number}"):
            if isinstance(batch, list | tuple):
                raise UnsupportedError("it is a list, and not a table, a frame or a dict")
            schema, tables = as_tables(batch, False, first.names if first else joins or ())
            check_same_columns(schema, first := first or schema)
        yield from map(detached, tables)


def _with_nulls_typed(schema: pa.Schema, later: pa.Schema) -> pa.Schema:
    known = {field.name: field for field in later}
    fields = [known.get(each.name, each) if each.type == pa.null() else each for each in schema]
    return pa.schema(fields, later.metadata if fields == list(later) else None)


def check_same_columns(given: pa.Schema, wanted: pa.Schema) -> None:
    if given.names != wanted.names:
        found = sorted(
            -1 if (n := Names(wanted).index(name)) is None else n for name in given.names
        )
        if found != list(range(len(wanted))):
            raise SchemaError(
                f"the data's columns ({', '.join(given.names):.200}) are not those being written "
                f"({', '.join(wanted.names):.200})"
            )


def _stores_index(index: Any, keeps_order: bool, joins: Sequence[str] | None) -> bool | None:
    """None lets a range be noted rather than stored, which holds only while rows keep order."""
    is_unnamed = index.nlevels == 1 and index.name is None
    if joins is not None:  # Mere row numbers, as after a filter, would make a column of their own.
        return not (is_unnamed and index.dtype.kind == "i") or UNNAMED_INDEX in joins
    is_default = is_unnamed and getattr(index, "start", None) == 0 and index.step == 1
    return None if keeps_order or is_default else True


def _from_frame(frame: Any, stores_index: bool | None) -> pa.Table:
    try:
        return pa.Table.from_pandas(frame, preserve_index=stores_index)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        cause = "; ".join(map(str, error.args))
        raise SchemaError(f"the frame does not convert to Arrow: {cause}") from None


def _without_listed_views(frame: Any) -> Any:
    """pandas cannot open a file that notes string views in a list, so Polars' own note none."""
    return frame.to_arrow() if any(kind.is_nested() for kind in frame.dtypes) else frame


def detached(table: pa.Table) -> pa.Table:
    """The table with its own copy of the columns that NumPy or pandas may share, and write over."""
    columns = [
        pa.chunked_array([pa.concat_arrays([chunk]) for chunk in column.chunks], column.type)
        if _may_be_shared(column.type)
        else column
        for column in table.columns
    ]
    return pa.Table.from_arrays(columns, schema=table.schema) if columns else table


def _may_be_shared(kind: pa.DataType) -> bool:
    if isinstance(kind, pa.BaseExtensionType):
        return _may_be_shared(kind.storage_type)
    is_numbers = pa.types.is_primitive(kind) or pa.types.is_dictionary(kind)
    return is_numbers or any(_may_be_shared(child.type) for child in children(kind))


def with_index_column(
    schema: pa.Schema, tables: Iterable[pa.Table], count_rows: Callable[[], int]
) -> tuple[pa.Schema, Iterable[pa.Table]]:
    """The rows with the named RangeIndex that their schema notes, if any, as a column."""
    if (index := range_index(schema, count_rows)) is None:
        return schema, tables
    indexed = index.stored_in(schema)

    def rows() -> Iterator[pa.Table]:
        done = 0
        for table in tables:
            labels = index.values(np.arange(done, done := done + table.num_rows))
            yield pa.Table.from_arrays([*table.columns, labels], schema=indexed)

    return indexed, rows()


def _check_polars(frame: Any) -> None:
    """Polars hands over a column of Python objects as their addresses in memory."""
    for name, kind in frame.collect_schema().items():
        if kind.is_object():
            raise SchemaError(
                f"column {name!r} holds Python objects, which are not data that a file can store; "
                "convert them, or drop the column"
            )
        if _has_wide_integers(kind):
            raise SchemaError(
                f"column {name!r} is {kind}, which Arrow lacks; cast it to Int64 or Decimal(38, 0)"
            )


def _has_wide_integers(kind: Any) -> bool:
    if hasattr(kind, "inner"):
        return _has_wide_integers(kind.inner)
    fields = getattr(kind, "fields", ())
    return str(kind) in ("Int128", "UInt128") or any(_has_wide_integers(f.dtype) for f in fields)
