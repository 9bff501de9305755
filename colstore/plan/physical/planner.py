"""The physical planner, with adaptive execution: from a logical plan to stages.

Each stage runs as soon as it is complete, so that later choices rest on what earlier stages gave.
"""

from collections.abc import Sequence
from typing import TypeAlias, assert_never

import pyarrow as pa

from colstore.expr.functions import call
from colstore.expr.tree import Column, Expr, literal
from colstore.expr.walk import columns_of, conjoin
from colstore.io import Location
from colstore.plan import logical
from colstore.plan.logical import Plan
from colstore.plan.physical.group_by import plan_group_by
from colstore.plan.physical.handles import RuntimeFilter
from colstore.plan.physical.joins import JoinPlanner, RuntimeFilters, filtered_column
from colstore.plan.physical.operators import (
    ApplyRuntimeFilters,
    Generate,
    Head,
    OneRow,
    OrderBy,
    Select,
    Where,
)
from colstore.plan.physical.sizes import Sizes
from colstore.plan.physical.stage_builder import OpenStage, Shuffled, StageBuilder, unite
from colstore.plan.physical.stages import Backend, Rows, Shuffle, Sink, TableScan
from colstore.plan.physical.windows import plan_window
from colstore.plan.physical.writes import plan_write
from colstore.plan.rules.shapes import expressions, names_of, passed_through
from colstore.plan.settings import Settings
from colstore.table.metadata.definition import Definition
from colstore.types.storage import plain_field

Target: TypeAlias = tuple[Location, Definition]

# A LIMIT beyond this is left to the external sort.
_TOP_N_ROWS = 100_000
# Join keys that span more than this share of a column's range are unlikely to prune its scan.
_NARROW_SHARE = 0.8
_ITEMS = "#items"


