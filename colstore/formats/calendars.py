"""Rebasing the dates of Java's hybrid Julian and Gregorian calendar."""

import numpy as np

from colstore.arrow.buffers import Vector
from colstore.types.units import SECONDS_PER_DAY

GREGORIAN_START = -141_427
"""1582-10-15, in days since 1970. Before it, Java's hybrid calendar is Julian."""


def rebase_days(days: Vector) -> Vector:
    """Hybrid day numbers as the proleptic Gregorian ones with the same year, month and day.

    A Julian 29 February that the Gregorian calendar lacks becomes 1 March, as in Spark.
    """
    if not len(days) or days.min() >= GREGORIAN_START:
        return days
    # Count Julian years from 1 March of the year 0. Each century that is not a multiple of 400
    # has a leap day that the Gregorian calendar leaves out.
    centuries = (days.astype(np.int64) + 719_470) // 36_525
    rebased = days + 2 - centuries + centuries // 4
    return np.where(days < GREGORIAN_START, rebased, days).astype(days.dtype)


def rebase_seconds(seconds: Vector) -> Vector:
    """`rebase_days` for wall-clock seconds."""
    if not len(seconds) or seconds.min() >= GREGORIAN_START * SECONDS_PER_DAY:
        return seconds
    days = seconds // SECONDS_PER_DAY
    rebased: Vector = seconds + (rebase_days(days) - days) * SECONDS_PER_DAY
    return rebased
