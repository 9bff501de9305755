"""`compare`: write a table in many layouts, read each back, and recommend one."""

import math
import re
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from colstore import limits
from colstore.advise import forecast
from colstore.advise.baseline import Baseline
from colstore.advise.bench import Bench
from colstore.advise.budget import Budget, Progress
from colstore.advise.candidates import Goal, Layout, Refusal
from colstore.advise.origin import Origin
from colstore.advise.recommend import choose
from colstore.advise.results import Comparison
from colstore.advise.search import Search
from colstore.advise.survey import Survey, survey
from colstore.advise.terminal import size
from colstore.advise.workloads import ScanWorkload, Workload, workloads
from colstore.codecs import parse_compression
from colstore.errors import UnsupportedError, suggestion
from colstore.formats import get_format
from colstore.formats.protocols import Compat
from colstore.table.dataset import Dataset
from colstore.table.names import as_list
from colstore.table.restart import with_timestamp_restart
from colstore.threads import Workers

_FORMATS = ("orc", "parquet", "textfile", "sequencefile")
# Deflate goes by two names; by default each format is shown with the one that is usual for it.
_OTHER_DEFLATE = {"orc": "gzip", "sequencefile": "gzip"}
# Each second of budget buys this much sample, as it lies in memory.
_SAMPLE_BYTES_PER_SECOND, _LEAST_SAMPLE_BYTES = 2_500_000, 4 << 20
_SURVEY_SHARE, _BASELINE_SHARE = 0.15, 0.08
_RATE = re.compile(r"(\d+\.?\d*|\.\d+) *([kmgt]?)(i?)(?:(bit|bps)|b)?(?:/s)?", re.IGNORECASE)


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

    Scans are of your work: `columns` (a list, or several) with `filters` (a condition, or a list
    of them), and `queries`, in which the one table that is not among `tables` is the source.
    `bandwidth`, in bytes a second or as "100MB/s", adds the modelled time on slower storage.

    A large table is sampled so as to finish in about `budget` seconds, and the figures are then
    marked as estimated. With `full`, every layout is measured on all the rows, however long that
    takes. `schema`, `format`, `properties` and `timestamp_unit` are as for `read_table`.
    """
    _check_choice("goal", goal, get_args(Goal))
    _check_choice("compat", compat, get_args(Compat))
    if not 0 < budget < math.inf:
        raise UnsupportedError(f"budget must be a number of seconds above 0, not {budget}")
    layouts, refused = _plain_layouts(formats, codecs, compat)
    origin = Origin(source, schema, format, properties, timestamp_unit, filesystem)
    request = _Request(layouts, refused, goal, _bytes_per_second(bandwidth), full, compat)
    clock, workers = Budget(budget, progress), Workers(threads)

    def attempt(microsecond_columns: frozenset[str]) -> Comparison:
        clock.announce("reading the source")
        opened = replace(origin, microsecond_columns=microsecond_columns)
        dataset = opened.open()
        try:
            work = workloads(dataset, columns, filters, queries, tables or {})
            with tempfile.TemporaryDirectory(prefix="colstore-compare-") as scratch:
                return _compare(request, opened, dataset, work, scratch, clock, workers)
        finally:
            dataset.close()

    return with_timestamp_restart(attempt)


@dataclass(frozen=True)
class _Request:
    layouts: Sequence[Layout]
    refused: Sequence[Refusal]
    goal: Goal
    bandwidth: float | None
    full: bool
    compat: Compat


def _compare(
    request: _Request,
    origin: Origin,
    dataset: Dataset,
    work: Sequence[Workload],
    scratch: str,
    budget: Budget,
    workers: Workers,
) -> Comparison:
    opening = budget.spent
    seen = _survey(dataset, work, budget, request.full, workers)
    baseline = Baseline(origin, dataset, work, workers)
    allowance = budget.seconds * _BASELINE_SHARE
    is_quick = seen.is_complete and (opening + seen.seconds) * len(work) < 2 * allowance
    if request.full or seen.is_whole or is_quick:
        baseline.scan()
    else:
        baseline.estimate(seen, opening, allowance)
    budget.start_phases(request.full)

    bench = Bench(dataset, seen, work, scratch, request.compat, request.bandwidth, workers)
    search = Search(bench, baseline, request.goal, budget)
    search.plain(request.layouts)
    if not search.trials:
        raise UnsupportedError(f"{dataset.name}: {search.refused[0].reason}")
    search.sort_orders()
    search.tune(request.layouts)
    if request.full:
        search.measure_in_full()
    search.confirm()
    search.time_in_turns(at_least=3 if request.full else 1)
    search.weigh_columns()

    candidates = sorted(map(bench.candidate, search.trials.values()), key=lambda each: each.bytes)
    best, ties = choose(candidates, request.goal)
    target = forecast.target_of(best.layout, dataset)
    return Comparison(
        source=dataset.name,
        rows=seen.rows,
        sampled_rows=seen.rows if request.full else seen.pieces.num_rows,
        goal=request.goal,
        workloads=[each.name for each in work],
        baseline=baseline.candidate(request.bandwidth),
        candidates=candidates,
        refused=[*request.refused, *search.refused],
        recommended=best,
        ties=ties,
        target=target,
        phrases=forecast.command(best.layout, origin, dataset, target, request.compat),
        ddl=forecast.ddl(best.layout, dataset, target),
        notes=[*_notes(request, seen), *search.notes],
        seconds=budget.spent,
    )


def _survey(
    dataset: Dataset, work: Sequence[Workload], budget: Budget, full: bool, workers: Workers
) -> Survey:
    room = max(int(budget.seconds * _SAMPLE_BYTES_PER_SECOND), _LEAST_SAMPLE_BYTES)
    # A CSV file is read through just to be opened, and deserves as long again.
    seconds = math.inf if full else max(budget.seconds * _SURVEY_SHARE, budget.spent)
    filters = [each.filter if isinstance(each, ScanWorkload) else None for each in work]
    room = min(room, limits.usable_memory() // 16)
    return survey(dataset, filters, room, time.perf_counter() + seconds, workers)


def _notes(request: _Request, seen: Survey) -> list[str]:
    notes = []
    if request.bandwidth:
        notes.append(f"modelled: the scan time, plus the bytes read at {size(request.bandwidth)}/s")
    if not seen.is_complete:
        notes.append(
            f"there was time to read {seen.rows_seen / seen.rows:.1%} of the source; "
            "sorting all of it may gain more than is shown"
        )
    return notes


def _check_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UnsupportedError(f"unknown {option} {value!r}; {suggestion(str(value), choices)}")


def _plain_layouts(
    formats: Sequence[str] | None, codecs: Sequence[str] | None, compat: Compat
) -> tuple[list[Layout], list[Refusal]]:
    """Each format with each codec, and the pairs that were asked for and cannot be."""
    wanted = [parse_compression(text) for text in as_list(codecs)]
    layouts, refused = [], []
    for format in dict.fromkeys(map(get_format, as_list(formats) or _FORMATS)):
        known = format.codecs(compat)
        usual = [name for name in known if name != _OTHER_DEFLATE.get(format.name, "zlib")]
        for codec in dict.fromkeys(wanted or map(parse_compression, usual)):
            layout = Layout(format.name, str(codec))
            if codec.name in known:
                layouts.append(layout)
            else:
                reason = f"{format.name} takes only {', '.join(known)} under compat {compat}"
                refused.append(Refusal(layout, reason))
    if not layouts:
        raise UnsupportedError(f"{refused[0].layout}: {refused[0].reason}")
    return layouts, refused


def _bytes_per_second(bandwidth: float | str | None) -> float | None:
    if bandwidth is None:
        return None
    rate = 0.0 if isinstance(bandwidth, str) else bandwidth
    if isinstance(bandwidth, str) and (found := _RATE.fullmatch(bandwidth.strip())):
        number, prefix, binary, bits = found.groups()
        power = " kmgt".index(prefix.lower() or " ")
        rate = float(number) * (1024 if binary else 1000) ** power / (8 if bits else 1)
    search.weigh_columns()
    if not 0 < rate < math.inf:
        raise UnsupportedError(f"bandwidth {bandwidth!r} is not a rate such as 100MB/s or 1Gbit/s")
    return rate
