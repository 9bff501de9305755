"""Leases, and a lock built on them by election: how writers take turns and tell who is alive.

A lease is an empty file, `<subject>.<token>`, whose owner keeps renewing its modification time. It
lapses when it has not been renewed for a while. That needs no locks from the storage, so the same
protocol serves a disk, NFS and an object store, and writers that reach one folder in different
ways see each other.

Where `flock` works, the owner also holds it and adds `-<process id>-<machine>` to the name. Other
processes on that machine then know at once whether it is alive. Nothing reads or writes a locked
file, so SMB's mandatory locks do no harm.
"""

import fcntl
import functools
import logging
import os
import re
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from colstore.errors import ColstoreError
from colstore.io import access, files
from colstore.io.location import Location
from colstore.io.sink import write_bytes

RENEWAL_SECONDS = 5.0
LEASE_SECONDS = 30.0
# Long enough that no stall costs a live writer its staged files.
STAGING_LEASE_SECONDS = 3600.0
QUIET_WAIT_SECONDS = 2.0
# An owner doubts its lease before others can find it lapsed: a store's times are whole seconds.
_TRUSTED_SHARE = 0.8
_FIRST_PAUSE_SECONDS, _LONGEST_LOCAL_PAUSE, _LONGEST_REMOTE_PAUSE = 0.002, 0.03, 0.5
# Waiters that keep meeting each other must stand less often, or none would ever stand alone.
_CROWD, _CROWDED_FACTOR = 3, 8
# A bare subject is the lock file of format version 1, which was under `flock`.
_SUFFIX = r"(\.(?P<token>[0-9a-f]{12})(-(?P<process>[0-9]+)-(?P<machine>[0-9a-f]{8}))?)?"

_descriptors: set[int] = set()


class LeaseLostError(ColstoreError):
    """Another writer has taken this one for dead, and may have gone on in its place."""


def new_token() -> str:
    return os.urandom(6).hex()


@functools.cache
def _machine() -> str:
    """Names the running kernel. NFS may keep each client's `flock` from the others."""
    identity = os.uname().nodename.encode()
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id", "rb") as file:
        identity = file.read()  # Containers have their own names, and share their host's locks.
    return f"{zlib.crc32(identity):08x}"


def _close_in_child() -> None:
    """A forked child would keep its parent's leases alive after the parent's death."""
    while _descriptors:
        os.close(_descriptors.pop())


os.register_at_fork(after_in_child=_close_in_child)


class Lease:
    """Held until `release`. Many may be held on one subject; see `exclusive` for taking turns.

    `seconds` is how long any lease on the subject lasts unrenewed. One that `may_be_brief` is not
    renewed until `keep`, since starting a thread costs a small write a tenth of its time.
    """

    def __init__(
        self, subject: Location, seconds: float | None = None, may_be_brief: bool = False
    ) -> None:
        self.subject, self.token = subject, new_token()
        self.location = subject.extended(f".{self.token}")
        self._seconds = LEASE_SECONDS if seconds is None else seconds
        self._process = os.getpid()
        self._descriptor: int | None = None
        self._renewed = time.monotonic()
        self._is_renewing = self._is_released = False
        self._renewer: tuple[threading.Thread, threading.Event] | None = None
        if subject.is_local:
            with files.naming(subject.parent):
                self._create_local()
        else:
            write_bytes(self.location, b"")
        if not may_be_brief:
            self.keep()

    def keep(self) -> None:
        """Renew it from now until it is released."""
        if self._renewer is None and not self._is_released:
            released = threading.Event()
            thread = threading.Thread(target=self._keep_renewing, args=[released], daemon=True)
            self._renewer = thread, released
            with suppress(RuntimeError):  # No thread can start while Python exits.
                thread.start()

    def _create_local(self) -> None:
        locked = self.location.extended(f"-{self._process}-{_machine()}")
        while self._descriptor is None:
            descriptor = _create(locked.path)
            if not _lock(descriptor, locked.path):  # The name must not promise a lock.
                _close(descriptor)
                files.remove_file(locked)
                self._descriptor = _create(self.location.path)
                return
            if os.path.exists(locked.path):
                self._descriptor, self.location = descriptor, locked
            else:  # A rival found it before it was locked, and took it for a dead writer's.
                _close(descriptor)

    def _keep_renewing(self, released: threading.Event) -> None:
        while not released.wait(RENEWAL_SECONDS) and not self._may_be_revived:
            with suppress(OSError):
                self._renew()

    def _renew(self) -> None:
        started = time.monotonic()
        if self._descriptor is not None:
            os.utime(self._descriptor)
        elif (entry := files.entry_of(self.location)) is None:
            return
        else:
            self._is_renewing = True
            # Where a store gives no times, rivals watch the size.
            write_bytes(self.location, b"" if entry.modified else b"." * (entry.size + 1))
            if self.is_overdue:
                return
        self._renewed, self._is_renewing = started, False

    @property
    def is_overdue(self) -> bool:
        """Whether a rival could have found it lapsed. This asks nothing of the storage."""
        return time.monotonic() - self._renewed > self._seconds * _TRUSTED_SHARE

    @property
    def _may_be_revived(self) -> bool:
        """A late renewal on a store may write the file again after a rival has removed it."""
        return self._is_renewing and self.is_overdue

    @property
    def is_inherited(self) -> bool:
        """Whether this process is a forked child of the owner, whose files it must leave alone."""
        return os.getpid() != self._process

    def check(self) -> None:
        """Raise if the lease is lost. A rival removes a lapsed lease before it goes on."""
        if files.kind_of(self.location) is None or self._may_be_revived:
            raise LeaseLostError(
                f"{self.subject.parent}: this writer stalled for over {self._seconds:g} s and "
                "lost its turn to another, so nothing was committed; write again"
            )

    def others(self) -> list[files.Entry]:
        """The other live leases on the subject. Those of dead owners are removed."""
        folder = self.subject.parent
        listed = {entry.path: entry for entry in files.list_prefixed(folder, self.subject.name)}
        if (own := listed.pop(self.location.name, None)) is None:
            self.check()
            raise OSError(f"{folder}: the store does not list a file that was just written")
        live = []
        for name, entry in listed.items():
            if (parts := self.parse(name)) is None:
                continue
            is_alive = None
            if folder.is_local and (parts["machine"] == _machine() or not parts["token"]):
                is_alive = _clear_unless_locked(folder / name)
            if is_alive is None:
                # Our own lease's time is by the storage's clock, which need not agree with ours.
                age = (
                    (own.modified - entry.modified) / 1e9 if own.modified and entry.modified else 0
                )
                is_alive = age <= self._seconds
                if not is_alive:
                    _clear(folder / name)
            if is_alive:
                live.append(entry)
        return live

    def other_tokens(self) -> set[str]:
        return {parts["token"] for entry in self.others() if (parts := self.parse(entry.path))}

    def parse(self, name: str) -> re.Match[str] | None:
        """The `token`, `process` and `machine` in the name of a lease on the same subject."""
        return re.fullmatch(_SUFFIX, name.removeprefix(self.subject.name))

    def release(self) -> bool:
        """Whether this removed it. One that is left lapses, and the next writer removes it."""
        if self.is_inherited or self._is_released:
            return False
        self._is_released = True
        if self._renewer is not None:
            thread, released = self._renewer
            released.set()
            with suppress(RuntimeError):  # It never started, or the collector runs this on it.
                thread.join()
        if self._descriptor is not None:
            _close(self._descriptor)
        try:
            files.remove_file(self.location)
        except OSError:
            return False
        return True


