"""The thread pool. Work may nest: a caller takes part in its own work, so nothing deadlocks."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, TypeVar

from colstore.errors import UnsupportedError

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
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="colstore")


# A child process has none of its parent's threads.
os.register_at_fork(after_in_child=_pool.cache_clear)


def _settle(futures: Iterable[Future[Any]]) -> None:
    """Drop what has not started and wait for the rest, so that no work outlives its caller."""
    wait([future for future in futures if not future.cancel()])


class Workers:
    """Runs work on `threads` threads; on the calling thread alone if that is 1."""

    def __init__(self, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise UnsupportedError(f"threads must be 1 or more, not {threads}")
        self.threads = threads or usable_cpus()

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Every item's result, in order. Items start in order, so put the largest first."""
        waiting = deque(enumerate(items))
        if self.threads == 1 or len(waiting) < 2:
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

        pool = _pool(self.threads)
        helpers = [pool.submit(drain) for _ in range(min(self.threads, len(waiting)) - 1)]
        try:
            drain()
        finally:
            _settle(helpers)
        for helper in helpers:
            if not helper.cancelled():
                helper.result()
        return results

    def stream(
        self, work: Callable[[Item], Result], items: Iterable[Item], ahead: int | None = None
    ) -> Generator[Result, None, None]:
        """Results in order, with at most `ahead` (by default one per thread) made in advance."""
        if self.threads == 1:
            yield from map(work, items)
            return
        remaining = iter(items)
        pool = _pool(self.threads)
        # The pool's own threads must not wait on its queue; others leave the CPUs to the pool.
        nested = threading.current_thread().name.startswith("colstore")
        started = deque(
            (item, pool.submit(work, item)) for item in islice(remaining, ahead or self.threads)
        )
        try:
            while started:
                item, future = started[0]
                results = [work(item) if nested and future.cancel() else future.result()]
                started.popleft()
                del item, future
                started.extend((new, pool.submit(work, new)) for new in islice(remaining, 1))
                yield results.pop()
        finally:
            _settle(future for _, future in started)
