"""A file's statistics, page indexes and bloom filters as Zones, less what cannot be trusted."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore import buffers
from colstore.buffers import Vector
from colstore.errors import CorruptFileError, SchemaError, located
from colstore.expr.zones import ColumnPath, Mask, Zones
from colstore.formats.parquet import bloom, decoding, physical, structs, thrift
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import Type
from colstore.formats.parquet.times import TimeRules
from colstore.types import storage

if TYPE_CHECKING:
    from colstore.formats.parquet.reader import ParquetReader

_BYTES = (Type.BYTE_ARRAY, Type.FIXED_LEN_BYTE_ARRAY)
# Before this, a hybrid calendar or an old zone offset may have moved a value: 1900, in days.
_FIRST_UNMOVED_DAY = -25_567


class FileZones:
    def __init__(self, file: "ParquetReader") -> None:
        self._file, self._footer = file, file.footer
        self._of_groups: dict[ColumnPath, Zones] = {}

    def _leaves(self, columns: Sequence[ColumnPath]) -> dict[ColumnPath, tuple[Leaf, pa.DataType]]:
        """The leaf and plain type of each path that leads through structs to a primitive."""
        found = {}
        for path in columns:
            if (node := self._file.nodes.get(path[0])) is None:
                continue
            kind = storage.plain_type(self._file.schema.field(path[0]).type)
            for name in path[1:]:
                members = node.children if node.shape == "struct" else []
                if (node := next((child for child in members if child.name == name), None)) is None:
                    break
                kind = kind.field(name).type
            if node is not None and node.shape == "leaf":
                found[path] = node.leaves[0], kind
        return found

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
        unseen = [path for path in columns if path not in self._of_groups]
        edges = np.cumsum([0, *self._footer.group_rows])
        for path, (leaf, kind) in self._leaves(unseen).items():
            chunks = self._footer.column_chunks(leaf.number)
            has_bloom = bloom.has_keys(leaf) and not self._file.rules.rebases(leaf)
            has_bloom = has_bloom and bool((chunks["bloom_offset"] > 0).any())
            self._of_groups[path] = Zones(
                edges,
                *_in_type(self.chunk_bounds(leaf, chunks), kind),
                *_possibilities(leaf, edges, chunks["null_count"], chunks["nan_count"]),
                partial(self._probe, leaf, chunks) if has_bloom else None,
            )
        return {path: self._of_groups[path] for path in columns if path in self._of_groups}

    def of_pages(self, group: int, columns: Sequence[ColumnPath]) -> dict[ColumnPath, Zones]:
        leaves = self._leaves(columns)
        chunks = self._footer.chunks(group, [leaf.number for leaf, _ in leaves.values()])
        offsets, indexes = self._file.offset_indexes(group, chunks), self.column_indexes(chunks)
        found = {}
        for (path, (leaf, kind)), pages, index in zip(
            leaves.items(), offsets, indexes, strict=True
        ):
            if pages is not None and index is not None and index_pages(index) == len(pages.starts):
                unknown = [-1] * len(pages.starts)
                nulls, nans = (
                    np.array(index.get(n, unknown)) for n in ("null_counts", "nan_counts")
                )
                found[path] = Zones(
                    pages.edges,
                    *_in_type(self.page_bounds(leaf, index), kind),
                    *_possibilities(leaf, pages.edges, nulls, nans),
                )
        return found

    def column_indexes(self, chunks: Vector) -> list[thrift.Fields | None]:
        places = chunks[["column_index_offset", "column_index_length"]].tolist()
        with located("column index"):
            fetched = iter(self._footer.file.fetch([place for place in places if min(place) > 0]))
            return [
                thrift.decode(structs.COLUMN_INDEX, next(fetched))[0] if min(place) > 0 else None
                for place in places
            ]

    def _has_order(self, leaf: Leaf) -> bool:
        """Whether the footer says that min_value and max_value follow the type's own order."""
        orders = self._footer.column_orders
        order = orders[leaf.number] if len(orders) == len(self._footer.leaves) else {}
        is_total = "IEEE_754_TOTAL_ORDER" in order and types.is_floating(leaf.type)
        return leaf.is_ordered and ("TYPE_ORDER" in order or is_total)

    def chunk_bounds(self, leaf: Leaf, chunks: Vector) -> tuple[pa.Array, pa.Array]:
        footer = self._footer
        is_signed = leaf.physical not in _BYTES and not types.is_unsigned_integer(leaf.type)
        # PARQUET-251: the bounds of byte strings were taken from buffers that had been reused.
        is_sound = leaf.physical not in _BYTES or not footer.is_older("parquet-mr", 1, 8, 0)
        is_sound = is_sound and leaf.is_ordered
        was_signed = footer.is_older("parquet-mr", 1, 10, 0) or footer.is_older(
            "parquet-cpp", 1, 3, 0
        )
        has_order = self._has_order(leaf) and (is_signed or not was_signed)
        pairs = []
        for old_low, old_high, low, high in chunks[
            ["min", "max", "min_value", "max_value"]
        ].tolist():
            pair = footer.binary(low), footer.binary(high)
            if not has_order or pair == (None, None):
                pair = footer.binary(old_low), footer.binary(old_high)
                pair = pair if is_signed or pair[0] == pair[1] else (None, None)
            pairs.append(pair if is_sound else (None, None))
        return self._decode(leaf, pairs)

    def page_bounds(self, leaf: Leaf, index: thrift.Fields) -> tuple[pa.Array, pa.Array]:
        has_order = self._has_order(leaf)
        pages = zip(index["null_pages"], index["min_values"], index["max_values"], strict=True)
        return self._decode(
            leaf,
            [(None, None) if null or not has_order else (low, high) for null, low, high in pages],
        )

    def _decode(
        self, leaf: Leaf, pairs: Sequence[tuple[bytes | None, bytes | None]]
    ) -> tuple[pa.Array, pa.Array]:
        """Bounds in the leaf's type. A pair that makes no sense is unknown."""
        if types.is_null(leaf.type) or not pairs:
            return pa.nulls(len(pairs), leaf.type), pa.nulls(len(pairs), leaf.type)
        plain = [_plain_bound(leaf, bound) for pair in pairs for bound in pair]
        known = np.array([bound is not None for bound in plain])
        try:
            both = _decode_plain(leaf, plain)
        except (CorruptFileError, SchemaError):
            return pa.nulls(len(pairs), leaf.type), pa.nulls(len(pairs), leaf.type)
        if types.is_floating(leaf.type):
            numbers = both.data.view(f"f{leaf.width}").reshape(-1, 2)
            known &= np.repeat(~np.isnan(numbers).any(axis=1), 2)
            numbers[:] = np.where(numbers == 0, [-0.0, 0.0], numbers)
        elif self._file.rules.rebases(leaf):
            per_day = {"ms": 86_400_000, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
            first = _FIRST_UNMOVED_DAY * per_day.get(getattr(leaf.type, "unit", ""), 1)
            known &= np.repeat(both.data.view(f"i{leaf.width}")[::2] >= first, 2)
        array = decoding.to_array(leaf, both, physical.bitmap(known))
        lower, upper = (_take(array, np.arange(side, len(array), 2)) for side in (0, 1))
        is_crossed = pc.greater(comparable(lower), comparable(upper))
        if is_crossed.true_count:
            return pa.nulls(len(pairs), leaf.type), pa.nulls(len(pairs), leaf.type)
        return lower, upper

    def _probe(self, leaf: Leaf, chunks: Vector, values: pa.Array, wanted: Mask) -> Mask:
        try:
            stored = physical.to_physical(leaf, storage.convert_column(values, leaf.type))
        except SchemaError:
            return wanted
        hashes = bloom.hashes_of(stored)
        if types.is_unsigned_integer(leaf.type) and leaf.type.bit_width < 32:
            # Some writers sign-extend these.
            extended = (
                stored.data.view(np.int32).astype(f"i{leaf.type.byte_width}").astype(np.int32)
            )
            twins = physical.Values(physical.array_of(pa.int32(), len(extended), None, extended))
            hashes = np.concatenate([hashes, bloom.hashes_of(twins)])
        with located(f"the bloom filters of {leaf.name!r}"):
            filters = bloom.read_filters(self._footer.file, chunks[wanted])
        found = wanted.copy()
        found[wanted] = [bits is None or bloom.count_held(bits, hashes) > 0 for bits in filters]
        return found


def index_pages(index: thrift.Fields) -> int:
    """How many pages a ColumnIndex describes, or -1 if its lists disagree."""
    lengths = {len(entries) for entries in index.values() if isinstance(entries, list)}
    return lengths.pop() if len(lengths) == 1 else -1


def comparable(array: pa.Array) -> pa.Array:
    """Arrow has no comparisons of float16."""
    return array.cast(pa.float32()) if types.is_float16(array.type) else array


def _take(array: pa.Array, positions: Vector) -> pa.Array:
    return array.take(physical.array_of(pa.int64(), len(positions), None, positions))


def _plain_bound(leaf: Leaf, bound: bytes | None) -> bytes | None:
    if bound is None or leaf.physical != Type.BYTE_ARRAY:
        return bound if bound is not None and len(bound) == max(leaf.width, 1) else None
    if types.is_string(leaf.type) and bound.decode(errors="ignore").encode() != bound:
        return None
    return len(bound).to_bytes(4, "little") + bound


def _decode_plain(leaf: Leaf, bounds: list[bytes | None]) -> decoding.Entries:
    """Missing bounds become zeros."""
    data = buffers.empty(sum(len(bound or b"") or leaf.width or 4 for bound in bounds))
    if leaf.physical == Type.BOOLEAN:
        flags = np.array([bound not in (None, b"\0") for bound in bounds])
        return decoding.NO_ENTRIES._replace(size=len(bounds), data=flags)
    zero = bytes(leaf.width or 4)
    data.data[:] = b"".join(bound or zero for bound in bounds)
    return decoding.read_plain(leaf, data, len(bounds), TimeRules(floors=True))


def _in_type(bounds: tuple[pa.Array, pa.Array], kind: pa.DataType) -> tuple[pa.Array, pa.Array]:
    try:
        return storage.convert_column(bounds[0], kind), storage.convert_column(bounds[1], kind)
    except SchemaError:
        return pa.nulls(len(bounds[0]), kind), pa.nulls(len(bounds[0]), kind)


def _possibilities(
    leaf: Leaf, edges: Vector, nulls: Vector, nans: Vector
) -> tuple[Mask, Mask, Mask]:
    """Which zones may hold a null, a value and a NaN. A negative count is unknown."""
    may_be_null = (nulls != 0) & (leaf.levels.present > 0)
    may_have_value = (nulls != np.diff(edges)) | (leaf.levels.present == 0)
    if types.is_null(leaf.type):
        may_be_null, may_have_value = np.ones(len(nulls), bool), np.zeros(len(nulls), bool)
    return may_be_null, may_have_value, may_have_value & (nans != 0) & types.is_floating(leaf.type)


def _extreme(bounds: pa.Array, has_value: Mask, order: str) -> pa.Array:
    """The one bound that encloses those of all zones which have values."""
    bounds = _take(bounds, np.flatnonzero(has_value))
    if bounds.null_count or not len(bounds):
        return pa.nulls(1, bounds.type)
    return bounds.take(pc.array_sort_indices(comparable(bounds), order=order)[:1])
