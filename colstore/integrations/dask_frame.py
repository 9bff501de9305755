"""A scan as a Dask DataFrame, with a partition for each part of the scan."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import dask.dataframe as dd
import pyarrow as pa
from dask.dataframe.utils import clear_known_categories

from colstore.arrow.rows import concatenate
from colstore.integrations.protocols import PushdownSource


@dataclass(frozen=True, eq=False)
class _Partition:
    source: PushdownSource
    index_columns: Sequence[str]
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __dask_tokenize__(self) -> str:
        return self.token


def data_frame(parts: Sequence[PushdownSource], index_columns: Sequence[str]) -> Any:
    """`index_columns` hold a pandas index, and so are read whatever the columns."""
    meta = clear_known_categories(pa.Table.from_batches([], parts[0].schema).to_pandas())
    partitions = [_Partition(part, index_columns) for part in parts]
    # Types are not enforced: as in pandas, integers become floats where there is a NULL.
    return dd.from_map(_read, partitions, meta=meta, label="colstore", enforce_metadata=False)


def _read(partition: _Partition, columns: Sequence[Any] | None = None) -> Any:
    """Dask passes `columns` to a function that has such a parameter."""
    schema = partition.source.schema
    if columns is not None and set(columns) <= set(schema.names):
        names = dict.fromkeys([*columns, *partition.index_columns])
        schema = pa.schema(map(schema.field, names), schema.metadata)
    table = concatenate(list(partition.source.pushed_down(schema.names)), schema)
    frame = (table.replace_schema_metadata(schema.metadata) if len(schema) else table).to_pandas()
    return frame if columns is None else frame[list(columns)]