class PhysicalPlanner:
    """Plans the queries of one statement, which may read the same shared rows."""

    def __init__(self, plans: Sequence[Plan], settings: Settings, backend: Backend) -> None:
        self._builder = StageBuilder(plans, settings, backend)
        self._shared_rows: dict[Plan, Rows] = {}

    def run(self, plan: Plan, target: Target | None) -> Rows:
        """Give the backend every stage of a plan. The last ones' columns are its own, in order."""
        schema = plan.schema
        if isinstance(plan, logical.Project) and len(set(schema.names)) < len(schema):
            numbered = [(f"{name}#{at}", expr) for at, (name, expr) in enumerate(plan.outputs)]
            plan = logical.Project(plan.child, tuple(numbered))
        stage = self.exactly(plan, plan.schema.names)
        if target is None:
            return self._builder.run(stage, Sink("result"), plan)
        return plan_write(self._builder, stage, plan, *target)

    def exactly(self, plan: Plan, names: list[str]) -> OpenStage:
        """The plan's first columns under `names`, and no others."""
        stage = self.open(plan, frozenset(plan.schema.names), {})
        if names == plan.schema.names:
            return stage
        columns = [Column(field.name, field.type) for field in plan.schema]
        return stage.then(Select(tuple(zip(names, columns, strict=True))))

    def open(self, plan: Plan, needed: frozenset[str], filters: RuntimeFilters) -> OpenStage:
        """The plan's rows with at least the needed columns, in the plan's order of columns."""
        match plan:
            case logical.Scan():
                return _scan(plan, filters, self._builder.sizes)
            case logical.Values():
                return _filtered(OpenStage.of(plan), filters)
            case logical.Shared():
                return _filtered(self._shared(plan), filters)
            case logical.Filter(child, condition):
                keep = tuple(name for name in plan.schema.names if name in needed)
                stage = self.open(child, needed | columns_of(condition), filters)
                return stage.then(Where(condition, keep))
            case logical.Project(child, outputs):
                kept = tuple((name, expr) for name, expr in outputs if name in needed)
                stage = self._below(child, [expr for _, expr in kept], _renamed(filters, outputs))
                return stage.then(Select(kept))
            case logical.Aggregate(child, keys):
                stage = self._below(child, expressions(plan), _renamed(filters, keys))
                return plan_group_by(self._builder, plan, stage)
            case logical.Join():
                return JoinPlanner(self._builder, plan, needed, filters, self.open).plan()
            case logical.Union(children):
                return unite(self.exactly(child, plan.schema.names) for child in children)
            case logical.Sort():
                return self._sort(plan, needed, None)
            case logical.Distribute():
                return self._distribute(plan, needed)
            case logical.Window(child):
                used = [column for name, column in passed_through(child) if name in needed]
                stage = self._below(child, [*used, *expressions(plan)], {})
                return plan_window(self._builder, plan, stage)
            case logical.Generate():
                return self._generate(plan, needed, filters)
            case logical.Limit():
                return self._limit(plan, needed)
            case logical.SingleRow(child):
                stage = self._limit(logical.Limit(child, 2), frozenset(plan.schema.names))
                return stage.then(OneRow(pa.schema(map(plain_field, plan.schema))))
        assert_never(plan)

    def _shared(self, plan: logical.Shared) -> OpenStage:
        source, builder = plan.source, self._builder
        if source not in self._shared_rows:
            stage = self.exactly(source, source.schema.names)
            self._shared_rows[source] = builder.run(stage, builder.intermediate(), source)
        outputs = [(name, Column(own, source.schema.field(own).type)) for name, own in plan.columns]
        return OpenStage.of(self._shared_rows[source]).then(Select(tuple(outputs)))

    def _below(self, child: Plan, used: list[Expr], filters: RuntimeFilters) -> OpenStage:
        return self.open(child, columns_of(*used), filters)

    def _sort(self, plan: logical.Sort, needed: frozenset[str], count: int | None) -> OpenStage:
        stage = self.open(plan.child, needed | {key.column for key in plan.keys}, {})
        order = OrderBy(plan.keys, count)
        if stage.is_one_task:
            return stage.then(order)
        inputs = self._builder.map_inputs(
            stage if count is None else stage.then(order), Shuffle(), plan.child
        )
        return self._builder.shuffled(inputs, None).then(order)

    def _distribute(self, plan: logical.Distribute, needed: frozenset[str]) -> OpenStage:
        """By Hive's hash, so that each row reaches the reducer that it would there."""
        builder, shuffle = self._builder, Shuffle()
        stage = self.open(plan.child, needed.union(plan.keys, (k.column for k in plan.order)), {})
        reducers = builder.reducers_for(builder.sizes.bytes(plan.child))
        if reducers > 1:
            fields = tuple(map(plan.schema.field, plan.keys))
            shuffle = Shuffle((plan.keys,), "bucket" if fields else "spread", bucket_fields=fields)
        if reducers > 1 or not stage.is_one_task:
            inputs = builder.map_inputs(stage, shuffle, plan.child)
            stage = OpenStage.of(Shuffled(inputs, reducers, False))
        return stage.then(OrderBy(plan.order)) if plan.order else stage

    def _generate(
        self, plan: logical.Generate, needed: frozenset[str], filters: RuntimeFilters
    ) -> OpenStage:
        kept = [(name, column) for name, column in passed_through(plan.child) if name in needed]
        outputs = (*kept, (_ITEMS, plan.collection))
        below = {name: filters[name] for name in names_of(plan.child) & filters.keys()}
        stage = self._below(plan.child, [expr for _, expr in outputs], below)
        names = tuple(name for name, _ in kept)
        generate = Generate(_ITEMS, names, plan.position.name, plan.item.name, plan.is_outer)
        return stage.then(Select(outputs), generate)

    def _limit(self, plan: logical.Limit, needed: frozenset[str]) -> OpenStage:
        if not plan.count:
            fields = [field for field in plan.schema if field.name in needed]
            return OpenStage.of(logical.Values("no rows", pa.schema(fields).empty_table()))
        enough = plan.count + plan.offset
        if isinstance(plan.child, logical.Sort) and enough <= _TOP_N_ROWS:
            stage = self._sort(plan.child, needed, enough)
        else:
            stage = self.open(plan.child, needed, {})
        if not stage.is_one_task:
            sink = self._builder.intermediate(enough)
            stage = self._builder.in_one_task(stage.then(Head(enough)), sink, plan)
        return stage.then(Head(plan.count, plan.offset))


def _renamed(filters: RuntimeFilters, outputs: tuple[tuple[str, Expr], ...]) -> RuntimeFilters:
    """The filters under the names that their columns have below a projection."""
    below: dict[str, tuple[RuntimeFilter, ...]] = {}
    for name, expr in outputs:
        if name in filters and (column := filtered_column(expr)):
            below[column] = below.get(column, ()) + filters[name]
    return below


def _filtered(stage: OpenStage, filters: RuntimeFilters) -> OpenStage:
    pairs = tuple((column, keys) for column, each in filters.items() for keys in each)
    return stage.then(ApplyRuntimeFilters(pairs)) if pairs else stage


def _scan(plan: logical.Scan, filters: RuntimeFilters, sizes: Sizes) -> OpenStage:
    bounds: list[Expr] = []
    for name, stored in plan.columns:
        kind = plan.schema.field(name).type
        for keys in filters.get(name, ()):
            if sizes.share_between(Column(name, kind), keys.low, keys.high) <= _NARROW_SHARE:
                bounds += _bounds_of(keys, Column(stored, kind))
    scan = TableScan(
        plan.name, plan.dataset, plan.columns, plan.filter, conjoin(bounds), plan.paths
    )
    return _filtered(OpenStage.of(scan), filters)


def _bounds_of(keys: RuntimeFilter, column: Column) -> list[Expr]:
    most = 2 ** (column.type.bit_width - 1) - 1
    return [
        call(test, column, literal(max(-most - 1, min(bound, most)), column.type))
        for test, bound in ((">=", keys.low), ("<=", keys.high))
    ]
