"""The bounds in a file's statistics and column indexes as arrays. What is distrusted is null."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import validity
from colstore.errors import CorruptFileError
from colstore.expr.compute.predicates import holds
from colstore.formats.parquet import thrift
from colstore.formats.parquet.footer import Footer
from colstore.formats.parquet.read.planning import decode_plain
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import Type
from colstore.formats.parquet.thrift import Record
from colstore.formats.parquet.times import TimeRules, first_unmoved
from colstore.types.storage import is_utf8

Bounds: TypeAlias = tuple[pa.Array, pa.Array]
_Pair: TypeAlias = tuple[bytes | None, bytes | None]

_BYTES = (Type.BYTE_ARRAY, Type.FIXED_LEN_BYTE_ARRAY)
_UNKNOWN: _Pair = None, None


def of_chunks(leaf: Leaf, files: Sequence[tuple[Footer, Sequence[Record]]]) -> Bounds:
    """Of the leaf's chunks in files that have the same columns."""
    pairs = [pair for footer, chunks in files for pair in _trusted_pairs(footer, leaf, chunks)]
    sides = [pair[side] for side in (0, 1) for pair in pairs]
    return _decode(leaf, sides, files[0][0].columns.rules)


def _trusted_pairs(footer: Footer, leaf: Leaf, chunks: Sequence[Record]) -> list[_Pair]:
    writer = footer.metadata.writer
    # PARQUET-251: the bounds of byte strings were taken from buffers that had been reused.
    if not leaf.is_ordered or (leaf.physical in _BYTES and writer.is_older("parquet-mr", 1, 8, 0)):
        return [_UNKNOWN] * len(chunks)
    # PARQUET-1655: each byte of a decimal was compared as signed.
    if leaf.physical in _BYTES and types.is_decimal(leaf.type) and writer.is_older_arrow(4):
        return [_UNKNOWN] * len(chunks)
    is_signed = leaf.physical not in _BYTES and not types.is_unsigned_integer(leaf.type)
    compared_as_signed = writer.is_older("parquet-mr", 1, 10, 0)
    compared_as_signed |= writer.is_older("parquet-cpp", 1, 3, 0)
    has_order = _has_order(footer, leaf) and (is_signed or not compared_as_signed)
    pairs = []
    for chunk in chunks:
        pair = footer.binary(chunk, "min_value"), footer.binary(chunk, "max_value")
        if not has_order or pair == _UNKNOWN:
            # The deprecated pair is in signed order, and parquet-go wrote equal, wrong strings.
            deprecated = footer.binary(chunk, "min"), footer.binary(chunk, "max")
            pair = deprecated if is_signed else _UNKNOWN
        pairs.append(pair)
    return pairs


def of_pages(footer: Footer, leaf: Leaf, index: thrift.Fields) -> Bounds:
    is_cut_short = footer.metadata.writer.cuts_page_bounds and leaf.physical in _BYTES
    if is_cut_short or not _has_order(footer, leaf):
        return unknown(len(index["null_pages"]), leaf.type)
    bounds = index["min_values"] + index["max_values"]
    if any(nulls := index["null_pages"]):
        bounds = [None if null else bound for null, bound in zip(2 * nulls, bounds, strict=True)]
    return _decode(leaf, bounds, footer.columns.rules)


def contradict(pages: Bounds, chunk: Bounds) -> bool:
    """Whether the bounds of a chunk's pages fall short of its own, or lie outside them."""
    (lowers, uppers), (lower, upper) = map(comparable, pages), map(comparable, chunk)
    if lower.null_count or upper.null_count or lowers.null_count == len(lowers):
        return False
    least, greatest = lower[0], upper[0]
    return bool(
        holds(">", lowers, least, null=True).all()
        or holds("<", uppers, greatest, null=True).all()
        or holds(">", lowers, greatest, null=False).any()
        or holds("<", uppers, least, null=False).any()
    )


