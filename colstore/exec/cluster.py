"""Running tasks as Dask futures. A phase's plan travels through Dask, since it may hold a store's
keys and is unpickled. Rows go through shared storage, and a task's future brings back only its
counters and where its output went.

Dask reruns the tasks of a worker that dies. Each attempt writes files of its own, and the driver
uses one attempt's, so nothing is lost or repeated.
"""

import copy
import pickle
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from colstore.codecs import registered_codecs
from colstore.errors import ColstoreError, UnsupportedError
from colstore.exec import blocks, worker
from colstore.exec.task import CancelledError
from colstore.exec.work import Outcome, Work
from colstore.formats.registry import registered_formats
from colstore.io import Location, files
from colstore.io.scratch import ScratchFolder
from colstore.io.sink import write_bytes
from colstore.plan.settings import Settings
from colstore.plugins import require
from colstore.version import VERSION

# An empty file in the scratch folder. Once it is gone, a task that starts late writes nothing.
_RUNNING_NAME = "_running"
# While a plan's copies take no more than this, each task carries one, which saves a round trip.
_MOST_COPIED_BYTES = 256 << 10


class ClusterRunner:
    reducer_bytes = 32 << 20

    def __init__(
        self, client: Any, settings: Settings, scratch: Location | None, needed: Sequence[Location]
    ) -> None:
        """`needed` are the files and folders that every worker must see."""
        require("distributed", "dask", "'dask[distributed]'")
        import distributed

        if not isinstance(client, distributed.Client):
            raise UnsupportedError(
                f"client must be a distributed.Client, not {type(client).__name__}"
            )
        if scratch is None:
            raise UnsupportedError(
                "a cluster needs hive.exec.scratchdir: a folder that all workers see"
            )
        self._client, self._settings = client, settings
        self._parent, self._needed = scratch, list(needed)
        self._is_started = False
        self._made_parent = scratch.is_local and files.kind_of(scratch) is None
        self._jobs: dict[str, Any] = {}
        self._remover = ThreadPoolExecutor(1, thread_name_prefix="colstore-remover")
        self._futures: list[Any] = []
        self.slots: int = max(1, sum(client.nthreads().values()))

    def _key(self, name: str, part: object) -> str:
        return f"{name}-{self._folder.name[-12:]}-{part}"

    def _send(self, work: Work, tasks: int) -> Any:
        """What the tasks share; if that is much, a future of it, which each worker fetches once.

        It is a task's result, not scattered data, so that it outlives the workers that hold it.
        """
        import cloudpickle  # type: ignore[import-untyped]
        import dask

        if work.name not in self._jobs:
            self._start()
            plug_ins = registered_codecs(), registered_formats()
            job = worker.Job(work, self._settings, *plug_ins, self._needed, self._folder)
            try:
                parcel = worker.Parcel(
                    VERSION, self._folder.path, work.name, cloudpickle.dumps(job)
                )
            except (TypeError, pickle.PicklingError) as error:
                raise UnsupportedError(
                    f"the query cannot be sent to the workers ({error}); its tables must be paths "
                    "or data in memory, and its codecs must be picklable"
                ) from None
            if len(parcel.pickled) * tasks <= _MOST_COPIED_BYTES:
                return parcel
            # Dask's warning advises scattering.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
                key = self._key(f"plan-{work.name}", 0)
                self._jobs[work.name] = self._client.submit(copy.copy, parcel, key=key)
        return self._jobs[work.name]

    def _start(self) -> None:
        if self._is_started:
            return
        self._scratch = ScratchFolder(self._parent)
        self._folder, self._is_started = self._scratch.location, True
        self._needed.insert(0, self._folder / _RUNNING_NAME)
        write_bytes(self._folder / _RUNNING_NAME, b"")
        self._check_workers()

    def _check_workers(self) -> None:
        # Defined here, it travels whole, and so works where colstore is missing or different.
        def check(version: str, pickled: bytes) -> str | None:
            try:
                from colstore.version import VERSION as found
            except ImportError:
                return "does not have colstore; install it there"
            if found != version:
                return f"has colstore {found}, and this process has {version}; install the same one"
            from colstore.exec.worker import unseen

            return unseen(pickle.loads(pickled))

        pickled = pickle.dumps(self._needed)
        answers = self._client.run(check, VERSION, pickled, on_error="return")
        for address, answer in answers.items():
            # A worker that has just died gives an OSError, and Dask will do without it.
            if answer is not None and not isinstance(answer, OSError):
                raise ColstoreError(f"the worker {address} {answer}")

    def run(self, work: Work, tasks: Sequence[int], done: Callable[[], None]) -> list[Outcome]:
        import distributed

        job = self._send(work, len(tasks))
        keys = [self._key(work.name, number) for number in tasks]
        self._futures = self._client.map(worker.run_task, tasks, [job] * len(tasks), key=keys)
        outcomes: dict[str, Outcome] = {}
        try:
            for finished in distributed.as_completed(
                self._futures, loop=self._client.loop
            ).batches():
                for future, outcome in zip(finished, self._client.gather(finished), strict=True):
                    if outcome is not None:
                        outcomes[future.key] = outcome
                        done()
        except distributed.KilledWorker as error:
            raise ColstoreError(
                f"every worker that ran the task {error.task} died; "
                "if for lack of memory, lower colstore.memory.limit"
            ) from None
        if len(outcomes) < len(keys):
            raise CancelledError("the query was cancelled")
        self._futures = []
        return [outcomes[key] for key in keys]

    def discard(self, runs: Sequence[blocks.Block]) -> None:
        """The next stage need not wait. What cannot be removed now goes with the folder."""
        self._remover.submit(blocks.remove, runs)

    def close(self) -> None:
        if not self._is_started:
            return
        try:
            self._remover.shutdown()
            if self._futures:
                files.remove_file(self._folder / _RUNNING_NAME)
            with suppress(OSError, RuntimeError):  # The cluster may be what failed.
                self._client.cancel([*self._futures, *self._jobs.values()])
                self._client.run(worker.forget, self._folder.path, on_error="ignore")
        finally:
            self._scratch.remove()
            if self._made_parent:
                files.remove_if_empty(self._folder.parent)
