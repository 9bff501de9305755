"""From a writer's time zone and calendar to wall clocks in the proleptic Gregorian one.

kernels/orc/timestamps.py calls this only for the blocks of values that need it.
"""

import functools
from typing import NamedTuple

import numpy as np

from colstore.arrow.buffers import Vector
from colstore.formats import calendars
from colstore.formats.orc.proto import TIMESTAMP_BASE, Kind
from colstore.formats.orc.schema import Column
from colstore.types.timestamps import Timestamps
from colstore.types.zones import JAVA_FIRST_RULES, is_utc, to_instants, utc_offsets


class ColumnNote(NamedTuple):
    column: Column
    owner: str
    """The name of its top-level column."""


class WriterClock:
    """How a stripe's dates and times are to be understood."""

    def __init__(
        self, zone: str, is_hybrid: bool, is_java_util: bool, timestamps: Timestamps
    ) -> None:
        self.is_utc, self.is_hybrid = is_utc(zone), is_hybrid
        self._zone, self._timestamps = zone, timestamps
        self._offsets = functools.partial(utc_offsets, zone, java_util=is_java_util)

    @functools.cached_property
    def base(self) -> int:
        """ORC's base is a wall clock, so its offset is the one in force at about that time."""
        base = np.array([TIMESTAMP_BASE])
        return TIMESTAMP_BASE - int(self._offsets(base - self._offsets(base))[0])

    def convert_days(self, days: Vector) -> None:
        days[:] = calendars.rebase_days(days)

    def convert_seconds(self, note: ColumnNote, seconds: Vector) -> None:
        """In place, stored instants to wall clocks or, where the column asks, true instants."""
        zone = note.column.instant_zone
        stored = seconds.copy() if zone == self._zone else None
        if note.column.kind == Kind.TIMESTAMP and not self.is_utc:
            seconds += self._offsets(seconds)
        if self.is_hybrid:
            seconds[:] = calendars.rebase_seconds(seconds)
        if zone is not None:
            seconds[:] = to_instants(zone, seconds)
        if stored is not None:  # It tells apart the two passes of the hour that autumn repeats.
            np.copyto(seconds, stored, where=stored >= JAVA_FIRST_RULES)

    def check_joined(self, note: ColumnNote, overflowed: bool, lost: bool) -> None:
        self._timestamps.check_joined(note.column.field.type.unit, note.owner, overflowed, lost)


writer_clock = functools.lru_cache(64)(WriterClock)
