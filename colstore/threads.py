"""The thread pool. Work may nest: a caller takes part in its own work, so nothing deadlocks."""

import functools
import gc
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from concurrent.futures import Executor, Future
from itertools import islice
from numbers import Integral
from typing import Any, TypeVar

from colstore.errors import ColstoreError, UnsupportedError

Item = TypeVar("Item")
Result = TypeVar("Result")


@functools.cache
def usable_cpus() -> int:
    """The CPUs that this process may use, by its affinity and its cgroup's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        with open("/sys/fs/cgroup/cpu.max") as file:
            quota, period = file.read().split()
    except OSError:
        return cpus
    return cpus if quota == "max" else max(1, min(cpus, -(-int(quota) // int(period))))


@functools.cache
def _pool(threads: int) -> Executor:
    return futures.ThreadPoolExecutor(threads, thread_name_prefix="colstore")


def _note_collection(phase: str, _: object) -> None:
    _thread.is_collecting = phase == "start"


def _forget_threads() -> None:
    """A child process has none of its parent's threads, so it must not wait for their locks."""
    _pool.cache_clear()
    if sys.version_info < (3, 12):  # Each cached_property then has one lock for all objects.
        modules = [module for name, module in sys.modules.items() if name.startswith("colstore.")]
        classes = (v for module in modules for v in vars(module).values() if isinstance(v, type))
        for member in (member for kind in classes for member in vars(kind).values()):
            if isinstance(member, functools.cached_property):
                member.lock = threading.RLock()


_thread = threading.local()
gc.callbacks.append(_note_collection)
os.register_at_fork(after_in_child=_forget_threads)


def _settle(started: Iterable[Future[Any]]) -> None:
    """Drop what has not started and wait for the rest, so that no work outlives its caller."""
    running = [future for future in started if not future.cancel()]
    # The collector may end an abandoned stream in the middle of that stream's own work.
    if not getattr(_thread, "is_collecting", False):
        for future in running:
            future.exception()


class Workers:
    """Runs work on `threads` threads; on the calling thread alone if that is 1."""

    def __init__(self, threads: int | None = None) -> None:
        if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
            raise UnsupportedError(f"threads must be 1 or more, not {threads!r}")
        self.threads = threads or usable_cpus()

    def _start(self, work: Callable[..., Result], *item: Any) -> Future[Result]:
        """Cancelled, and so left to the caller, once the main thread has ended the pool."""
        try:
            return _pool(self.threads).submit(work, *item)
        except RuntimeError as error:
            if "shutdown" not in str(error):
                raise
        refused: Future[Result] = Future()
        refused.cancel()
        return refused

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Every item's result, in order. Items start in order, so put the largest first."""
        if self.threads == 1:
            return [work(item) for item in items]
        waiting = deque(enumerate(items))
        if len(waiting) < 2:
            return [work(item) for _, item in waiting]
        results: list[Any] = [None] * len(waiting)
        lock = threading.Lock()

        def drain() -> None:
            try:
                while True:
                    with lock:
                        if not waiting:
                            return
                        index, item = waiting.popleft()
                    results[index] = work(item)
            finally:
                with lock:
                    waiting.clear()

        helpers = [self._start(drain) for _ in range(min(self.threads, len(waiting)) - 1)]
        try:
            drain()
        finally:
            _settle(helpers)
        for helper in helpers:
            if not helper.cancelled():
                helper.result()
        return results

    def feed(
        self,
        work: Callable[[Item], Result],
        items: Iterable[Item],
        take: Callable[[Result], object],
    ) -> None:
        """As `map`, but the caller stops between its own items to `take` results, in order.

        A caller that only waited for results would be one thread too many: each time it woke, it
        could push two workers onto one core.
        """
        caller, taken = threading.get_ident(), 0
        ready: dict[int, Result] = {}

        def take_ready() -> None:
            nonlocal taken
            while taken in ready:
                take(ready.pop(taken))
                taken += 1

        def run(numbered: tuple[int, Item]) -> None:
            ready[numbered[0]] = work(numbered[1])
            if threading.get_ident() == caller:
                take_ready()

        self.map(run, enumerate(items))
        take_ready()

    def stream(
        self,
        work: Callable[[Item], Result],
        items: Iterable[Item],
        ahead: int | None = None,
        cost: Callable[[Item], int] = lambda _: 1,
    ) -> Generator[Result, None, None]:
        """Results in order, with at most `ahead` (by default one per thread) made in advance.

        With a `cost`, `ahead` bounds the items' total cost instead. One item always runs.
        """
        if self.threads == 1:
            yield from map(work, items)
            return
        remaining, process, room = iter(items), os.getpid(), ahead or self.threads
        # The pool's own threads must not wait on its queue; others leave the CPUs to the pool.
        nested = threading.current_thread().name.startswith("colstore")
        started: deque[tuple[Item, Future[Result], int]] = deque()
        waiting: list[Item] = []

        def start_more() -> None:
            spare = room - sum(price for _, _, price in started)
            while spare > 0:
                waiting[:] = waiting or islice(remaining, 1)
                if not waiting or ((price := cost(waiting[0])) > spare and started):
                    return
                started.append((waiting[0], self._start(work, waiting.pop()), price))
                spare -= price

        try:
            start_more()
            while started:
                item, future, _ = started[0]
                is_ours = future.cancel() if nested else future.cancelled()
                results = [work(item) if is_ours else future.result()]
                started.popleft()
                del item, future
                start_more()
                yield results.pop()
                if os.getpid() != process:
                    raise ColstoreError("a scan cannot go on after a fork; start it in the child")
        finally:
            if os.getpid() == process:
                _settle(future for _, future, _ in started)


SERIAL = Workers(1)
"""For work too small to share."""
