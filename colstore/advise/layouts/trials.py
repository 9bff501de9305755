"""Writes layouts to a scratch folder, reads them back, and gives their costs."""

import itertools
import math
import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow as pa

from colstore.advise.layouts import lookups
from colstore.advise.layouts.candidates import Candidate, ScanCost, TableLayout
from colstore.advise.layouts.commands import file_name, is_splittable, spec_of
from colstore.advise.layouts.costs import Volume, scan_cost_of, workload_cost, write_cost
from colstore.advise.layouts.request import Request
from colstore.advise.layouts.samples import Samples
from colstore.advise.layouts.table_sample import TableSample
from colstore.advise.layouts.trial import Prices, Trial, scan_cost
from colstore.advise.layouts.workloads import Run, ScanWorkload, Workload, demands
from colstore.arrow.rows import take_rows
from colstore.arrow.vectors import array_of
from colstore.formats.registry import is_columnar
from colstore.io import ScanStats, files, locate
from colstore.sql.origin import Origin
from colstore.table.read.dataset import Dataset
from colstore.table.read.scan import Scan
from colstore.table.tools.inspect import inspect
from colstore.table.write.output import write
from colstore.threads import Workers

# A slow layout is tried on as little as this fraction of the sample.
_MOST_THINNING = 32
# A sample under this size is quick in any codec.
_SMALL_BYTES = 1 << 20
# With less in each, the time goes on the columns, and a part of the rows would save none.
_SMALL_COLUMN_BYTES = 16 << 10
_TOKEN_ROWS = 100
# A trial is written once and scanned about this often.
_SCANS = 2
# Every format takes the last.
QUICK_CODECS = ("zstd", "none", "lz4", "snappy")
_QUICK = QUICK_CODECS[-1]


def seconds_of(runs: Sequence[Run]) -> float:
    return sum(run.seconds for run in runs)


