"""Decoding a column in the type that the caller declared, where that gives more than the file's.

Writers do not all check values against their types: an INT may need 64 bits, a decimal more
digits, and a STRING may not be UTF-8. The table layer does every other conversion.
"""

import pyarrow as pa
from pyarrow import types

from colstore.formats import instants
from colstore.formats.orc.proto import Kind
from colstore.formats.orc.schema import STRINGS, Column
from colstore.types import storage


def as_declared(column: Column, declared: pa.DataType, zone: str | None) -> Column:
    """`declared` is a plain type. `zone` is that of the instants which the column holds, if any."""
    own = column.field.type
    if column.kind == Kind.STRUCT and types.is_struct(declared):
        members = {member.name.lower(): member.type for member in declared}
        return column.with_children(
            [
                as_declared(child, members.get(child.field.name.lower(), pa.null()), zone)
                for child in column.children
            ]
        )
    if column.kind in (Kind.LIST, Kind.MAP) and declared.id == own.id:
        pairs = zip(column.children, storage.children(declared), strict=True)
        return column.with_children([as_declared(child, m.type, zone) for child, m in pairs])
    is_zoned = types.is_timestamp(declared) and declared.tz
    if column.kind == Kind.TIMESTAMP and zone and is_zoned and not own.tz:
        field = column.field.with_type(pa.timestamp(own.unit, declared.tz))
        return column._replace(field=instants.with_zone(field, None), instant_zone=zone)
    if _is_wider(declared, column):
        return column._replace(field=column.field.with_type(declared))
    return column


def _is_wider(declared: pa.DataType, column: Column) -> bool:
    own = column.field.type
    if column.kind in (Kind.SHORT, Kind.INT):
        return bool(types.is_signed_integer(declared) and declared.bit_width > own.bit_width)
    if column.kind == Kind.DECIMAL and types.is_decimal128(declared):
        has_room = declared.precision - declared.scale > own.precision - own.scale
        return bool(has_room and declared.scale >= own.scale)
    return column.kind in STRINGS and bool(types.is_binary(declared))
