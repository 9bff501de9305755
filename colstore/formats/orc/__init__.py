"""Apache ORC. formats/orc.md has the byte layout and the type mapping."""

from collections.abc import Sequence

import pyarrow as pa

from colstore.errors import UnsupportedError
from colstore.formats.orc import options as properties
from colstore.formats.orc import proto
from colstore.formats.orc.footer import has_postscript
from colstore.formats.orc.reader import EmptyReader, OrcReader
from colstore.formats.protocols import Compat, Format, Reader, ReadOptions, WriteOptions, Writer
from colstore.io import Sink, Source
from colstore.threads import Workers

_LEGACY_CODECS = ("none", "zlib", "snappy")


class Orc:
    name = "orc"
    default_compression = "zstd"
    properties = properties.NAMES

    def sniff(self, source: Source) -> bool:
        return has_postscript(source)

    def codecs(self, compat: Compat) -> Sequence[str]:
        """Asked for gzip, the writer uses ORC's ZLIB."""
        return (*(_LEGACY_CODECS if compat == "legacy" else proto.CODECS), "gzip")

    def open(self, source: Source, options: ReadOptions) -> Reader:
        return OrcReader(source, options) if source.size else EmptyReader(options)

    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        from colstore.formats.orc.writer import OrcWriter

        name, known = options.compression.name, self.codecs(options.compat)
        if name not in known:
            raise UnsupportedError(
                f"ORC with compat={options.compat!r} has no codec {name!r}; use {', '.join(known)}"
            )
        return OrcWriter(sink, schema, options, workers)


FORMAT: Format = Orc()
