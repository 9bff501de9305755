"""A file's statistics, page indexes and bloom filters as Zones, less what cannot be trusted."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore.arrow.buffers import Mask, Vector
from colstore.arrow.vectors import array_of
from colstore.errors import SchemaError, located
from colstore.expr.zones import ColumnPath, Zones
from colstore.formats.parquet import bloom
from colstore.formats.parquet.arrow_schema import NOTE_KEY
from colstore.formats.parquet.footer import Footer
from colstore.formats.parquet.read import bounds
from colstore.formats.parquet.read.page_index import column_indexes, index_pages, offset_indexes
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import Type
from colstore.formats.parquet.thrift import Record
from colstore.formats.parquet.variants import is_shredded
from colstore.kernels.parquet.bloom import may_hold
from colstore.types import storage
from colstore.types.conversion import convert_column

_Column = tuple[Leaf, pa.DataType]


class ZoneMapReader:
    def __init__(self, footer: Footer) -> None:
        self._footer, self._rules = footer, footer.columns.rules
        self._nodes, self._schema = footer.columns.named, footer.metadata.schema
        self._columns: dict[ColumnPath, _Column | None] = {}
        self._of_groups: dict[ColumnPath, Zones] = {}

    def _leaves(self, columns: Sequence[ColumnPath]) -> dict[ColumnPath, _Column]:
        for path in columns:
            if path not in self._columns:
                self._columns[path] = self._find(path)
        return {path: found for path in columns if (found := self._columns[path])}

    def _find(self, path: ColumnPath) -> _Column | None:
        """The leaf and plain type, if the path leads through structs to a primitive."""
        if (node := self._nodes.get(path[0])) is None:
            return None
        kind = storage.plain_type(self._schema.field(path[0]).type)
        for name in path[1:]:
            members = node.children if node.shape == "struct" and not is_shredded(node) else []
            if (node := next((child for child in members if child.name == name), None)) is None:
                return None
            kind = kind.field(name).type
        if node.shape != "leaf" or self._may_misstate(node.leaves[0]):
            return None
        return node.leaves[0], kind

    def _may_misstate(self, leaf: Leaf) -> bool:
        """Arrow's dictionary arrays got no nulls counted (ARROW-12513), then some chunks left out
        of their bounds (GH-15042). Only the noted schema can tell that a column was not one.
        """
        metadata = self._footer.metadata
        if leaf.physical != Type.BYTE_ARRAY or not metadata.writer.is_older_arrow(11):
            return False
        note = storage.decode_schema(metadata.key_values.get(NOTE_KEY, b""))
        if note is None or (number := note.get_field_index(leaf.path[0])) < 0:
            return True
        return storage.has_dictionary(note.field(number).type)

    def of_file(self, columns: Sequence[ColumnPath]) -> dict[ColumnPath, Zones]:
        return {
            path: Zones(
                zones.edges[[0, -1]],
                _extreme(zones.lower, zones.may_have_value, "ascending"),
                _extreme(zones.upper, zones.may_have_value, "descending"),
                np.array([zones.may_be_null.any()]),
                np.array([zones.may_have_value.any()]),
                np.array([zones.may_be_nan.any()]),
            )
            for path, zones in self.of_groups(columns).items()
            if len(zones.lower)
        }

    def of_groups(self, columns: Sequence[ColumnPath]) -> dict[ColumnPath, Zones]:
        if unseen := [path for path in columns if path not in self._of_groups]:
            self._of_groups |= self.of_groups_in([self._footer], unseen)
        return {path: self._of_groups[path] for path in columns if path in self._of_groups}

    def of_groups_in(
        self, footers: Sequence[Footer], columns: Sequence[ColumnPath]
    ) -> dict[ColumnPath, Zones]:
        """The row groups of files that have this one's schema and writer, as if in one file."""
        edges = np.array([0, *accumulate(rows for each in footers for rows in each.group_rows)])
        found = {}
        for path, (leaf, kind) in self._leaves(columns).items():
            files = [(footer, footer.column_chunks(leaf.number)) for footer in footers]
            chunks = [chunk for _, own in files for chunk in own]
            has_bloom = bloom.has_keys(leaf) and not self._rules.rebases(leaf)
            has_bloom = has_bloom and any(chunk["bloom_offset"] > 0 for chunk in chunks)
            nulls, nans = ([chunk[n] for chunk in chunks] for n in ("null_count", "nan_count"))
            found[path] = Zones(
                edges,
                *_in_type(bounds.of_chunks(leaf, files), kind),
                *_possibilities(leaf, edges, nulls, nans),
                partial(_probe, leaf, files) if has_bloom else None,
            )
        return found

    def of_pages(self, group: int, columns: Sequence[ColumnPath]) -> dict[ColumnPath, Zones]:
        leaves = self._leaves(columns)
        chunks = self._footer.chunks(group, [leaf.number for leaf, _ in leaves.values()])
        offsets = offset_indexes(self._footer, group, chunks)
        indexes = column_indexes(self._footer, chunks)
        found = {}
        of_groups = self.of_groups(columns)
        for (path, (leaf, kind)), chunk, pages, index in zip(
            leaves.items(), chunks, offsets, indexes, strict=True
        ):
            if not (pages and index and index_pages(index) == len(edges := pages.edges) - 1):
                continue
            nulls, nans = index.get("null_counts"), index.get("nan_counts")
            if nulls is not None and 0 <= chunk["null_count"] != sum(nulls):
                continue
            claimed = _in_type(bounds.of_pages(self._footer, leaf, index), kind)
            whole = of_groups[path].lower.slice(group, 1), of_groups[path].upper.slice(group, 1)
            if not bounds.contradict(claimed, whole):
                found[path] = Zones(edges, *claimed, *_possibilities(leaf, edges, nulls, nans))
        return found


