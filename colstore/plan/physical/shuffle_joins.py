"""The shuffle hash join (Hive's common join), and the skew join that takes out its hot keys."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

from colstore.expr.functions import call
from colstore.expr.tree import TRUE, Column, Expr, literal
from colstore.expr.typing import cast
from colstore.expr.walk import is_deterministic
from colstore.plan.logical import JoinKind, Plan, Scan, Values
from colstore.plan.physical.handles import HashTableHandle
from colstore.plan.physical.operators import (
    CommonJoin,
    GroupBy,
    Grouping,
    HeavyKeys,
    JoinInput,
    JoinSpec,
    MapJoin,
    MatchedRows,
    Mode,
    RemainingRows,
    Result,
    Select,
    Side,
    State,
    Where,
    other,
)
from colstore.plan.physical.stage_builder import (
    OpenStage,
    Shuffled,
    StageBuilder,
    stored_column,
    unite,
)
from colstore.plan.physical.stages import MapInput, Rows, Shuffle, Sink, TableScan

_SIDES: tuple[Side, Side] = ("left", "right")
_LOCAL = Sink("local")
# Counting ignores a key where it is rare, so may fall short by this share of the threshold.
_COUNT_ERROR = 1 / 16


@dataclass(frozen=True)
class JoinSides:
    spec: JoinSpec
    plans: Mapping[Side, Plan]
    stages: Mapping[Side, OpenStage]
    keys: Mapping[Side, list[Expr]]


def plan_shuffle_join(builder: StageBuilder, sides: JoinSides, why: list[str]) -> OpenStage:
    settings = builder.settings
    if not sides.spec.null_safe:
        return _common_join(builder, sides, [*why, "one reducer: the join has no keys"])
    if not settings["hive.optimize.skewjoin"] and not (
        settings["hive.optimize.skewjoin.compiletime"] and _declared_hot_keys(sides)
    ):
        return _common_join(builder, sides, [*why, "no skew join: hive.optimize.skewjoin=false"])
    if sides.spec.kind != "inner" and not is_deterministic(sides.spec.condition or TRUE):
        # Hot rows would be tested twice: for their pairs, and for the rows left with no partner.
        return _common_join(builder, sides, [*why, "no skew join: the condition is random"])
    return _SkewJoin(builder, sides, why).plan()


def _common_join(builder: StageBuilder, sides: JoinSides, why: list[str]) -> OpenStage:
    spec = sides.spec
    inputs: list[MapInput] = []
    for tag, side in enumerate(_SIDES):
        shuffle = Shuffle(
            (spec.side(side).keys,),
            strict_keys=spec.strict_keys(side),
            keeps_nulls=spec.keeps_unmatched(side),
            tag=tag,
        )
        inputs += builder.map_inputs(sides.stages[side], shuffle, sides.plans[side])
    size = sum(map(builder.sizes.bytes, sides.plans.values())) if spec.null_safe else None
    return builder.shuffled(inputs, size).then(CommonJoin(spec, why=tuple(why)))


def _hot_input(spec: JoinSpec) -> JoinInput:
    """The columns of a table of hot keys."""
    types = [spec.left.schema.field(key).type for key in spec.left.keys]
    names = tuple(f"#key{number}" for number in range(len(types)))
    return JoinInput(pa.schema(zip(names, types, strict=True)), names)


def _declared_hot_keys(sides: JoinSides) -> dict[Side, OpenStage]:
    """The SKEWED BY values of the first side that is skewed by just the join's keys."""
    hot = _hot_input(sides.spec)
    for side in _SIDES:
        stored = [
            stored_column(sides.plans[side], key.name) if isinstance(key, Column) else None
            for key in sides.keys[side]
        ]
        if None in stored:
            continue
        scan: Scan = stored[0][0]  # type: ignore[index]
        table, names = scan.dataset.definition, [place[1] for place in stored if place]
        if table.skewed_values and set(names) == set(table.skewed_by):
            by_column = dict(
                zip(table.skewed_by, zip(*table.skewed_values, strict=True), strict=True)
            )
            texts = pa.table([pa.array(by_column[name], pa.string()) for name in names], hot.keys)
            casts = tuple((f.name, cast(Column(f.name, pa.string()), f.type)) for f in hot.schema)
            return {side: OpenStage.of(Values("SKEWED BY", texts)).then(Select(casts))}
    return {}


