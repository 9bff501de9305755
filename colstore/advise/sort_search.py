"""The greedy search for a sort order that makes a table small."""

import time
from collections.abc import Callable, Sequence

from colstore.advise.slices import Order
from colstore.threads import Workers

_DEPTH = 4
# A further key must save this share of the bytes to be worth having.
_LEAST_GAIN = 0.005
# A round may use this share of the time that is left, so that later keys get some too.
_ROUND_SHARE = 0.5


def greedy_orders(
    start: Order,
    columns: Sequence[str],
    size_of: Callable[[Order], int],
    seconds: float,
    workers: Workers,
) -> tuple[list[Order], bool]:
    """Ever longer and smaller orders that begin with `start`, and whether time sufficed.

    Each round tries first the columns that did best in the last one, so that running out of time
    loses the least. Once a key is picked, it is tried in the earlier places as well.
    """
    deadline = time.perf_counter() + seconds
    is_done = True

    def measure(orders: Sequence[Order], share: float) -> dict[Order, int]:
        nonlocal is_done
        stop = deadline - (1 - share) * (deadline - time.perf_counter())
        sizes = workers.map(lambda each: size_of(each) if time.perf_counter() < stop else 0, orders)
        is_done &= all(sizes)
        return {order: size for order, size in zip(orders, sizes, strict=True) if size}

    found: list[Order] = []
    best, smallest = start, measure([start], 1).get(start, 0)
    left = [column for column in columns if column not in start]
    while len(best) < _DEPTH:
        share = 1 if len(best) + 1 == _DEPTH else _ROUND_SHARE
        if not (sizes := measure([(*best, column) for column in left], share)):
            break
        key, *left = dict.fromkeys([*(o[-1] for o in sorted(sizes, key=sizes.__getitem__)), *left])
        sizes |= measure([(*best[:at], key, *best[at:]) for at in range(len(start), len(best))], 1)
        order = min(sizes, key=sizes.__getitem__)
        if sizes[order] > smallest * (1 - _LEAST_GAIN):
            break
        best, smallest = order, sizes[order]
        found.append(best)
    return found, is_done
