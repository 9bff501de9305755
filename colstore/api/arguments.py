"""The arguments that the public functions share."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa

from colstore.formats.protocols import Inference
from colstore.table.schema.names import as_list

Columns: TypeAlias = str | Sequence[str] | None
# Any stands for pyarrow.compute.Expression, whose module takes long to load.
Filters: TypeAlias = str | Sequence[Any] | Any | None
Schema: TypeAlias = pa.Schema | str | None
Properties: TypeAlias = Mapping[str, object] | None


def inference_for(
    columns: Columns, filters: Filters, limit: int | None, threads: int | None, may_restart: bool
) -> Inference:
    if filters is not None:  # A filter is bound by its columns' types, and may never read them.
        return Inference(threads=threads)
    rows = limit if isinstance(limit, int) else None
    return Inference(rows, tuple(names_of(columns) or ()), may_restart, threads=threads)


def names_of(columns: Columns) -> list[str] | None:
    return None if columns is None else as_list(columns)
