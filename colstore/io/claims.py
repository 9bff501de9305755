"""Claims that end when their process does: how writers take turns and tell who is still alive.

On the local disk a claim is a file under `flock`. A store has no locks, so there it is a file that
its owner keeps rewriting, and that lapses when it has not been rewritten for a while.
"""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from colstore.io import files
from colstore.io.location import Location
from colstore.io.sink import write_bytes

RENEWAL_SECONDS = 5.0
LEASE_SECONDS = 30.0
# Long enough that no stall or wrong clock costs a live writer on a store its files.
STAGING_LEASE_SECONDS = 3600.0


def new_token() -> str:
    return os.urandom(6).hex()


def lock_file(path: str, flags: int, *, wait: bool, mode: int = 0o666) -> int | None:
    """A locked descriptor of the file at `path`; None if it is another's, or is gone meanwhile."""
    descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW | flags, mode)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        if os.path.samestat(os.fstat(descriptor), os.stat(path)):
            return descriptor
    except (BlockingIOError, FileNotFoundError):
        pass
    except BaseException:
        os.close(descriptor)
        raise
    os.close(descriptor)
    return None


def unlock_file(descriptor: int) -> None:
    # Closing alone would leave the lock with any child that was forked meanwhile.
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


class Claim:
    """Held from its creation until `release`. Locally, it waits for any other owner."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self._descriptor: int | None = None
        self._released = threading.Event()
        if location.is_local:
            with files.naming(location.parent):
                while self._descriptor is None:
                    self._descriptor = lock_file(location.path, os.O_CREAT, wait=True)
        else:
            write_bytes(location, b"")
            self._renewer = threading.Thread(target=self._renew, daemon=True)
            self._renewer.start()

    def _renew(self) -> None:
        while not self._released.wait(RENEWAL_SECONDS):
            with suppress(OSError):
                write_bytes(self.location, b"")

    def release(self) -> None:
        if self._released.is_set():
            return
        self._released.set()
        if self._descriptor is None:
            self._renewer.join()
        try:
            with suppress(OSError):  # Left behind, it has no owner, and the next writer removes it.
                files.remove_file(self.location)
        finally:
            if self._descriptor is not None:
                unlock_file(self._descriptor)


def is_held(location: Location, lease_seconds: float) -> bool:
    """Whether the claim at `location` has a live owner."""
    if not location.is_local:
        entry = files.entry_of(location)
        return entry is not None and not _has_lapsed(entry, time.time_ns(), lease_seconds)
    try:
        descriptor = lock_file(location.path, 0, wait=False)
    except FileNotFoundError:
        return False
    except PermissionError:  # Another user's, which is not ours to clear.
        return True
    if descriptor is not None:
        unlock_file(descriptor)
    return descriptor is None


def _has_lapsed(entry: files.Entry, now: int | None, lease_seconds: float) -> bool:
    if now is None or entry.modified is None:
        return False
    return now - entry.modified > lease_seconds * 1e9


@contextmanager
def exclusive(lock: Location) -> Iterator[None]:
    """Wait until no other process or thread holds `lock`, and hold it."""
    claim = Claim(lock) if lock.is_local else _win_election(lock)
    try:
        yield
    finally:
        claim.release()


def _win_election(lock: Location) -> Claim:
    """Stand, then look for rivals. Listings are consistent, so two never both see none."""
    while True:
        claim = Claim(lock.parent / f"{lock.name}.{new_token()}")
        try:
            if not _has_rivals(lock, claim.location.name):
                return claim
        except BaseException:
            claim.release()
            raise
        claim.release()
        time.sleep(0.05 + os.urandom(1)[0] / 512)


def _has_rivals(lock: Location, own: str) -> bool:
    standing = {e.path: e for e in files.list_folder(lock.parent) if e.path.startswith(lock.name)}
    if own not in standing:
        raise OSError(f"{lock.parent}: the store does not list a file that was just written")
    now = standing.pop(own).modified  # The store's clock, which need not agree with ours.
    lapsed = [name for name, entry in standing.items() if _has_lapsed(entry, now, LEASE_SECONDS)]
    for name in lapsed:
        files.remove_file(lock.parent / name)
    return len(standing) > len(lapsed)
