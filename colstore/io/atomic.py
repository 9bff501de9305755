"""Atomic replacement of one file: write beside it, sync, and rename over it."""

import errno
import os
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from colstore.errors import ColstoreError, UnsupportedError
from colstore.io import access, files, locks
from colstore.io.location import Location
from colstore.io.sink import write_bytes

_PUBLISHED = "the new rows are published all the same"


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
def remarking(remark: str) -> Iterator[None]:
    """Have any error raised inside say what became of the write."""
    try:
        yield
    except OSError as error:
        cause = f"{error.strerror or error} ({remark})"
        if error.errno is None:
            raise OSError(cause) from None
        raise OSError(error.errno, cause, error.filename) from None
    except ColstoreError as error:
        error.args = (f"{error.args[0]} ({remark})", *error.args[1:])
        raise
    except BaseException as error:
        error.add_note(remark)
        raise


def after_commit() -> AbstractContextManager[None]:
    """Have an error raised inside say that the write must not be repeated."""
    return remarking(_PUBLISHED)


class Replacement:
    """A hidden file beside `target`. Write it at `.temporary`, then `publish` or `discard` it.

    `target` has had its links resolved. The old file's permissions and owner are kept.
    """

    def __init__(self, target: Location) -> None:
        self._target = target
        self._folder = self._target.parent
        self._stem = self._folder / f"_{short_name(self._target.name)}"
        self._old_access: access.Access | None = None
        self._marker: Location | None = None
        self._is_open = True
        with files.naming(target):
            if target.is_local:
                self._old_access = self._access_to_keep()
            else:
                files.make_folders(target.parent)
            is_marked = self._leave_marker()
            try:
                self._lease = locks.Lease(
                    self._beside("writer"), locks.STAGING_LEASE_SECONDS, target.is_local
                )
            except BaseException:
                self._remove_marker()
                raise
            path = self._beside(f"{self._lease.token}.tmp").path
            self.temporary = Location(path, target.shown, target.filesystem)
            try:
                if is_marked:
                    self._clear_abandoned()
                if self._old_access is not None:  # Private until it has the old file's access.
                    _create_empty(self.temporary, 0o600)
            except BaseException:
                self.discard()
                raise

    def keep(self) -> None:
        """Call this if the write may take long. Only other machines go by a lease's age."""
        self._lease.keep()

    def _beside(self, suffix: str) -> Location:
        return self._stem.extended(f".{suffix}")

    def _access_to_keep(self) -> access.Access | None:
        """That of the old file, if there is one. This refuses one that may not be replaced."""
        if (status := files.status_of(self._target)) is None:
            return None
        if not stat.S_ISREG(status.st_mode):
            raise UnsupportedError(f"{self._target}: not a regular file, so it is not replaced")
        if not os.access(self._target.path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return access.access_in(status, self._target)

    def _leave_marker(self) -> bool:
        """Whether another writer has left one. Only then is a large folder worth listing."""
        marker = self._beside("tmp")
        if marker.is_local:
            try:
                _create_empty(marker, 0o666)
            except FileExistsError:
                return True
            self._marker = marker
        elif files.kind_of(marker):
            return True
        else:
            self._marker = marker
            write_bytes(marker, b"")
        return False

    def _remove_marker(self) -> None:
        if self._marker is not None:
            with suppress(OSError):
                files.remove_file(self._marker)

    def _clear_abandoned(self) -> None:
        """Remove what dead writers left."""
        folder, stem = self._folder, self._stem.name
        # A lease is taken before its file is made, so the files must be listed first.
        listed = files.list_prefixed(folder, stem)
        live = self._lease.other_tokens()
        for entry in listed:
            found = re.fullmatch(r"\.([0-9a-f]{12})\.tmp", entry.path.removeprefix(stem))
            if found and found[1] not in live:
                with suppress(PermissionError):
                    files.remove_file(folder / entry.path)
        if not live:
            if files.deletes_to_replace(folder):
                self._restore_old()
            self._marker = self._beside("tmp")

    def publish(self, is_commit: bool = True) -> None:
        """Put the file in place. With `is_commit`, that completes what the user asked for."""
        files.sync(self.temporary)
        access.grant(self.temporary, self._old_access)
        if files.deletes_to_replace(self._target):
            self._swap()
        elif self._target.is_local or not is_commit:
            files.move(self.temporary, self._target)
        else:
            # A store may do the move, and fail only to say so.
            with remarking("the new file may be published all the same; writing again is safe"):
                files.move(self.temporary, self._target)
        with after_commit() if is_commit else nullcontext():
            self._close()
            files.sync(self._folder)

    def _swap(self) -> None:
        """Keep the old file under another name until the new one is in place."""
        old = self._beside("old")
        try:
            if files.kind_of(self._target) == "file":
                files.move(self._target, old)
            files.move(self.temporary, self._target)
        except BaseException:
            marker, self._marker = self._marker, None  # If this fails too, the next writer tries.
            with remarking(f"the old file is kept as {old.name}"):
                self._restore_old()
            self._marker = marker
            raise
        with suppress(OSError):
            files.remove_file(old)

    def _restore_old(self) -> None:
        if files.kind_of(old := self._beside("old")) and not files.kind_of(self._target):
            files.move(old, self._target)

    def discard(self) -> None:
        """Remove the hidden file, unless it has been published."""
        if self._is_open and not self._lease.is_inherited:
            try:
                with suppress(OSError):
                    files.remove_file(self.temporary)
            finally:
                self._close()

    def _close(self) -> None:
        self._is_open = False
        # A lease that could not be removed is left for the next writer, who needs the marker.
        if self._lease.release():
            self._remove_marker()


def _create_empty(file: Location, mode: int) -> None:
    os.close(os.open(file.path, os.O_CREAT | os.O_EXCL, mode))


def replace_bytes(location: Location, data: bytes) -> None:
    """Store a small file atomically."""
    replacement = Replacement(resolve_links(location))
    try:
        write_bytes(replacement.temporary, data)
        replacement.publish(is_commit=False)
    finally:
        replacement.discard()
