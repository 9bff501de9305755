"""The worker's side of a Dask cluster: loading a plan once, and running its tasks."""

import asyncio
import pickle
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from colstore import limits
from colstore.codecs import Codec, register_codec
from colstore.errors import ColstoreError
from colstore.exec.task import CancelledError, Resources, Task
from colstore.exec.work import Outcome, Work
from colstore.formats.protocols import Format
from colstore.formats.registry import register_format
from colstore.io import Location, files
from colstore.plan.settings import Settings
from colstore.threads import SERIAL
from colstore.version import VERSION


@dataclass(frozen=True)
class Job:
    work: Work
    settings: Settings
    codecs: Sequence[Codec]
    formats: Sequence[Format]
    needed: Sequence[Location]
    """What the worker must be able to see."""
    scratch: Location


@dataclass(frozen=True)
class Parcel:
    """A pickled Job, which only the same version may load. Dask's logs show no part of it."""

    version: str
    query: str
    phase: str
    pickled: bytes = field(repr=False)

    def __sizeof__(self) -> int:
        """Dask weighs this when it places tasks and counts a worker's memory."""
        return len(self.pickled)


@dataclass
class _Query:
    """A query's latest job in this process. Its tasks share its hash tables and open files."""

    job: Job
    resources: Resources


# A driver that is killed never says that its query is over.
_MOST_QUERIES = 8
_queries: dict[str, _Query] = {}
_lock = threading.Lock()


def unseen(locations: Sequence[Location]) -> str | None:
    """The end of a sentence about the first location that this process cannot see."""
    for location in locations:
        try:
            cause = "" if files.kind_of(location) else "it is not there"
        except OSError as error:
            cause = str(error)
        if cause:
            return (
                f"cannot see {location} ({cause}); the tables, the warehouse and "
                "hive.exec.scratchdir must be on storage that all workers share"
            )
    return None


def _load(parcel: Parcel, address: str) -> Job:
    """A worker may join after the driver has checked the others, so each checks itself too."""
    if parcel.version != VERSION:
        raise ColstoreError(
            f"the worker {address} has colstore {VERSION}, and the driver has {parcel.version}; "
            "install the same one"
        )
    job: Job = pickle.loads(parcel.pickled)
    if problem := unseen(job.needed):
        raise ColstoreError(f"the worker {address} {problem}")
    for format in job.formats:
        register_format(format)
    for codec in job.codecs:
        register_codec(codec)
    return job


def _query_of(parcel: Parcel) -> _Query:
    from distributed import get_worker

    worker, name = get_worker(), parcel.query
    with _lock:
        query = _queries.pop(name, None)
        if query is None:
            job = _load(parcel, worker.address)
            usable = min(limits.usable_memory(), worker.memory_manager.memory_limit or 2**63)
            limit = job.settings["colstore.memory.limit"] or usable // 2
            resources = Resources(
                job.settings, limit, worker.state.nthreads, worker.local_directory
            )
            query = _Query(job, resources)
        elif query.job.work.name != parcel.phase:
            query = _Query(_load(parcel, worker.address), query.resources)
        _queries[name] = query
        for stale in list(_queries)[:-_MOST_QUERIES]:
            del _queries[stale]
        return query


def run_task(number: int, parcel: Parcel) -> Outcome | None:
    """None if another task of the query has failed here, whose error is the one to show."""
    query = _query_of(parcel)
    task = Task(query.job.work.name, number, query.resources, SERIAL, query.job.scratch)
    try:
        with query.resources.running():
            return query.job.work.run(task)
    except CancelledError:
        return None


async def forget(name: str) -> None:
    """Stop the query's tasks, and free its memory and this worker's scratch files."""

    def close() -> None:
        with _lock:
            query = _queries.pop(name, None)
        if query is not None:
            query.resources.close()

    await asyncio.to_thread(close)
