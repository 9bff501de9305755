"""How the kernels that parse and format text are told of a type."""

import pyarrow as pa

from colstore.types.units import FRACTION_DIGITS

OTHER = ("other", 0, 0)
"""A type that the kernels do not take as values of a fixed width."""
_UNSCALED = {
    **{t.id: ("integer", t.byte_width, 0) for t in (pa.int8(), pa.int16(), pa.int32(), pa.int64())},
    **{t.id: ("float", t.byte_width, 0) for t in (pa.float32(), pa.float64())},
    pa.date32().id: ("date", 4, 0),
    pa.bool_().id: ("boolean", 1, 0),
}


def kernel_type(kind: pa.DataType) -> tuple[str, int, int]:
    """The name, size and scale by which the text kernels know a type."""
    if pa.types.is_decimal128(kind):
        return "decimal", kind.precision, kind.scale
    if pa.types.is_timestamp(kind):
        return "timestamp", 8, FRACTION_DIGITS[kind.unit]
    return _UNSCALED.get(kind.id, OTHER)
