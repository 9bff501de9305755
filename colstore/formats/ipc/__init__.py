"""Arrow IPC files (Feather 2) and streams, through `pyarrow.ipc`."""

from collections.abc import Sequence

import pyarrow as pa

from colstore.formats.protocols import Compat, Format, Reader, ReadOptions, WriteOptions, Writer
from colstore.io import Sink, Source
from colstore.threads import Workers


class ArrowFormat(Format):
    name = "arrow"
    suffixes = (".arrow", ".feather", ".ipc")
    magic = b"ARROW1"
    holds_variants = True
    default_compression = legacy_compression = "lz4"

    def codecs(self, compat: Compat) -> Sequence[str]:
        return "none", "lz4", "zstd"

    def open(self, source: Source, options: ReadOptions) -> Reader:
        from colstore.formats.ipc.reader import IpcReader

        return IpcReader(source, is_stream=bytes(source.read(0, min(source.size, 6))) != self.magic)

    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        from colstore.formats.ipc.writer import IpcWriter

        return IpcWriter(sink, schema, options, workers)


FORMAT: Format = ArrowFormat()
