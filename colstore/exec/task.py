"""What a running task has at hand: its share of memory, its scratch files and its counters."""

import tempfile
import threading
import uuid
import weakref
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from colstore.errors import ColstoreError
from colstore.exec.batches import BATCH_BYTES
from colstore.io import Location
from colstore.io.scratch import ScratchFolder
from colstore.plan.settings import Settings
from colstore.threads import Workers

# The share of the memory limit for rows that wait between tasks; more goes to scratch files.
_WAITING_SHARE = 0.25
# The share for what operators hold, such as hash tables. The rest is for the batches in flight.
_WORKING_SHARE = 0.35
_LEAST_FREE_SHARE = 0.125
_LEAST_BATCH_BYTES = 128 << 10


class CancelledError(ColstoreError):
    """Ends a task whose query has already failed, or was interrupted."""


class Resources:
    """One query's memory and local scratch folder in one process. `close` removes the folder."""

    def __init__(self, settings: Settings, limit: int, threads: int, parent: str | None) -> None:
        self.settings, self.limit, self.threads = settings, limit, threads
        self.held = 0
        """Bytes of waiting rows and of shared hash tables."""
        self.cancelled = False
        self._parent = parent or tempfile.gettempdir()
        self._folder: ScratchFolder | None = None
        self._running = 0
        self._changed = threading.Condition()

    def has_room(self, size: int) -> bool:
        return self.held + size <= _WAITING_SHARE * self.limit

    def free_share(self) -> float:
        """How much of their memory tasks get. Map joins' tables may have taken most of it."""
        return min(max((1 - self.held / self.limit) / (1 - _WAITING_SHARE), _LEAST_FREE_SHARE), 1)

    def hold(self, owner: object, size: int) -> None:
        """Count `size` bytes as held for as long as `owner` lives."""
        self._add(size)
        weakref.finalize(owner, self._add, -size).atexit = False

    def _add(self, size: int) -> None:
        with self._changed:
            self.held += size

    def folder(self) -> str:
        """The scratch folder, which only this user can read. It is made on first use."""
        with self._changed:
            if self._folder is None:
                self._folder = ScratchFolder(Location(self._parent, self._parent))
            return self._folder.location.path

    __fspath__ = folder

    def __str__(self) -> str:
        return self._parent

    @contextmanager
    def running(self) -> Iterator[None]:
        """Surrounds a task. If it fails, the others stop at their next batch."""
        with self._changed:
            self._running += 1
        try:
            yield
        except BaseException:
            self.cancelled = True
            raise
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def stop(self) -> None:
        """Cancel the tasks that still run, and wait for them."""
        self.cancelled = True
        with self._changed:
            self._changed.wait_for(lambda: not self._running)

    def close(self) -> None:
        self.stop()
        if self._folder is not None:
            self._folder.remove()


class Task:
    """One attempt at a map or reduce task."""

    def __init__(
        self,
        name: str,
        number: int,
        resources: Resources,
        workers: Workers,
        shared: Location | None = None,
    ) -> None:
        self.number, self.resources, self.workers = number, resources, workers
        self.settings = resources.settings
        self.attempt = f"{name}-{number:06d}-{uuid.uuid4().hex[:12]}"
        self.shared = shared
        """On a cluster, the folder through which all output goes."""
        self.bucket: int | None = None
        self.counters: Counter[str] = Counter()
        self.memory = resources.limit // resources.threads
        """What Hive would call this task's heap."""
        working = int(_WORKING_SHARE * self.memory)
        self.batch_bytes = min(BATCH_BYTES, max(working // 16, _LEAST_BATCH_BYTES))
        self.budget = int(working * resources.free_share())
        """What one operator may hold before it spills."""
        self._files = 0
        self._seed = zlib.crc32(f"{name}-{number}".encode()) << 24

    def seed(self) -> int:
        """A new seed for rand(). A retried task gets the same ones in the same order."""
        self._seed += 1
        return self._seed

    def check(self) -> None:
        if self.resources.cancelled:
            raise CancelledError("the query was cancelled")

    def new_file(self, folder: Location | None = None) -> Location:
        """A name in the folder, or by default in the local scratch folder."""
        if folder is None:
            folder = Location(self.resources.folder(), self.resources.folder())
        self._files += 1
        return folder / f"{self.attempt}.{self._files}"
