"""Chooses the kernel that parses or formats each primitive type, and gives it room."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import offsets_of, unpack_bits, values_of
from colstore.formats.text.dialect import Dialect
from colstore.formats.text.fields import Fields
from colstore.kernels.text import floats, formatting, strings
from colstore.kernels.text import parse as text_parse
from colstore.types.text_kernels import kernel_type


class Cells(NamedTuple):
    """Formatted values: value i is `data[offsets[i] : offsets[i + 1]]`."""

    data: Vector
    offsets: Vector
    valid: Vector
    """A byte for each, 0 for NULL; or empty, where none is NULL."""

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def total_bytes(self) -> int:
        return int(self.offsets[-1] - self.offsets[0])

    def text(self, index: int) -> bytes:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes()


NO_NULLS: Vector = np.empty(0, np.uint8)
_FEED = ord("\n")


def room(count: int, size: int, valid: Vector = NO_NULLS) -> Cells:
    """Unfilled cells for `count` values of `size` bytes in all."""
    limits.check("the size of some rows as text, in bytes,", size, limits.VALUE_BYTES)
    return Cells(buffers.empty(size), buffers.empty(count + 1, np.int32), valid)


class Parsed(NamedTuple):
    parts: list[Vector]
    """An array's buffers after the validity bitmap."""
    verdicts: Vector
    seen: int
    """The set of the verdicts."""


def parse(columns: Sequence[tuple[Fields, pa.DataType]], dialect: Dialect) -> list[Parsed]:
    """Parse primitive columns of the same rows."""
    results, together = {}, {}
    for number, (fields, kind) in enumerate(columns):
        verdicts = np.empty(fields.size, np.uint8)
        name, size, scale = kernel_type(kind)
        if name not in ("float", "other"):
            scale = dialect.extended_booleans if name == "boolean" else scale
            out = buffers.empty(fields.size * -(-kind.bit_width // 8))
            together[number] = (name, size, scale, fields.starts, fields.stops, out, verdicts)
        else:
            results[number] = _parse_alone(fields, kind, dialect, verdicts)
    if together:
        sets = text_parse.parse_columns(columns[0][0].data, dialect.null, list(together.values()))
        for (number, (name, *_, out, verdicts)), seen in zip(together.items(), sets, strict=True):
            values = np.packbits(out, bitorder="little") if name == "boolean" else out
            results[number] = Parsed([values], verdicts, seen)
    return [results[number] for number in range(len(columns))]


def _parse_alone(fields: Fields, kind: pa.DataType, dialect: Dialect, verdicts: Vector) -> Parsed:
    given = (*fields, dialect.null)
    if types.is_floating(kind):
        out = buffers.empty(fields.size * kind.byte_width)
        seen = floats.parse_floats(*given, kind.byte_width, out, verdicts)
        return Parsed([out], verdicts, seen)
    data, offsets, _ = room(fields.size, strings.measure(fields.starts, fields.stops))
    escape = -1 if dialect.escape is None else dialect.escape
    seen = strings.parse_strings(*given, escape, not types.is_string(kind), data, offsets, verdicts)
    return Parsed([offsets, data[: offsets[-1]]], verdicts, seen)


def mend_utf8(cells: Cells) -> tuple[Cells, Vector]:
    """The values with U+FFFD for their bad bytes, and which had any. Offsets start at 0."""
    # All are decoded at once. A line feed after each keeps it from running into the next.
    numbers = np.arange(cells.size)
    spaced = np.insert(cells.data, cells.offsets[1:], _FEED)
    added = np.searchsorted(np.flatnonzero(spaced == _FEED), cells.offsets[1:] + numbers)

    def decoded(errors: str) -> tuple[Vector, Vector]:
        text = buffers.view(str(spaced.data, "utf-8", errors).encode())
        return text, np.flatnonzero(text == _FEED)[added]

    text, feeds = decoded("replace")
    mended = room(cells.size, len(text) - cells.size)
    mended.data[:] = np.delete(text, feeds)
    mended.offsets[0], mended.offsets[1:] = 0, feeds - numbers
    return mended, np.diff(feeds - decoded("ignore")[1], prepend=0) > 0


def format_values(array: pa.Array, valid: Vector, as_hive: bool = True) -> Cells:
    """The values before any escaping. A day outside the years 1 to 9999 comes out empty.

    Unless `as_hive`, floats have fewer exponents, and timestamps all of their unit's digits.
    """
    kind, count = array.type, len(array)
    if types.is_string(kind) or types.is_binary(kind):
        raw = Cells(buffers.view(array.buffers()[2]), offsets_of(array), valid)
        if types.is_string(kind):
            return raw
        cells = room(count, raw.total_bytes * 4 // 3 + 4 * count, valid)
        strings.format_binary(raw.data, raw.offsets, cells.data, cells.offsets)
        return cells
    cells = room(count, count * (48 if types.is_decimal(kind) else 32), valid)
    if types.is_boolean(kind):
        values = unpack_bits(array.buffers()[1], array.offset, count)
    else:
        values = values_of(array)
    if types.is_floating(kind):
        floats.format_floats(values, kind.byte_width, *cells[:2], as_hive)
    else:
        formatting.format_values(values, *kernel_type(kind), *cells[:2], not as_hive)
    return cells
