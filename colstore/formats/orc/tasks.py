"""Sharing a stripe's columns among threads, by longest processing time first."""

import numpy as np

from colstore.arrow.buffers import Vector

_TASKS_A_THREAD = 8


def cut_tasks(costs: Vector, threads: int, least_cost: int) -> list[Vector]:
    """The numbers of runs of neighbouring columns that each cost about the same, the most first."""
    target = max(costs.sum() / (_TASKS_A_THREAD * threads), least_cost)
    shares = (costs.cumsum() - costs / 2) // target
    starts = np.flatnonzero(np.diff(shares, prepend=-1))
    runs = np.split(np.arange(len(costs)), starts[1:])
    return [runs[at] for at in np.argsort(-np.add.reduceat(costs, starts))]
