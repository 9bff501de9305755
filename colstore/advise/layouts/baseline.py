"""The source as it is stored now: the row that the candidates are held against."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from colstore.advise.layouts.candidates import Candidate, ScanCost, TableLayout
from colstore.advise.layouts.commands import is_splittable
from colstore.advise.layouts.costs import Volume, scan_cost_of, workload_cost
from colstore.advise.layouts.table_sample import TableSample
from colstore.advise.layouts.trial import scan_cost
from colstore.advise.layouts.workloads import Run, ScanWorkload, Workload, demands
from colstore.errors import ColstoreError
from colstore.formats.detection import split_suffixes
from colstore.formats.registry import DEFAULT_FORMAT, is_columnar, is_text
from colstore.io import ScanStats
from colstore.sql.origin import Origin
from colstore.table.compaction.estimate import Merged, estimate
from colstore.table.compaction.merge import Merger
from colstore.table.compaction.plan import DEFAULT_TARGET_BYTES
from colstore.table.read.dataset import Dataset
from colstore.table.read.sampling import spread
from colstore.table.write.spec import WriteSpec
from colstore.threads import Workers


class Baseline:
    """Times the workloads on the source itself, or on a part of it where that is too slow."""

    def __init__(
        self, origin: Origin, dataset: Dataset, workloads: Sequence[Workload], workers: Workers
    ) -> None:
        self._origin, self._dataset = origin, dataset
        self._workloads, self._workers = workloads, workers
        self._layout = _layout(dataset)
        self._estimates: list[ScanCost] = []
        self.runs: list[list[Run]] = []

    def scan(self) -> None:
        """Time every workload once more."""
        self.runs.append([each.run(self._origin, self._workers) for each in self._workloads])

    def estimate(self, sample: TableSample, opening: float, seconds: float) -> None:
        """Cost the workloads within about `seconds`. A query cannot be run on a part."""
        scans = [each for each in self._workloads if isinstance(each, ScanWorkload)]
        if len(scans) < len(self._workloads):
            return
        if is_columnar(self._layout.format):
            self._estimates = [self._partly(each, seconds / len(scans)) for each in scans]
        else:  # Whatever it is asked for, it reads every byte, as sampling did.
            whole = opening + sample.seconds * sample.rows / max(sample.rows_seen, 1)
            self._estimates = [scan_cost([Run(whole, self._dataset.stored_bytes, 0)])] * len(scans)

    def _partly(self, workload: ScanWorkload, seconds: float) -> ScanCost:
        planning, reading = ScanStats(), ScanStats()
        started = time.perf_counter()
        tasks = list(self._dataset.tasks(workload.columns, workload.filter, planning))
        planned = time.perf_counter()
        done = 0
        for number in spread(len(tasks)):
            for _ in tasks[number].run(self._workers, reading):
                pass
            done += tasks[number].stored_bytes
            if time.perf_counter() > planned + seconds:
                break
        scale = sum(task.stored_bytes for task in tasks) / max(done, 1)
        taken = planned - started + (time.perf_counter() - planned) * scale
        return scan_cost([Run(taken, round(planning.bytes_read + reading.bytes_read * scale), 0)])

    def merged(self, seconds: float) -> Merged | None:
        """What `compact` alone would make of it, if it is a folder with files to merge."""
        dataset = self._dataset
        if dataset.folder is None or len(dataset.files) < 2:
            return None
        with suppress(ColstoreError):
            merger = Merger(dataset, dataset.folder, WriteSpec(mode="overwrite"), self._workers)
            if bins := merger.bins(DEFAULT_TARGET_BYTES):
                return estimate(merger, bins, seconds)
        return None

    def _volume(self, sample: TableSample) -> Volume:
        dataset, raw = self._dataset, sample.rows * sample.row_bytes
        return Volume(raw, dataset.stored_bytes, len(dataset.schema), len(dataset.files))

    def whole_cost(self, sample: TableSample) -> float:
        """The cost model's seconds for a scan of all of it."""
        return scan_cost_of(self._layout, self._volume(sample))

    def candidate(
        self, sample: TableSample, encoded_shares: Mapping[str, float], bandwidth: float | None
    ) -> Candidate:
        table = self._volume(sample)._replace(encoded_share=encoded_shares.get(self._layout.format))
        measured = [scan_cost(runs) for runs in zip(*self.runs, strict=True)]
        scans = tuple(measured or self._estimates)
        wanted = demands(self._workloads, sample)[: len(scans)]
        read = [scan.bytes_read for scan in scans]
        return Candidate(
            self._layout,
            self._dataset.stored_bytes,
            None,
            scans,
            is_splittable(self._layout),
            not measured,
            (workload_cost(self._layout, table, wanted, read), 0),
            bandwidth,
        )


def _layout(dataset: Dataset) -> TableLayout:
    """The format and codec of the source's first file."""
    if not dataset.files:
        return TableLayout(dataset.definition.format or DEFAULT_FORMAT, "none")
    with dataset.opener.open(dataset.files[0]) as opened:
        if is_text(opened.format):
            return TableLayout(opened.format, split_suffixes(dataset.files[0].name)[1] or "none")
        return TableLayout(opened.format, opened.reader.describe().compression)
