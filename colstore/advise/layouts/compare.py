"""`compare`: write a table in many layouts, read each back, and recommend one."""

import math
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

from colstore import limits
from colstore.advise.layouts import commands
from colstore.advise.layouts.baseline import Baseline
from colstore.advise.layouts.budget import Budget, Progress
from colstore.advise.layouts.candidates import Goal
from colstore.advise.layouts.costs import NANOSECOND
from colstore.advise.layouts.recommend import choose
from colstore.advise.layouts.request import Request, read_request
from colstore.advise.layouts.results import Comparison
from colstore.advise.layouts.search import Search
from colstore.advise.layouts.table_sample import TableSample, take_sample
from colstore.advise.layouts.trials import TrialRunner
from colstore.advise.layouts.workloads import ScanWorkload, Workload, workloads
from colstore.errors import UnsupportedError
from colstore.formats.protocols import Compat
from colstore.formats.registry import get_format, infers_types
from colstore.render.terminal import size
from colstore.sql.origin import Origin
from colstore.table.read.dataset import Dataset
from colstore.table.read.restart import with_timestamp_restart
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps

# Each second of budget buys this much sample, as it lies in memory.
_SAMPLE_BYTES_PER_SECOND, _LEAST_SAMPLE_BYTES = 2_500_000, 4 << 20
_SAMPLE_SHARE, _BASELINE_SHARE = 0.15, 0.08


