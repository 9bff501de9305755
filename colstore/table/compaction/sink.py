"""Write-behind for copied bytes, and a read-back to see that the file holds them."""

from concurrent.futures import Future, ThreadPoolExecutor

from colstore.arrow.buffers import Bytes
from colstore.codecs import crc32
from colstore.errors import CorruptFileError
from colstore.io import Location, Source
from colstore.io.sink import FileSink

_LOCAL_READ_BYTES, _REMOTE_READ_BYTES = 1 << 20, 16 << 20


class CheckedSink:
    """`write`, `finish`, and in any case `close` it.

    A block is written while the caller reads the next, so the caller must not reuse its memory.
    """

    def __init__(self, location: Location) -> None:
        self.location, self._file = location, FileSink(location)
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._size = self._crc = 0

    def write(self, data: Bytes, /) -> None:
        self._wait()
        self._writing = self._writer.submit(self._file.write, data)
        self._size += memoryview(data).nbytes
        self._crc = crc32(data, self._crc)

    def tell(self) -> int:
        return self._size

    def _wait(self) -> None:
        if self._writing is not None:
            self._writing.result()

    def finish(self) -> None:
        self._wait()
        self._file.finish()
        found = 0
        with Source(self.location) as source:
            step = _REMOTE_READ_BYTES if source.is_remote else _LOCAL_READ_BYTES
            for offset in range(0, source.size, step):
                found = crc32(source.read(offset, min(step, source.size - offset)), found)
        if found != self._crc:
            raise CorruptFileError(f"{self.location}: it did not read back as written")

    def close(self) -> None:
        self._writer.shutdown()
        self._file.discard()
