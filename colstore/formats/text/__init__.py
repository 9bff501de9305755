"""Hive's TEXTFILE (LazySimpleSerDe). formats/textfile.md gives the layout."""

import re
from collections.abc import Sequence

import pyarrow as pa

from colstore.codecs import codec_names
from colstore.formats.protocols import Compat, Format, Reader, ReadOptions, WriteOptions, Writer
from colstore.formats.text.dialect import PROPERTIES
from colstore.formats.text.reader import TextReader, content
from colstore.io import Sink, Source
from colstore.threads import Workers

_SAMPLE_BYTES = 32 << 10


def _start(source: Source) -> bytes:
    start = b""
    for piece in content(source):
        start += bytes(piece[:_SAMPLE_BYTES])
        if len(start) >= _SAMPLE_BYTES:
            break
    return start


def _looks_like_text(start: bytes) -> bool:
    """Text may have a few stray bytes, but compressed or packed data is full of them."""
    strays = re.findall("[\x00\x0e-\x1f\ufffd]", start.decode(errors="replace"))
    return len(strays) <= len(start) // 50 + (b"\0" not in start)


class TextFormat:
    name = "textfile"
    default_compression = "none"
    properties = PROPERTIES

    def sniff(self, source: Source) -> bool:
        """There are no magic bytes, but Hive's column separator is in no other text."""
        start = _start(source)
        return b"\x01" in start and _looks_like_text(start)

    def codecs(self, compat: Compat) -> Sequence[str]:
        return codec_names()

    def open(self, source: Source, options: ReadOptions) -> Reader:
        return TextReader(source, options)

    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        from colstore.formats.text.writer import TextWriter

        return TextWriter(sink, schema, options, workers)


FORMAT: Format = TextFormat()
