"""Join strategy selection: bucket map join, map (broadcast) join, skew join or shuffle join."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeAlias

import pyarrow as pa

from colstore.expr.tree import Call, Column, Expr
from colstore.expr.walk import columns_of
from colstore.plan.logical import Join, Plan
from colstore.plan.physical.group_by import bucket_keys, bucketed_scan, by_bucket
from colstore.plan.physical.handles import RuntimeFilter
from colstore.plan.physical.operators import (
    BucketMapJoin,
    JoinInput,
    JoinSpec,
    MapJoin,
    Select,
    Side,
    other,
)
from colstore.plan.physical.shuffle_joins import JoinSides, plan_shuffle_join
from colstore.plan.physical.sizes import is_filtered, table_bytes, table_of
from colstore.plan.physical.stage_builder import OpenStage, StageBuilder
from colstore.plan.physical.stages import Rows, Sink, TableScan
from colstore.plan.rules.shapes import passed_through
from colstore.types.hive import type_name
from colstore.types.storage import plain_type

RuntimeFilters: TypeAlias = Mapping[str, tuple[RuntimeFilter, ...]]
"""By column, the filters that joins further up push down to their probe side."""
OpenStageOf: TypeAlias = Callable[[Plan, frozenset[str], RuntimeFilters], OpenStage]

_SIDES: tuple[Side, Side] = ("right", "left")
_FILESIZE = "hive.mapjoin.smalltable.filesize"
_OUTRIGHT = "hive.auto.convert.join.noconditionaltask"
_USAGE = "hive.mapjoin.localtask.max.memory.usage"
# A side expected to be within this multiple of the limit is run first, to see its real size.
_WORTH_MEASURING = 16
_FAR_SMALLER = 4
_RUNTIME_FILTER_LEAST_ROWS = 200_000
_RUNTIME_FILTER_MOST_KEYS = 8_000_000


def filtered_column(key: Expr) -> str | None:
    """The integer or date column whose values a key has, if a runtime filter can test it."""
    if isinstance(key, Call) and key.function == "cast" and key.type == pa.int64():
        return filtered_column(key.args[0]) if key.args[0].type == pa.int32() else None
    testable = key.type in (pa.int32(), pa.int64(), pa.date32())
    return key.name if testable and isinstance(key, Column) else None


class JoinPlanner:
    """Plans one join. The smaller side runs first, so that its size and keys are known when the
    other side is planned."""

    def __init__(
        self,
        builder: StageBuilder,
        node: Join,
        needed: frozenset[str],
        filters: RuntimeFilters,
        stage_of: OpenStageOf,
    ) -> None:
        self._builder, self._settings, self._node = builder, builder.settings, node
        self._stage_of = stage_of
        self._plans: dict[Side, Plan] = {"left": node.left, "right": node.right}
        self._keys: dict[Side, list[Expr]] = {
            "left": [key.left for key in node.keys],
            "right": [key.right for key in node.keys],
        }
        used = needed | (columns_of(node.condition) if node.condition else frozenset())
        self._selects = {side: self._select(side, used) for side in _SIDES}
        self._spec = JoinSpec(
            node.kind,
            self._input("left"),
            self._input("right"),
            tuple(key.null_safe for key in node.keys),
            node.condition,
            tuple(name for name in node.schema.names if name in needed),
        )
        self._filters = {side: self._inherited_filters(side, filters) for side in _SIDES}
        self._why: list[str] = []

    def _key_names(self, side: Side) -> tuple[str, ...]:
        return tuple(
            key.name if isinstance(key, Column) else f"#{side}{number}"
            for number, key in enumerate(self._keys[side])
        )

    def _select(self, side: Side, used: frozenset[str]) -> Select:
        outputs: dict[str, Expr] = {n: c for n, c in passed_through(self._plans[side]) if n in used}
        outputs.update(zip(self._key_names(side), self._keys[side], strict=True))
        return Select(tuple(outputs.items()))

    def _input(self, side: Side) -> JoinInput:
        fields = [(name, plain_type(expr.type)) for name, expr in self._selects[side].outputs]
        return JoinInput(pa.schema(fields), self._key_names(side))

    def _inherited_filters(
        self, side: Side, filters: RuntimeFilters
    ) -> dict[str, tuple[RuntimeFilter, ...]]:
        """What joins above know of this side's columns, directly or through equal keys."""
        if self._node.kind != "inner" and self._spec.keeps_unmatched(other(side)):
            return {}
        own = {name: filters[name] for name in self._plans[side].schema.names if name in filters}
        if self._node.kind in ("inner", "semi"):
            for mine, theirs in zip(self._keys[side], self._keys[other(side)], strict=True):
                if (name := filtered_column(mine)) and (
                    equal := filtered_column(theirs)
                ) in filters:
                    own[name] = own.get(name, ()) + filters[equal]  # type: ignore[index]
        return own

    def _open(self, side: Side) -> OpenStage:
        select = self._selects[side]
        used = columns_of(*(expr for _, expr in select.outputs))
        return self._stage_of(self._plans[side], used, self._filters[side]).then(select)

    def plan(self) -> OpenStage:
        if (stage := self._bucket_map_join()) is not None:
            return stage
        build = self._smaller_side()
        if build is None:
            stages = {side: self._open(side) for side in _SIDES}
        else:
            probe = other(build)
            rows = self._builder.run(self._open(build), Sink("local"), self._plans[build])
            self._add_runtime_filters(build, rows)
            stages = {build: OpenStage.of(rows), probe: self._open(probe)}
            if (stage := self._map_join(build, rows, stages[probe])) is not None:
                return stage
        sides = JoinSides(self._spec, self._plans, stages, self._keys)
        return plan_shuffle_join(self._builder, sides, self._why)

    @property
    def _hinted(self) -> Side | None:
        return None if self._settings["hive.ignore.mapjoin.hint"] else self._node.hinted

    def _expected_bytes(self, side: Side) -> float:
        plan = self._plans[side]
        known, estimate = table_bytes(plan), self._builder.sizes.bytes(plan)
        return estimate if known is None else min(known, estimate) if is_filtered(plan) else known

    def _smaller_side(self) -> Side | None:
        """The side to run first, if there is hope of a map join or of a runtime filter."""
        if self._hinted:
            if not self._spec.preserves(self._hinted):
                return self._hinted
            self._why.append("the hint is not followed: it names a side that the join preserves")
        if not self._settings["hive.auto.convert.join"]:
            self._why.append("no map join: hive.auto.convert.join=false")
            return None
        if self._node.kind == "full":
            self._why.append("no map join: a full outer join preserves both sides")
            return None
        sizes = {side: self._expected_bytes(side) for side in _SIDES}
        limit = max(self._settings[_FILESIZE], self._outright_limit())
        sides = sorted(_SIDES, key=sizes.__getitem__)
        if self._spec.preserves(sides[0]) and sizes[sides[1]] <= limit:
            # Even so, a far smaller side runs first if its keys can thin out the other's scan.
            is_far_smaller = sizes[sides[0]] * _FAR_SMALLER < sizes[sides[1]]
            return sides[0 if is_far_smaller and self._filterable_keys(sides[1]) else 1]
        leeway = _WORTH_MEASURING if is_filtered(self._plans[sides[0]]) else 1
        if sizes[sides[0]] <= limit * leeway:
            return sides[0]
        self._why.append(
            f"no map join: the smaller side has {sizes[sides[0]]:,.0f} bytes, "
            f"over {_FILESIZE}={self._settings[_FILESIZE]}"
        )
        return None

    def _outright_limit(self) -> int:
        return self._settings[f"{_OUTRIGHT}.size"] if self._settings[_OUTRIGHT] else -1

    def _filterable_keys(self, probe: Side) -> list[tuple[int, str]]:
        """The number and the column of each key for which a runtime filter could pay."""
        if not self._settings["colstore.join.key.filter"] or self._spec.keeps_unmatched(probe):
            return []
        return [
            (number, column)
            for number, key in enumerate(self._keys[probe])
            if (column := filtered_column(key))
            and not self._spec.null_safe[number]
            and self._builder.sizes.table_rows(key, self._plans[probe])
            >= _RUNTIME_FILTER_LEAST_ROWS
        ]

    def _add_runtime_filters(self, build: Side, rows: Rows) -> None:
        if rows.rows > _RUNTIME_FILTER_MOST_KEYS:
            return
        filters = self._filters[other(build)]
        for number, column in self._filterable_keys(other(build)):
            if keys := self._builder.backend.runtime_filter(rows, self._key_names(build)[number]):
                filters[column] = (*filters.get(column, ()), keys)

    def _map_join(self, build: Side, rows: Rows, probe_stage: OpenStage) -> OpenStage | None:
        if self._spec.preserves(build):
            self._why.append("no map join: the small side is one that the join preserves")
            return None
        size = self._size_if_it_fits(build, rows, probe_stage.build_bytes)
        if size is None:
            return None
        room = self._settings.hash_table_room
        table = self._builder.backend.hash_table(rows, self._spec.side(build), room)
        if table is None:
            self._builder.backend.count("backup_tasks")
            self._why.append(
                f"backup task: the hash table passed {_USAGE}={self._settings[_USAGE]} "
                "of colstore.memory.limit"
            )
            return None
        self._builder.backend.count("map_joins")
        join = MapJoin(self._spec, build, table, rows.name, why=tuple(self._why))
        return replace(probe_stage.then(join), build_bytes=probe_stage.build_bytes + size)

    def _size_if_it_fits(self, build: Side, rows: Rows, already: int) -> int | None:
        """The build side's size, if it fits beside the bytes `already` built in the same stage."""
        plan = self._plans[build]
        known = table_bytes(plan)
        if build == self._hinted:
            self._why.append("the hint names this side")
            return rows.size
        summed = f" with the {already:,} already in this stage" if already else ""
        if known is not None and max(known, rows.size) + already <= self._outright_limit():
            self._why.append(
                f"chosen outright: {known:,} bytes{summed} fit "
                f"{_OUTRIGHT}.size={self._outright_limit()}"
            )
            return known
        size = rows.size if known is None or is_filtered(plan) else max(known, rows.size)
        limit = f"{_FILESIZE}={self._settings[_FILESIZE]}"
        fits = size + already <= self._settings[_FILESIZE]
        if self._builder.backend.runs:
            self._builder.backend.count("conditional_tasks")
            verdict = "fit" if fits else "are over"
            self._why.append(f"conditional task: {size:,} bytes{summed} {verdict} {limit}")
        else:
            self._why.append(
                f"conditional task: at run time, a map join if the small side{summed} fits {limit} "
                f"(it is expected to have {size:,} bytes), with a common join as the backup task"
            )
        return size if fits else None

    def _bucket_map_join(self) -> OpenStage | None:
        scans = {side: bucketed_scan(self._plans[side]) for side in _SIDES}
        if not self._settings["hive.optimize.bucketmapjoin"]:
            if all(scans.values()):
                self._why.append("no bucket map join: hive.optimize.bucketmapjoin=false")
            return None
        tables = {side: scan.dataset.definition for side, scan in scans.items() if scan}
        buckets = {side: table.buckets or 1 for side, table in tables.items()}
        places = [bucket_keys(self._plans[side], self._keys[side]) for side in _SIDES]
        buildable = [side for side in _SIDES if not self._spec.preserves(side)]
        if places[0] is None or places[0] != places[1]:
            refusal = "the two sides are not both tables bucketed on the same join keys"
        elif max(buckets.values()) % min(buckets.values()):
            refusal = f"{buckets['left']} and {buckets['right']} buckets are not multiples"
        elif _bucket_hash(self._plans["left"]) != _bucket_hash(self._plans["right"]):
            refusal = "the tables' bucketing versions or key types differ"
        elif not buildable:
            refusal = "a full outer join preserves both sides"
        else:
            build = min(
                buildable, key=lambda side: (side != self._hinted, self._expected_bytes(side))
            )
            modulus = min(buckets.values())
            size = math.ceil((table_bytes(self._plans[build]) or 0) / modulus)
            if build == self._hinted or size <= self._settings[_FILESIZE]:
                return self._join_buckets(build, modulus, size)
            refusal = f"a mapper would load {size:,} bytes, over {_FILESIZE}"
        self._why.append(f"no bucket map join: {refusal}")
        return None

    def _join_buckets(self, build: Side, modulus: int, size: int) -> OpenStage:
        (branch,) = self._open(build).branches
        assert isinstance(branch.source, TableScan)
        splits = self._builder.backend.splits(replace(branch.source, by_bucket=True))
        why = (f"hive.optimize.bucketmapjoin=true, and each mapper loads about {size:,} bytes",)
        join = BucketMapJoin(
            self._spec, build, splits, branch.operators, modulus, branch.source.name, why=why
        )
        return replace(by_bucket(self._open(other(build))).then(join), build_bytes=size)


def _bucket_hash(plan: Plan) -> tuple[int, list[str]]:
    """What decides a key's hash. Strings and varchars, for one, hash differently."""
    table = table_of(plan).dataset.definition  # type: ignore[union-attr]
    return table.bucketing_version, [type_name(table.schema.field(c)) for c in table.bucket_by]
