"""From a logical plan to stages. Each stage goes to the backend as soon as it is complete, so that
later choices can rest on what earlier stages gave."""

from typing import TypeAlias, assert_never

import pyarrow as pa

from colstore.expr.functions import call
from colstore.expr.tree import Column, Expr, literal
from colstore.expr.walk import columns_of, conjoin
from colstore.io import Location
from colstore.plan import logical
from colstore.plan.logical import Plan
from colstore.plan.physical.flow import Flow, Shuffled, Stager, unite
from colstore.plan.physical.group_by import plan_group_by
from colstore.plan.physical.joins import JoinPlanner, KeySets, filtered_column
from colstore.plan.physical.operators import Head, KeyFilter, OneRow, OrderBy, Select, Where
from colstore.plan.physical.sizes import Sizes
from colstore.plan.physical.stages import Backend, KeySet, Rows, Shuffle, Sink, TableScan
from colstore.plan.settings import Settings
from colstore.table.metadata.definition import Definition
from colstore.table.schema.names import Names
from colstore.types.storage import plain_field

Target: TypeAlias = tuple[Location, Definition]

# A LIMIT beyond this is left to the external sort.
_TOP_N_ROWS = 100_000
# Join keys that span more than this share of a column's range are unlikely to prune its scan.
_NARROW_SHARE = 0.8


def run_stages(
    plan: Plan,
    settings: Settings,
    backend: Backend,
    target: Target | None = None,
) -> Rows:
    """Give the backend every stage of the plan. The last ones' columns are the plan's, in order."""
    schema = plan.schema
    if isinstance(plan, logical.Project) and len(set(schema.names)) < len(schema):
        numbered = [(f"{name}#{place}", expr) for place, (name, expr) in enumerate(plan.outputs)]
        plan = logical.Project(plan.child, tuple(numbered))
    stager = Stager(plan, settings, backend)
    flow = _Planner(stager).exactly(plan, plan.schema.names)
    if target is None:
        return stager.close(flow, Sink("result"), plan)
    location, table = target
    if table.buckets and not flow.is_one_task:
        # One task writes all of a bucket, so that it is one file.
        names = Names(schema)
        keys = tuple(plan.schema.field(names.index(name)).name for name in table.bucket_by)
        fields = tuple(map(table.schema.field, table.bucket_by))
        shuffle = Shuffle(
            (keys,), "bucket", bucket_fields=fields, bucketing_version=table.bucketing_version
        )
        flow = Flow.of(Shuffled(stager.map_inputs(flow, shuffle, plan), table.buckets, True))
    return stager.close(flow, Sink("table", shown=str(location)), plan)


