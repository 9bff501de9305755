"""The one place that fetches a file's bytes, coalesces nearby ranges and counts the cost."""

import itertools
import os
import stat
import threading
from array import array
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError, UnsupportedError
from colstore.io.blocks import Blocks
from colstore.io.files import named, naming
from colstore.io.location import Location
from colstore.io.stats import ScanStats
from colstore.io.streams import name_by_content
from colstore.kernels.common import byte_ranges, small_files
from colstore.threads import SERIAL, Workers

# Unwanted bytes worth reading to save a request, and the first read from the end of a file.
_LOCAL_GAP, _REMOTE_GAP = 256, 8 << 20
_LOCAL_TAIL, _REMOTE_TAIL = 4 << 10, 1 << 20
WHOLE_FILE_BYTES = 64 << 10
"""A local file up to this size is best read whole: see `read_whole`."""
REMOTE_REQUESTS = 8
"""How many to have under way at once."""
# Fetching all of a file up to this size is no slower than asking for many parts of it.
_REMOTE_SMALL_FILE = 64 << 20


_NO_BYTES: Vector = buffers.empty(0)


def _open(location: Location) -> Any:
    if not location.is_local:
        return location.filesystem.open_input_file(location.path)
    # A pipe would block here, or else pass for an empty file.
    if not stat.S_ISREG(os.stat(location.path).st_mode):
        raise UnsupportedError("it is not a regular file; open it, and pass the open file")
    return open(location.path, "rb", buffering=0)


class HeldFile(NamedTuple):
    """All of a local file, as it was at one moment."""

    data: Vector
    modified: int


def read_whole(listed: Sequence[tuple[str, int, int]]) -> list[HeldFile | None]:
    """Small local files, each given as (path, size, time); None for one that is not as listed."""
    paths, sizes, times = zip(*listed, strict=True)
    data, is_read = buffers.empty(sum(sizes)), bytearray(len(listed))
    names = os.fsencode("\0".join(paths) + "\0")
    small_files.read_files(names, array("q", sizes), array("q", times), data, is_read)
    spans = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [
        HeldFile(data[start:stop], time) if is_held else None
        for (start, stop), time, is_held in zip(spans, times, is_read, strict=True)
    ]


