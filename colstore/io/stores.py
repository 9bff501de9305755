"""Adapts a pyarrow or fsspec filesystem, so that its paths are literal and its listings fresh."""

import posixpath
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
from pyarrow import fs

from colstore.errors import UnsupportedError

_PYARROW_SCHEMES = ("abfs", "abfss", "file", "gcs", "gs", "hdfs", "mock", "s3", "viewfs")
_INSTALL_FSSPEC = (
    "it needs fsspec; install colstore with its [fsspec] extra, or run: pip install fsspec"
)
# Where each fsspec filesystem keeps a file's time: most, s3fs, adlfs, and the one in memory.
_TIME_KEYS = ("mtime", "LastModified", "last_modified", "created")


def from_uri(uri: str, shown: str) -> tuple[Any, str]:
    """The filesystem that a URI names, and the path in it. `shown` is the URI less its secrets."""
    scheme = uri.partition("://")[0].lower()
    try:
        if scheme in ("http", "https"):
            from colstore.io.http import HttpFileSystem

            return (filesystem := HttpFileSystem(uri)), filesystem.path
        if scheme in _PYARROW_SCHEMES:
            found, path = fs.FileSystem.from_uri(uri)
        else:
            from fsspec.core import url_to_fs

            found, path = url_to_fs(uri.removeprefix("fsspec+"))
        return found, path
    except ImportError as error:
        advice = _INSTALL_FSSPEC if error.name == "fsspec" else error
        raise UnsupportedError(f"{shown}: cannot open this URI: {advice}") from None
    except (pa.ArrowException, OSError, ValueError, TypeError) as error:
        # The library's message may quote the URI, secrets and all.
        cause = "" if uri.rstrip("/") != shown else f" ({error})"
        raise UnsupportedError(
            f"{shown}: cannot open this URI{cause}; check its scheme and options, "
            "and percent-encode its user and password"
        ) from None


def unwrap(filesystem: Any, path: str) -> tuple[Any, str]:
    """The pyarrow filesystem beneath any wrappers, and the path in it. None is the local disk.

    A wrapper would hide what kind of store it is, and with that its limits and its guarantees.
    """
    if isinstance(filesystem, fs.LocalFileSystem):
        return None, path
    if isinstance(filesystem, fs.SubTreeFileSystem):
        return unwrap(filesystem.base_fs, _below(filesystem.base_path, path))
    if isinstance(filesystem, fs.PyFileSystem) and type(filesystem.handler) is fs.FSSpecHandler:
        return unwrap(filesystem.handler.fs, path)
    if hasattr(filesystem, "type_name"):  # One of pyarrow's, or ours for HTTP.
        return filesystem, path
    if not hasattr(filesystem, "protocol"):
        given = type(filesystem).__name__
        raise UnsupportedError(f"filesystem= takes pyarrow's or fsspec's, not a {given}")

    from fsspec.implementations import arrow, dirfs, local

    if type(filesystem) is local.LocalFileSystem:
        return None, local.make_path_posix(path)
    if type(filesystem) is dirfs.DirFileSystem:
        return unwrap(filesystem.fs, _below(filesystem.path, path))
    if isinstance(filesystem, arrow.ArrowFSWrapper):
        return unwrap(filesystem.fs, path)
    return fs.PyFileSystem(_FsspecHandler(filesystem)), path


def _below(base: str, path: str) -> str:
    path = path.lstrip("/")
    if posixpath.normpath(path).partition("/")[0] == "..":
        raise UnsupportedError(f"{path}: it leads outside the filesystem's root, {base}")
    return posixpath.join(base, path)


class _FsspecHandler(fs.FSSpecHandler):  # type: ignore[misc]
    """As pyarrow's, but with no cached listing, no expansion of `[ ] * ?`, and files' times."""

    def get_type_name(self) -> str:
        protocol = self.fs.protocol
        return f"fsspec+{protocol if isinstance(protocol, str) else protocol[0]}"

    @property
    def renames(self) -> bool:
        """fsspec's own `mv` is a copy and a delete that expand wildcards, as is a cloud's."""
        from fsspec import AbstractFileSystem

        return not self.fs.async_impl and type(self.fs).mv is not AbstractFileSystem.mv

    @staticmethod
    def _create_file_info(path: str, info: dict[str, Any]) -> fs.FileInfo:
        kinds = {"file": fs.FileType.File, "directory": fs.FileType.Directory}
        time = next(filter(None, map(info.get, _TIME_KEYS)), None)
        if isinstance(time, int | float):
            time = datetime.fromtimestamp(time, UTC)
        return fs.FileInfo(
            path,
            kinds.get(info["type"], fs.FileType.Unknown),
            size=info["size"] if info["type"] == "file" else None,
            mtime=time if isinstance(time, datetime) else None,
        )

    def get_file_info(self, paths: list[str]) -> Any:
        self.fs.invalidate_cache()
        return super().get_file_info(paths)

    def get_file_info_selector(self, selector: fs.FileSelector) -> Any:
        self.fs.invalidate_cache()
        return super().get_file_info_selector(selector)

    def open_input_file(self, path: str) -> Any:
        self.fs.invalidate_cache()
        return super().open_input_file(path)

    def copy_file(self, source: str, target: str) -> None:
        self.fs.invalidate_cache()
        self.fs.cp_file(source, target)

    def move(self, source: str, target: str) -> None:
        self.fs.mv(source, target)
        if self.fs.exists(source):  # WebHDFS declines to replace a file, and raises no error.
            self.fs.rm_file(target)
            self.fs.mv(source, target)

    def delete_file(self, path: str) -> None:
        self.fs.rm_file(path)

    def delete_dir(self, path: str) -> None:
        self.fs.invalidate_cache()
        if not set("[*?").intersection(path):
            self.fs.rm(path, recursive=True)  # A cloud deletes many files in one request.
            return
        found = self.fs.find(path, withdirs=True, detail=True)
        for name in sorted(found, reverse=True):
            if found[name]["type"] != "directory":
                self.fs.rm_file(name)
            else:
                with suppress(OSError):  # A cloud's folder goes with its last file.
                    self.fs.rmdir(name)
