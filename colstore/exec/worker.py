"""What runs in a Dask worker."""

import asyncio
import pickle
import threading
from collections.abc import Sequence
from dataclasses import dataclass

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


@dataclass
class _Query:
    """A query's latest job in this process. Its tasks share its hash tables and open files."""

    place: Location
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


def _load(place: Location, address: str) -> Job:
    """A worker may join after the driver has checked the others, so each checks itself too."""
    data = files.read_bytes(place)
    if data is None:
        raise ColstoreError(f"the worker {address} {unseen([place])}")
    version, pickled = pickle.loads(data)
    if version != VERSION:
        raise ColstoreError(
            f"the worker {address} has colstore {VERSION}, and the driver has {version}; "
            "install the same one"
        )
    job: Job = pickle.loads(pickled)
    if problem := unseen(job.needed):
        raise ColstoreError(f"the worker {address} {problem}")
    for format in job.formats:
        register_format(format)
    for codec in job.codecs:
        register_codec(codec)
    return job


def _query_of(place: Location) -> _Query:
    from distributed import get_worker

    worker, name = get_worker(), place.parent.path
    with _lock:
        query = _queries.pop(name, None)
        if query is None:
            job = _load(place, worker.address)
            usable = min(limits.usable_memory(), worker.memory_manager.memory_limit or 2**63)
            limit = job.settings["colstore.memory.limit"] or usable // 2
            resources = Resources(
                job.settings, limit, worker.state.nthreads, worker.local_directory
            )
            query = _Query(place, job, resources)
        elif query.place != place:
            query = _Query(place, _load(place, worker.address), query.resources)
        _queries[name] = query
        for stale in list(_queries)[:-_MOST_QUERIES]:
            del _queries[stale]
        return query


def run_task(number: int, job: bytes) -> Outcome | None:
    """None if another task of the query has failed here, whose error is the one to show."""
    place: Location = pickle.loads(job)
    query = _query_of(place)
    task = Task(query.job.work.name, number, query.resources, SERIAL, place.parent)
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
