"""The data that users hand in: anything with the Arrow C stream interface, or a pandas frame."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from colstore.errors import SchemaError, UnsupportedError
from colstore.table.schema.row_notes import UNNAMED_INDEX, range_index
from colstore.types.storage import children


def as_tables(
    data: Any, keeps_order: bool = True, joins: Sequence[str] | None = None
) -> tuple[pa.Schema, Iterable[pa.Table]]:
    """The data's schema and rows.

    `joins` is given for rows that join others: the columns that those have.
    """
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame):
        data = _from_frame(data, _stores_index(data.index, keeps_order, joins))
    polars = sys.modules.get("polars")
    if polars is not None and isinstance(data, polars.DataFrame | polars.LazyFrame):
        _check_polars(data, polars)
        if isinstance(data, polars.DataFrame):
            data = pa.table(_without_listed_views(data))
    if isinstance(data, pa.RecordBatch):
        data = pa.Table.from_batches([data])
    if isinstance(data, pa.Table):
        if keeps_order:
            return data.schema, [data]
        return with_index_column(data.schema, [data], data.__len__)
    if not hasattr(data, "__arrow_c_stream__"):
        raise UnsupportedError(
            f"cannot write a {type(data).__name__}: give a pyarrow table, a pandas or Polars "
            "frame, or anything else with __arrow_c_stream__"
        )
    # Python's own readers are used as they are, so that their errors keep their classes.
    if isinstance(data, pa.RecordBatchReader):
        return data.schema, (detached(pa.Table.from_batches([batch])) for batch in data)
    try:
        data = pa.RecordBatchReader.from_stream(data)
    except pa.ArrowInvalid as error:
        raise UnsupportedError(f"the {type(data).__name__} is not a table: {error}") from None
    return data.schema, (pa.Table.from_batches([batch]) for batch in data)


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
    except (pa.ArrowException, ValueError, OverflowError) as error:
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


def _check_polars(frame: Any, polars: Any) -> None:
    """Polars hands over a column of Python objects as their addresses in memory."""
    for name, kind in frame.collect_schema().items():
        if kind == polars.Object:
            raise SchemaError(
                f"column {name!r} holds Python objects, which are not data that a file can store; "
                "convert them, or drop the column"
            )
