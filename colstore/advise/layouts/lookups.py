"""What a filtered scan of a sample would cost on the whole table.

A sample holds too few of a filter's matches or too many, and often none. So the scan is corrected
by what sampling counted, at the prices of two unfiltered scans of the same file.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from colstore.advise.layouts.candidates import ScanCost, TableLayout
from colstore.advise.layouts.table_sample import ZONE_ROWS, Matches
from colstore.advise.layouts.trial import UNREPEATED_NOISE, Prices, Trial, scan_cost
from colstore.advise.layouts.workloads import Run
from colstore.formats.registry import get_format

_BLOCK_BYTES = 128 << 20


class Lookup(NamedTuple):
    """A filter, and the table that it is applied to."""

    columns: frozenset[str]
    matches: Matches
    table_rows: int

    def rows_near(self, layout: TableLayout) -> float:
        """The rows in the zones that hold a match."""
        zone_rows, (matches, zones) = get_format(layout.format).zone_rows, self.matches
        if not layout.sort_by:
            others = (zones * ZONE_ROWS - matches) * zone_rows / ZONE_ROWS
        elif layout.sort_by[0] in self.columns:
            others = zone_rows
        else:
            return self.table_rows * _share_hit(self.table_rows / zone_rows, matches)
        return min(matches + others, self.table_rows)


def _share_hit(parts: float, throws: float) -> float:
    """The share of equal parts that are hit by throws at random."""
    return 1 - math.pow(1 - 1 / max(parts, 1), throws)


def _blocks(trial: Trial) -> int:
    """The stripes or row groups of the whole table."""
    layout = trial.layout
    key = get_format(layout.format).block_size_property or ""
    size = dict(layout.properties).get(key, _BLOCK_BYTES)
    return math.ceil(trial.bytes / int(size))


def is_pruned(run: Run, prices: Prices) -> bool:
    """Whether the scan skipped all but the neighbourhood of its matches."""
    waste = run.rows_decoded - run.rows
    return waste <= 4 * ZONE_ROWS and run.rows_decoded < prices.everything.rows / 2


def pruned_cost(trial: Trial, runs: Sequence[Run], prices: Prices, lookup: Lookup) -> ScanCost:
    """Statistics lead to the matches, so the cost follows those and not the table's size."""
    run, layout, near = runs[0], trial.layout, lookup.rows_near(trial.layout)
    if layout.sort_by and layout.sort_by[0] not in lookup.columns:
        # The matches did not fall at random, or nothing would have been skipped.
        places = max(1, lookup.matches.rows / run.rows) if run.rows else 1
        near = min(near, lookup.matches.rows + max(run.rows_decoded - run.rows, ZONE_ROWS) * places)
    cost = scan_cost(runs)
    if lookup.columns.intersection(layout.bloom_filters):
        # A whole block's bloom filters are read, and the sample may be a small part of one.
        price = prices.everything if run.rows else prices.keys
        decoding = price.bytes_read * run.rows_decoded / price.rows
        growth = max(trial.scale / _blocks(trial) - 1, 0)
        more = round(max(run.bytes_read - decoding, 0) * growth)
        cost = replace(cost, bytes_read=cost.bytes_read + more)
    cost = _plus(cost, max(near - run.rows_decoded, 0), prices.keys)
    return _plus(cost, max(near - run.rows_decoded * bool(run.rows), 0), prices.others)


def searched_cost(trial: Trial, runs: Sequence[Run], prices: Prices, lookup: Lookup) -> ScanCost:
    """The search grows with the table. The other columns are read only near its matches."""
    run, layout, rows = runs[0], trial.layout, lookup.table_rows
    cost, near = scan_cost(runs, trial.scale), lookup.rows_near(layout)
    if lookup.columns.intersection(layout.bloom_filters):
        searched = near
        if get_format(layout.format).bloom_filter_scope == "split":
            searched = rows * _share_hit(_blocks(trial), lookup.matches.zones)
        cost = _plus(cost, searched - run.rows_decoded * trial.scale, prices.keys)
    sampled = run.rows * trial.scale / max(lookup.matches.rows, 1)
    near_in_sample = rows * (1 - (1 - near / rows) ** sampled)
    return _plus(cost, near - near_in_sample, prices.others)


def _plus(cost: ScanCost, rows: float, price: Run) -> ScanCost:
    """`cost` with that many more rows, or fewer, each at the price of one of `price`'s."""
    passes = rows / max(price.rows, 1)
    seconds = passes * price.seconds
    return ScanCost(
        max(cost.seconds + seconds, cost.noise_seconds),
        cost.noise_seconds + abs(seconds) * UNREPEATED_NOISE,
        max(round(cost.bytes_read + passes * price.bytes_read), 0),
    )