class Source:
    """An open file that many threads may read at once.

    Fetched bytes are uint8 vectors, with `buffers.PADDING` readable bytes after them. They
    may be shared, so nothing may write to them.
    """

    def __init__(
        self,
        file: Location | BinaryIO,
        stats: ScanStats | None = None,
        held: HeldFile | None = None,
    ) -> None:
        """With `held`, the file is not opened."""
        self.stats = ScanStats() if stats is None else stats
        self.location = file if isinstance(file, Location) else None
        self.name = file.shown if isinstance(file, Location) else name_by_content(file)
        self.is_remote = isinstance(file, Location) and not file.is_local
        self._is_local = isinstance(file, Location) and file.is_local
        self.is_held = held is not None
        """Whether all of the file is in memory, as it was at one moment."""
        self.version: tuple[Any, ...]
        """The size first, then whatever else changes when the file does."""
        self._lock = threading.Lock()
        self._tail = _NO_BYTES
        self._blocks: Blocks | None = None
        self._file: Any = None
        try:
            if held is not None:
                self._tail, self.version = held.data, (len(held.data), held.modified)
            else:
                self._file = _open(file) if isinstance(file, Location) else file
                self.version = self._version_of(self._file)
        except OSError as error:
            raise named(error, self.name) from None
        self.size: int = self.version[0]

    def _version_of(self, file: Any) -> tuple[Any, ...]:
        if self.location is None:
            with self._lock:
                file.seek(0, os.SEEK_END)
                return (file.tell(),)
        if self.is_remote:
            return file.size(), file.metadata().get("ETag")
        status = os.fstat(file.fileno())
        return status.st_size, status.st_mtime_ns

    def has_changed(self) -> bool:
        """Whether reads may have met other bytes than the file had when it was opened.

        A local file that was replaced by a rename has not. On a store, asking takes a request.
        """
        if self.is_held:
            return False
        with naming(self.name):
            if self.location is None or not self.is_remote:
                return self._version_of(self._file) != self.version
            if self.size <= min(len(self._tail), _REMOTE_TAIL):  # One request fetched it all.
                return False
            try:
                with _open(self.location) as file:
                    return self._version_of(file) != self.version
            except FileNotFoundError:
                return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file, unless it is the caller's own."""
        self._blocks = None
        if self.location is not None and self._file is not None:
            self._file.close()

    def resume(self, reopened: "Source") -> bool:
        """Go on after `close` with the same file, opened again. False if it has changed."""
        if reopened.version != self.version:
            reopened.close()
            return False
        self._file = reopened._file
        return True

    @property
    def held_bytes(self) -> int:
        """The memory that it keeps, even when closed."""
        return len(self._tail)

    def wants_blocks(self, ranges: Sequence[tuple[int, int]]) -> bool:
        """Whether reading a little of each (offset, length) would take too many requests."""
        if not self.is_remote or len(ranges) < 3:
            return False
        span = max(map(sum, ranges)) - min(ranges)[0]
        return span <= max(_REMOTE_SMALL_FILE, len(ranges) * _REMOTE_GAP)

    def use_blocks(self, threads: int) -> None:
        """Fetch large blocks, for `threads` readers that go through the file in order."""
        with self._lock:
            self._blocks = self._blocks or Blocks(self._fill, self.size, max(threads, 4))

    def drop_blocks(self) -> None:
        self._blocks = None

    def tail(self, length: int) -> Vector:
        """The last `length` bytes, or all if there are fewer. Later fetches reuse them."""
        length = min(length, self.size)
        held = self._tail
        if length > len(held):
            first = _REMOTE_TAIL if self.is_remote else _LOCAL_TAIL
            grown = buffers.empty(min(max(length, first), self.size))
            missing = len(grown) - len(held)
            self._request(self.size - len(grown), grown[:missing])
            grown[missing:] = held
            held = self._tail = grown
        return held[len(held) - length :]

    def read(self, offset: int, length: int) -> Vector:
        start = offset - (self.size - len(held := self._tail))
        if 0 <= start <= start + length <= len(held):
            return held[start : start + length]
        return self.fetch([(offset, length)])[0]

    def fetch(self, ranges: Sequence[tuple[int, int]]) -> list[Vector]:
        """The bytes of each (offset, length), in the order given. Ask for all at once."""
        data, places = self.fetch_packed(ranges)
        return [data[start:stop] for start, stop in places]

    def fetch_packed(
        self, ranges: Sequence[tuple[int, int]]
    ) -> tuple[Vector, list[tuple[int, int]]]:
        """One buffer with the ranges in the file's order, and the (start, stop) of each in it."""
        if outside := byte_ranges.first_outside(ranges, self.size):
            raise CorruptFileError(
                f"{outside[1]:,} bytes at offset {outside[0]:,} lie outside the file's "
                f"{self.size:,}; it is truncated or damaged"
            )
        if self.is_held:
            return self._tail, [(offset, offset + length) for offset, length in ranges]
        gap = _REMOTE_GAP if self.is_remote else _LOCAL_GAP
        requests, places, size = byte_ranges.pack(ranges, gap)
        data = buffers.empty(size)
        if self._is_local and requests:
            offset, start, stop = requests[-1]
            if offset + stop - start <= self.size - len(self._tail):
                self._read_local(requests, data)
                return data, places

        def fill(request: tuple[int, int, int]) -> None:
            offset, start, stop = request
            self.read_into(offset, data[start:stop])

        (Workers(REMOTE_REQUESTS) if self.is_remote else SERIAL).map(fill, requests)
        return data, places

    def read_into(self, offset: int, out: Vector) -> None:
        """Fill the caller's own buffer, from a range that lies inside the file."""
        if (blocks := self._blocks) is not None and offset < self.size - len(self._tail):
            blocks.read_into(offset, out)
        else:
            self._fill(offset, out)

    def _fill(self, offset: int, out: Vector) -> None:
        """From the file, but for what the tail already holds."""
        held = self._tail
        unheld = self.size - len(held) - offset
        if unheld < len(out):
            missing = max(unheld, 0)
            out[missing:] = held[missing - unheld : len(out) - unheld]
            out = out[:missing]
        self._request(offset, out)

    def _read_local(self, requests: list[tuple[int, int, int]], out: Vector) -> None:
        try:
            count = byte_ranges.read_local(self._file.fileno(), requests, out)
        except OSError as error:
            raise named(error, self.name) from None
        if count < len(out):
            raise self._shrunk(os.fstat(self._file.fileno()).st_size)
        self.stats.add_request(count, len(requests))

    def _shrunk(self, end: int) -> CorruptFileError:
        return CorruptFileError(
            f"the file ends at byte {end:,} of {self.size:,}; it shrank while it was being read"
        )

    def _request(self, offset: int, out: Vector) -> None:
        if self._is_local and len(out):
            self._read_local([(offset, 0, len(out))], out)
            return
        while len(out):
            with naming(self.name):
                count = self._read_some(offset, out)
            if not count:
                raise self._shrunk(offset)
            self.stats.add_request(count)
            if count == len(out):
                return
            offset, out = offset + count, out[count:]

    def _read_some(self, offset: int, out: Vector) -> int:
        if self.is_remote:
            data = self._file.read_at(len(out), offset)
        else:
            with self._lock:
                self._file.seek(offset)
                data = self._file.read(len(out))
        out[: len(data)] = np.frombuffer(data, np.uint8)
        return len(data)
