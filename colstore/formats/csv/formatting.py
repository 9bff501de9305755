"""Formats a batch as CSV records: a column at a time, and then one pass that joins the rows."""

import pyarrow as pa
from pyarrow import types

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import unpack_bits
from colstore.errors import SchemaError, UnsupportedError
from colstore.formats.csv.options import QUOTE, SEPARATOR, CsvOptions
from colstore.formats.text import primitives
from colstore.formats.text.fields import shown
from colstore.formats.text.primitives import NO_NULLS, Cells, room
from colstore.kernels.text import join, strings
from colstore.types.storage import plain_type

_BY_KERNEL = (
    types.is_string, types.is_boolean, types.is_signed_integer, types.is_floating,
    types.is_decimal128, types.is_date32, types.is_timestamp,
)  # fmt: skip


def printed_type(kind: pa.DataType) -> pa.DataType:
    """The type that a column is converted to before it is formatted."""
    kind = plain_type(kind)
    if types.is_float16(kind):
        return pa.float32()
    return pa.string() if types.is_binary(kind) or types.is_fixed_size_binary(kind) else kind


class RecordFormatter:
    """Threads may share it."""

    def __init__(self, options: CsvOptions) -> None:
        self.separator = options.separator or ","
        if self.separator.isalnum() or self.separator in " +-.:":
            raise UnsupportedError(
                f"{self.separator!r} occurs in numbers or dates; choose another {SEPARATOR}"
            )
        self._quote = options.quote.encode()
        self._escape = (options.escape or options.quote).encode()
        self._escaped = bytes({*self._quote, *self._escape})
        self._escaped_flags = bytes(byte in self._escaped for byte in range(256))

    def format(self, table: pa.Table) -> Vector:
        """The records of a modest table whose columns have their `printed_type`."""
        columns, enclosures = [], []
        for field, column in zip(table.schema, table.columns, strict=True):
            array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            cells = _format_values(array)
            if types.is_string(field.type):
                columns.append(self._quotable(cells, field.name))
                enclosures.append((int.from_bytes(self._quote),) * 2)
            else:
                columns.append(cells)
                enclosures.append((0, ord("Z") if getattr(field.type, "tz", None) else 0))
        # A value may gain two quotes and a separator.
        out = room(len(table), sum(cells.total_bytes + 3 * cells.size for cells in columns))
        join.join_fields(list(columns), b"", ord(self.separator), ord("\n"), *out[:2], enclosures)
        return out.data[: out.offsets[-1]]

    def _quotable(self, cells: Cells, name: str) -> Cells:
        if not self._quote:
            index = join.find_holding(cells, self.separator.encode() + b"\r\n")
            if index >= 0 or (index := join.find_equal(cells, b"")) >= 0:
                raise SchemaError(
                    f"column {name!r}: {shown(cells.text(index))} would not read back without "
                    f"quotes; leave {QUOTE} unset"
                )
        if join.find_holding(cells, self._escaped) < 0:
            return cells
        out = room(cells.size, 2 * cells.total_bytes, cells.valid)
        strings.escape_strings(*cells[:2], b"", self._escape[0], self._escaped_flags, *out[:2])
        return out


def _format_values(array: pa.Array) -> Cells:
    kind = array.type
    if any(is_kind(kind) for is_kind in _BY_KERNEL):
        valid = (
            unpack_bits(array.buffers()[0], array.offset, len(array))
            if array.null_count
            else NO_NULLS
        )
        cells = primitives.format_values(array, valid, as_hive=False)
        # The kernels leave out years before 1 and after 9999.
        if not types.is_temporal(kind) or join.find_equal(cells, b"") < 0:
            return cells
        array = array.view(pa.timestamp(kind.unit)) if types.is_timestamp(kind) else array
    return _format_values(array.cast(pa.string()))
