"""The caller's own open files: spooling a pipe to read it, and a stream as a place to write."""

import errno
import io
import os
import re
import stat
from contextlib import suppress
from typing import Any

from colstore.errors import UnsupportedError
from colstore.io.location import Location, redact
from colstore.io.spool import Spool

_CODEC_MAGICS = {
    ".gz": re.compile(rb"\x1f\x8b\x08"),
    ".zst": re.compile(rb"\x28\xb5\x2f\xfd"),
    ".bz2": re.compile(rb"BZh[1-9]1AY&SY"),
}
_MAGIC_BYTES = 10


def stream_name(file: object) -> str:
    """What to call an open file. One that was opened by its descriptor has a number for a name."""
    name = getattr(file, "name", None)
    return redact(os.fspath(name)) if isinstance(name, str | os.PathLike) else "<file>"


def name_by_content(file: Any) -> str:
    """The name of a seekable file, with a codec's suffix only if its bytes begin as that codec's.

    Text is decompressed by its name. A buffer has none, and `gzip.open` keeps one that is untrue.
    """
    file.seek(0)
    name, start = stream_name(file), bytes(file.read(_MAGIC_BYTES))
    for suffix, magic in _CODEC_MAGICS.items():
        if magic.match(start):
            return name.removesuffix(suffix) + suffix
    is_decompressed = type(file).__name__ in ("GzipFile", "BZ2File", "ZstdFile")
    return (
        os.path.splitext(name)[0]
        if is_decompressed and name.endswith(tuple(_CODEC_MAGICS))
        else name
    )


def spooled(source: Any) -> Any:
    """The source, with each pipe in it read to its end: a footer comes last, and reads restart."""
    if isinstance(source, list | tuple):
        return [spooled(part) for part in source]
    if isinstance(source, str | os.PathLike) and _is_named_pipe(source):
        with open(source, "rb") as pipe:
            return Spool(pipe, os.fspath(source))
    if hasattr(source, "read") and not is_seekable(source) and isinstance(source.read(0), bytes):
        return Spool(source, stream_name(source))
    return source


def is_seekable(file: Any) -> bool:
    return bool(file.seekable()) if hasattr(file, "seekable") else hasattr(file, "seek")


def _is_named_pipe(path: str | os.PathLike[str]) -> bool:
    with suppress(OSError, ValueError):
        return stat.S_ISFIFO(os.stat(path).st_mode)
    return False


def locate_stream(file: Any) -> Location:
    """The location that stands for a writable binary file, seekable or not."""
    name = stream_name(file)
    if isinstance(file, io.TextIOBase):
        raise UnsupportedError(f"{name}: it is open for text; open it with 'wb'")
    if getattr(file, "closed", False) or not getattr(file, "writable", lambda: True)():
        raise UnsupportedError(f"{name}: it is not open for writing")
    return Location(f"<stream>/{name.rpartition('/')[2]}", name, _OutputStream(file))


def is_stream(location: Location) -> bool:
    return isinstance(location.filesystem, _OutputStream)


class _OutputStream:
    """As much of a pyarrow filesystem, and of its one file, as a `FileSink` uses."""

    type_name = "stream"

    def __init__(self, file: Any) -> None:
        self.file, self.is_begun = file, False
        self._start: int | None = None
        self._written = 0

    def get_file_info(self, path: str) -> Any:
        from pyarrow import fs

        return fs.FileInfo(path, fs.FileType.File)

    def open_output_stream(self, path: str, compression: None) -> "_OutputStream":
        return self

    def write(self, data: bytes) -> None:
        if not self.is_begun:
            with suppress(OSError, ValueError, AttributeError):
                self._start = self.file.tell()
        self.is_begun = True
        if not isinstance(self.file, io.RawIOBase):
            self.file.write(data)
            self._written += len(data)
            return
        rest = memoryview(data)
        while rest:  # An unbuffered pipe or socket takes only what it has room for.
            if (count := self.file.write(rest)) is None:
                raise BlockingIOError(errno.EAGAIN, "it is full, and is set not to block")
            rest, self._written = rest[count:], self._written + count

    def take_back(self) -> None:
        """Cut off what was written, if it is the end of a file that can be cut."""
        with suppress(OSError, ValueError, AttributeError):
            if self._written and self._start is not None:
                self.file.flush()
                if self.file.seek(0, os.SEEK_END) == self._start + self._written:
                    self.file.truncate(self._start)
                    self.file.seek(self._start)

    def close(self) -> None:
        """The file stays open, since it is the caller's."""
        if hasattr(self.file, "flush") and not getattr(self.file, "closed", False):
            self.file.flush()
