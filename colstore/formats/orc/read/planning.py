"""The decode plan: what the kernels need to know of a request's columns, made once per schema."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colstore.formats.orc.proto import Kind
from colstore.formats.orc.read import sizes
from colstore.formats.orc.read.columns import FileColumns
from colstore.formats.orc.read.times import ColumnNote
from colstore.formats.orc.schema import BYTES, TIMESTAMPS, Column
from colstore.formats.protocols import ReadRequest
from colstore.kernels.common.array_builder import Layout
from colstore.kernels.common.batch_builder import Parent
from colstore.types import storage
from colstore.types.units import PER_SECOND

_DECIMAL64_DIGITS = 18
_LAYOUTS = {
    Kind.BOOLEAN: (Layout.BOOLEANS, 1),
    Kind.LIST: (Layout.LIST, 0),
    Kind.MAP: (Layout.LIST, 0),
    Kind.STRUCT: (Layout.STRUCT, 0),
    Kind.UNION: (Layout.DENSE_UNION, 1),
    **dict.fromkeys(BYTES, (Layout.STRINGS, 0)),
}


class Field(NamedTuple):
    """One column to read, at any depth. Its descendants follow it."""

    column: int
    kind: Kind
    depth: int
    span: int
    """The number of fields in its subtree."""
    array: int
    """Its array in the batch. The next is a map's entries, or a dictionary's."""
    is_text: bool
    may_stay_encoded: bool
    precision: int
    scale: int
    decimal64_scale: int
    """The scale of a decimal that is stored as an integer; otherwise -1."""
    per_second: int
    is_instant: bool


class DecodePlan:
    def __init__(self, columns: FileColumns, request: ReadRequest) -> None:
        self.wanted = wanted = request.fields
        self.encoded = request.encoded
        self._types, self._has_decimal64 = columns.types, columns.has_decimal64
        self.notes: list[ColumnNote] = []
        self._fields: list[Field] = []
        self._arrays: list[tuple[int, int, int]] = []
        self.tops = [_narrowed(columns.by_name[field.name], field) for field in wanted]
        firsts = [self._add(top, top.field.name, 0, Parent.TOP_LEVEL) for top in self.tops]
        self.firsts = np.array(firsts, np.int64)
        """Each top-level column's place among the `fields`."""
        self.fields = np.array(self._fields, np.int64)
        self.arrays = np.array(self._arrays, np.int64).reshape(-1, 3)
        """Each array's layout, width and parent."""
        self.parents = self.arrays[:, 2].copy()
        tops = [self._fields[first] for first in firsts]
        self.encodable = {at: top.array for at, top in enumerate(tops) if top.may_stay_encoded}
        self.flat = [
            (top.array, *self._arrays[top.array][:2])
            for top in tops
            if top.span == 1 and not top.may_stay_encoded
        ]
        """For `BatchBuilder.share_block`."""
        stored = [top.field.type for top in self.tops]
        self.converted = [at for at, kind in enumerate(wanted.types) if kind != stored[at]]
        """The top-level columns that are wanted in another type than they are stored in."""
        self.stored = wanted
        if self.converted:
            self.stored = pa.schema(map(pa.Field.with_type, wanted, stored), wanted.metadata)
        self.slot_bytes = np.array([sizes.slot_bytes(top) for top in self.tops])
        self.variable = [at for at, c in enumerate(self.tops) if c.children or c.kind in BYTES]
        self.row_bytes = int(self.slot_bytes.sum())
        """What each row takes, but for the contents of the `variable` columns."""

    def _add_array(self, layout: Layout, width: int, parent: int) -> int:
        self._arrays.append((layout, width, parent))
        return len(self._arrays) - 1

    def _add(self, column: Column, owner: str, depth: int, parent: int) -> int:
        """Add a column and all inside it, and return its field's number."""
        kind, number = column.field.type, len(self._fields)
        layout, width = _LAYOUTS.get(column.kind) or (Layout.FIXED, kind.byte_width)
        if storage.is_view(kind):
            layout = Layout.VIEWS
        array = parent = self._add_array(layout, width, parent)
        may_stay_encoded = not depth and layout == Layout.STRINGS and owner in self.encoded
        if may_stay_encoded:
            self._add_array(Layout.STRINGS, 0, Parent.NO_PARENT)
        elif column.kind == Kind.MAP:
            parent = self._add_array(Layout.STRUCT, 0, array)
        is_decimal = column.kind == Kind.DECIMAL
        is_short = is_decimal and self._has_decimal64 and column.precision <= _DECIMAL64_DIGITS
        field = Field(
            column.id,
            column.kind,
            depth,
            span=1,
            array=array,
            is_text=kind in (pa.string(), pa.string_view()),
            may_stay_encoded=may_stay_encoded,
            precision=kind.precision if is_decimal else 0,
            scale=kind.scale if is_decimal else 0,
            decimal64_scale=self._types[column.id].scale if is_short else -1,
            per_second=PER_SECOND[kind.unit] if column.kind in TIMESTAMPS else 0,
            is_instant=column.instant_zone is not None,
        )
        self._fields.append(field)
        self.notes.append(ColumnNote(column, owner))
        if column.children:
            for child in column.children:
                self._add(child, owner, depth + 1, parent)
            self._fields[number] = field._replace(span=len(self._fields) - number)
        return number


def _narrowed(column: Column, field: pa.Field) -> Column:
    """Less the struct fields that are not wanted, or as views if those are."""
    if storage.is_view_of(field.type, column.field.type):
        return column.with_field(field)
    return column.with_field(storage.hive_field(field)) if column.children else column
