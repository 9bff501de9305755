"""The data that users hand in: anything with the Arrow C stream interface, or a pandas frame."""

import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from colstore.errors import SchemaError, UnsupportedError

_PANDAS_KEY = b"pandas"


def as_tables(data: Any, keeps_order: bool = True) -> tuple[pa.Schema, Iterable[pa.Table]]:
    """The data's schema and rows. Data that is already in memory comes as a list of one table."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame):
        data = _from_frame(data, keeps_order)
    if isinstance(data, pa.RecordBatch):
        data = pa.Table.from_batches([data])
    if isinstance(data, pa.Table):
        return data.schema, [data]
    if not hasattr(data, "__arrow_c_stream__"):
        raise UnsupportedError(
            f"cannot write a {type(data).__name__}: give a pyarrow table, a pandas or Polars "
            "frame, or anything else with __arrow_c_stream__"
        )
    # Python's own readers are used as they are, so that their errors keep their classes.
    if not isinstance(data, pa.RecordBatchReader):
        try:
            data = pa.RecordBatchReader.from_stream(data)
        except pa.ArrowInvalid as error:
            raise UnsupportedError(f"the {type(data).__name__} is not a table: {error}") from None
    return data.schema, (pa.Table.from_batches([batch]) for batch in data)


def _from_frame(frame: Any, keeps_order: bool) -> pa.Table:
    # A range is noted rather than stored, which is right only while the rows stay in order.
    is_default = getattr(frame.index, "start", None) == 0 and frame.index.step == 1
    is_stored = not keeps_order and not (is_default and frame.index.name is None)
    try:
        return pa.Table.from_pandas(frame, preserve_index=is_stored or None)
    except (pa.ArrowException, ValueError, OverflowError) as error:
        cause = "; ".join(map(str, error.args))
        raise SchemaError(f"the frame does not convert to Arrow: {cause}") from None


def detached(table: pa.Table) -> pa.Table:
    """The table with its own copy of the columns that NumPy or pandas may share, and write over."""
    columns = [
        pa.concat_arrays(column.chunks)
        if pa.types.is_primitive(column.type) and column.num_chunks
        else column
        for column in table.columns
    ]
    return pa.Table.from_arrays(columns, schema=table.schema) if columns else table


def without_range_index(schema: pa.Schema) -> pa.Schema:
    """The schema without pandas' note of a RangeIndex, which would now label the wrong rows."""
    metadata = schema.metadata or {}
    if _PANDAS_KEY in metadata:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            note = json.loads(metadata[_PANDAS_KEY])
            stored = [index for index in note["index_columns"] if isinstance(index, str)]
            if stored != note["index_columns"]:
                changed = json.dumps({**note, "index_columns": stored})
                return schema.with_metadata({**metadata, _PANDAS_KEY: changed})
    return schema
