"""Replacing one file so that a reader sees the old bytes or the new, whole."""

import errno
import itertools
import os
import posixpath
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from colstore.errors import UnsupportedError
from colstore.io import claims, files
from colstore.io.location import Location
from colstore.io.sink import write_bytes


def resolve_links(location: Location) -> Location:
    """Where the bytes really are, still shown under the user's name."""
    if not location.is_local:
        return location
    return Location(os.path.realpath(location.path), location.shown)


def short_name(name: str) -> str:
    """The name, or a stand-in for it if it leaves no room for a prefix and a suffix."""
    encoded = os.fsencode(name)
    return name if len(encoded) <= 200 else f"{name[:40]}-{zlib.crc32(encoded):08x}"


@contextmanager
def after_commit() -> Iterator[None]:
    """Have an OSError raised inside say that the write must not be repeated."""
    try:
        yield
    except OSError as error:
        cause = f"{error.strerror or error} (the new rows are published all the same)"
        if error.errno is None:
            raise OSError(cause) from None
        raise OSError(error.errno, cause, error.filename) from None


class Replacement:
    """A hidden file beside `target`. Write it at `.temporary`, then `publish` or `discard` it.

    A link is followed, and the old file's permissions and owner are kept.
    """

    def __init__(self, target: Location) -> None:
        self._target = resolve_links(target)
        self._descriptor: int | None = None
        self._marker: Location | None = None
        self._is_open = True
        self._stem = (self._target.parent / f".{short_name(self._target.name)}").path
        if target.is_local:
            with files.naming(target):
                self._old = self._old_status()
                path = self._claim_slot()
        else:
            files.make_folders(target.parent)
            self._marker = self._leave_marker()
            path = f"{self._stem}.{claims.new_token()}.tmp"
        self.temporary = Location(path, target.shown, target.filesystem)

    def _old_status(self) -> os.stat_result | None:
        try:
            status = os.stat(self._target.path)
        except FileNotFoundError:
            return None
        if not stat.S_ISREG(status.st_mode):
            raise UnsupportedError(f"{self._target}: not a regular file, so it is not replaced")
        if not os.access(self._target.path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return status

    def _claim_slot(self) -> str:
        """Numbered names let a killed writer's file be found without listing the folder."""
        paths = (f"{self._stem}.{slot}.tmp" for slot in itertools.count())
        mode = 0o666 if self._old is None else 0o600
        while self._descriptor is None:
            path = next(paths)
            _clear_if_abandoned(path)
            with suppress(FileExistsError):
                flags = os.O_CREAT | os.O_EXCL
                self._descriptor = claims.lock_file(path, flags, wait=False, mode=mode)
        while _clear_if_abandoned(next(paths)):
            pass
        return path

    def _leave_marker(self) -> Location | None:
        """On a store, where listing a large folder is slow, a marker tells when it is worth it.

        Returns the marker, unless another writer's file may still need it.
        """
        folder, prefix = self._target.parent, f"{posixpath.basename(self._stem)}."
        marker = folder / f"{prefix}tmp"
        if files.kind_of(marker) is None:
            write_bytes(marker, b"")
            return marker
        is_ours = re.compile(re.escape(prefix) + r"[0-9a-f]{12}\.tmp").fullmatch
        left = [folder / entry.path for entry in files.list_folder(folder) if is_ours(entry.path)]
        dead = [file for file in left if not claims.is_held(file, claims.STAGING_LEASE_SECONDS)]
        for file in dead:
            files.remove_file(file)
        return marker if dead == left else None

    def publish(self, is_commit: bool = True) -> None:
        """Put the file in place. With `is_commit`, that completes what the user asked for."""
        if self._descriptor is not None and self._old is not None:
            for owner in (self._old.st_uid, -1):  # Only root may give a file away.
                with suppress(OSError):
                    os.fchown(self._descriptor, owner, self._old.st_gid)
                    break
            with files.naming(self._target):
                os.fchmod(self._descriptor, stat.S_IMODE(self._old.st_mode))
        files.move(self.temporary, self._target)
        self._close()
        with after_commit() if is_commit else nullcontext():
            files.sync_folder(self._target.parent)

    def discard(self) -> None:
        """Remove the hidden file, unless it has been published."""
        if self._is_open:
            with suppress(OSError):
                files.remove_file(self.temporary)
            self._close()

    def _close(self) -> None:
        self._is_open = False
        if self._descriptor is not None:
            claims.unlock_file(self._descriptor)
        if self._marker is not None:
            with suppress(OSError):
                files.remove_file(self._marker)


def _clear_if_abandoned(path: str) -> bool:
    """Remove a temporary file whose writer has died. Says whether there was a file at all."""
    try:
        descriptor = claims.lock_file(path, 0, wait=False)
    except OSError:
        return os.path.lexists(path)
    if descriptor is not None:
        with suppress(OSError):
            os.unlink(path)
        claims.unlock_file(descriptor)
    return True


def replace_bytes(location: Location, data: bytes) -> None:
    """Store a small file atomically."""
    replacement = Replacement(location)
    try:
        write_bytes(replacement.temporary, data)
        replacement.publish(is_commit=False)
    finally:
        replacement.discard()
