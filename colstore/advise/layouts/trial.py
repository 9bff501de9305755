"""One layout, really written, and how its measurements become figures for the whole table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from colstore.advise.layouts.candidates import ScanCost, TableLayout
from colstore.advise.layouts.workloads import Run

# Timings are never trusted further than this, however well their repeats agree.
_LEAST_NOISE, _LEAST_NOISE_SECONDS = 0.05, 0.0002
UNREPEATED_NOISE = 0.2
_MOST_FIXED = 0.8


class Prices(NamedTuple):
    """Scans of every row, for a workload that filters."""

    everything: Run
    """Of all the columns that it reads."""
    keys: Run
    """Of those that it tests."""

    @property
    def others(self) -> Run:
        seconds = max(self.everything.seconds - self.keys.seconds, 0)
        return Run(seconds, self.everything.bytes_read - self.keys.bytes_read, self.keys.rows)


@dataclass(eq=False)
class Trial:
    layout: TableLayout
    rows: pa.Table | None
    """What was written; None for the whole source, as a stream."""
    path: str | None
    """None once the file has been removed."""
    stored_bytes: int
    scale: float
    """The table's rows over those written."""
    bytes: float
    """For the whole table, as are `column_bytes`."""
    writes: list[float]
    column_bytes: Mapping[str, int] = field(default_factory=dict)
    runs: list[list[Run]] = field(default_factory=list)
    """Each round's run of every workload."""
    prices: dict[int, Prices] = field(default_factory=dict)
    """For a sample, those of each filtered workload."""

    @property
    def write_seconds(self) -> float:
        return min(self.writes) * self.scale


def scan_cost(runs: Sequence[Run], scale: float = 1, fixed: float = 0) -> ScanCost:
    """The cost on `scale` times the rows. `fixed` seconds of each run do not grow with them."""
    times = [run.seconds for run in runs]
    seconds = min(times)  # Other work on the machine only ever adds to a run.
    if len(times) == 1:
        noise = UNREPEATED_NOISE * seconds
    else:
        scatter = sorted(times)[1] - seconds
        noise = max(scatter, _LEAST_NOISE * seconds)
    noise = max(noise, _LEAST_NOISE_SECONDS)
    fixed = min(fixed, _MOST_FIXED * seconds)
    return ScanCost(
        fixed + (seconds - fixed) * scale, noise * scale, round(runs[0].bytes_read * scale)
    )
