"""GROUPING SETS, ROLLUP and CUBE: each row once for each set, with NULL for the keys that the set
leaves out, then one GROUP BY on the keys and the set's `grouping__id`."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

import pyarrow as pa

from colstore import limits
from colstore.arrow.rows import rows_only
from colstore.errors import QueryError
from colstore.expr.functions import call
from colstore.expr.tree import NULL, TRUE, Column, Expr, literal
from colstore.plan.logical import Aggregate, AggregateCall, Plan, Project, Union, Values
from colstore.plan.rules.shapes import passed_through
from colstore.sql.bind.building import Names, extended
from colstore.sql.bind.table_functions import explode

# `grouping__id` is an int, with a bit for each key.
_MOST_KEYS = 31


class GroupingSets:
    """A key's bit in `id` is set where the key is left out. The first key's is the highest."""

    def __init__(
        self, keys: Mapping[Expr, Column], sets: Sequence[Set[Expr]], names: Names
    ) -> None:
        limits.check("the number of keys in grouping sets", len(keys), _MOST_KEYS)
        self._keys, self._names = keys, names
        self._bits = {key: place for place, key in enumerate(reversed(list(keys)))}
        ids = (sum(1 << self._bits[key] for key in keys if key not in kept) for kept in sets)
        self._ids, self._total = list(dict.fromkeys(ids)), 2 ** len(keys) - 1
        self.id = names.column("grouping__id", pa.int32())

    def grouping(self, key: Expr) -> Expr:
        """1 where the key is left out, and else 0."""
        if key not in self._bits:
            raise QueryError("grouping() takes a key of GROUP BY")
        shifted = call("shiftright", self.id, literal(self._bits[key], pa.int32()))
        return call("&", shifted, literal(1, pa.int32()))

    def aggregate(self, plan: Plan, aggregates: Mapping[AggregateCall, Column]) -> Aggregate:
        args = [arg for aggregate in aggregates for arg in aggregate.args]
        once = {expr: self._names.column_for("arg", expr) for expr in [*self._keys, *args, TRUE]}
        plan = extended(plan, ((column, expr) for expr, column in once.items()))
        ids = literal(self._ids, pa.list_(pa.int32()))
        rows = replace(explode(plan, ids, self._names), item=self.id)
        keys: list[tuple[str, Expr]] = [(self.id.name, self.id)]
        for key, column in self._keys.items():
            is_kept = call("=", self.grouping(key), literal(0, pa.int32()))
            keys.append((column.name, call("if", is_kept, once[key], NULL)))
        inputs = {arg: self._names.copy_of(once[arg]) for arg in dict.fromkeys([*args, TRUE])}
        copies = Project(
            rows, (*keys, *((column.name, once[arg]) for arg, column in inputs.items()))
        )
        calls = (
            (column.name, replace(each, args=tuple(inputs[arg] for arg in each.args or [TRUE])))
            for each, column in aggregates.items()
        )
        has_total = self._total in self._ids
        plan = Union((copies, self._no_row(copies))) if has_total else copies
        return Aggregate(plan, passed_through(copies)[: len(keys)], tuple(calls))

    def _no_row(self, like: Plan) -> Plan:
        """A row of NULLs, which no aggregate counts: `()` has its group even for no input."""
        known = {self.id.name: self._total}
        outputs = (
            (self._names.column(f.name, f.type).name, literal(known.get(f.name), f.type))
            for f in like.schema
        )
        return Project(Values("one row", rows_only(1)), tuple(outputs))
