"""Aggregation strategy selection: in the mappers alone, partial then final, or in two shuffles."""

from dataclasses import replace

import pyarrow as pa

from colstore.expr.tree import Column, Expr
from colstore.expr.walk import is_deterministic, to_sql
from colstore.plan.logical import Aggregate, AggregateCall, Plan, Scan
from colstore.plan.physical.operators import Expand, GroupBy, Grouping, Mode, Result, Select, State
from colstore.plan.physical.sizes import table_of
from colstore.plan.physical.stage_builder import Branch, OpenStage, StageBuilder, stored_column
from colstore.plan.physical.stages import Shuffle, TableScan
from colstore.types.storage import children, plain_type

STATES = {
    "count": ("count",),
    "sum": ("sum",),
    "avg": ("sum", "count"),
    "min": ("min",),
    "max": ("max",),
    "collect_list": ("list",),
    "collect_set": ("list",),
    **dict.fromkeys(("var_pop", "var_samp", "stddev_pop", "stddev_samp"), ("moments",)),
    **dict.fromkeys(("corr", "covar_pop", "covar_samp"), ("comoments",)),
    **dict.fromkeys(("percentile", "percentile_approx"), ("histogram",)),
}
# With fewer rows than this, a second stage costs more than it saves.
_LARGE_DISTINCT_ROWS = 1_000_000


def plan_group_by(builder: StageBuilder, node: Aggregate, stage: OpenStage) -> OpenStage:
    settings = builder.settings
    select, grouping = over_columns(node)
    stage = stage.then(select)
    expand = [Expand(grouping)] if len(grouping.distincts) > 1 else []

    why = []
    if bucketed_scan(node.child):
        if not settings["hive.optimize.groupby"]:
            why.append("not finished in the mappers: hive.optimize.groupby=false")
        elif bucket_keys(node.child, [expr for _, expr in node.keys]) is None:
            why.append("not finished in the mappers: the table is not bucketed on the keys")
        else:
            reason = "finished in the mappers: the table is bucketed on the keys"
            return by_bucket(stage).then(*expand, GroupBy(Mode.COMPLETE, grouping, why=(reason,)))

    hashes = settings["hive.map.aggr"]
    if hashes:
        stage = stage.then(GroupBy(Mode.HASH, grouping, why=("hive.map.aggr=true",)))
    else:
        stage = stage.then(*expand)
        why.append("raw rows are shuffled: hive.map.aggr=false")

    size = builder.sizes.rows(node.child) * (8 * len(select.outputs) + 8)
    tags = len(grouping.keys_by_tag)
    two_stages, reason = _needs_two_stages(builder, node, grouping)
    why.append(reason)
    if not two_stages:
        inputs = builder.map_inputs(stage, Shuffle((grouping.keys,) * tags), node.child)
        mode = Mode.MERGEPARTIAL if hashes else Mode.COMPLETE
        reducers = builder.shuffled(inputs, size if grouping.keys else None)
        return reducers.then(GroupBy(mode, grouping, why=tuple(why)))

    # Equal DISTINCT values must meet, so only rows without any are spread blindly.
    first = Shuffle(grouping.keys_by_tag) if grouping.distincts else Shuffle(method="spread")
    stage = builder.shuffled(builder.map_inputs(stage, first, node.child), size * tags)
    stage = stage.then(
        GroupBy(Mode.PARTIALS if hashes else Mode.PARTIAL1, grouping, why=tuple(why))
    )
    inputs = builder.map_inputs(stage, Shuffle((grouping.keys,)), node)
    reducers = builder.shuffled(inputs, builder.sizes.bytes(node) if grouping.keys else None)
    return reducers.then(GroupBy(Mode.FINAL, grouping))


def _needs_two_stages(
    builder: StageBuilder, node: Aggregate, grouping: Grouping
) -> tuple[bool, str]:
    settings = builder.settings
    if settings["hive.groupby.skewindata"]:
        return True, "two stages: hive.groupby.skewindata=true"
    if (
        grouping.distincts
        and not grouping.keys
        and settings["hive.optimize.countdistinct"]
        and builder.sizes.rows(node.child) >= _LARGE_DISTINCT_ROWS
    ):
        return True, "two stages, or one reducer would get every value: hive.optimize.countdistinct"
    return False, "one stage: hive.groupby.skewindata=false"


def over_columns(node: Aggregate) -> tuple[Select, Grouping]:
    """The columns to compute first, and the grouping of those."""
    columns = list(node.keys)
    states: list[State] = []

    def column(expr: Expr) -> str:
        for name, held in columns:
            if held == expr and is_deterministic(expr):
                return name
        columns.append((expr.name if isinstance(expr, Column) else f"#arg{len(columns)}", expr))
        return columns[-1][0]

    def state(kind: str, call: AggregateCall, args: tuple[str, ...]) -> int:
        distinct = (call.distinct or call.function == "collect_set") and kind not in ("min", "max")
        argument = plain_type(call.args[0].type) if call.args else pa.null()
        wanted = State(kind, args, argument, distinct)  # type: ignore[arg-type]
        if wanted not in states:
            states.append(wanted)
        return states.index(wanted)

    results = []
    for name, call in node.aggregates:
        args = tuple(map(column, call.args))
        numbers = tuple(state(k, call, args) for k in STATES[call.function])
        shown = "DISTINCT " * call.distinct + (", ".join(map(to_sql, call.args)) or "*")
        text = f"{call.function}({shown})"
        results.append(
            Result(name, call.function, plain_type(call.type), numbers, text, call.fractions)
        )
    keys = tuple(name for name, _ in node.keys)
    return Select(tuple(columns)), Grouping(keys, tuple(states), tuple(results))


def bucketed_scan(plan: Plan) -> Scan | None:
    """The scan of a table whose files are all buckets, if only maps lie between it and `plan`."""
    scan = table_of(plan)
    return scan if isinstance(scan, Scan) and scan.dataset.is_bucketed else None


def bucket_keys(plan: Plan, keys: list[Expr]) -> list[int] | None:
    """Where each of the table's bucket columns is among `keys`, if all are."""
    if (scan := bucketed_scan(plan)) is None:
        return None
    places: dict[str, int] = {}
    for place, key in enumerate(keys):
        # 0.0 and -0.0 are equal keys, but Hive puts them in different buckets.
        usable = isinstance(key, Column) and not _holds_floats(key.type)
        if usable and (stored := stored_column(plan, key.name)):  # type: ignore[union-attr]
            places.setdefault(stored[1], place)
    columns = scan.dataset.definition.bucket_by
    return [places[name] for name in columns] if set(columns) <= set(places) else None


def _holds_floats(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or any(_holds_floats(field.type) for field in children(kind))


def by_bucket(stage: OpenStage) -> OpenStage:
    """A stage from one bucketed table, with a task for each bucket."""
    (branch,) = stage.branches
    assert isinstance(branch.source, TableScan)
    return OpenStage((Branch(replace(branch.source, by_bucket=True), branch.operators),))