def _create(path: str) -> int:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644)
    _descriptors.add(descriptor)
    with suppress(OSError):  # Whatever the umask, other users must be able to test its lock.
        os.fchmod(descriptor, 0o644)
    return descriptor


def _lock(descriptor: int, path: str) -> bool:
    """False if the filesystem has no locks, whether it refuses them or grants every one."""
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        try:
            with open(path, "rb", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, FileNotFoundError):
            return True
    return False


def _close(descriptor: int) -> None:
    _descriptors.discard(descriptor)
    os.close(descriptor)


def _clear(lease: Location) -> None:
    with suppress(PermissionError):  # A sticky folder keeps another user's file; it is ignored.
        files.remove_file(lease)


def _clear_unless_locked(lease: Location) -> bool | None:
    """Whether a process holds the file's `flock`, or None if that cannot be told."""
    try:
        # Anyone may put a named pipe in the temporary folder, and opening that would wait.
        with open(os.open(lease.path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            _clear(lease)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    except OSError:
        return None
    return False


@contextmanager
def exclusive(lock: Location) -> Iterator[Lease]:
    """Wait until no other process or thread holds `lock`, and hold it.

    A writer takes a lease and then looks for rivals. Listings are consistent, so two never both
    see none. If it sees one, it withdraws, and tries again after a random pause.
    """
    waiting = _Waiting(lock)
    while True:
        lease = Lease(lock)
        try:
            if not (rivals := lease.others()):
                yield lease
                return
        finally:
            lease.release()
        waiting.pause(lease, rivals)


@contextmanager
def exclusive_apart(folder: Location) -> Iterator[Lease]:
    """As `exclusive`, with the leases in a folder of their own, which lasts while any is there.

    An election lists its folder, which beside many files would take time for each.
    """
    with ExitStack() as held:
        held.callback(files.remove_if_empty, folder)
        lease = None
        while lease is None:
            try:
                access.make_shared_folder(folder, access.read_access(folder.parent))
                lease = held.enter_context(exclusive(folder / "_lease"))
            except (FileNotFoundError, FileExistsError):  # A rival has left, and removed it.
                if not files.kind_of(folder.parent) or files.kind_of(folder) == "file":
                    raise
        yield lease


class _Waiting:
    """Exponential backoff with jitter, which says once what it waits for."""

    def __init__(self, lock: Location) -> None:
        self._lock, self._started = lock, time.monotonic()
        self._pause, self._has_said = _FIRST_PAUSE_SECONDS, False
        self._first_seen: dict[files.Entry, float] = {}

    def pause(self, own: Lease, rivals: list[files.Entry]) -> None:
        now = time.monotonic()
        self._first_seen = {rival: self._first_seen.get(rival, now) for rival in rivals}
        for rival, seen in self._first_seen.items():
            if rival.modified is None and now - seen > LEASE_SECONDS:
                _clear(self._lock.parent / rival.path)
        if not self._has_said and now - self._started > QUIET_WAIT_SECONDS:
            self._has_said = True
            self._say(own, min(rivals, key=self._first_seen.__getitem__).path)
        time.sleep(self._pause * (1 + os.urandom(1)[0] / 256) / 2)
        longest = _LONGEST_LOCAL_PAUSE if self._lock.is_local else _LONGEST_REMOTE_PAUSE
        if len(rivals) >= _CROWD:
            longest *= _CROWDED_FACTOR
        self._pause = min(2 * self._pause, longest)

    def _say(self, own: Lease, name: str) -> None:
        parts = own.parse(name)
        if parts and parts["machine"] == _machine() and self._lock.is_local:
            holder = f"process {parts['process']} on this machine"
        else:
            holder = f"another writer; if that has died, it lapses within {LEASE_SECONDS:g} s"
        logging.getLogger("colstore").warning(
            "%s: waiting for the lock %s, held by %s", self._lock.parent, name, holder
        )