class TrialRunner:
    """Makes trials for one table, from its sample."""

    def __init__(
        self,
        dataset: Dataset,
        sample: TableSample,
        workloads: Sequence[Workload],
        scratch: str,
        request: Request,
        workers: Workers,
    ) -> None:
        self.dataset, self.sample = dataset, sample
        self.workloads, self.workers = workloads, workers
        self.samples = Samples(sample, dataset.definition.partition_by, workers)
        self._scratch, self.request = scratch, request
        small = min(len(dataset.schema) * _SMALL_COLUMN_BYTES, 16 * _SMALL_BYTES)
        self._is_small = sample.runs.nbytes < max(small, _SMALL_BYTES)
        self._numbers = itertools.count()
        self._demands = demands(workloads, sample)
        folders = len({file.folder for file in dataset.files}) or 1
        self._files = folders * (dataset.definition.buckets or 1)
        self._densities: dict[str, float] = {}
        """For each format, the stored bytes over the raw ones in its first trial."""
        self.encoded_shares: dict[str, float] = {}
        """Likewise in its first trial with no codec."""
        self._fixed: dict[str, dict[int, float]] = {}
        self._known_row_bytes: dict[tuple[TableLayout, int], float] = {}
        self._pruned: set[tuple[str, tuple[str, ...], int]] = set()
        """Each format, order and workload in which statistics were seen to find the matches."""
        self._trials: dict[TableLayout, Trial] = {}

    def size(self, layout: TableLayout, rows: pa.Table, workers: Workers) -> int:
        """The bytes that the rows take in that layout."""
        path, size, _ = self._write(layout, [rows], workers)
        self.remove(path)
        return size

    def _volume(self, layout: TableLayout, rows: int) -> Volume:
        raw = rows * self.sample.row_bytes
        stored = raw * self._densities.get(layout.format, 0)
        return Volume(raw, stored, len(self.dataset.schema), min(self._files, rows or 1))

    def write_cost(self, layout: TableLayout, rows: int) -> float:
        return write_cost(layout, self._volume(layout, rows))

    def trial_cost(self, layout: TableLayout, rows: int) -> float:
        """The cost model's seconds for a trial of so many rows."""
        scans = _SCANS * len(self.workloads) * scan_cost_of(layout, self._volume(layout, rows))
        return self.write_cost(layout, rows) + scans

    def least_cost(self, layout: TableLayout) -> float:
        rows = self.sample.runs.num_rows
        return self.trial_cost(layout, rows if self._is_small else rows // _MOST_THINNING)

    def attempt(self, layout: TableLayout, seconds: float) -> Trial:
        """Write and read as much of the sample as about `seconds` of the cost model's allow."""
        excess = self.trial_cost(layout, self.sample.runs.num_rows) / seconds * (not self._is_small)
        thinning = min(2 ** round(math.log2(excess)), _MOST_THINNING) if excess > 1 else 1
        rows = self.samples.rows(layout.sort_by, thinning)
        scale = size_scale = self.sample.rows / rows.num_rows if rows.num_rows else 1
        if thinning > 1 and is_columnar(layout.format):
            # Dictionaries and footers weigh more in fewer rows; a quick codec shows how much.
            quick = replace(
                layout, compression=_QUICK if self.request.compat == "legacy" else "zstd"
            )
            size_scale *= self._row_bytes(quick, 1) / self._row_bytes(quick, thinning)
        trial = self._trial(layout, rows, scale, size_scale)
        if thinning == 1:
            self._known_row_bytes[layout, 1] = trial.stored_bytes / max(rows.num_rows, 1)
        return trial

    def _row_bytes(self, layout: TableLayout, thinning: int) -> float:
        if (layout, thinning) not in self._known_row_bytes:
            rows = self.samples.rows(layout.sort_by, thinning)
            size = self.size(layout, rows, self.workers)
            self._known_row_bytes[layout, thinning] = size / rows.num_rows
        return self._known_row_bytes[layout, thinning]

    def attempt_in_full(self, layout: TableLayout) -> Trial:
        """Write and read the whole table."""
        return self._trial(layout, self.sample.runs if self.sample.is_whole else None, 1, 1)

    def _trial(self, layout: TableLayout, rows: pa.Table | None, scale: float, by: float) -> Trial:
        tables = Scan(self.dataset, workers=self.workers).tables() if rows is None else [rows]
        path, size, seconds = self._write(layout, tables, self.workers)
        trial = Trial(layout, rows, path, size, scale, size * by, [seconds])
        self.scan(trial)
        raw = self.sample.rows * self.sample.row_bytes
        self._densities.setdefault(layout.format, trial.bytes / max(raw, 1))
        if layout.compression == "none":
            self.encoded_shares.setdefault(layout.format, trial.bytes / max(raw, 1))
        self._trials[layout] = trial
        if rows is not None and scale != 1 and layout.format not in self._fixed:
            self._fixed[layout.format] = self._fixed_seconds(layout, rows)
        for index, workload in enumerate(self.workloads):
            if scale != 1 and isinstance(workload, ScanWorkload) and workload.filter is not None:
                self._price(trial, index, workload)
        return trial

    def _price(self, trial: Trial, index: int, workload: ScanWorkload) -> None:
        def scan(columns: Sequence[str] | None) -> Run:
            return ScanWorkload("", columns, None).run(Origin(trial.path), self.workers)

        layout, tested = trial.layout, workload.tested
        if is_columnar(layout.format):
            prices = Prices(scan(workload.columns and [*workload.columns, *tested]), scan(tested))
        elif self.dataset.is_table:  # Text skips only partitions and buckets.
            prices = Prices(*[scan(workload.columns)] * 2)
        else:
            return
        trial.prices[index] = prices
        if not layout.bloom_filters and lookups.is_pruned(trial.runs[0][index], prices):
            self._pruned.add((layout.format, layout.sort_by, index))

    def _fixed_seconds(self, layout: TableLayout, rows: pa.Table) -> dict[int, float]:
        """What each workload takes on a file of next to no rows."""
        # From all over the sample, or a query's filter would leave its later steps nothing to do.
        spread = np.arange(0, rows.num_rows, rows.num_rows // _TOKEN_ROWS + 1)
        few = take_rows(rows, array_of(spread), self.workers)
        path, _, _ = self._write(layout, [few], self.workers)
        seconds = {
            index: min(workload.run(Origin(path), self.workers).seconds for _ in range(2))
            for index, workload in enumerate(self.workloads)
        }
        self.remove(path)
        return seconds

    def scan(self, trial: Trial) -> None:
        """Time every workload once more."""
        origin = Origin(trial.path)
        trial.runs.append([workload.run(origin, self.workers) for workload in self.workloads])

    def weigh_columns(self, trial: Trial) -> None:
        """Fill in the trial's `column_bytes`, if its file is still there."""
        if trial.path is not None and not trial.column_bytes:
            growth = trial.bytes / max(trial.stored_bytes, 1)
            with closing(Origin(trial.path).open_on(self.workers)) as written:
                columns = inspect(written).columns
            trial.column_bytes = {each.name: round(each.stored_bytes * growth) for each in columns}

    def blocks(self, trial: Trial) -> int:
        """How many stripes or row groups the trial wrote."""
        with closing(Origin(trial.path).open_on(self.workers)) as written:
            tasks = written.tasks(None, None, ScanStats())
            return sum(len(task.chosen.splits if task.chosen else task.files) for task in tasks)

    def rewrite(self, trial: Trial) -> None:
        """Time the write once more."""
        path, _, seconds = self._write(trial.layout, [trial.rows], self.workers)
        self.remove(path)
        trial.writes.append(seconds)

    def _write(
        self, layout: TableLayout, tables: Iterable[pa.Table], workers: Workers
    ) -> tuple[str, int, float]:
        # A folder of its own also takes the definition file that text leaves beside it.
        folder = os.path.join(self._scratch, str(next(self._numbers)))
        os.mkdir(folder)
        path = os.path.join(folder, file_name("trial", layout, self.dataset))
        spec = spec_of(layout, self.dataset, locate(path), self.request.compat)
        started = time.perf_counter()
        # As a stream, since that is how `convert` gives the rows.
        written = write(iter(tables), self.dataset.schema, locate(path), spec, workers)
        return path, written.stored_bytes, time.perf_counter() - started

    def explain(self, error: Exception) -> str:
        """The error's message, without the name of a scratch file."""
        return re.sub(rf"{re.escape(self._scratch)}\S*:? ?", "", str(error))

    def remove(self, path: str | None) -> None:
        if path is not None:
            files.remove_tree(locate(path).parent)

    def candidate(self, trial: Trial) -> Candidate:
        """The trial's figures for the whole table."""
        scans = tuple(self._cost(trial, index) for index in range(len(self.workloads)))
        table = self._volume(trial.layout, self.sample.rows)._replace(
            stored_bytes=trial.bytes, encoded_share=self.encoded_shares.get(trial.layout.format)
        )
        read = [scan.bytes_read for scan in scans]
        return Candidate(
            trial.layout,
            round(trial.bytes),
            trial.write_seconds,
            scans,
            is_splittable(trial.layout),
            trial.scale != 1,
            (
                workload_cost(trial.layout, table, self._demands, read),
                write_cost(trial.layout, table),
            ),
            self.request.bandwidth,
            trial.column_bytes,
            trial.layout.compression in self.request.unrecommended,
        )

    def _cost(self, trial: Trial, index: int) -> ScanCost:
        runs = [each[index] for each in trial.runs]
        layout, workload = trial.layout, self.workloads[index]
        usual = self._trials.get(replace(layout, compression=layout.compression.partition(":")[0]))
        if usual is not None and 2 * usual.scale < trial.scale:
            # A level hardly changes how fast a codec reads, and a few rows are hard to time.
            cost = self._cost(usual, index)
            return replace(cost, bytes_read=round(cost.bytes_read * trial.bytes / usual.bytes))
        if prices := trial.prices.get(index):
            columns = frozenset(each.column for each in workload.filtered())
            lookup = lookups.Lookup(columns, self.sample.matches[index], self.sample.rows)
            is_pruned = (layout.format, layout.sort_by, index) in self._pruned
            forecast = lookups.pruned_cost if is_pruned else lookups.searched_cost
            cost = forecast(trial, runs, prices, lookup)
        else:
            cost = scan_cost(runs, trial.scale, self._fixed.get(layout.format, {}).get(index, 0))
        if isinstance(workload, ScanWorkload):
            # A small file's footer and first read do not grow with its rows.
            most = max(round(trial.bytes), runs[0].bytes_read)
            cost = replace(cost, bytes_read=min(cost.bytes_read, most))
        return cost
