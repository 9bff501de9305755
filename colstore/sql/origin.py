"""A source together with the options that it is read with, so that it can be opened again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from colstore.errors import located
from colstore.expr.tree import Expr
from colstore.formats.protocols import Inference
from colstore.sql.declared import declared
from colstore.table.metadata.listing import Sources, name_of
from colstore.table.read.dataset import Dataset, open_dataset
from colstore.table.read.scan import Scan
from colstore.threads import Workers
from colstore.types.timestamps import NANOSECONDS_FIRST, Timestamps


@dataclass(frozen=True)
class Origin:
    """The arguments mean what they do for `colstore.scan`."""

    source: Any
    schema: Any = None
    format: str | None = None
    properties: Mapping[str, object] | None = None
    timestamps: Timestamps = NANOSECONDS_FIRST
    filesystem: Any = None

    @property
    def options(self) -> dict[str, Any]:
        """The read options that were given, by the API's names."""
        names = ("schema", "format", "properties", "filesystem")
        given = {name: getattr(self, name) for name in names}
        given["timestamp_unit"] = self.timestamps.unit
        return {name: value for name, value in given.items() if value is not None}

    def open(self, **others: Any) -> Dataset:
        """`others` are further options of `open_dataset`."""
        return open_dataset(
            self.source,
            **declared_for(self.schema, self.source),
            format=self.format,
            properties=self.properties,
            timestamps=self.timestamps,
            filesystem=self.filesystem,
            **others,
        )

    def open_on(self, workers: Workers, **others: Any) -> Dataset:
        """As `open`, with footers read and types inferred on no more threads than `workers`."""
        return self.open(inference=Inference(threads=workers.threads), **others)

    def scan(self, columns: Sequence[str] | None, filters: Any, workers: Workers) -> Scan:
        dataset = self.open_on(workers, moves_rows=filters is not None)
        return Scan(dataset, columns, bind(filters, dataset), workers=workers)


def declared_for(schema: pa.Schema | str | None, source: Sources) -> dict[str, Any]:
    if schema is None:
        return {}
    with located(name_of(source)):
        return declared(schema)


def bind(filters: Any, dataset: Dataset) -> Expr | None:
    if filters is None:
        return None
    from colstore.sql.bind.conditions import bind_filter

    with located(dataset.name):
        return bind_filter(filters, dataset.schema, dataset.guessed_values)