class _Planner:
    def __init__(self, stager: Stager) -> None:
        self._stager = stager
        self._shared_rows: dict[Plan, Rows] = {}

    def exactly(self, plan: Plan, names: list[str]) -> Flow:
        """The plan's first columns under `names`, and no others."""
        flow = self.flow(plan, frozenset(plan.schema.names), {})
        if names == plan.schema.names:
            return flow
        columns = [Column(field.name, field.type) for field in plan.schema]
        return flow.then(Select(tuple(zip(names, columns, strict=True))))

    def flow(self, plan: Plan, needed: frozenset[str], sets: KeySets) -> Flow:
        """The plan's rows with at least the needed columns, in the plan's order of columns."""
        match plan:
            case logical.Scan():
                return _scan(plan, sets, self._stager.sizes)
            case logical.Values():
                return _filtered(Flow.of(plan), sets)
            case logical.Shared():
                return _filtered(self._shared(plan), sets)
            case logical.Filter(child, condition):
                keep = tuple(name for name in plan.schema.names if name in needed)
                flow = self.flow(child, needed | columns_of(condition), sets)
                return flow.then(Where(condition, keep))
            case logical.Project(child, outputs):
                kept = tuple((name, expr) for name, expr in outputs if name in needed)
                flow = self._below(child, [expr for _, expr in kept], _renamed(sets, outputs))
                return flow.then(Select(kept))
            case logical.Aggregate(child, keys, aggregates):
                used = [expr for _, expr in keys] + [a for _, each in aggregates for a in each.args]
                flow = self._below(child, used, _renamed(sets, keys))
                return plan_group_by(self._stager, plan, flow)
            case logical.Join():
                return JoinPlanner(self._stager, plan, needed, sets, self.flow).plan()
            case logical.Union(children):
                return unite(self.exactly(child, plan.schema.names) for child in children)
            case logical.Sort():
                return self._sort(plan, needed, None)
            case logical.Limit():
                return self._limit(plan, needed)
            case logical.SingleRow(child):
                flow = self._limit(logical.Limit(child, 2), frozenset(plan.schema.names))
                return flow.then(OneRow(pa.schema(map(plain_field, plan.schema))))
        assert_never(plan)

    def _shared(self, plan: logical.Shared) -> Flow:
        source, stager = plan.source, self._stager
        if source not in self._shared_rows:
            flow = self.exactly(source, source.schema.names)
            self._shared_rows[source] = stager.close(flow, stager.intermediate(), source)
        outputs = [(name, Column(own, source.schema.field(own).type)) for name, own in plan.columns]
        return Flow.of(self._shared_rows[source]).then(Select(tuple(outputs)))

    def _below(self, child: Plan, used: list[Expr], sets: KeySets) -> Flow:
        return self.flow(child, frozenset().union(*map(columns_of, used)), sets)

    def _sort(self, plan: logical.Sort, needed: frozenset[str], count: int | None) -> Flow:
        flow = self.flow(plan.child, needed | {key.column for key in plan.keys}, {})
        order = OrderBy(plan.keys, count)
        if flow.is_one_task:
            return flow.then(order)
        inputs = self._stager.map_inputs(
            flow if count is None else flow.then(order), Shuffle(), plan.child
        )
        return self._stager.shuffled(inputs, None).then(order)

    def _limit(self, plan: logical.Limit, needed: frozenset[str]) -> Flow:
        enough = plan.count + plan.offset
        if isinstance(plan.child, logical.Sort) and enough <= _TOP_N_ROWS:
            flow = self._sort(plan.child, needed, enough)
        else:
            flow = self.flow(plan.child, needed, {})
        if not flow.is_one_task:
            sink = self._stager.intermediate(enough)
            flow = self._stager.in_one_task(flow.then(Head(enough)), sink, plan)
        return flow.then(Head(plan.count, plan.offset))


def _renamed(sets: KeySets, outputs: tuple[tuple[str, Expr], ...]) -> KeySets:
    """The sets under the names that their columns have below a projection."""
    below: dict[str, tuple[KeySet, ...]] = {}
    for name, expr in outputs:
        if name in sets and (column := filtered_column(expr)):
            below[column] = below.get(column, ()) + sets[name]
    return below


def _filtered(flow: Flow, sets: KeySets) -> Flow:
    pairs = tuple((column, keys) for column, each in sets.items() for keys in each)
    return flow.then(KeyFilter(pairs)) if pairs else flow


def _scan(plan: logical.Scan, sets: KeySets, sizes: Sizes) -> Flow:
    bounds: list[Expr] = []
    for name, stored in plan.columns:
        kind = plan.schema.field(name).type
        for keys in sets.get(name, ()):
            if sizes.share_between(Column(name, kind), keys.low, keys.high) <= _NARROW_SHARE:
                bounds += _bounds_of(keys, Column(stored, kind))
    scan = TableScan(
        plan.name, plan.dataset, plan.columns, plan.filter, conjoin(bounds), plan.paths
    )
    return _filtered(Flow.of(scan), sets)


def _bounds_of(keys: KeySet, column: Column) -> list[Expr]:
    most = 2 ** (column.type.bit_width - 1) - 1
    return [
        call(test, column, literal(max(-most - 1, min(bound, most)), column.type))
        for test, bound in ((">=", keys.low), ("<=", keys.high))
    ]
