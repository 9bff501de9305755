"""File operations that mean the same on the local disk and on a pyarrow filesystem."""

import errno
import functools
import os
import posixpath
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from colstore.io.location import Location


class Entry(NamedTuple):
    """Something in a folder, by its path below that folder."""

    path: str
    is_folder: bool
    size: int
    modified: int | None
    """In nanoseconds."""


def named(error: OSError, name: object) -> OSError:
    """The error as one line that names the file, as the user knows it."""
    cause = " ".join(str(error.strerror or error).split())
    if error.errno is not None:
        return OSError(error.errno, cause, str(name))
    return not_found(name) if isinstance(error, FileNotFoundError) else OSError(f"{name}: {cause}")


class naming:
    """Raises any OSError from inside as `named` has it."""

    __slots__ = ("name",)

    def __init__(self, name: object) -> None:
        self.name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            raise named(error, self.name) from None


def not_found(name: object) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(name))


def _local_entry(path: str, status: os.stat_result) -> Entry:
    return Entry(path, stat.S_ISDIR(status.st_mode), status.st_size, status.st_mtime_ns)


def _remote_entry(path: str, info: Any) -> Entry:
    return Entry(path, not info.is_file, info.size or 0, info.mtime_ns)


def status_of(location: Location) -> os.stat_result | None:
    """That of whatever is at a place on the local disk."""
    try:
        return os.stat(location.path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise named(error, location) from None


def entry_of(location: Location) -> Entry | None:
    """What is at `location`, if anything."""
    if location.is_local:
        status = status_of(location)
        return status and _local_entry(location.name, status)
    with naming(location):
        info = location.filesystem.get_file_info(location.path)
    return None if info.type.name == "NotFound" else _remote_entry(location.name, info)


def kind_of(location: Location) -> Literal["file", "folder"] | None:
    entry = entry_of(location)
    return None if entry is None else "folder" if entry.is_folder else "file"


def likely_in(folder: Location, names: Iterable[str]) -> list[Location]:
    """Those worth a look, of names that are seldom there. A disk rules most out with no error."""
    if folder.is_local:
        names = [name for name in names if os.access(f"{folder.path}/{name}", os.F_OK)]
    return [folder / name for name in names]


def list_folder(folder: Location) -> list[Entry]:
    """What the folder itself holds; nothing if it is missing."""
    return walk(folder, lambda _: False) if folder.is_local else _list_remote(folder, False)


def list_prefixed(folder: Location, prefix: str) -> list[Entry]:
    """What the folder itself holds under names that start with `prefix`."""
    if not folder.is_local:
        return [entry for entry in _list_remote(folder, False) if entry.path.startswith(prefix)]
    names: list[str] = []
    with suppress(FileNotFoundError, NotADirectoryError), naming(folder):
        names = [name for name in os.listdir(folder.path) if name.startswith(prefix)]
    return [entry for name in names if (entry := entry_of(folder / name))]


def walk(folder: Location, enters: Callable[[str], bool] = lambda _: True) -> list[Entry]:
    """Everything below the folder, by way of the subfolders whose paths `enters` accepts."""
    if not folder.is_local:

        @functools.cache
        def is_reached(path: str) -> bool:
            return not path or (is_reached(posixpath.dirname(path)) and enters(path))

        return [e for e in _list_remote(folder, True) if is_reached(posixpath.dirname(e.path))]
    found: list[Entry] = []
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        # What another process removes meanwhile is simply not listed.
        with naming(folder / prefix), suppress(FileNotFoundError):
            with os.scandir(os.path.join(folder.path, prefix)) as items:
                listed = list(items)
            for item in listed:
                try:
                    found.append(_local_entry(prefix + item.name, item.stat()))
                except FileNotFoundError:
                    if item.is_symlink():  # Reading it will say that its target is missing.
                        found.append(Entry(prefix + item.name, False, 1, None))
                    continue
                if found[-1].is_folder and enters(prefix + item.name):
                    waiting.append(f"{prefix}{item.name}/")
    return found


def _list_remote(folder: Location, recursive: bool) -> list[Entry]:
    from pyarrow.fs import FileSelector

    selector = FileSelector(folder.path, allow_not_found=True, recursive=recursive)
    with naming(folder):
        listed = folder.filesystem.get_file_info(selector)
    # Some fsspec filesystems put a slash before what they list.
    start = len(folder.path.strip("/"))
    entries = (_remote_entry(info.path.lstrip("/")[start:].strip("/"), info) for info in listed)
    return [entry for entry in entries if entry.path]


def read_bytes(location: Location) -> bytes | None:
    """All of a small file, or None if it is missing."""
    with suppress(FileNotFoundError, NotADirectoryError), naming(location):
        if location.is_local:
            with open(location.path, "rb") as file:
                return file.read()
        with location.filesystem.open_input_file(location.path) as file:
            return bytes(file.read())
    return None


def make_folders(folder: Location) -> None:
    with naming(folder):
        if folder.is_local:
            os.makedirs(folder.path, exist_ok=True)
        elif not has_only_keys(folder):
            folder.filesystem.create_dir(folder.path)


def has_only_keys(location: Location) -> bool:
    """Whether it is on an object store, which needs no folders made."""
    return _store_type(location).removeprefix("py::fsspec+") in ("s3", "gcs", "gs")


def copies_to_move(location: Location) -> bool:
    """Whether a move there is a copy and a delete, of which only the first may succeed."""
    handler = getattr(location.filesystem, "handler", None)
    return has_only_keys(location) or not getattr(handler, "renames", True)


def deletes_to_replace(location: Location) -> bool:
    """Whether a move onto a file deletes that first, so that a failure may leave neither."""
    return "hdfs" in _store_type(location)


def _store_type(location: Location) -> str:
    return "local" if location.is_local else location.filesystem.type_name


def move(source: Location, target: Location, *, may_keep_source: bool = False) -> None:
    """Replace `target`, which a reader sees whole or not at all.

    A store that copies has succeeded once the copy has, even if the source cannot be deleted.
    `may_keep_source` saves it that request.
    """
    with naming(target):
        if source.is_local:
            return os.replace(source.path, target.path)
        if not copies_to_move(source):
            with suppress(NotImplementedError):  # Azure Blob Storage has no move.
                source.filesystem.move(source.path, target.path)
                return
        source.filesystem.copy_file(source.path, target.path)
    if not may_keep_source:
        with suppress(OSError):
            remove_file(source)


def _remove(location: Location, remove: Callable[[str], None]) -> None:
    """It is no error if nothing is there, which HDFS reports as it does any other failure."""
    try:
        remove(location.path)
    except FileNotFoundError:
        pass
    except OSError as error:
        if location.is_local or kind_of(location):
            raise named(error, location) from None


def remove_file(location: Location) -> None:
    """Remove a file, if it is there."""
    _remove(location, os.unlink if location.is_local else location.filesystem.delete_file)


def remove_tree(folder: Location) -> None:
    """Remove a folder and all that it holds, if it is there. A link is removed, not followed."""
    import shutil

    if folder.is_local:
        _remove(folder, os.unlink if os.path.islink(folder.path) else shutil.rmtree)
    else:
        _remove(folder, folder.filesystem.delete_dir)


def remove_if_empty(folder: Location) -> None:
    with suppress(OSError):
        if folder.is_local:
            os.rmdir(folder.path)
        elif not list_folder(folder):
            folder.filesystem.delete_dir(folder.path)


def sync(location: Location) -> None:
    """Make a file's bytes, or a folder's renames and removals, outlast a power cut."""
    if location.is_local:
        with naming(location):
            descriptor = os.open(location.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError as error:
                if error.errno != errno.EINVAL:  # Some network filesystems cannot sync a folder.
                    raise
            finally:
                os.close(descriptor)
