"""One layout, really written, and how its measurements become figures for the whole table."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from colstore.advise.candidates import Layout, ScanCost
from colstore.advise.workloads import Run

# Timings are never trusted further than this, however well their repeats agree.
_LEAST_NOISE, _LEAST_NOISE_SECONDS = 0.05, 0.0002
_UNREPEATED_NOISE = 0.2
_MOST_FIXED = 0.8
# The fewest rows that a lookup decodes: one row index entry, or about one page.
_ZONE_ROWS = 10_000


@dataclass(eq=False)
class Trial:
    layout: Layout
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
    unfiltered: dict[int, Run] = field(default_factory=dict)
    """For a sample, each filtered workload's run without its filter."""

    @property
    def write_seconds(self) -> float:
        return statistics.median_low(self.writes) * self.scale


def scan_cost(runs: Sequence[Run], scale: float = 1, fixed: float = 0) -> ScanCost:
    """The cost on `scale` times the rows. `fixed` seconds of each run do not grow with them."""
    times = [run.seconds for run in runs]
    seconds = statistics.median_low(times)
    if len(times) == 1:
        noise = _UNREPEATED_NOISE * seconds
    else:
        scatter = statistics.median_high(abs(each - seconds) for each in times)
        noise = max(scatter, _LEAST_NOISE * seconds)
    noise = max(noise, _LEAST_NOISE_SECONDS)
    fixed = min(fixed, _MOST_FIXED * seconds)
    return ScanCost(
        fixed + (seconds - fixed) * scale, noise * scale, round(runs[0].bytes_read * scale)
    )


def filtered_cost(
    runs: Sequence[Run], unfiltered: Run, scale: float, matches: float, is_clustered: bool
) -> ScanCost:
    """What a filtered scan of a sample would cost on the table, where `matches` rows match.

    A scan that pruned all but its matches does not grow with the table, and a sample may hold too
    few matches or too many. The rows that it would decode besides are priced as `unfiltered`'s.
    """
    run = runs[0]
    waste = max(run.rows_decoded - run.rows, 0)
    if waste <= 4 * _ZONE_ROWS and run.rows_decoded < unfiltered.rows / 2:
        cost = scan_cost(runs)
        places = 1 if is_clustered or not run.rows else max(1, matches / run.rows)
        decoded = min(matches + max(waste, _ZONE_ROWS) * places, unfiltered.rows * scale)
        further = decoded - run.rows_decoded
    else:
        cost = scan_cost(runs, scale)
        further = matches - run.rows_decoded * scale
    passes = max(further, 0) / max(unfiltered.rows, 1)
    return ScanCost(
        cost.seconds + passes * unfiltered.seconds,
        cost.noise_seconds + passes * unfiltered.seconds * _UNREPEATED_NOISE,
        round(cost.bytes_read + passes * unfiltered.bytes_read),
    )
