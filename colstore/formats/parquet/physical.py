"""Values in their physical type, and in the Arrow type that it stands for."""

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow import buffers
from colstore.arrow.arrays import dense_bytes, dense_strings
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import from_buffers
from colstore.errors import CorruptFileError, SchemaError
from colstore.formats.parquet import times
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import Type
from colstore.kernels.parquet import decimals
from colstore.types.units import PER_SECOND

_NUMBERS = {
    Type.BOOLEAN: pa.uint8(),
    Type.INT32: pa.int32(),
    Type.INT64: pa.int64(),
    Type.FLOAT: pa.float32(),
    Type.DOUBLE: pa.float64(),
}
_AS_STORED = frozenset(kind.id for kind in (pa.int32(), pa.int64(), pa.float32(), pa.float64()))
_TOO_MANY_DIGITS = "a value has more digits than its type, {}"


def from_physical(leaf: Leaf, stored: Vector, out: Vector, rules: times.TimeRules) -> None:
    """Fill `out` from padded values of fixed width. Where decoded in place, `out` has them."""
    kind = leaf.type
    if kind.id in _AS_STORED:
        return
    if types.is_decimal(kind):
        _read_decimals(leaf, stored, out)
    elif leaf.physical == Type.INT96:
        out.view(np.int64)[:] = times.from_int96(leaf, stored, rules)
    elif leaf.physical == Type.INT32 and kind.bit_width < 32:
        numbers = stored.view(np.int32)
        # Some writers sign-extend unsigned values.
        half = 1 << kind.bit_width - 1
        _check_range(numbers, -half, half if types.is_signed_integer(kind) else 2 * half, kind)
        np.copyto(out.view(f"i{kind.byte_width}"), numbers, "unsafe")
    elif types.is_time(kind):
        _check_range(out.view(f"i{leaf.width}"), 0, 86_400 * PER_SECOND[kind.unit], kind)
    elif rules.rebases(leaf):
        times.rebase(leaf, out.view(f"i{leaf.width}"), rules)


def _check_range(numbers: Vector, start: int, stop: int, kind: pa.DataType) -> None:
    if len(numbers) and not start <= numbers.min() <= numbers.max() < stop:
        raise CorruptFileError(
            f"a value is outside the range of its type, {kind}; declare a wider one"
        )


def _read_decimals(leaf: Leaf, stored: Vector, out: Vector) -> None:
    kind, width = leaf.type, leaf.width
    if leaf.physical == Type.FIXED_LEN_BYTE_ARRAY:
        if width > 16 or kind.precision > 38:
            offsets = np.arange(0, len(stored) + 1, width, dtype=np.int32)
            return decimals_from_strings(leaf, stored, offsets, out)
        fits = decimals.from_big_endian(stored, width, kind.precision, out)
    elif kind.precision > 38:
        raise CorruptFileError(f"{leaf.physical.name} cannot hold the type {kind}")
    else:
        fits = decimals.widen(stored, width, min(10**kind.precision, 2**63) - 1, out)
    if not fits:
        raise CorruptFileError(f"{_TOO_MANY_DIGITS.format(kind)}; declare a wider one")


def decimals_from_strings(leaf: Leaf, text: Vector, offsets: Vector, out: Vector) -> None:
    fits = decimals.align(text, offsets, leaf.type.byte_width, out)
    if not (fits and _is_valid(from_buffers(leaf.type, len(offsets) - 1, None, out))):
        raise CorruptFileError(f"{_TOO_MANY_DIGITS.format(leaf.type)}; declare a wider one")


def _is_valid(array: pa.Array) -> bool:
    try:
        array.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def bitmap(flags: Vector) -> Vector:
    return np.packbits(flags, bitorder="little")


class Values:
    """Physical values with no nulls: numbers (a boolean takes a byte), or byte strings."""

    def __init__(self, array: pa.Array, index_bits: int = 0) -> None:
        """`index_bits` is the width that the numbers need, if they are dictionary indices."""
        self.array, self.index_bits = array, index_bits
        self.count = len(array)
        first, stop = array.offset, array.offset + len(array)
        self.data = buffers.view(array.buffers()[-1])
        self.offsets: Vector | None = None
        self.numbers: Vector | None = None
        self.width: int = 0 if types.is_binary(array.type) else array.type.byte_width
        if not self.width:
            offsets = buffers.view(array.buffers()[1], np.int32)[first : stop + 1]
            self.offsets = offsets if len(offsets) else np.zeros(1, np.int32)
            return
        self.data = self.data[first * self.width : stop * self.width]
        if not types.is_fixed_size_binary(array.type):
            letter = "f" if types.is_floating(array.type) else "i"
            letter = "u" if types.is_unsigned_integer(array.type) else letter
            self.numbers = self.data.view(f"{letter}{self.width}")

    @property
    def size(self) -> int:
        """The bytes that they take as PLAIN."""
        if self.offsets is None:
            return len(self.data)
        return int(self.offsets[-1] - self.offsets[0]) + 4 * self.count

    def string_offsets(self) -> Vector:
        """Where each value starts in `data`, whatever its type."""
        if self.offsets is not None:
            return self.offsets
        return np.arange(0, len(self.data) + 1, self.width, dtype=np.int32)

    def plain_size(self, edges: Vector) -> Vector:
        """The PLAIN bytes before each of some positions, give or take a constant."""
        return edges * self.width if self.offsets is None else self.offsets[edges] + 4 * edges

    def take(self, positions: Vector) -> "Values":
        kind = pa.int32() if positions.dtype == np.int32 else pa.int64()
        return Values(self.array.take(from_buffers(kind, len(positions), None, positions)))


def to_physical(leaf: Leaf, array: pa.Array) -> Values:
    """The values of an array of the leaf's type that are not null."""
    kind = leaf.type
    if types.is_null(kind):
        return Values(from_buffers(pa.int32(), 0, None, buffers.empty(0)))
    if leaf.physical == Type.BYTE_ARRAY:
        return Values(dense_strings(array.view(pa.binary())))
    if types.is_boolean(kind):
        return Values(array.drop_null().cast(pa.uint8()))
    count = len(array) - array.null_count
    data = dense_bytes(array)
    stored = _NUMBERS.get(leaf.physical) or pa.binary(leaf.width)
    if types.is_decimal(kind):
        data = _write_decimals(leaf, data, count)
    elif leaf.physical == Type.INT96:
        data = times.to_int96(data.view(np.int64), kind.unit)
    elif types.is_integer(kind) and kind.bit_width < 32:
        letter = "i" if types.is_signed_integer(kind) else "u"
        data = data.view(f"{letter}{kind.byte_width}").astype(np.int32)
    elif types.is_unsigned_integer(kind) or types.is_float16(kind):
        stored = kind
    elif types.is_time(kind) and not _is_valid(array):
        raise SchemaError("a time of day is negative, or 24 hours or more")
    return Values(from_buffers(stored, count, None, data))


def _write_decimals(leaf: Leaf, data: Vector, count: int) -> Vector:
    kind = leaf.type
    out = buffers.empty(count * leaf.width)
    if leaf.physical == Type.FIXED_LEN_BYTE_ARRAY:
        fits = _is_valid(from_buffers(kind, count, None, data))
        little_endian = data.reshape(count, kind.byte_width)
        out.reshape(count, leaf.width)[:] = little_endian[:, leaf.width - 1 :: -1]
    else:
        fits = decimals.narrow(data, leaf.width, 10**kind.precision - 1, out)
    if not fits:
        raise SchemaError(_TOO_MANY_DIGITS.format(kind))
    return out
