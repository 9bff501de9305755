"""A CSV file's rows, in blocks that any thread can parse into columns of strings."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyarrow import csv

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError
from colstore.formats.csv.layout import Layout
from colstore.formats.csv.options import FOOTER_LINES, MALFORMED, SEPARATOR, CsvOptions
from colstore.formats.text.encoding import first_invalid_line, not_encoded_as
from colstore.kernels.text import csv_records

_LINE_END = re.compile(r"\r\n?|\n")
_BLOCK_ROWS = 1 << 17


@dataclass(frozen=True)
class Block:
    layout: Layout
    text: Vector
    lines: Vector
    """The line of the file on which each row begins."""
    empty_rows: int
    mended_rows: int

    def strings(self, columns: Sequence[int]) -> list[pa.Array]:
        """These columns. An unquoted empty field is NULL, and `""` is the empty string."""
        if not len(self.lines) or not columns:
            return [pa.nulls(0, pa.string()) for _ in columns]
        wanted = [str(index) for index in columns]
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(self.text)),
            csv.ReadOptions(
                use_threads=False,
                block_size=len(self.text) + 1,
                skip_rows=1,
                column_names=[str(index) for index in range(self.layout.width)],
            ),
            csv.ParseOptions(
                delimiter=self.layout.separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        return [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for column in table.columns
        ]


def cut_blocks(pieces: Iterable[bytes], layout: Layout, options: CsvOptions) -> Iterator[Block]:
    line = 1 + len(_LINE_END.findall(layout.preamble))
    unread, needed = bytearray(), 0
    for piece in _body(pieces, len(layout.preamble.encode()), options.footer_lines or 0):
        unread += piece
        limits.check(f"the row on line {line:,}, in bytes,", needed // 2, limits.VALUE_BYTES // 2)
        # A long row is walked again only once the text has doubled.
        while unread and (len(unread) >= needed or not piece):
            block, read, lines = _cut(unread, line, layout, options)
            del unread[:read]
            line, needed = line + lines, 0 if read else 2 * len(unread)
            if not read:
                break
            yield block
    if unread:
        raise CorruptFileError(
            f"line {line:,}: a quote opens and never closes; close it, or double it"
        )


def _cut(text: bytearray, line: int, layout: Layout, options: CsvOptions) -> tuple[Block, int, int]:
    out = buffers.empty(len(text) + 2 * layout.width + (1 << 16))
    starts = buffers.empty(min(len(text), _BLOCK_ROWS), np.int32)
    # Arrow drops a byte order mark at the start of its input, so a skipped line stands there.
    out[0] = ord("\n")
    read, written, rows, lines, empty, mended, fields = csv_records.tidy(
        text, out[1:], starts, ord(layout.separator), layout.width, layout.spaced,
        options.keep_empty_rows, options.lenient,
    )  # fmt: skip
    if (invalid := first_invalid_line(buffers.view(text[:read]))) is not None:
        raise CorruptFileError(f"line {line + invalid:,} {not_encoded_as('utf-8')}")
    if fields:
        shown = _LINE_END.split(text[read : read + 60].decode(errors="ignore"))[0]
        if fields < 0:
            raise CorruptFileError(
                f"line {line + lines:,} ({shown!r}) has text after a closing quote; write a quote "
                f'inside quotes as "", not as \\", or set {MALFORMED}=null to drop such quotes'
            )
        raise CorruptFileError(
            f"line {line + lines:,} ({shown!r}) has {fields} field{'s' * (fields > 1)}, not "
            f"{layout.width}; mend it, or set {SEPARATOR}, {FOOTER_LINES} or {MALFORMED}=null"
        )
    return (
        Block(layout, out[: written + 1], starts[:rows] + np.int64(line), empty, mended),
        read,
        lines,
    )


def _body(pieces: Iterable[bytes], skipped: int, footer_lines: int) -> Iterator[bytes]:
    """The text between the header and any footer. It ends with LF, and then an empty piece."""
    held, last = b"", b"\n"
    for piece in pieces:
        piece, skipped = piece[skipped:], max(skipped - len(piece), 0)
        if footer_lines:
            text = held + piece
            end = len(text.rstrip(b"\r\n"))
            kept = sum(map(len, text[:end].splitlines(keepends=True)[:-footer_lines]))
            piece, held = text[:kept], text[kept:]
        if piece:
            last = piece[-1:]
            yield piece
    if last != b"\n":
        yield b"\n"
    yield b""
