"""Append-only byte sinks: where a format's writer puts its bytes."""

import io
import os
import weakref
from contextlib import suppress
from typing import Any, Protocol

from colstore.arrow.buffers import Bytes
from colstore.errors import LimitError
from colstore.io.files import naming, sync
from colstore.io.location import Location
from colstore.io.source import Source

_BUFFER_BYTES = 64 << 10
# Starting a writeback costs as much as a sync of a small file, which is therefore left to its sync.
_WRITEBACK_BYTES, _LEAST_WRITEBACK_BYTES = 4 << 20, 256 << 10
_COPY_BYTES = 8 << 20
# S3 moves a file by copying it, and copies no more than this in one request.
LARGEST_S3_FILE = 5 << 30


class Sink(Protocol):
    """Append-only. A binary file and `io.BytesIO` are sinks; whoever opened one closes it."""

    def write(self, data: Bytes, /) -> object:
        """Append all of `data`, which the caller may then reuse."""

    def tell(self) -> int: ...


class FileSink:
    """A new file at any location. End it with `finish` or `discard`."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self._size = self._written_back = 0
        self._is_on_s3 = not location.is_local and location.filesystem.type_name == "s3"
        with naming(location):
            if location.is_local:
                self._file: Any = open(location.path, "wb", buffering=_BUFFER_BYTES)  # noqa: SIM115
            else:
                self._file = location.filesystem.open_output_stream(location.path, compression=None)
        _sinks.add(self)

    def write(self, data: Bytes, /) -> None:
        view = memoryview(data)
        if self._is_on_s3 and self._size + view.nbytes > LARGEST_S3_FILE:
            raise LimitError(
                f"S3 cannot move a file of over {LARGEST_S3_FILE:,} bytes into place; "
                "write a folder of smaller files, with target_size or more buckets"
            )
        with naming(self.location):
            # A store uploads in the background, and may keep what it is given.
            self._file.write(view if self.location.is_local else view.tobytes())
        self._size += view.nbytes
        if self._size - self._written_back >= _WRITEBACK_BYTES:
            self._start_writeback()

    def _start_writeback(self) -> None:
        """Have the disk work while we encode, so that the final fsync finds little left to do."""
        start, self._written_back = self._written_back, self._size
        if self.location.is_local and hasattr(os, "posix_fadvise"):
            # Linux starts writing the range's dirty pages, and drops only those already clean.
            with suppress(OSError):
                length = self._size - start
                os.posix_fadvise(self._file.fileno(), start, length, os.POSIX_FADV_DONTNEED)

    def tell(self) -> int:
        return self._size

    def finish(self) -> None:
        """Close the file. Whoever publishes it syncs it first, with any others in one batch."""
        with naming(self.location):
            if self.location.is_local and self._size >= _LEAST_WRITEBACK_BYTES:
                self._file.flush()
                self._start_writeback()
            self._file.close()

    def discard(self) -> None:
        """Close the file, in whatever state. The caller removes it."""
        with suppress(OSError):
            self._file.close()

    def disown(self) -> None:
        """In a forked child: see that neither its exit nor its code can flush the parent's file."""
        if self.location.is_local:
            self._file.raw.close()
        else:
            import ctypes

            # A store's stream completes its upload when it is freed, so it never must be.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._file))
            self._file = io.BytesIO()
            self._file.close()


def _disown_in_child() -> None:
    for sink in _sinks:
        sink.disown()


_sinks: weakref.WeakSet[FileSink] = weakref.WeakSet()
os.register_at_fork(after_in_child=_disown_in_child)


def write_bytes(location: Location, data: bytes) -> None:
    """Store a small file durably, though not atomically."""
    sink = FileSink(location)
    try:
        sink.write(data)
        sink.finish()
    finally:
        sink.discard()
    if data:
        sync(location)


def write_copy(location: Location, source: Source) -> int:
    """Returns the size. Whoever publishes the copy syncs it first."""
    sink = FileSink(location)
    try:
        for offset in range(0, source.size, _COPY_BYTES):
            sink.write(source.read(offset, min(_COPY_BYTES, source.size - offset)))
        sink.finish()
    finally:
        sink.discard()
    return sink.tell()
