"""Schema adaptation: a file's columns and zone maps under its table's names and types."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from colstore.arrow.rows import assemble
from colstore.arrow.vectors import mask_of
from colstore.errors import SchemaError, located
from colstore.expr.zones import ColumnPath, Zones
from colstore.formats import instants
from colstore.table.schema.conform import conform, missing, narrow
from colstore.table.schema.defaults import default_value
from colstore.table.schema.evolution import is_positional
from colstore.table.schema.names import Names
from colstore.types.conversion import convert_column
from colstore.types.storage import plain_type

ZoneSource: TypeAlias = Callable[[Sequence[ColumnPath]], Mapping[ColumnPath, Zones]]


def exact_zones(values: pa.Array, edges: npt.NDArray[np.int64]) -> Zones:
    """Zones that each hold one known value, as a partition does."""
    values = convert_column(values, plain_type(values.type))
    is_null = mask_of(values.is_null())
    is_nan = np.zeros(len(values), np.bool_)
    if pa.types.is_floating(values.type):
        is_nan = mask_of(values.is_null(nan_is_null=True)) & ~is_null
        values = pa.array(values.to_numpy(False), values.type, mask=is_null | is_nan)
    return Zones(edges, values, values, is_null, ~is_null, is_nan)


class Adapter:
    """Says what to ask a file for, and turns its answers into the table's terms."""

    def __init__(
        self,
        stored: pa.Schema,
        table: pa.Schema,
        partition: Collection[str] = (),
        *,
        by_position: bool = False,
        floors: bool = False,
        defaults: Mapping[str, str] = MappingProxyType({}),
    ) -> None:
        """`partition` names the columns whose values come from the file's folders.

        `defaults` are the table's `noted_defaults`.
        """
        self._stored, self._table, self._partition = stored, table, partition
        self._names = Names(stored)
        self._is_the_table = not partition and stored.equals(table, check_metadata=True)
        self._by_position = not self._is_the_table and (by_position or is_positional(stored))
        self._floors, self._defaults = floors, defaults

    def _default(self, field: pa.Field) -> pa.Scalar | None:
        """The value of a column that the file lacks, unless that is NULL."""
        literal = self._defaults.get(field.name.lower())
        return None if literal is None else default_value(literal, field)

    def _stored_field(self, name: str) -> pa.Field | None:
        if name in self._partition:
            return None
        index = self._names.match(name, self._table)
        if self._by_position and (index is None or not name.startswith("_col")):
            position = self._table.get_field_index(name)
            index = position if position < len(self._stored) else None
        return None if index is None else self._stored.field(index)

    def table_names(self) -> dict[str, str]:
        """What the table calls the file's columns. Any other keeps its name."""
        names = () if self._is_the_table else self._table.names
        return {f.name: name for name in names if (f := self._stored_field(name)) is not None}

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

    def project(self, wanted: pa.Schema, encoded: frozenset[str] = frozenset()) -> "Projection":
        """`encoded` are the string columns that may stay as dictionaries."""
        if self._is_the_table:
            found = (wanted.field(at) for at in map(wanted.get_field_index, encoded) if at >= 0)
            strings = frozenset(field.name for field in found if field.type == pa.string())
            return Projection(wanted, wanted, None, strings, (), self._floors, {})
        stored = [self._stored_field(field.name) for field in wanted]
        pairs = [(f, w) for f, w in zip(stored, wanted, strict=True) if f is not None]
        absent = (w for f, w in zip(stored, wanted, strict=True) if f is None)
        return Projection(
            wanted,
            pa.schema([narrow(f, w.type) for f, w in pairs]),
            [None if field is None else field.name for field in stored],
            frozenset(
                f.name for f, w in pairs if w.name in encoded and f.type == w.type == pa.string()
            ),
            [name for name in wanted.names if name in self._partition],
            self._floors,
            {w.name: value for w in absent if (value := self._default(w)) is not None},
        )

    def zones(
        self,
        source: ZoneSource,
        paths: Sequence[ColumnPath],
        edges: npt.NDArray[np.int64],
        partition: pa.Table,
    ) -> dict[ColumnPath, Zones]:
        """What is known of the table's `paths` in files whose rows are divided at `edges`.

        `partition` has a row for each file, with the values of its folders.
        """
        found: dict[ColumnPath, Zones] = {}
        wanted: dict[ColumnPath, tuple[ColumnPath, pa.Field]] = {}
        for path in paths:
            field, stored = self._table.field(path[0]), self._stored_field(path[0])
            if stored is None:
                if len(path) == 1 and not pa.types.is_nested(plain_type(field.type)):
                    values = pa.nulls(len(edges) - 1, field.type)
                    if field.name in self._partition:
                        values = conform(partition[field.name], field).chunk(0)
                    elif (default := self._default(field)) is not None:
                        values = pa.repeat(default, len(values))
                    found[path] = exact_zones(values, edges)
            elif not instants.moves(stored, field) and (leaf := _follow(path, field, stored)):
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
class Projection:
    """Some of the table's columns, and the file's `fields` that give them."""

    wanted: pa.Schema
    fields: pa.Schema
    names: Sequence[str | None] | None
    """What the file calls each wanted column, if it has it. None if all have their own names."""
    encoded: frozenset[str]
    keys: Sequence[str]
    """The wanted columns whose values come from the file's folders."""
    floors: bool
    defaults: Mapping[str, pa.Scalar]
    """For wanted columns that the file lacks."""

    def conform(
        self, table: pa.Table, partition: Mapping[str, pa.ChunkedArray] | None = None
    ) -> pa.Table:
        """What the file returned, as the `wanted` columns. `partition` has those of `keys`."""
        if table.schema.equals(self.wanted, check_metadata=True):
            return table

        def column(name: str | None, field: pa.Field) -> pa.ChunkedArray:
            if name is not None:
                stored, source = table.column(name), self.fields.field(name)
                if instants.moves(source, field):
                    with located(f"column {field.name!r}"):
                        stored = instants.moved(stored, source, field)
                return stored if name in self.encoded else conform(stored, field, self.floors)
            if partition and field.name in partition:
                return conform(partition[field.name], field)
            if field.name in self.defaults:
                return pa.repeat(self.defaults[field.name], table.num_rows)
            return missing(field, table.num_rows)

        columns = list(map(column, self.names or self.wanted.names, self.wanted))
        return assemble(columns, self.wanted, table.num_rows)
