"""An Arrow array's values as ORC's streams want them: with nothing for a NULL."""

import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.arrays import dense_bytes, dense_offsets
from colstore.arrow.buffers import Vector


def bitmap(buffer: pa.Buffer, start: int, count: int) -> Vector:
    """`count` bits from bit `start`, moved to the front and followed by zeros."""
    held = buffers.view(buffer)[start >> 3 : (start + count + 7) >> 3]
    shift = start & 7
    bits: Vector = held >> shift
    if shift:
        bits[:-1] |= held[1:] << (8 - shift)
    bits = bits[: (count + 7) >> 3]
    if count & 7:
        bits[-1] &= (1 << (count & 7)) - 1
    return bits


def fixed_values(array: pa.Array) -> Vector:
    """Floats, or integers of the type's width. A decimal is two of int64."""
    letter = "f" if pa.types.is_floating(array.type) else "i"
    return dense_bytes(array).view(f"{letter}{min(array.type.byte_width, 8)}")


def string_values(array: pa.Array) -> tuple[Vector, Vector]:
    """Bytes, and offsets into them that need not start at 0."""
    array, offsets = dense_offsets(array)
    return buffers.view(array.buffers()[2]), offsets


def padded(strings: pa.Array, length: int) -> pa.Array:
    """As a CHAR is stored."""
    import pyarrow.compute as pc

    return pc.utf8_rpad(strings, length)


def is_ascii(strings: pa.Array) -> bool:
    data, offsets = string_values(strings)
    return bool((data[offsets[0] : offsets[-1]] < 0x80).all())
