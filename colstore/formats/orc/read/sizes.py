"""Roughly what a column takes in memory, from the footer alone."""

from collections.abc import Sequence

import pyarrow as pa

from colstore.formats.orc.proto import Kind, Message
from colstore.formats.orc.schema import STRINGS, Column
from colstore.types import storage

_GUESSED_STRING_BYTES = 32
_VIEW_BYTES = 16


def _own_bytes(column: Column) -> int:
    kind = column.field.type
    if column.kind in (Kind.BOOLEAN, Kind.STRUCT):
        return 1
    if storage.is_view(kind):
        return _VIEW_BYTES
    return int(kind.byte_width) if pa.types.is_primitive(kind) or column.kind == Kind.DECIMAL else 4


def slot_bytes(column: Column) -> int:
    """What each row takes, whatever its value."""
    members = column.children if column.kind == Kind.STRUCT else ()
    return _own_bytes(column) + sum(map(slot_bytes, members))


def decoded_bytes(column: Column, rows: int, statistics: Sequence[Message]) -> int:
    """`statistics` are every column's, over `rows` rows."""
    size = rows * _own_bytes(column)
    for child in column.children:
        is_counted = column.kind != Kind.STRUCT and child.id < len(statistics)
        count = statistics[child.id].number_of_values if is_counted else rows
        size += decoded_bytes(child, count, statistics)
    if column.kind in (*STRINGS, Kind.BINARY):
        if column.id >= len(statistics):
            return size + rows * _GUESSED_STRING_BYTES
        known = statistics[column.id]
        total = max(known.string_statistics.sum, known.binary_statistics.sum)
        size += total if total > 0 else known.number_of_values * _GUESSED_STRING_BYTES
    return size