def unknown(count: int, kind: pa.DataType) -> Bounds:
    return pa.nulls(count, kind), pa.nulls(count, kind)


def comparable(array: pa.Array) -> pa.Array:
    """Arrow has no comparisons of float16."""
    return array.cast(pa.float32()) if types.is_float16(array.type) else array


def _has_order(footer: Footer, leaf: Leaf) -> bool:
    """Whether the footer says that min_value and max_value follow the type's own order."""
    if footer.metadata.writer.is_polars and leaf.type == pa.binary(16):
        return False  # They are 128-bit integers, bounded as numbers and read as bytes.
    orders = footer.metadata.column_orders
    order = orders[leaf.number] if len(orders) == len(footer.columns.leaves) else {}
    is_total = "IEEE_754_TOTAL_ORDER" in order and types.is_floating(leaf.type)
    return leaf.is_ordered and ("TYPE_ORDER" in order or is_total)


def _decode(leaf: Leaf, bounds: list[bytes | None], rules: TimeRules) -> Bounds:
    """From each zone's lower bound, followed by each zone's upper."""
    count = len(bounds) // 2
    if types.is_null(leaf.type) or not count:
        return unknown(count, leaf.type)
    plain = _as_plain(leaf, bounds)
    data = _joined(leaf, plain)
    known = None
    if None in plain or types.is_floating(leaf.type) or rules.rebases(leaf):
        known = _known(leaf, plain, data, rules).ravel()
    try:
        array = decode_plain(leaf, data, len(plain))
    except CorruptFileError:
        return unknown(count, leaf.type)
    if known is not None:
        array = pa.Array.from_buffers(
            leaf.type, len(array), [validity(known), *array.buffers()[1:]]
        )
    lower, upper = array.slice(0, count), array.slice(count)
    crossed = holds(">", comparable(lower), comparable(upper), null=False)
    return unknown(count, leaf.type) if np.count_nonzero(crossed) else (lower, upper)


def _known(leaf: Leaf, plain: list[bytes | None], data: Vector, rules: TimeRules) -> Vector:
    """Which bounds can be relied on. It widens a zero among them to take in the other zero."""
    known = np.array([bound is not None for bound in plain]).reshape(2, -1)
    if types.is_floating(leaf.type):
        numbers = data.view(f"f{leaf.width}").reshape(2, -1)
        known &= ~np.isnan(numbers).any(axis=0)
        numbers[:] = np.where(numbers == 0, [[-0.0], [0.0]], numbers)
    elif rules.rebases(leaf):
        numbers = data.view(f"i{leaf.width}").reshape(2, -1)
        known &= numbers.min(axis=0) >= first_unmoved(leaf)
    return known


def _as_plain(leaf: Leaf, bounds: list[bytes | None]) -> list[bytes | None]:
    """Each bound as a PLAIN value, or None if it cannot be one."""
    if leaf.physical != Type.BYTE_ARRAY:
        width = leaf.width or 1
        if all(bounds) and set(map(len, bounds)) == {width}:  # type: ignore[arg-type]
            return bounds
        return [bound if bound and len(bound) == width else None for bound in bounds]
    if types.is_string(leaf.type):  # A bound may have been cut inside a character.
        bounds = [b if not b or is_utf8(b) else None for b in bounds]
    return [None if bound is None else len(bound).to_bytes(4, "little") + bound for bound in bounds]


def _joined(leaf: Leaf, bounds: list[bytes | None]) -> Vector:
    """The bounds as a padded page of PLAIN values. Missing ones become zeros."""
    zero = bytes(leaf.width or 4)
    if leaf.physical == Type.BOOLEAN:
        flags = [bound not in (None, b"\0") for bound in bounds]
        joined = np.packbits(flags, bitorder="little").tobytes()
    else:
        joined = b"".join([bound or zero for bound in bounds])
    return buffers.joined([buffers.view(joined)])
