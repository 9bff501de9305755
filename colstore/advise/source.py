"""A source together with the options that it is read with, so that it can be opened again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from colstore.errors import located
from colstore.formats.protocols import Inference
from colstore.sql.declared import declared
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
    properties: Mapping[str, str] | None = None
    timestamps: Timestamps = NANOSECONDS_FIRST
    filesystem: Any = None

    @property
    def options(self) -> dict[str, Any]:
        """The read options that were given, by the API's names."""
        names = ("schema", "format", "properties", "filesystem")
        given = {name: getattr(self, name) for name in names}
        given["timestamp_unit"] = self.timestamps.unit
        return {name: value for name, value in given.items() if value is not None}

    def open(self, moves_rows: bool = False, threads: int | None = None) -> Dataset:
        return open_dataset(
            self.source,
            **declared(self.schema),
            format=self.format,
            properties=self.properties,
            timestamps=self.timestamps,
            moves_rows=moves_rows,
            inference=Inference(threads=threads),
            filesystem=self.filesystem,
        )

    def scan(self, columns: Sequence[str] | None, filters: Any, workers: Workers) -> Scan:
        dataset, condition = self.open(filters is not None, workers.threads), None
        if filters is not None:
            from colstore.sql.bind.conditions import bind_filter

            with located(dataset.name):
                condition = bind_filter(filters, dataset.schema, dataset.guessed_values)
        return Scan(dataset, columns, condition, workers=workers)