def compare(
    source: Any,
    *,
    formats: Sequence[str] | None = None,
    codecs: Sequence[str] | None = None,
    columns: Sequence[str] | Sequence[Sequence[str]] | None = None,
    filters: Any = None,
    queries: str | Sequence[str] | None = None,
    tables: Mapping[str, Any] | None = None,
    goal: Goal = "balanced",
    bandwidth: float | str | None = None,
    budget: float = 30,
    full: bool = False,
    keep_order: bool = False,
    compat: Compat = "standard",
    schema: Any = None,
    format: str | None = None,
    properties: Mapping[str, str] | None = None,
    timestamp_unit: str | None = None,
    filesystem: Any = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Find how best to store `source` for a goal: "size", "scan" or "balanced".

    Every one of `formats` is written with every one of `codecs`, and read back. Then sort orders,
    codec levels, stripe sizes and bloom filters are searched. The source is never changed.
    With `keep_order`, no sort order is tried.

    Scans are of your work: `columns` (a list, or several) with `filters` (a condition, or a list
    of them), and `queries`, in which the one table that is not among `tables` is the source.
    `bandwidth`, in bytes a second or as "100MB/s", adds the modelled time on slower storage.

    A large table is sampled so as to finish in about `budget` seconds, and the figures are then
    marked as estimated. With `full`, every layout is measured on all the rows, however long that
    takes. `schema`, `format`, `properties` and `timestamp_unit` are as for `read_table`.
    """
    if not 0 < budget < math.inf:
        raise UnsupportedError(f"budget must be a number of seconds above 0, not {budget}")
    request = read_request(formats, codecs, goal, bandwidth, full, keep_order, compat)
    workers = Workers(threads)
    clock = Budget(budget, progress, is_serial=workers.threads == 1)

    def attempt(timestamps: Timestamps) -> Comparison:
        clock.announce("reading the source")
        opened = Origin(source, schema, format, properties, timestamps, filesystem)
        with closing(opened.open_on(workers)) as dataset:
            work = workloads(dataset, columns, filters, queries, tables or {})
            with tempfile.TemporaryDirectory(prefix="colstore-compare-") as scratch:
                return _compare(request, opened, dataset, work, scratch, clock, workers)

    return with_timestamp_restart(attempt, timestamp_unit)


def _compare(
    request: Request,
    origin: Origin,
    dataset: Dataset,
    work: Sequence[Workload],
    scratch: str,
    budget: Budget,
    workers: Workers,
) -> Comparison:
    opening, opening_cost = budget.spent, _opening_cost(dataset)
    seen = _take_sample(dataset, work, budget, opening_cost, request.full, workers)
    baseline = Baseline(origin, dataset, work, workers)
    allowance = budget.seconds * _BASELINE_SHARE
    scanning = (opening_cost + baseline.whole_cost(seen)) * len(work)
    if request.full or seen.is_whole or (seen.is_complete and scanning < 2 * allowance):
        baseline.scan()
    else:
        baseline.estimate(seen, opening, allowance)
    merged = baseline.merged(allowance)
    reading = opening_cost + seen.cost + min(scanning, 2 * allowance) + allowance * bool(merged)
    budget.start_phases(reading, request.full)

    runner = TrialRunner(dataset, seen, work, scratch, request, workers)
    search = Search(runner, baseline, request.goal, budget)
    search.plain(request.layouts, must_finish=request.full or request.names_codecs)
    if search.trials:
        if not request.keep_order:
            search.sort_orders()
        search.tune(request.layouts)
    if request.full:  # This may meet a value that the sample lacked, and that no layout holds.
        search.measure_in_full()
    if not search.trials:
        raise UnsupportedError(f"{dataset.name}: {search.refused[0].reason}")
    search.confirm()
    search.catch_up()
    search.time_in_turns(at_least=3 if request.full else 1)
    search.weigh_columns()

    candidates = sorted(map(runner.candidate, search.trials.values()), key=lambda each: each.bytes)
    best, ties = choose(candidates, request.goal)
    target = commands.target_of(best.layout, dataset)
    return Comparison(
        source=dataset.name,
        rows=seen.rows,
        files=len(dataset.files),
        merged=merged,
        sampled_rows=seen.rows if request.full else seen.runs.num_rows,
        goal=request.goal,
        workloads=[each.name for each in work],
        baseline=baseline.candidate(seen, runner.encoded_shares, request.bandwidth),
        candidates=candidates,
        refused=[*request.refused, *search.refused],
        recommended=best,
        ties=ties,
        target=target,
        phrases=commands.command(best.layout, origin, dataset, target, request.compat),
        ddl=commands.ddl(best.layout, dataset, target, request.compat),
        compat=request.compat,
        notes=[*_notes(request, seen, budget), *search.notes],
        seconds=budget.spent,
    )


def _opening_cost(dataset: Dataset) -> float:
    """A CSV file is read through just to be opened."""
    format = dataset.definition.format
    if format is None or not infers_types(format) or dataset.opener.settings.schema is not None:
        return 0
    return dataset.stored_bytes * get_format(format).nanoseconds_to_read * NANOSECOND


def _take_sample(
    dataset: Dataset,
    work: Sequence[Workload],
    budget: Budget,
    opening_cost: float,
    full: bool,
    workers: Workers,
) -> TableSample:
    room = max(int(budget.seconds * _SAMPLE_BYTES_PER_SECOND), _LEAST_SAMPLE_BYTES)
    seconds = max(budget.seconds * _SAMPLE_SHARE / budget.slowness, opening_cost)
    filters = [each.filter if isinstance(each, ScanWorkload) else None for each in work]
    room = min(room, limits.usable_memory() // 16)
    return take_sample(dataset, filters, room, math.inf if full else seconds, workers)


def _notes(request: Request, seen: TableSample, budget: Budget) -> list[str]:
    notes = []
    if budget.was_overrun:
        notes.append(
            "the search ran far slower than planned and was cut short, so another run may advise "
            "otherwise; --budget gives it more time"
        )
    if request.bandwidth:
        notes.append(f"modelled: the scan time, plus the bytes read at {size(request.bandwidth)}/s")
    if not seen.is_complete:
        notes.append(
            f"there was time to read {seen.rows_seen / seen.rows:.1%} of the source; "
            "sorting all of it may gain more than is shown"
        )
    return notes
