"""A block of CSV as batches of records, and a batch's columns as ranges of its text."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes, Vector
from colstore.arrow.vectors import from_buffers
from colstore.errors import AmbiguousRowError, CorruptFileError
from colstore.formats.csv.options import EMPTY_ROWS, FOOTER_LINES, QUOTE, SEPARATOR, CsvOptions
from colstore.formats.text.dialect import ESCAPE, MALFORMED
from colstore.formats.text.fields import Fields
from colstore.formats.text.inferring import BATCH_VALUES, Block
from colstore.formats.text.plain import NO_QUOTE, fields_of
from colstore.kernels.text import csv_records, strings


class Syntax(NamedTuple):
    """As the kernels take it."""

    separator: int = ord(",")
    quote: int = NO_QUOTE
    escape: int = NO_QUOTE
    spaced: bool = False


class Column(NamedTuple):
    fields: Fields
    syntax: Syntax
    empty_is_null: bool

    @classmethod
    def of_strings(cls, values: pa.Array) -> "Column":
        return cls(fields_of(values), Syntax(), False)

    def head(self, count: int) -> "Column":
        return self._replace(fields=self.fields.select(slice(count)))

    def first_cell(self) -> str:
        """Without its quotes, but with any escapes."""
        quote = chr(self.syntax.quote) if self.syntax.quote >= 0 else ""
        return self.fields.text(0).decode(errors="replace").strip(f" {quote}")

    def strings(self) -> pa.Array:
        """An unquoted empty field is NULL, and `""` is the empty string."""
        _, starts, stops = self.fields
        count = len(starts)
        data, offsets = (
            buffers.empty(strings.measure(starts, stops)),
            buffers.empty(count + 1, np.int32),
        )
        validity = buffers.empty(-(-count // 8))
        nulls = csv_records.copy_strings(
            *self.fields, *self.syntax[1:], self.empty_is_null, data, offsets, validity
        )
        return from_buffers(pa.string(), count, validity if nulls else None, offsets, data)


class Records(NamedTuple):
    block: Block
    data: Vector
    bounds: Vector
    """Rows k and k + 1 have the starts and stops of field k."""
    first_line: int
    line_offsets: Vector
    ends_block: bool
    empty_rows: int
    mended_rows: int

    @property
    def size(self) -> int:
        return len(self.line_offsets)

    def line(self, row: int) -> int:
        """The line of the file on which a row begins."""
        return self.first_line + int(self.line_offsets[row])

    def fields(self, index: int) -> Fields:
        return Fields(self.data, self.bounds[index], self.bounds[index + 1])


def split_block(block: Block, syntax: Syntax, width: int, options: CsvOptions) -> Iterator[Records]:
    data, line = block.data, block.first_line
    most = min(block.line_count + 1, BATCH_VALUES // width + 1, limits.BATCH_ROWS)
    while len(data):
        bounds = buffers.empty((width + 1) * most, np.int32).reshape(width + 1, most)
        offsets = buffers.empty(most, np.int32)
        read, lines, rows, empty, mended, fault = csv_records.split_records(
            data, *syntax, options.empty_rows == "keep", options.lenient, bounds, offsets
        )
        if fault:
            raise CorruptFileError(_describe_fault(fault, line + lines, data[read:], width))
        if empty and width == 1 and options.empty_rows is None:
            blank = line + _first_empty_line(data[:read], syntax, offsets[:rows])
            raise AmbiguousRowError(
                f"line {blank:,} is empty, which in a file of one column may be a NULL or a stray "
                f"line; set {EMPTY_ROWS}=keep to read such lines as rows, or =skip to drop them",
                {EMPTY_ROWS: "keep"},
            )
        ends = read == len(data)
        yield Records(block, data, bounds[:, :rows], line, offsets[:rows], ends, empty, mended)
        data, line = data[read:], line + lines


def _first_empty_line(data: Vector, syntax: Syntax, filled: Vector) -> int:
    """`filled` are the lines on which the other records of one column begin."""
    bounds, lines = np.empty((2, len(filled) + 1), np.int32), np.empty(len(filled) + 1, np.int32)
    csv_records.split_records(data, *syntax, True, True, bounds, lines)
    return int(np.setdiff1d(lines, filled)[0])


def _describe_fault(fault: int, line: int, rest: Vector, width: int) -> str:
    advice = f'set {ESCAPE}=\\ if \\" stands for a quote, or {QUOTE}=none if quotes mean nothing'
    if fault == csv_records.UNCLOSED_QUOTE:
        return f"line {line:,}: a quote opens and never closes; close it, or {advice}"
    shown = re.split("[\r\n]", rest[:60].tobytes().decode(errors="ignore"))[0]
    if fault == csv_records.TEXT_AFTER_QUOTE:
        return (
            f"line {line:,} ({shown!r}) has text after a closing quote; {advice}, "
            f"or {MALFORMED}=null to drop such quotes"
        )
    return (
        f"line {line:,} ({shown!r}) has {fault} field{'s' * (fault > 1)}, not {width}; "
        f"mend it, or set {SEPARATOR}, {FOOTER_LINES} or {MALFORMED}=null"
    )


def body(chunks: Iterable[Bytes], skipped: int, footer_lines: int) -> Iterator[Bytes]:
    """The text between the first `skipped` bytes and any footer."""
    held = b""
    for chunk in chunks:
        chunk, skipped = memoryview(chunk)[skipped:], max(skipped - len(chunk), 0)
        if footer_lines:
            text = held + chunk
            lines = text.rstrip(b"\r\n").splitlines(keepends=True)
            kept = sum(map(len, lines[:-footer_lines]))
            chunk, held = text[:kept], text[kept:]
        yield chunk
