"""Which layouts are tried, in what order, and for how long.

First every format and codec that was asked for. Then sort orders, on each columnar format's usual
codec. Then bloom filters, stronger codecs and other stripe sizes, on the best layout so far.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from colstore.advise.layouts.baseline import Baseline
from colstore.advise.layouts.budget import Budget
from colstore.advise.layouts.candidates import Goal, Refusal, TableLayout
from colstore.advise.layouts.costs import has_known_cost
from colstore.advise.layouts.recommend import choose, choose_by_cost, is_outrun, overruled, score
from colstore.advise.layouts.sort_search import filter_orders, filtered_columns, small_orders
from colstore.advise.layouts.trial import Trial
from colstore.advise.layouts.trials import QUICK_CODECS, TrialRunner, seconds_of
from colstore.errors import LimitError, SchemaError, UnsupportedError
from colstore.formats.registry import get_format, is_columnar

# The share of the budget by which each phase ends. The rest is slack for a step that overruns.
PLAIN, LATE, ORDERS, SORTED, TUNED, TIMED, LAST = 0.2, 0.27, 0.45, 0.52, 0.62, 0.68, 0.78
# However late it is, a plain layout and a sorted one get these shares of the budget.
_LEAST_SHARE, _LEAST_SORTED_SHARE = 0.005, 0.03
_LEAST_SECONDS = 0.5

_ESCAPING = (("escape.delim", "\\"), ("serialization.escape.crlf", "true"))
_LEVELS: dict[Goal, dict[str, tuple[int, ...]]] = {
    "size": {"zstd": (9, 19), "zlib": (9,), "gzip": (9,)},
    "balanced": {"zstd": (1, 9)},
    "scan": {"zstd": (1,), "lz4": (9,)},
}
_BLOCK_BYTES = (4 << 20, 16 << 20, 512 << 20)
_ROUNDS, _CONTENDERS_ROUNDS, _APPEALS, _WRITES = 3, 5, 10, 3
# A layout that scores within this multiple of the best is a contender.
_CONTENDING = 1.3
# No other codec brings a format that scores this many times the best back into contention.
_HOPELESS = 3
_SCRATCH_BYTES, _FEWEST_FILES = 2 << 30, 3


def _urgency(layout: TableLayout) -> tuple[bool, bool, float]:
    """The likeliest winners go first, and quick codecs before slow ones, which they leave time."""
    ranks = {name: rank for rank, name in enumerate(QUICK_CODECS)} | {"bzip2": math.inf}
    rank = ranks.get(layout.compression, len(ranks))
    return rank > 0, not is_columnar(layout.format), rank


class Search:
    """Call the phases in the order given here; `trials` holds what they measured."""

    def __init__(self, runner: TrialRunner, baseline: Baseline, goal: Goal, budget: Budget) -> None:
        self._runner, self._baseline, self._goal, self._budget = runner, baseline, goal, budget
        self.trials: dict[TableLayout, Trial] = {}
        self.refused: list[Refusal] = []
        self.notes: list[str] = []
        self._needed: dict[str, tuple[tuple[str, str], ...]] = {}
        """The properties without which a format cannot hold the table."""
        self._put_off: list[TableLayout] = []
        self._for_show: list[TableLayout] = []
        """Those that cannot be recommended, so that the clock may decide whether they are tried."""

    def plain(self, layouts: Sequence[TableLayout], must_finish: bool) -> None:
        """Each format gets a codec. Unless all must, what is late waits for `catch_up`."""
        waiting = sorted(layouts, key=_urgency)
        for done, layout in enumerate(waiting):
            alike = [t for t in self.trials.values() if t.layout.format == layout.format]
            if alike and not must_finish and self._cannot_win(layout, alike):
                self._for_show.append(layout)
            elif must_finish or not alike or self._has_time(layout, LATE):
                share = self._budget.left(PLAIN) / (len(waiting) - done)
                self._try_within(layout, max(share, self._budget.whole * _LEAST_SHARE))
            else:
                self._put_off.append(layout)

    def _cannot_win(self, layout: TableLayout, alike: Sequence[Trial]) -> bool:
        is_hopeless = min(map(self._score, alike)) > _HOPELESS * self._score(self._best())
        return is_hopeless or layout.compression in self._runner.request.unrecommended

    def sort_orders(self) -> None:
        formats = {layout.format for layout in self.trials}
        starts = [self._usual(name) for name in sorted(formats) if is_columnar(name)]
        starts = sorted(starts or [self._best()], key=lambda trial: trial.bytes)
        orders = filter_orders(self._runner)
        self._budget.announce("searching for a sort order")
        # Many orders are written, so the codec must be quick as well as good.
        alike = (t for t in self._usable() if t.layout.format == starts[0].layout.format)
        quick = (trial for trial in alike if trial.layout.compression in QUICK_CODECS)
        probe = min(quick, key=lambda trial: trial.bytes, default=starts[0])
        first = orders[0] if orders and self._goal != "size" else ()
        try:
            smaller, is_done = small_orders(self._runner, probe, first, self._budget, ORDERS)
        except (SchemaError, UnsupportedError):  # A sorted sample has rows that the first lacked.
            smaller, is_done = [], True
        if not is_done:
            self.notes.append(
                "the search for a sort order was cut short; --budget gives it more time"
            )
        orders = list(dict.fromkeys([*orders, *smaller]))
        self._budget.announce("sampling the sorted table")
        self._runner.samples.prepare(orders)
        layouts = [replace(start.layout, sort_by=order) for start in starts for order in orders]
        for done, layout in enumerate(layouts):
            if done < len(orders) or self._has_time(layout, SORTED):
                share = self._budget.left(TUNED) / len(layouts)
                self._try_within(layout, max(share, self._budget.whole * _LEAST_SORTED_SHARE))

    def tune(self, codecs: Sequence[TableLayout]) -> None:
        """`codecs` are the plain layouts, whose codecs may be used."""
        if blooms := tuple(filtered_columns(self._runner, by_equality=True)):
            for start in dict.fromkeys([self._best(), self._best(in_order=True)]):
                if is_columnar(start.layout.format):
                    self._try_in_time(replace(start.layout, bloom_filters=blooms), may_fail=True)
        best = self._best()
        if self._goal == "size":
            self._search_encodings(best.layout, codecs)
        for compression in self._compressions(best.layout.format, codecs):
            self._try_in_time(replace(best.layout, compression=compression))
        self._block_sizes(best)

    def measure_in_full(self) -> None:
        """Replace every estimate with a measurement."""
        for layout, trial in list(self.trials.items()):
            if trial.scale != 1:
                self._runner.remove(self.trials.pop(layout).path)
                self._try(layout, None)

    def confirm(self) -> None:
        """Where the table is in memory, measure the best estimates for real as time allows."""
        if not self._runner.sample.is_whole:
            return
        for trial in sorted(self.trials.values(), key=self._score):
            cost = self._runner.trial_cost(trial.layout, self._runner.sample.rows)
            is_planned = trial.scale != 1 and cost < self._budget.left(TUNED)
            if is_planned and self._budget.fit(cost) == cost:
                self._runner.remove(self.trials.pop(trial.layout).path)
                self._try(trial.layout, None)

    def time_in_turns(self, at_least: int) -> None:
        """Repeat the timings round by round, so that a slow moment falls on all alike."""
        kept = sorted((t for t in self.trials.values() if t.path is not None), key=self._score)
        for number in range(2, _CONTENDERS_ROUNDS + 1):
            kept = kept if number <= _ROUNDS else self._contenders(kept)
            self._budget.announce(f"timing the scans, round {number}")
            # When time is short, a round gets half of it, for those that are likeliest to win.
            left = math.inf if number <= at_least else self._budget.left_by_clock(TIMED) / 2
            if self._baseline.runs and seconds_of(self._baseline.runs[-1]) < left / 2:
                self._baseline.scan()
            for trial in kept:
                left -= seconds_of(trial.runs[-1])
                if left > 0:
                    self._runner.scan(trial)
        self._time_overruled()
        self._budget.announce("timing the writes")
        for trial in kept * (_WRITES - 1):
            if trial.rows is not None and 2 * trial.writes[-1] < self._budget.left_by_clock(TUNED):
                self._runner.rewrite(trial)

    def _time_overruled(self) -> None:
        """A busy moment must not change the advice, so what timings rule out is timed again.

        Nor must a quiet one, so the layouts that outran it are timed afresh beside it.
        """
        retimed: set[TableLayout] = set()
        for _ in range(_APPEALS):
            candidates = list(map(self._runner.candidate, self.trials.values()))
            for slow in overruled(candidates, self._goal):
                self._scan_in_time(self.trials[slow.layout])
                for rival in candidates:
                    if rival.layout not in retimed and is_outrun(slow, rival, self._goal):
                        retimed.add(rival.layout)
                        trial = self.trials[rival.layout]
                        if self._scan_in_time(trial) and self._scan_in_time(trial):
                            del trial.runs[:-2]

    def _scan_in_time(self, trial: Trial) -> bool:
        if trial.path is None or seconds_of(trial.runs[-1]) >= self._budget.left_by_clock(1):
            return False
        self._runner.scan(trial)
        return True

    def weigh_columns(self) -> None:
        """Find where the bytes go in the best layout, and in an unsorted one of each format."""
        self._budget.announce("weighing the columns")

        def preference(trial: Trial) -> tuple[bool, float]:
            # Once rows are compressed together, no column has a size of its own.
            layout = trial.layout
            return is_columnar(layout.format) or layout.compression == "none", -trial.bytes

        ranked = sorted(self._usable(), key=preference)
        shown = {t.layout.format: t for t in ranked if t.path and not t.layout.sort_by}
        best, _ = choose(list(map(self._runner.candidate, self.trials.values())), self._goal)
        self._runner.weigh_columns(self.trials[best.layout])
        for trial in shown.values():
            if self._budget.left_by_clock(LAST) > seconds_of(trial.runs[0]):
                self._runner.weigh_columns(trial)

    def catch_up(self) -> None:
        """Try the plain layouts that were put off."""
        for layout in self._put_off:
            if self._has_time(layout, LAST):
                self._try(layout, self._budget.whole * _LEAST_SHARE)
        for done, layout in enumerate(self._for_show):
            left = self._budget.left_by_clock(TIMED) / self._budget.slowness
            if left > self._runner.least_cost(layout):
                self._try(
                    layout, min(left / 2, self._budget.whole * PLAIN) / (len(self._for_show) - done)
                )
        tried = {layout.name for layout in (*self.trials, *(each.layout for each in self.refused))}
        skipped = sum(layout.name not in tried for layout in (*self._put_off, *self._for_show))
        if skipped:
            self.notes.append(
                f"--budget left no time for {skipped} of the formats' codecs; "
                "those in --codecs are always tried"
            )

    def _contenders(self, trials: Sequence[Trial]) -> list[Trial]:
        limit = _CONTENDING * self._score(self._best())
        return [trial for trial in trials if self._score(trial) <= limit]

    def _usable(self) -> list[Trial]:
        return [t for t in self.trials.values() if not self._runner.candidate(t).needs_library]

    def _score(self, trial: Trial) -> float:
        return score(self._runner.candidate(trial), self._goal)

    def _best(self, format: str | None = None, in_order: bool = False) -> Trial:
        found = [
            self._runner.candidate(trial)
            for layout, trial in self.trials.items()
            if format in (None, layout.format) and not (in_order and layout.sort_by)
        ]
        if self._goal != "size":  # A plug-in's speed is a guess, which must not steer the search.
            found = [each for each in found if has_known_cost(each.layout)] or found
        return self.trials[choose_by_cost(found, self._goal)[0].layout]

    def _usual(self, format: str) -> Trial:
        """The format with its default codec, if that was tried."""
        usual = TableLayout(format, get_format(format).default_compression)
        return self.trials.get(usual) or self._best(format)

    def _try(
        self, layout: TableLayout, seconds: float | None, may_fail: bool = False
    ) -> Trial | None:
        """Measure the layout within about `seconds`, or else in full; or note why it cannot be."""
        if not layout.properties:
            layout = replace(layout, properties=self._needed.get(layout.format, ()))
        if layout in self.trials:
            return None
        self._budget.announce(f"writing {layout}")
        try:
            if seconds is None:
                trial = self._runner.attempt_in_full(layout)
            else:
                trial = self._runner.attempt(layout, seconds)
        except (SchemaError, UnsupportedError, LimitError) as error:
            if _ESCAPING[0][0] in str(error) and not layout.properties:
                self._needed[layout.format] = _ESCAPING
                return self._try(layout, seconds)
            if not may_fail:
                self.refused.append(Refusal(layout, self._runner.explain(error)))
            return None
        self.trials[layout] = trial
        rows = self._runner.sample.rows if trial.rows is None else trial.rows.num_rows
        self._budget.charge(self._runner.trial_cost(layout, rows))
        self._free_disk()
        return trial

    def _try_within(
        self, layout: TableLayout, seconds: float, may_fail: bool = False
    ) -> Trial | None:
        """On fewer rows than `seconds` would buy, if the search is running late."""
        cost = min(seconds, self._runner.trial_cost(layout, self._runner.sample.runs.num_rows))
        if (fitting := self._budget.fit(cost)) < cost:
            seconds = max(fitting, self._runner.least_cost(layout))
        return self._try(layout, seconds, may_fail)

    def _try_in_time(self, layout: TableLayout, may_fail: bool = False) -> Trial | None:
        if not self._has_time(layout, TUNED):
            return None
        return self._try_within(layout, self._budget.left(TUNED) * 0.7, may_fail)

    def _has_time(self, layout: TableLayout, phase: float) -> bool:
        return self._budget.left(phase) > self._runner.least_cost(layout)

    def _free_disk(self) -> None:
        kept = [trial for trial in self.trials.values() if trial.path is not None]
        while sum(t.stored_bytes for t in kept) > _SCRATCH_BYTES and len(kept) > _FEWEST_FILES:
            worst = max(kept, key=self._score)
            self._runner.remove(worst.path)
            worst.path = None
            kept.remove(worst)

    def _compressions(self, format: str, codecs: Sequence[TableLayout]) -> Iterator[str]:
        """The format's best few codecs, and other levels of those that were given none."""
        plain = [t for t in self._usable() if t.layout in codecs and t.layout.format == format]
        names = [trial.layout.compression for trial in sorted(plain, key=self._score)[:3]]
        levels = _LEVELS[self._goal]
        for name in sorted(names, key=lambda name: name != "zstd"):
            yield name
            yield from (f"{name}:{level}" for level in levels.get(name, ()))

    def _search_encodings(self, best: TableLayout, codecs: Sequence[TableLayout]) -> None:
        """Where a format's writer can try every encoding, have it do so at the strongest level."""
        for name in dict.fromkeys(layout.format for layout in codecs):
            key = get_format(name).search_property
            if key and (found := list(self._compressions(name, codecs))):
                strongest = [each for each in found if each.partition(":")[0] == found[0]] or found
                layout = TableLayout(name, strongest[-1], best.sort_by, (), ((key, "true"),))
                self._try_within(
                    layout, max(self._budget.left(TUNED) * 0.7, _LEAST_SECONDS), may_fail=True
                )

    def _block_sizes(self, start: Trial) -> None:
        """Smaller stripes or row groups, and a larger one if the sample fills more than one."""
        key = get_format(start.layout.format).block_size_property
        if key is None or start.path is None:
            return
        blocks = self._runner.blocks(start)
        for size in _BLOCK_BYTES:
            trial = self._try_in_time(replace(start.layout, properties=((key, str(size)),)))
            if trial is None or trial.path is None:
                continue
            if trial.scale != start.scale or self._runner.blocks(trial) == blocks:
                self._runner.remove(self.trials.pop(trial.layout).path)  # It tells nothing new.
                return
