"""Sort orders worth trying: those that let filters skip rows, and those that save bytes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import pyarrow as pa

from colstore.advise.layouts.budget import Budget
from colstore.advise.layouts.slices import Order
from colstore.advise.layouts.table_sample import copied, is_sortable
from colstore.advise.layouts.trial import Trial
from colstore.advise.layouts.trials import TrialRunner
from colstore.threads import SERIAL, Workers

_DEPTH, _FILTER_KEYS = 4, 3
# How many of the largest columns are tried as keys, and how many as a large table's first key.
_COLUMNS, _FIRST_KEYS = 32, 6
# Only so many columns, those that did best, go on to the next round.
_FINALISTS = 12
# Each thread holds a sorted copy of the sample.
_THREADS = 8
# A further key must save this share of the bytes to be worth having.
_LEAST_GAIN = 0.005
# A round may use this share of the trials that are left, so that later keys get some too.
_ROUND_SHARE = 0.5
# Writes that have a thread each cost this share of their time one after another.
_SIDE_BY_SIDE = 0.65
# The share of a pass over the source that picking one order's rows from it adds.
_SELECTING = 0.2
# On a slow machine, the rest of the budget is left for trying the orders that were found.
_DEADLINE = 0.7


def _sortable(runner: TrialRunner) -> list[str]:
    stored = runner.dataset.definition.data_schema
    # No command line can hold a zero byte.
    return [field.name for field in stored if is_sortable(field.type) and "\0" not in field.name]


def filtered_columns(runner: TrialRunner, by_equality: bool) -> list[str]:
    """The columns that the workloads compare with constants, or those that they test otherwise."""
    sortable = _sortable(runner)
    found = (each for workload in runner.workloads for each in workload.filtered())
    names = (each.column for each in found if each.by_equality == by_equality)
    return [name for name in dict.fromkeys(names) if name in sortable]


def filter_orders(runner: TrialRunner) -> list[Order]:
    """Each filtered column alone, and then all of them, with equalities before ranges."""
    ranked = dict.fromkeys(filtered_columns(runner, True) + filtered_columns(runner, False))
    keys = tuple(ranked)[:_FILTER_KEYS]
    return [(key,) for key in keys] + [keys] * (len(keys) > 1)


def small_orders(
    runner: TrialRunner, probe: Trial, start: Order, budget: Budget, phase: float
) -> tuple[list[Order], bool]:
    """The best order that begins with `start`, its first key, and whether time sufficed."""
    sample = runner.sample
    if sample.rows < 2:
        return [], True
    if (seconds := budget.left(phase)) <= 0:
        return [], False
    runner.weigh_columns(probe)
    columns = sorted(_sortable(runner), key=lambda name: -probe.column_bytes.get(name, 0))[
        :_COLUMNS
    ]

    def row_bytes(order: Order, rows: pa.Table) -> float:
        return runner.size(replace(probe.layout, sort_by=order), rows, SERIAL) / len(rows)

    workers = Workers(min(runner.workers.threads, _THREADS))
    cost = _SIDE_BY_SIDE * runner.write_cost(
        replace(probe.layout, sort_by=("",)), sample.runs.num_rows
    )
    if not sample.is_whole:
        budget.charge(sample.cost)  # What is found needs another pass over the source.
        affordable = int((seconds - 2 * sample.cost) / sample.cost * 1.5)
        if not start and affordable > 0:
            # A key with many values repeats too little in a sample to show what it would save.
            firsts: list[Order] = [
                (),
                *((name,) for name in columns[: min(affordable, _FIRST_KEYS)]),
            ]
            budget.charge(sample.cost * (1 + len(firsts) * _SELECTING) + cost * len(firsts))
            runner.samples.prepare(firsts)
            sizes = workers.map(lambda order: row_bytes(order, runner.samples.rows(order)), firsts)
            start = firsts[sizes.index(min(sizes))]
    # Every sort would otherwise join the chunks again.
    rows, tried = copied(runner.samples.rows(start)), []

    def size_of(order: Order) -> float:
        tried.append(order)
        return 0 if budget.is_overrun(_DEADLINE) else row_bytes(order, rows)

    found, is_done = greedy_orders(start, columns, size_of, int(budget.left(phase) / cost), workers)
    budget.charge(cost * len(tried))
    found = [start] * bool(start) + found
    return found[-1:] + found[:1], is_done


def greedy_orders(
    start: Order,
    columns: Sequence[str],
    size_of: Callable[[Order], float],
    trials: int,
    workers: Workers,
) -> tuple[list[Order], bool]:
    """Ever longer and smaller orders that begin with `start`, and whether `trials` sufficed.

    Each round tries first the columns that did best in the last one, so that running out of trials
    loses the least. Once a key is picked, it is tried in the earlier places as well.
    """
    is_done = True

    def measure(orders: Sequence[Order], share: float) -> dict[Order, float]:
        nonlocal is_done, trials
        tried = orders[: max(math.ceil(trials * share), 0)]
        sizes = workers.map(size_of, tried)
        trials -= len(tried)
        is_done &= len(tried) == len(orders) and all(sizes)
        return {order: size for order, size in zip(tried, sizes, strict=True) if size}

    found: list[Order] = []
    best, smallest = start, measure([start], 1).get(start, 0)
    left = [column for column in columns if column not in start]
    while len(best) < _DEPTH:
        share = 1 if len(best) + 1 == _DEPTH else _ROUND_SHARE
        if not (sizes := measure([(*best, column) for column in left], share)):
            break
        key, *left = dict.fromkeys([*(o[-1] for o in sorted(sizes, key=sizes.__getitem__)), *left])
        del left[_FINALISTS:]
        sizes |= measure([(*best[:at], key, *best[at:]) for at in range(len(start), len(best))], 1)
        order = min(sizes, key=sizes.__getitem__)
        if sizes[order] > smallest * (1 - _LEAST_GAIN):
            break
        best, smallest = order, sizes[order]
        found.append(best)
    return found, is_done
