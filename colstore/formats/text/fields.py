"""Rows and fields as ranges of a block of text."""

from typing import NamedTuple

import pyarrow as pa
from pyarrow import types

from colstore.arrow.buffers import Vector
from colstore.types.units import FRACTION_DIGITS

_SHOWN_CHARACTERS = 60
_UNSCALED = {
    **{t.id: ("integer", t.byte_width, 0) for t in (pa.int8(), pa.int16(), pa.int32(), pa.int64())},
    **{t.id: ("float", t.byte_width, 0) for t in (pa.float32(), pa.float64())},
    pa.date32().id: ("date", 4, 0),
    pa.bool_().id: ("boolean", 1, 0),
}


class Fields(NamedTuple):
    """Rows, or one column's fields in them. Field i is `data[starts[i] : stops[i] - 1]`."""

    data: Vector
    starts: Vector
    stops: Vector

    @property
    def size(self) -> int:
        return len(self.starts)

    def text(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.stops[index] - 1].tobytes()

    def select(self, which: Vector | slice) -> "Fields":
        return Fields(self.data, self.starts[which], self.stops[which])


def shown(text: bytes) -> str:
    """The start of a value, quoted for a one-line message."""
    decoded = text[: 4 * _SHOWN_CHARACTERS + 4].decode(errors="replace")
    return repr(decoded[:_SHOWN_CHARACTERS]) + ("..." if len(decoded) > _SHOWN_CHARACTERS else "")


def kernel_type(kind: pa.DataType) -> tuple[str, int, int] | None:
    """The name, size and scale by which the parsing kernels know a fixed-width type."""
    if types.is_decimal128(kind):
        return "decimal", kind.precision, kind.scale
    if types.is_timestamp(kind):
        return "timestamp", 8, FRACTION_DIGITS[kind.unit]
    return _UNSCALED.get(kind.id)
