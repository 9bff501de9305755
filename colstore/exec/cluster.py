"""Running tasks as Dask futures. Rows and plans go through shared storage; a future carries only
a task's number, and brings back its counters and where its output went.

Dask reruns the tasks of a worker that dies. Each attempt writes files of its own, and the driver
uses one attempt's, so nothing is lost or repeated.
"""

import os
import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from colstore.codecs import registered_codecs
from colstore.errors import ColstoreError, UnsupportedError
from colstore.exec import worker
from colstore.exec.blocks import open_scratch_file
from colstore.exec.task import CancelledError, scratch_name
from colstore.exec.work import Outcome, Work
from colstore.formats.registry import registered_formats
from colstore.io import Location, files
from colstore.plan.settings import Settings
from colstore.version import VERSION


class ClusterRunner:
    reducer_bytes = 32 << 20

    def __init__(
        self, client: Any, settings: Settings, scratch: Location | None, needed: Sequence[Location]
    ) -> None:
        """`needed` are the files and folders that every worker must see."""
        try:
            import distributed
        except ImportError:
            raise UnsupportedError(
                "a cluster needs Dask: run `pip install '.[dask]'` in colstore's checkout"
            ) from None
        if not isinstance(client, distributed.Client):
            raise UnsupportedError(
                f"client must be a distributed.Client, not {type(client).__name__}"
            )
        if scratch is None:
            raise UnsupportedError(
                "a cluster needs hive.exec.scratchdir: a folder that all workers see"
            )
        self._client, self._settings, self._needed = client, settings, needed
        self._folder = scratch / scratch_name()
        self._made_parent = scratch.is_local and files.kind_of(scratch) is None
        self._jobs: dict[str, Location] = {}
        self._futures: list[Any] = []
        self.slots: int = max(1, sum(client.nthreads().values()))

    def _publish(self, work: Work) -> Location:
        """Store what the tasks share, for each worker to load once."""
        import cloudpickle  # type: ignore[import-untyped]

        if work.name not in self._jobs:
            job = worker.Job(
                work, self._settings, registered_codecs(), registered_formats(), self._needed
            )
            try:
                data = cloudpickle.dumps((VERSION, cloudpickle.dumps(job)))
            except (TypeError, pickle.PicklingError) as error:
                raise UnsupportedError(
                    f"the query cannot be sent to the workers ({error}); its tables must be paths "
                    "or data in memory, and its codecs must be picklable"
                ) from None
            is_first = not self._jobs
            self._jobs[work.name] = place = self._folder / f"{work.name}.job"
            self._make_folder()
            with files.naming(place), open_scratch_file(place) as file:
                file.write(data)
            if is_first:
                self._check_workers(place)
        return self._jobs[work.name]

    def _make_folder(self) -> None:
        if self._folder.is_local:
            # Jobs are pickles, and may hold a store's keys.
            with files.naming(self._folder):
                os.makedirs(self._folder.path, mode=0o700, exist_ok=True)
        else:
            files.make_folders(self._folder)

    def _check_workers(self, job: Location) -> None:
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

        pickled = pickle.dumps([job, *self._needed])
        answers = self._client.run(check, VERSION, pickled, on_error="return")
        for address, answer in answers.items():
            # A worker that has just died gives an OSError, and Dask will do without it.
            if answer is not None and not isinstance(answer, OSError):
                raise ColstoreError(f"the worker {address} {answer}")

    def run(self, work: Work, tasks: Sequence[int], done: Callable[[], None]) -> list[Outcome]:
        import distributed

        job = self._publish(work)
        keys = [f"{work.name}-{self._folder.name[-12:]}-{number}" for number in tasks]
        self._futures = self._client.map(worker.run_task, tasks, key=keys, job=pickle.dumps(job))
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

    def close(self) -> None:
        if not self._jobs:
            return
        try:
            # With its job gone, a task that starts late can write nothing.
            for job in self._jobs.values() if self._futures else ():
                files.remove_file(job)
            with suppress(OSError, RuntimeError):  # The cluster may be what failed.
                self._client.cancel(self._futures)
                self._client.run(worker.forget, self._folder.path, on_error="ignore")
        finally:
            files.remove_tree(self._folder)
            if self._made_parent:
                files.remove_if_empty(self._folder.parent)
