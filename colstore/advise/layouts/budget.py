"""The time that `compare` may take, and reports of how far it has come.

Layouts are paid for at their modelled costs, so every run tries the same ones. Only a search
that runs so far behind its model that it would overrun the budget is cut to fit.
"""

import time
from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float, float | None, str], object]
"""Takes the work done, the work in all if that is known, and what is going on."""

# However slow the source was to read, the search gets this share of the budget.
_LEAST_SEARCH = 0.5
# How much sooner several threads finish than one, at least.
_PARALLELISM = 1.5
# The rest is for the work that the model leaves out, and for a slower machine.
_PLANNED = 0.8
# A search that is late must end by this share of the budget, as its last steps cannot be left out.
_DEADLINE = 0.85
# The search's pace is judged as if this share of it had first gone to plan, for a start is slow.
_TRUSTED = 0.1


class Budget:
    """After the source is read, each phase of the search runs until its share of the rest."""

    def __init__(
        self, seconds: float, progress: Progress | None = None, is_serial: bool = False
    ) -> None:
        self.seconds = seconds
        self.slowness = _PARALLELISM if is_serial else 1
        """The seconds that are spent for each that is modelled."""
        self.was_overrun = False
        self._started, self._progress = time.perf_counter(), progress
        self._search_seconds, self._charged = seconds, 0.0
        self._search_start = 0.0

    @property
    def spent(self) -> float:
        return time.perf_counter() - self._started

    def start_phases(self, reading_cost: float, is_full: bool) -> None:
        least = self.seconds * (1 if is_full else _LEAST_SEARCH)
        self._search_seconds = max(self.seconds - reading_cost * self.slowness, least)
        self._search_start, self._charged = self.spent, 0.0
        self.seconds = max(self.seconds, self.spent + least)

    @property
    def whole(self) -> float:
        """The modelled seconds that the search has in all."""
        return self._search_seconds * _PLANNED / self.slowness

    def charge(self, cost: float) -> None:
        self._charged += cost

    def left(self, share: float) -> float:
        """The modelled seconds until `share` of the search's are spent; negative once they are."""
        left = self.whole * share - self._charged
        return -1 if left > 0 and self.is_overrun() else left

    def fit(self, cost: float) -> float:
        """`cost`, or less if at the pace so far it would take over half of the time left."""
        trusted = self.whole * _TRUSTED
        pace = (self.spent - self._search_start + trusted) / (self._charged + trusted)
        most = max(self.left_by_clock(_DEADLINE), 0) / pace / 2
        self.was_overrun |= cost > most
        return min(cost, most)

    def is_overrun(self, share: float = _DEADLINE) -> bool:
        is_late = self.left_by_clock(share) < 0
        self.was_overrun |= is_late
        return is_late

    def left_by_clock(self, share: float) -> float:
        """The real seconds until `share` of the whole budget is spent."""
        return self.seconds * share - self.spent

    def announce(self, activity: str) -> None:
        if self._progress is not None:
            total = self.seconds if self.left_by_clock(1) > 0 else None
            self._progress(self.spent, total, activity)