class _SkewJoin:
    """For the keys that are hot on one side, the other side's rows go into a hash table and the hot
    rows are joined in the mappers. The remaining keys go through a common join."""

    def __init__(self, builder: StageBuilder, sides: JoinSides, why: list[str]) -> None:
        self._builder, self._sides, self._spec, self._why = builder, sides, sides.spec, why
        self._hot = _hot_input(sides.spec)
        self._stages = {side: self._repeatable(side) for side in _SIDES}
        self._room = builder.settings.hash_table_room

    def _repeatable(self, side: Side) -> OpenStage:
        """Each side is read several times, so all but a plain scan is first written out."""
        stage = self._sides.stages[side]
        if all(
            not isinstance(branch.source, Shuffled)
            and all(
                isinstance(step, Select) and all(is_deterministic(expr) for _, expr in step.outputs)
                for step in branch.operators
            )
            for branch in stage.branches
        ):
            return stage
        builder = self._builder
        return OpenStage.of(builder.run(stage, builder.intermediate(), self._sides.plans[side]))

    def plan(self) -> OpenStage:
        threshold = f"hive.skewjoin.key={self._builder.settings['hive.skewjoin.key']}"
        declared = _declared_hot_keys(self._sides)
        origin = "from SKEWED BY" if declared else f"found at run time by {threshold}"
        cold, hot_stages = dict(self._stages), []
        for side, keys in (declared or self._count_keys()).items():
            rows = self._builder.run(keys, _LOCAL)
            if not rows.rows:
                continue
            table = self._builder.backend.hash_table(rows, self._hot, self._room)
            hot = None if table is None else self._join_hot(side, table, rows, origin)
            if table is None or hot is None:
                self._builder.backend.count("backup_tasks")
                self._why.append(f"backup task: the matches of the {side} hot keys exceed memory")
                continue
            self._builder.backend.count("hot_keys", rows.rows)
            hot_stages.append(hot)
            for each in _SIDES:
                cold[each] = cold[each].then(self._split(each, "anti", table, rows))
        if hot_stages:
            self._why.append("the keys that are not hot")
        elif not any(reason.startswith("backup task: the matches") for reason in self._why):
            self._why.append(f"no skew join: no key has more rows than {threshold}")
        common = _common_join(self._builder, replace(self._sides, stages=cold), self._why)
        return unite([common, *hot_stages])

    def _count_keys(self) -> dict[Side, OpenStage]:
        """The keys that are hot on each side. One hot on both goes to the side with more of it."""
        threshold, keys = self._builder.settings["hive.skewjoin.key"], self._hot.keys
        counts = {side: Column(f"#{side}_rows", pa.int64()) for side in _SIDES}
        counted = []
        for side in _SIDES:
            given = self._spec.side(side)
            share = threshold * _COUNT_ERROR / self._most_rows(self._stages[side])
            outputs: list[tuple[str, Expr]] = [
                (field.name, Column(key, field.type))
                for field, key in zip(self._hot.schema, given.keys, strict=True)
            ]
            outputs.append((counts[side].name, Column("#count", pa.int64())))
            outputs.append((counts[other(side)].name, literal(0, pa.int64())))
            heavy = HeavyKeys(tuple(dict.fromkeys(given.keys)), self._spec.strict_keys(side), share)
            counted.append(self._stages[side].then(heavy, Select(tuple(sorted(outputs)))))
        names = [count.name for count in counts.values()]
        grouping = Grouping(
            keys,
            tuple(State("sum", (name,), pa.int64(), False) for name in names),
            tuple(Result(n, "sum", pa.int64(), (i,), f"sum({n})") for i, n in enumerate(names)),
        )
        summed = self._builder.in_one_task(unite(counted), _LOCAL)
        totals = OpenStage.of(
            self._builder.run(summed.then(GroupBy(Mode.COMPLETE, grouping)), _LOCAL)
        )
        hot = {}
        for side, beats in zip(_SIDES, (">=", ">"), strict=True):
            over = call(">", counts[side], literal(threshold, pa.int64()))
            more = call(beats, counts[side], counts[other(side)])
            hot[side] = totals.then(Where(call("and", over, more), keys))
        return hot

    def _most_rows(self, stage: OpenStage) -> int:
        total = 1
        for branch in stage.branches:
            match branch.source:
                case TableScan(dataset=dataset):
                    total += int(dataset.estimated_rows)
                case Values(table=table):
                    total += table.num_rows
                case Rows(rows=rows):
                    total += rows
        return total

    def _split(self, side: Side, kind: JoinKind, table: HashTableHandle, keys: Rows) -> MapJoin:
        """Keeps the side's rows that have a hot key (semi), or the others (anti)."""
        given = self._spec.side(side)
        spec = JoinSpec(kind, given, self._hot, self._spec.null_safe, None, (*given.schema.names,))
        return MapJoin(spec, "right", table, keys.name, "HotRows" if kind == "semi" else "ColdRows")

    def _join_hot(
        self, side: Side, key_table: HashTableHandle, keys: Rows, origin: str
    ) -> OpenStage | None:
        builder, spec, build = self._builder, self._spec, other(side)
        hot = {
            each: self._stages[each].then(self._split(each, "semi", key_table, keys))
            for each in _SIDES
        }
        rows = builder.run(hot[build], _LOCAL)
        table = builder.backend.hash_table(rows, spec.side(build), self._room)
        if table is None:
            return None
        count = f"{keys.rows:,} hot keys" if builder.backend.runs else "any hot keys"
        why = (f"{count} of the {side} side, {origin}",)
        stages = []
        if spec.kind not in ("semi", "anti") or side == "left":
            stages.append(
                hot[side].then(MapJoin(spec, build, table, rows.name, "SkewJoin", why=why))
            )
        if spec.preserves(build):
            marks = hot[side].then(MatchedRows(spec, build, table, rows.name))
            rest = RemainingRows(spec, build, table, rows.name, why=why)
            stages.append(
                OpenStage.of(replace(builder.run(marks, _LOCAL), in_one_task=True)).then(rest)
            )
        return unite(stages)
