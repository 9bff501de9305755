"""Arrow IPC files (Feather 2) and streams, through `pyarrow.ipc`."""

from collections.abc import Sequence

from colstore.formats.lazy import LazyFormat
from colstore.formats.protocols import Compat


class ArrowFormat(LazyFormat):
    name = "arrow"
    reader = "colstore.formats.ipc.reader:IpcReader"
    writer = "colstore.formats.ipc.writer:IpcWriter"
    suffixes = (".arrow", ".feather", ".ipc")
    magic = b"ARROW1"
    holds_variants = True
    needs_same_columns = True
    nanoseconds_to_read, nanoseconds_to_write = 0.5, 1.5
    default_compression = legacy_compression = "lz4"

    def codecs(self, compat: Compat) -> Sequence[str]:
        return "none", "lz4", "zstd"


FORMAT = ArrowFormat()
