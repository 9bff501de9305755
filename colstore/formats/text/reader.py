"""Reads TEXTFILE. A plain file splits at any byte, and a compressed one is a single stream."""

import functools
from collections.abc import Iterable, Iterator, Sequence

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes, Vector
from colstore.codecs import Compression
from colstore.codecs.hadoop import codec_of_file, decompress_stream, has_checksum
from colstore.formats.description import Description, Region, Verification
from colstore.formats.protocols import ReadOptions, Split
from colstore.formats.text import lines
from colstore.formats.text.dialect import Dialect
from colstore.formats.text.fields import Fields
from colstore.formats.text.rows import Block, RowReader, byte_splits
from colstore.io import Source
from colstore.threads import Workers


def content(source: Source) -> Iterator[Bytes]:
    """The file's text from the start, decompressed as its suffix says."""
    ranges = lines.block_ranges(0, source.size, 4 << 20, gently=True)
    stored = (source.read(wanted.start, len(wanted)) for wanted in ranges)
    return decompress_stream(stored, Compression(codec_of_file(source.name)))


class TextReader(RowReader):
    _row_noun = "line"

    def __init__(self, source: Source, options: ReadOptions) -> None:
        dialect = Dialect.of(options.properties)
        self._codec = codec_of_file(source.name)
        self._mark = lines.BYTE_ORDER_MARK if dialect.encoding == "utf-8" else b""
        self._body = range(source.size)
        if self._codec == "none":
            first = source.read(0, min(len(self._mark), source.size)).tobytes()
            start = len(first) if first == self._mark else 0
            self._body = lines.find_body(source, start, dialect.header_lines, dialect.footer_lines)
        super().__init__(source, options, dialect)

    def splits(self) -> Sequence[Split]:
        if self._codec == "none" or not self._body:
            return byte_splits(self._body.start, self._body.stop)
        return [Split(0, 0, self._source.size)]

    def _blocks(self, split: Split, size: int) -> Iterable[Block]:
        if self._codec != "none":
            blocks = lines.stream_lines(content(self._source), size)
            blocks = lines.drop_start(blocks, self._mark, self._dialect.header_lines)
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
