"""Nested arrays shredded into leaves with repetition and definition levels, and put back.

A leaf has one pair of levels for each value, null or empty list above it. The repetition level
names the list that the entry continues (0 starts a row); the definition level counts the optional
and repeated fields on its path that are there.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import from_buffers
from colstore.errors import CorruptFileError
from colstore.expr import ranges
from colstore.expr.zones import RowRanges
from colstore.formats.parquet.physical import bitmap
from colstore.formats.parquet.schema import Leaf, Node
from colstore.kernels.parquet import levels as parquet_levels


class Shredded(NamedTuple):
    """Some rows of a leaf."""

    repetition: Vector | None
    """None where the leaf is in no list."""
    definition: Vector | None
    """None where every level is the greatest."""
    values: pa.Array

    @property
    def entries(self) -> int:
        return len(self.values if self.definition is None else self.definition)

    def select(self, leaf: Leaf, rows: RowRanges) -> "Shredded":
        """Some of the rows that were read."""
        repetition, definition, values = self
        entries = slots = rows
        if repetition is not None:
            entries = slots = np.empty_like(rows, order="C")
            parquet_levels.find_rows(repetition, rows.ravel(), entries.ravel())
        if repetition is not None and definition is not None:
            slots = np.empty_like(entries)
            parquet_levels.count_from(
                definition, leaf.levels.exists, entries.ravel(), slots.ravel()
            )
        kept = _mask(entries, self.entries)
        flags = kept if slots is entries else _mask(slots, len(values))
        values = values.filter(from_buffers(pa.bool_(), len(flags), None, bitmap(flags)))
        if len(leaf.path) == 1 and repetition is None:
            return Shredded(None, None, values)
        return Shredded(
            None if repetition is None else repetition[kept],
            None if definition is None else definition[kept],
            values,
        )


def _mask(runs: RowRanges, size: int) -> Vector:
    return ranges.to_mask(runs[runs[:, 0] < runs[:, 1]], size)


def assemble(node: Node, leaves: Mapping[int, Shredded]) -> pa.Array:
    """The node's array, of the type `node.stored`, from its leaves by their numbers."""
    first = leaves[node.leaves[0].number]
    if node.shape == "leaf":
        return first.values if node.nullable else _without_nulls(first.values)
    members = [assemble(child, leaves) for child in node.children]
    kind = node.stored.type
    if node.shape == "struct":
        valid = _struct_validity(node, first)
        slots = len(valid) if valid is not None else len(members[0]) if members else first.entries
        _check_lengths(node, members, slots)
        return pa.Array.from_buffers(kind, slots, [_validity(node, valid)], children=members)
    valid, offsets = _list_layout(node, first)
    _check_lengths(node, members, offsets[-1])
    if node.shape == "map":
        if members[0].null_count:
            raise CorruptFileError(f"the map {node.name!r} has a null key")
        entries = kind.field(0).type
        members = [pa.Array.from_buffers(entries, len(members[0]), [None], children=members)]
    layout = [_validity(node, valid), pa.py_buffer(offsets)]
    return pa.Array.from_buffers(kind, len(valid), layout, children=members)


def _without_nulls(array: pa.Array) -> pa.Array:
    """A required leaf's slots under a null struct hold zeros, not nulls."""
    if not array.null_count or types.is_null(array.type):
        return array
    layout = [None, *array.buffers()[1:]]
    return pa.Array.from_buffers(array.type, len(array), layout, offset=array.offset)


def _validity(node: Node, valid: Vector | None) -> pa.Buffer | None:
    if valid is None or not node.nullable or np.count_nonzero(valid) == len(valid):
        return None
    return pa.py_buffer(bitmap(valid))


def _check_lengths(node: Node, members: list[pa.Array], slots: int) -> None:
    if any(len(member) != slots for member in members):
        raise CorruptFileError(f"the fields of {node.name!r} have different numbers of values")


def _definition(node: Node, leaf: Shredded) -> Vector:
    if leaf.definition is not None:
        return leaf.definition
    return np.full(leaf.entries, node.leaves[0].levels.present, np.uint8)


def _struct_validity(node: Node, leaf: Shredded) -> Vector | None:
    if leaf.repetition is None:
        return None if leaf.definition is None else leaf.definition >= node.levels.present
    if node.children and (leaf.definition is None or not node.nullable):
        return None
    valid = buffers.empty(leaf.entries)
    definition = _definition(node, leaf)
    return valid[: parquet_levels.undo_validity(leaf.repetition, definition, *node.levels, valid)]


def _list_layout(node: Node, leaf: Shredded) -> tuple[Vector, Vector]:
    assert leaf.repetition is not None
    valid = buffers.empty(leaf.entries)
    # The kernel writes each entry's offset one slot ahead, which the padding has room for.
    offsets = buffers.empty(
        int(np.count_nonzero(leaf.repetition <= node.levels.depth)) + 1, np.int32
    )
    definition = _definition(node, leaf)
    slots = parquet_levels.undo_list(leaf.repetition, definition, *node.levels, valid, offsets)
    if slots < 0:
        raise CorruptFileError(f"the levels of {node.name!r} continue a list that is not there")
    return valid[:slots], offsets[: slots + 1]