def _probe(
    leaf: Leaf, files: Sequence[tuple[Footer, list[Record]]], values: pa.Array, wanted: Mask
) -> Mask:
    try:
        stored = convert_column(values, leaf.type)
        hashes = bloom.keys_of(leaf, stored)
    except SchemaError:
        return wanted
    if leaf.unsigned_bits:  # They may have been sign-extended.
        signed = stored.cast(pa.int8() if leaf.unsigned_bits == 8 else pa.int16(), safe=False)
        hashes = np.append(hashes, bloom.keys_of(replace(leaf, type=signed.type), signed))
    filters, flags = [], iter(wanted.tolist())
    for footer, chunks in files:
        if asked := list(compress(chunks, flags)):
            with located(f"the bloom filters of {leaf.name!r}"):
                filters += bloom.read_filters(footer.file, asked)
    found = wanted.copy()
    found[wanted] = [bits is None or may_hold(bits, hashes) > 0 for bits in filters]
    return found


def _in_type(found: bounds.Bounds, kind: pa.DataType) -> bounds.Bounds:
    try:
        return convert_column(found[0], kind), convert_column(found[1], kind)
    except SchemaError:
        return bounds.unknown(len(found[0]), kind)


def _possibilities(
    leaf: Leaf, edges: Vector, nulls: list[int] | None, nans: list[int] | None
) -> tuple[Mask, Mask, Mask]:
    """Which zones may hold a null, a value and a NaN. A missing or negative count is unknown."""
    nowhere = np.zeros(len(edges) - 1, bool)
    may_be_null = may_have_value = ~nowhere
    if types.is_null(leaf.type):
        may_have_value = nowhere
    elif not leaf.levels.present:
        may_be_null = nowhere
    elif nulls is not None:
        counts = np.array(nulls, np.int64)
        may_be_null, may_have_value = counts != 0, counts != edges[1:] - edges[:-1]
    if not types.is_floating(leaf.type):
        return may_be_null, may_have_value, nowhere
    may_be_nan = may_have_value if nans is None else may_have_value & (np.array(nans) != 0)
    return may_be_null, may_have_value, may_be_nan


def _extreme(side: pa.Array, has_value: Mask, order: str) -> pa.Array:
    """The one bound that encloses those of all zones which have values."""
    if not has_value.all():
        side = side.filter(array_of(has_value))
    if side.null_count or not len(side):
        return pa.nulls(1, side.type)
    return side.take(pc.array_sort_indices(bounds.comparable(side), order=order)[:1])
