"""Reads TEXTFILE. A plain file splits at any byte, and a compressed one is a single stream."""

import functools
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.codecs.hadoop import codec_of_file, has_checksum
from colstore.formats.description import Description, Region, Verification
from colstore.formats.protocols import ReadOptions, Split
from colstore.formats.text import lines
from colstore.formats.text.dialect import Dialect
from colstore.formats.text.encoding import UTF16_MARKS, as_utf8, decompressed
from colstore.formats.text.fields import Fields
from colstore.formats.text.rows import Block, RowReader, byte_splits
from colstore.io import Source
from colstore.threads import Workers


class TextReader(RowReader):
    _row_noun = "line"

    def __init__(self, source: Source, options: ReadOptions) -> None:
        dialect = Dialect.of(options.properties)
        self._codec = codec_of_file(source.name)
        self._body = range(source.size)
        first = source.read(0, min(len(BOM_UTF8), source.size)).tobytes()
        is_utf8 = dialect.encoding == "utf-8"
        self._is_stream = self._codec != "none" or (is_utf8 and first.startswith(UTF16_MARKS))
        if not self._is_stream:
            start = len(first) if is_utf8 and first == BOM_UTF8 else 0
            self._body = lines.find_body(source, start, dialect.header_lines, dialect.footer_lines)
        super().__init__(source, options, dialect)

    def splits(self) -> Sequence[Split]:
        if not self._is_stream or not self._body:
            return byte_splits(self._body.start, self._body.stop)
        return [Split(0, 0, self._source.size)]

    def _blocks(self, split: Split, size: int) -> Iterable[Block]:
        if self._is_stream:
            chunks = decompressed(self._source)
            chunks = as_utf8(chunks) if self._dialect.encoding == "utf-8" else chunks
            blocks = lines.drop_start(lines.stream_lines(chunks, size), self._dialect.header_lines)
            blocks = lines.drop_end(blocks, self._dialect.footer_lines)
            return (functools.partial(self._rows, block) for block in blocks)
        start = max(split.offset, self._body.start)
        stop = min(split.offset + split.length, self._body.stop)
        ranges = lines.block_ranges(start, stop, size, gently=start == self._body.start)
        return (functools.partial(self._fetch_rows, wanted) for wanted in ranges)

    def _fetch_rows(self, wanted: range, most: int) -> Iterator[Fields]:
        return self._rows(lines.read_lines(self._source, wanted, self._body)[1], most)

    def _rows(self, block: Vector, most: int) -> Iterator[Fields]:
        if self._dialect.encoding != "utf-8":
            # Bytes that do not decode become surrogates, which fail as UTF-8 in their own field.
            errors = "replace" if self._dialect.lenient else "surrogateescape"
            text = str(block.data, self._dialect.encoding, errors)
            block = buffers.view(text.encode(errors="surrogatepass"))
        limits.check("the length of a line, in bytes,", len(block), limits.VALUE_BYTES - 64)
        return lines.split_lines(block, most)

    def describe(self) -> Description:
        body, size = self._body, self._source.size
        regions = [
            Region("byte order mark or header", 0, body.start),
            Region("rows" if self._codec == "none" else "compressed rows", body.start, len(body)),
            Region("footer", body.stop, size - body.stop),
        ]
        present = [region for region in regions if region.length]
        return self._describe("textfile", self._codec, {"splits": len(self.splits())}, present)

    def verify(self, workers: Workers) -> Verification:
        if has_checksum(self._codec):
            return self._verify(workers, [f"the {self._codec} stream and its checksums"], [])
        checked = [] if self._codec == "none" else [f"the {self._codec} stream's structure"]
        unchecked = ["changed bytes that leave valid rows, as the format promises no checksum"]
        return self._verify(workers, checked, unchecked)
