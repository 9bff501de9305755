"""The time that `compare` may take, and reports of how far it has come."""

import time
from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float, float | None, str], object]
"""Takes the work done, the work in all if that is known, and what is going on."""

# However slow the source was to read, the search gets this share of the budget.
_LEAST_SEARCH = 0.5


class Budget:
    """After the source is read, each phase of the search runs until its share of the rest."""

    def __init__(self, seconds: float, progress: Progress | None = None) -> None:
        self.seconds = seconds
        self._started = time.perf_counter()
        self._reading = 0.0
        self._progress = progress

    @property
    def spent(self) -> float:
        return time.perf_counter() - self._started

    def start_phases(self, is_full: bool) -> None:
        self._reading = self.spent
        self.seconds = max(
            self.seconds, self._reading + self.seconds * (1 if is_full else _LEAST_SEARCH)
        )

    def left(self, share: float) -> float:
        """The seconds until `share` of the search's time is spent; negative once it is."""
        return self._reading + (self.seconds - self._reading) * share - self.spent

    def announce(self, activity: str) -> None:
        if self._progress is not None:
            self._progress(self.spent, self.seconds if self.left(1) > 0 else None, activity)
