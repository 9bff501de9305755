"""The arguments that the public functions share, and the dataset or scan that they describe."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa

from colstore.errors import located
from colstore.expr.tree import Expr
from colstore.formats.protocols import FormatName, Inference
from colstore.sql.declared import declared
from colstore.table.metadata.listing import Sources, name_of
from colstore.table.read.dataset import Dataset, open_dataset
from colstore.table.schema.names import as_list
from colstore.types.timestamps import Timestamps

Columns: TypeAlias = str | Sequence[str] | None
# Any stands for pyarrow.compute.Expression, whose module takes long to load.
Filters: TypeAlias = str | Sequence[Any] | Any | None
Schema: TypeAlias = pa.Schema | str | None
Properties: TypeAlias = Mapping[str, object] | None


def declared_for(schema: Schema, source: Sources) -> dict[str, Any]:
    with located(name_of(source)):
        return declared(schema)


def open_source(
    source: Sources,
    schema: Schema,
    format: FormatName | None,
    properties: Properties,
    timestamps: Timestamps,
    filesystem: Any,
    **others: Any,
) -> Dataset:
    return open_dataset(
        source,
        **declared_for(schema, source),
        format=format,
        properties=properties,
        timestamps=timestamps,
        filesystem=filesystem,
        **others,
    )


def inference_for(
    columns: Columns, filters: Filters, limit: int | None, threads: int | None, may_restart: bool
) -> Inference:
    if filters is not None:  # A filter is bound by its columns' types, and may never read them.
        return Inference(threads=threads)
    rows = limit if isinstance(limit, int) else None
    return Inference(rows, tuple(names_of(columns) or ()), may_restart, threads=threads)


def names_of(columns: Columns) -> list[str] | None:
    return None if columns is None else as_list(columns)


def bind(filters: Filters, dataset: Dataset) -> Expr | None:
    if filters is None:
        return None
    from colstore.sql.bind.conditions import bind_filter

    with located(dataset.name):
        return bind_filter(filters, dataset.schema, dataset.guessed_values)
