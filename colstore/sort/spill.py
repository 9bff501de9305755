"""Spill files: batches set aside on disk as Arrow IPC."""

import os
import tempfile
from typing import NamedTuple

import pyarrow as pa

from colstore.arrow import buffers
from colstore.io.files import naming


class SpillExtent(NamedTuple):
    offset: int
    length: int


class Spill:
    """A scratch file with no name, so that nothing is left behind however the process ends.

    One thread may `put`; any may `get`.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._name = f"a scratch file in {folder or tempfile.gettempdir()}"
        with naming(self._name):
            self._file = tempfile.TemporaryFile(buffering=0, prefix="_", dir=folder)  # noqa: SIM115
        self.size = 0

    def put(self, table: pa.Table) -> SpillExtent:
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, table.schema) as writer:
            writer.write_table(table)
        data = memoryview(stream.getvalue())
        extent = SpillExtent(self.size, len(data))
        with naming(self._name):
            while data:
                data = data[self._file.write(data) :]
        self.size += extent.length
        return extent

    def get(self, extent: SpillExtent) -> pa.Table:
        data, filled = buffers.empty(extent.length), 0
        with naming(self._name):
            while filled < extent.length:
                count = os.preadv(self._file.fileno(), [data[filled:].data], extent.offset + filled)
                if not count:
                    raise OSError("it has been cut short")
                filled += count
        return pa.ipc.open_stream(pa.py_buffer(data)).read_all()

    def close(self) -> None:
        self._file.close()
