"""`compare_settings`: one query under every combination of some settings."""

import itertools
import math
import statistics
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from colstore import limits
from colstore.advise.layouts.budget import Budget, Progress
from colstore.advise.layouts.trial import scan_cost
from colstore.advise.layouts.workloads import Run, parse_query, unknown_table
from colstore.advise.same_rows import canonical, same_rows
from colstore.advise.variants import SettingsComparison, Variant
from colstore.errors import QueryError
from colstore.formats.registry import all_formats
from colstore.plan.settings import Settings
from colstore.sql.origin import Origin
from colstore.sql.result import Result
from colstore.sql.session import Session, connect
from colstore.types.timestamps import Timestamps

_ROUNDS, _MOST_COMBINATIONS = 5, 256
_STORED = "compared_rows"


def compare_settings(
    query: str,
    vary: Mapping[str, Sequence[object]],
    source: Any = None,
    *,
    tables: Mapping[str, Any] | None = None,
    settings: Mapping[str, object] | None = None,
    budget: float = 30,
    progress: Progress | None = None,
    **read_options: Any,
) -> SettingsComparison:
    """Run a SELECT under each combination of the values in `vary`, and check that the rows agree.

    The query reads `tables` by their names, and `source` under any one other name. `settings` hold
    for every run. Each combination runs once, and then again in turns while `budget` seconds
    allow. `read_options` are `read_table`'s, for `source`.
    """
    if (tree := parse_query(query)) is None:
        raise QueryError(
            "settings are compared on one SELECT; fixed ones go in --hiveconf (settings=)"
        )
    choices = {key: [_as_text(value) for value in _listed(values)] for key, values in vary.items()}
    if not choices or not all(choices.values()):
        raise QueryError("give each setting to vary at least one value")
    limits.check(
        "the number of combinations", math.prod(map(len, choices.values())), _MOST_COMBINATIONS
    )
    combinations = [
        dict(zip(choices, each, strict=True)) for each in itertools.product(*choices.values())
    ]
    fixed = {key: _as_text(value) for key, value in (settings or {}).items()}
    applied = [_settings(fixed | combination) for combination in combinations]
    storage = _storage_clause(fixed | choices)
    origins = {name: Origin(each) for name, each in (tables or {}).items()}
    if source is not None:
        timestamps = Timestamps(read_options.pop("timestamp_unit", None))
        origins[unknown_table(tree, origins)] = Origin(
            source, timestamps=timestamps, **read_options
        )
    with connect() as session:
        for name, origin in origins.items():
            session.register(name, origin.source, **origin.options)
        runner = _Runner(session, query, storage)
        return SettingsComparison(
            query, runner.run(combinations, applied, Budget(budget, progress))
        )


def _listed(values: Sequence[object]) -> Sequence[object]:
    return values.split(",") if isinstance(values, str) else values


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value).strip()


def _settings(values: Mapping[str, str]) -> Settings:
    settings = Settings()
    for key, value in values.items():
        settings = settings.with_value(key, value)
    return settings


@dataclass(frozen=True)
class _Runner:
    session: Session
    query: str
    storage: str | None

    def run(
        self, combinations: Sequence[Mapping[str, str]], applied: Sequence[Settings], budget: Budget
    ) -> list[Variant]:
        variants, expected = [], None
        for number, (combination, settings) in enumerate(zip(combinations, applied, strict=True)):
            budget.announce(f"combination {number + 1} of {len(combinations)}")
            seconds, result = self._once(settings)
            stored = (
                result if self.storage is None else self.session.sql(f"SELECT * FROM {_STORED}")
            )
            rows = canonical(stored.to_table())
            expected = rows if expected is None else expected
            agree = same_rows(rows, expected)
            variants.append(_variant(combination, settings, seconds, result, len(rows), agree))
        times = [[variant.seconds] for variant in variants]
        while len(times[0]) < _ROUNDS and sum(each[-1] for each in times) < budget.left_by_clock(1):
            budget.announce(f"timing, round {len(times[0]) + 1}")
            for taken, settings in zip(times, applied, strict=True):
                taken.append(self._once(settings)[0])
        costs = (scan_cost([Run(seconds, 0, 0) for seconds in taken]) for taken in times)
        return [
            replace(variant, seconds=cost.seconds, noise_seconds=cost.noise_seconds)
            for variant, cost in zip(variants, costs, strict=True)
        ]

    def _once(self, settings: Settings) -> tuple[float, Result]:
        self.session.settings = settings
        statement = self.query
        if self.storage is not None:
            self.session.sql(f"DROP TABLE IF EXISTS {_STORED}")
            statement = f"CREATE TABLE {_STORED} {self.storage} AS\n{self.query}"
        started = time.perf_counter()
        result = self.session.sql(statement)
        return time.perf_counter() - started, result


def _variant(
    values: Mapping[str, str],
    settings: Settings,
    seconds: float,
    result: Result,
    rows: int,
    agree: bool,
) -> Variant:
    loads = [stage.reducer_rows for stage in result.stages if any(stage.reducer_rows)]
    busiest = max(loads, key=max, default=[0])
    return Variant(
        values,
        seconds,
        noise_seconds=0,
        shuffle_bytes=result.counters["shuffle_bytes"],
        intermediate_bytes=result.counters["intermediate_bytes"],
        output_bytes=result.counters["output_bytes"],
        busiest_reducer_rows=max(busiest),
        imbalance=max(busiest) / statistics.mean(busiest) if loads else None,
        rows=rows,
        rows_agree=agree,
        notices=list(dict.fromkeys([*settings.notices(), *result.notices])),
        plan=result.plan,
    )


def _storage_clause(settings: Collection[str]) -> str | None:
    """A setting for final output needs some: how to store the rows so that it has its effect."""
    if "hive.default.fileformat" in settings:
        return ""
    for format in all_formats():
        own = {*format.compression_settings, *format.properties}
        if any(name in own and not name.startswith("colstore.") for name in settings):
            return f"STORED AS {format.name.upper()}"
    switches = "fileoutputformat.compress", "hive.exec.compress.output"
    return "" if any(part in name for part in switches for name in settings) else None
