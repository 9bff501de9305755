"""Chooses the kernel that parses or spells each primitive type, and gives it room."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore import buffers, limits
from colstore.buffers import Vector
from colstore.formats.text.dialect import Dialect
from colstore.formats.text.fields import FRACTION_DIGITS, Fields
from colstore.kernels import text_floats, text_parse, text_spell, text_strings


class Cells(NamedTuple):
    """Spelled values: value i is `data[offsets[i] : offsets[i + 1]]`."""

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


def room(count: int, size: int, valid: Vector = NO_NULLS) -> Cells:
    """Unfilled cells for `count` values of `size` bytes in all."""
    limits.check("the size of some rows as text, in bytes,", size, limits.VALUE_BYTES)
    return Cells(buffers.empty(size), buffers.empty(count + 1, np.int32), valid)


def parse(
    fields: Fields, kind: pa.DataType, dialect: Dialect, verdicts: Vector
) -> tuple[list[Vector], int]:
    """An array's buffers after the validity bitmap, and the set of the verdicts given."""
    given = (*fields, dialect.null)
    if types.is_string(kind) or types.is_binary(kind):
        data, offsets, _ = room(fields.size, text_strings.measure(fields.starts, fields.stops))
        if types.is_string(kind):
            escape = -1 if dialect.escape is None else dialect.escape
            seen = text_strings.parse_strings(*given, escape, data, offsets, verdicts)
        else:
            seen = text_strings.parse_binary(*given, data, offsets, verdicts)
        return [offsets, data[: offsets[-1]]], seen
    if types.is_boolean(kind):
        out = buffers.empty(fields.size)
        seen = text_parse.parse_booleans(*given, dialect.extended_booleans, out, verdicts)
        return [np.packbits(out, bitorder="little")], seen
    out = buffers.empty(fields.size * kind.byte_width)
    if types.is_integer(kind):
        seen = text_parse.parse_integers(*given, kind.byte_width, out, verdicts)
    elif types.is_floating(kind):
        seen = text_floats.parse_floats(*given, kind.byte_width, out, verdicts)
    elif types.is_decimal(kind):
        seen = text_parse.parse_decimals(*given, kind.precision, kind.scale, out, verdicts)
    elif types.is_date(kind):
        seen = text_parse.parse_dates(*given, out, verdicts)
    else:
        seen = text_parse.parse_timestamps(*given, FRACTION_DIGITS[kind.unit], out, verdicts)
    return [out], seen


def bits(buffer: pa.Buffer, offset: int, count: int) -> Vector:
    """Part of a bitmap, as a byte for each bit."""
    skipped = offset % 8
    unpacked = np.unpackbits(
        buffers.view(buffer)[offset // 8 :], count=skipped + count, bitorder="little"
    )
    return unpacked[skipped:]


def offsets_of(array: pa.Array) -> Vector:
    if not len(array):
        return np.zeros(1, np.int32)
    return buffers.view(array.buffers()[1], np.int32)[array.offset :][: len(array) + 1]


def spell(array: pa.Array, valid: Vector) -> Cells:
    """Hive's spelling, before any escaping. A day outside the years 1 to 9999 comes out empty."""
    kind, count = array.type, len(array)
    if types.is_string(kind) or types.is_binary(kind):
        raw = Cells(buffers.view(array.buffers()[2]), offsets_of(array), valid)
        if types.is_string(kind):
            return raw
        cells = room(count, raw.total_bytes * 4 // 3 + 4 * count, valid)
        text_strings.spell_binary(raw.data, raw.offsets, cells.data, cells.offsets)
        return cells
    cells = room(count, count * (48 if types.is_decimal(kind) else 32), valid)
    out = (cells.data, cells.offsets)
    if types.is_boolean(kind):
        text_spell.spell_booleans(bits(array.buffers()[1], array.offset, count), *out)
        return cells
    values = buffers.view(array.buffers()[1])[array.offset * kind.byte_width :]
    if types.is_integer(kind):
        text_spell.spell_integers(values, kind.byte_width, *out)
    elif types.is_floating(kind):
        text_floats.spell_floats(values, kind.byte_width, *out)
    elif types.is_decimal(kind):
        text_spell.spell_decimals(values, kind.scale, *out)
    elif types.is_date(kind):
        text_spell.spell_dates(values, *out)
    else:
        text_spell.spell_timestamps(values, FRACTION_DIGITS[kind.unit], *out)
    return cells
