"""Preflight checks: a commit is recorded only if all of its steps can be carried out.

A record that cannot be rolled forward would stop every later write to the table.
"""

import errno
import os
import posixpath
import stat
from contextlib import suppress

from colstore.io import Location, files
from colstore.io.atomic import remarking
from colstore.io.sink import write_bytes
from colstore.io.source import REMOTE_REQUESTS
from colstore.table.metadata.state import Addition, Record
from colstore.threads import Workers

_PROBE_NAME = "_colstore.probe"
_LONGEST_KEY_BYTES = 1024  # On S3 and Google Cloud Storage.
_LONGEST_NAME_BYTES = 255  # On HDFS by default, and on the disks behind other stores.


def checked(
    root: Location, staging: Location, additions: list[Addition], removals: list[str]
) -> Record:
    """The record for a change, which does not remove a file that a new one replaces."""
    added = {addition.path for addition in additions}
    removed = [path for path in removals if path not in added]
    with remarking("so nothing was committed"):
        _check_lengths(root, added)
        if root.is_local:
            removed = _check_disk(root, staging, added, removed)
        else:
            folders = {posixpath.dirname(path) for path in (*added, *removed)} - {""}
            Workers(REMOTE_REQUESTS).map(lambda folder: _probe(root, folder), sorted(folders))
    return Record(additions, removed)


def _refusal(number: int, place: Location, cause: str | None = None) -> OSError:
    return OSError(number, cause or os.strerror(number), str(place))


def _check_lengths(root: Location, paths: set[str]) -> None:
    name_limit: int | None = _LONGEST_NAME_BYTES
    path_limit, start = None, root.path
    if root.is_local:
        name_limit = os.pathconf(root.path, "PC_NAME_MAX")
        path_limit = os.pathconf(root.path, "PC_PATH_MAX") - 1  # It counts a final NUL.
    elif files.has_only_keys(root):
        name_limit, path_limit, start = None, _LONGEST_KEY_BYTES, root.path.partition("/")[2]
    for path in paths:
        whole = os.fsencode(posixpath.join(start, path))
        longest = max(map(len, os.fsencode(path).split(b"/")))
        for length, limit in (longest, name_limit), (len(whole), path_limit):
            if limit and 0 < limit < length:
                cause = f"a name of {length:,} bytes is over the storage's limit of {limit:,}"
                raise _refusal(errno.ENAMETOOLONG, root / path, cause)


def _probe(root: Location, path: str) -> None:
    """A store tells whether a folder may be changed only when that is tried."""
    while path and not files.has_only_keys(root) and not files.kind_of(root / path):
        path = posixpath.dirname(path)
    if path:
        probe = root / path / _PROBE_NAME
        write_bytes(probe, b"")
        files.remove_file(probe)


def _check_disk(
    root: Location, staging: Location, added: set[str], removed: list[str]
) -> list[str]:
    """Gives the removals, less any that is a new file's place under another spelling."""
    filled = {posixpath.dirname(path) for path in added}
    nearest = {folder: _nearest_existing(root, folder) for folder in filled}
    receiving = set(nearest.values())
    changed = receiving | {path.rpartition("/")[0] for path in removed}
    folders = {path: _writable_folder(root / path if path else root) for path in changed}
    for path in receiving - {""}:
        _check_same_mount(staging, root / path, folders[path])

    def identify(path: str) -> tuple[int, int, int, str] | None:
        folder, _, name = path.rpartition("/")
        if folder in folders and (file := _replaceable_file(root / path, folders[folder])):
            return file.st_dev, folders[folder].st_ino, file.st_ino, name.casefold()
        return None

    # A link, or a disk that ignores case, gives one file two paths.
    replaced = set(map(identify, added)) - {None}
    return [path for path in removed if identify(path) not in replaced]


def _nearest_existing(root: Location, folder: str) -> str:
    while folder and not os.path.lexists(os.path.join(root.path, folder)):
        folder = posixpath.dirname(folder)
    return folder


def _writable_folder(folder: Location) -> os.stat_result:
    if not os.path.isdir(folder.path):
        cause = "a partition belongs here, and it is a file or a broken link"
        raise _refusal(errno.ENOTDIR, folder, cause)
    if not os.access(folder.path, os.R_OK | os.W_OK | os.X_OK, effective_ids=True):
        raise _refusal(errno.EACCES, folder)
    return os.stat(folder.path)


def _check_same_mount(staging: Location, folder: Location, status: os.stat_result) -> None:
    is_elsewhere = status.st_dev != os.stat(staging.path).st_dev
    try:
        # A bind mount has the same device. Linux compares mounts before it looks for the file.
        os.rename(os.path.join(staging.path, _PROBE_NAME), os.path.join(folder.path, _PROBE_NAME))
    except OSError as error:
        is_elsewhere |= error.errno == errno.EXDEV
    if is_elsewhere:
        cause = "it is on another device than its table, so files cannot be renamed into it"
        raise _refusal(errno.EXDEV, folder, cause)


def _replaceable_file(file: Location, folder: os.stat_result) -> os.stat_result | None:
    with suppress(FileNotFoundError):
        status = os.lstat(file.path)
        if stat.S_ISDIR(status.st_mode):
            raise _refusal(errno.EISDIR, file)
        if folder.st_mode & stat.S_ISVTX and os.geteuid() not in (0, status.st_uid, folder.st_uid):
            raise _refusal(errno.EPERM, file, "it is another user's, in a sticky folder")
        return status
    return None
