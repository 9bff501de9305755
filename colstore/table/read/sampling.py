"""Low-discrepancy sampling: an order in which any first few items lie evenly among the rest."""

import numpy as np

from colstore.arrow.buffers import Vector

_GOLDEN = (5**0.5 - 1) / 2


def points(count: int) -> Vector:
    """Fractions of 1, from the middle on, each in one of the widest gaps that the others leave."""
    return (0.5 + np.arange(count) * _GOLDEN) % 1


def spread(count: int) -> list[int]:
    """The numbers below `count`, ordered so that however few are taken, they lie well apart."""
    ranks = np.argsort(np.argsort(np.arange(count) * _GOLDEN % 1))
    return [int(rank) for rank in ranks]
