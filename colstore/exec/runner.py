"""Running tasks on this machine's threads."""

from collections.abc import Callable, Sequence
from typing import Protocol

from colstore.exec import blocks
from colstore.exec.task import CancelledError, Resources, Task
from colstore.exec.work import Outcome, Work
from colstore.plan.physical.stage_builder import CACHED_BYTES
from colstore.threads import Workers


class Runner(Protocol):
    slots: int
    """How many tasks run at once."""
    reducer_bytes: int
    """A reducer is worth its overhead from this many bytes."""

    def run(self, work: Work, tasks: Sequence[int], done: Callable[[], None]) -> list[Outcome]:
        """The outcomes of the tasks with these numbers. `done` is called as each one finishes."""

    def discard(self, runs: Sequence[blocks.Block]) -> None:
        """Delete the files of runs that nothing will read again, by `close` at the latest."""

    def close(self) -> None:
        """Stop what still runs, and remove what tasks left for each other."""


class ThreadRunner:
    reducer_bytes = 4 * CACHED_BYTES

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self.slots = resources.threads

    def run(self, work: Work, tasks: Sequence[int], done: Callable[[], None]) -> list[Outcome]:
        # With few tasks, each may use the idle threads to decode, sort or encode.
        inner = Workers(self.slots if len(tasks) < 4 * self.slots else 1)

        def run_one(number: int) -> Outcome | None:
            try:
                with self._resources.running():
                    outcome = work.run(Task(work.name, number, self._resources, inner))
                    done()
            except CancelledError:
                return None  # The task that failed has the error worth raising.
            return outcome

        outcomes = Workers(self.slots).map(run_one, tasks)
        if self._resources.cancelled:
            raise CancelledError("the query was cancelled")
        return [outcome for outcome in outcomes if outcome]

    def discard(self, runs: Sequence[blocks.Block]) -> None:
        blocks.remove(runs)

    def close(self) -> None:
        self._resources.stop()
