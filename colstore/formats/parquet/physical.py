"""Values in their physical type, and in the Arrow type that it stands for."""

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import from_buffers
from colstore.errors import CorruptFileError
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
