"""One file seen as part of its table: under the table's names and types, with its partition."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from colstore.arrow.rows import assemble, to_flags
from colstore.errors import SchemaError
from colstore.expr.zones import ColumnPath, Zones
from colstore.table.schema.conform import conform, missing, narrow
from colstore.table.schema.evolution import is_positional
from colstore.table.schema.names import Names
from colstore.types.storage import convert_column, plain_type

ZoneSource: TypeAlias = Callable[[Sequence[ColumnPath]], Mapping[ColumnPath, Zones]]


def exact_zones(values: pa.Array, edges: npt.NDArray[np.int64]) -> Zones:
    """Zones that each hold one known value, as a partition does."""
    values = convert_column(values, plain_type(values.type))
    is_null = to_flags(values.is_null())
    is_nan = np.zeros(len(values), np.bool_)
    if pa.types.is_floating(values.type):
        is_nan = to_flags(values.is_null(nan_is_null=True)) & ~is_null
        values = pa.array(values.to_numpy(False), values.type, mask=is_null | is_nan)
    return Zones(edges, values, values, is_null, ~is_null, is_nan)


class Adapter:
    """Says what to ask a file for, and turns its answers into the table's terms."""

    def __init__(
        self,
        stored: pa.Schema,
        table: pa.Schema,
        partition: Mapping[str, pa.Scalar],
        *,
        by_position: bool,
        floors: bool,
    ) -> None:
        self._stored, self._table, self._partition = stored, table, partition
        self._names = Names(stored)
        self._is_the_table = not partition and stored.equals(table, check_metadata=True)
        self._by_position = not self._is_the_table and (by_position or is_positional(stored))
        self._floors = floors

    def _stored_field(self, name: str) -> pa.Field | None:
        if name in self._partition:
            return None
        index = self._names.match(name, self._table)
        if self._by_position and (index is None or not name.startswith("_col")):
            position = self._table.get_field_index(name)
            index = position if position < len(self._stored) else None
        return None if index is None else self._stored.field(index)

    def check_related(self) -> None:
        """Refuse a file that would give nothing but NULLs, as one of another table does."""
        if self._is_the_table:
            return
        names = [name for name in self._table.names if name not in self._partition]
        if names and len(self._stored) and all(self._stored_field(n) is None for n in names):
            raise SchemaError(
                f"none of its columns ({', '.join(self._stored.names):.100}) is the table's "
                f"({', '.join(names):.100}); move it away, or give the schema its names"
            )

    def request(self, wanted: pa.Schema, encoded: frozenset[str] = frozenset()) -> "Request":
        """`encoded` are the string columns that may stay as dictionaries."""
        if self._is_the_table:
            names = wanted.names
            strings = (
                n for n in encoded.intersection(names) if wanted.field(n).type == pa.string()
            )
            return Request(self, wanted, wanted, names, frozenset(strings))
        stored = [self._stored_field(field.name) for field in wanted]
        pairs = [(f, w) for f, w in zip(stored, wanted, strict=True) if f is not None]
        return Request(
            self,
            wanted,
            pa.schema([narrow(f, w.type) for f, w in pairs]),
            [None if field is None else field.name for field in stored],
            frozenset(
                f.name for f, w in pairs if w.name in encoded and f.type == w.type == pa.string()
            ),
        )

    def column(self, table: pa.Table, name: str | None, field: pa.Field) -> pa.ChunkedArray:
        """The table's column `field`, given what the file returned and calls `name`."""
        if name is not None:
            return conform(table.column(name), field, self._floors)
        return self._constant(field, table.num_rows)

    def _constant(self, field: pa.Field, rows: int) -> pa.ChunkedArray:
        """A column that the file lacks: its partition's value, or else NULL."""
        value = self._partition.get(field.name)
        values = missing(field, rows) if value is None else pa.repeat(value, rows)
        return conform(pa.chunked_array([values]), field)

    def zones(
        self, source: ZoneSource, paths: Sequence[ColumnPath], rows: int
    ) -> dict[ColumnPath, Zones]:
        """What is known of the table's `paths` over `rows` rows of the file."""
        found: dict[ColumnPath, Zones] = {}
        wanted: dict[ColumnPath, tuple[ColumnPath, pa.Field]] = {}
        for path in paths:
            field, stored = self._table.field(path[0]), self._stored_field(path[0])
            if stored is None:
                if len(path) == 1 and not pa.types.is_nested(plain_type(field.type)):
                    values = self._constant(field.with_nullable(True), 1).chunk(0)
                    found[path] = exact_zones(values, np.array([0, rows], np.int64))
            elif (leaf := _follow(path, field, stored)) is not None:
                wanted[leaf[0]] = path, leaf[1]
        for stored_path, zones in (source(list(wanted)) if wanted else {}).items():
            path, field = wanted[stored_path]
            if (conformed := self._conform_zones(zones, field)) is not None:
                found[path] = conformed
        return found

    def _conform_zones(self, zones: Zones, field: pa.Field) -> Zones | None:
        stored = zones.lower.type
        if stored == field.type or plain_type(stored) == (kind := plain_type(field.type)):
            return zones
        # Conforming keeps the order of values, but not their hashes.
        try:
            lower, upper = (
                conform(pa.chunked_array([bound]), field.with_type(kind), self._floors)
                for bound in (zones.lower, zones.upper)
            )
        except SchemaError:
            return None
        return replace(zones, lower=lower.chunk(0), upper=upper.chunk(0), bloom=None)


def _follow(
    path: ColumnPath, field: pa.Field, stored: pa.Field
) -> tuple[ColumnPath, pa.Field] | None:
    """The file's own path for the table's, and the table's field at the end of it."""
    names = [stored.name]
    for name in path[1:]:
        if not (pa.types.is_struct(field.type) and pa.types.is_struct(stored.type)):
            return None
        if (index := Names(stored.type).match(name, field.type)) is None:
            return None
        field, stored = field.type.field(name), stored.type.field(index)
        names.append(stored.name)
    return tuple(names), field


@dataclass(frozen=True)
class Request:
    """Some of the table's columns, and the file's `fields` that give them."""

    adapter: Adapter
    wanted: pa.Schema
    fields: pa.Schema
    names: list[str | None]
    """What the file calls each wanted column, if it has it."""
    encoded: frozenset[str]

    def conform(self, table: pa.Table) -> pa.Table:
        """What the file returned, as the `wanted` columns."""
        if table.schema.equals(self.wanted, check_metadata=True):
            return table
        columns = [
            table.column(name) if name in self.encoded else self.adapter.column(table, name, field)
            for name, field in zip(self.names, self.wanted, strict=True)
        ]
        return assemble(columns, self.wanted, table.num_rows)
