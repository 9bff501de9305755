"""In-memory sort by normalized keys. Strings go by their bytes, and NaN is the greatest number.

Each key becomes unsigned integers that compare as it does. Those are packed into words above each
row's position, which makes NumPy's fast unstable sort a stable one.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import (
    array_of,
    from_buffers,
    mask_of,
    numbers_of,
    ordered_integers,
)
from colstore.errors import SchemaError
from colstore.types.conversion import convert_column
from colstore.types.storage import children, plain_type

_SIGN = np.uint64(1 << 63)
# Arrow ranks this many different strings in well under a second.
_MOST_RANKED = 1 << 19
_SAMPLE_ROWS = 1 << 15


class SortKey(NamedTuple):
    column: str
    descending: bool = False
    nulls_first: bool = True


def has_order(kind: pa.DataType) -> bool:
    """Primitive values have one, and so do structs and arrays of them."""
    kind = plain_type(kind)
    if types.is_struct(kind) or types.is_list(kind):
        return all(has_order(member.type) for member in children(kind))
    return not (types.is_nested(kind) or types.is_interval(kind))


def check_sortable(field: pa.Field) -> None:
    if not has_order(field.type):
        raise SchemaError(f"cannot sort by {field.name!r}: {plain_type(field.type)} has no order")


def row_order(table: pa.Table, keys: Sequence[SortKey]) -> pa.Array:
    """The rows' positions in sorted order. Equal rows keep theirs."""
    codes: list[Vector] = []
    for name, descending, nulls_first in keys if table.num_rows else ():
        check_sortable(table.schema.field(name))
        column = table.column(name)
        codes += _codes(convert_column(column, plain_type(column.type)), descending, nulls_first)
    return array_of(stable_order(codes, table.num_rows))


def stable_order(codes: Sequence[Vector], count: int) -> Vector:
    """The order that sorts by the first vector of uint64 codes, then the second, and so on."""
    position_bits = max(count - 1, 1).bit_length()
    order = None
    for word in _words(codes, 64 - position_bits):
        word = (word if order is None else word[order]) << np.uint64(position_bits)
        word |= np.arange(count, dtype=np.uint64)
        word.sort()
        word &= np.uint64((1 << position_bits) - 1)
        order = word.view(np.int64) if order is None else order[word.view(np.int64)]
    return np.arange(count) if order is None else order


def _words(codes: Sequence[Vector], width: int) -> Iterator[Vector]:
    """All the codes' bits that vary, `width` at a time, from the least significant."""
    word, used = None, 0
    for code in reversed(codes):
        code = code - code.min()
        remaining = int(code.max()).bit_length()
        while remaining:
            taken = min(remaining, width - used)
            part = (code & np.uint64((1 << taken) - 1)) << np.uint64(used)
            word = part if word is None else word | part
            code >>= np.uint64(taken)
            remaining, used = remaining - taken, used + taken
            if used == width:
                yield word
                word, used = None, 0
    if word is not None:
        yield word


def _codes(column: pa.ChunkedArray, descending: bool, nulls_first: bool) -> Iterator[Vector]:
    if column.null_count == len(column):
        return
    is_null = mask_of(column.is_null()) if column.null_count else None
    if is_null is not None:
        yield (is_null != nulls_first).astype(np.uint64)
    if types.is_struct(column.type):
        for member in column.flatten():
            yield from _codes(member, descending, nulls_first)
        return
    if types.is_list(column.type):
        column = _spelled_lists(column, null_is_least=nulls_first != descending)
    code = _value_codes(column)
    if is_null is not None:
        code[is_null] = code[np.argmin(is_null)]
    yield ~code if descending else code


def _spelled_lists(column: pa.ChunkedArray, null_is_least: bool) -> pa.ChunkedArray:
    """Bytes that sort as the lists do, element by element: each element's rank, big-endian."""
    import pyarrow.compute as pc

    items = pc.list_flatten(column)
    codes = list(_codes(items, descending=False, nulls_first=null_is_least))
    order = stable_order(codes, len(items))
    is_new = np.zeros(len(items), np.bool_)
    for code in codes:
        is_new[1:] |= np.diff(code[order]) != 0
    ranks = np.empty(len(items), ">u8")
    ranks[order] = np.cumsum(is_new)
    lengths = _values(pc.list_value_length(column).fill_null(0))
    offsets = np.cumsum(np.insert(lengths, 0, 0), dtype=np.int64) * ranks.itemsize
    keys = from_buffers(pa.large_binary(), len(column), None, offsets, ranks.view(np.uint8))
    return pa.chunked_array([keys])


def _value_codes(column: pa.ChunkedArray) -> Vector:
    """Whatever lies under a NULL gets some code too."""
    kind = column.type
    if types.is_floating(kind) or types.is_integer(kind) or types.is_temporal(kind):
        return np.concatenate(list(map(ordered_integers, column.chunks))).view(np.uint64) ^ _SIGN
    return _ranks(column)


def _ranks(column: pa.ChunkedArray) -> Vector:
    """Many different values are first split around a pivot, since Ctrl-C waits for each call."""
    import pyarrow.compute as pc

    if (pivot := _pivot(column)) is not None:
        is_low = pc.less(column, pivot).fill_null(False)
        low, codes = mask_of(is_low), np.empty(len(column), np.uint64)
        codes[low] = _ranks(column.filter(is_low))
        codes[~low] = _ranks(column.filter(pc.invert(is_low))) + np.uint64(np.count_nonzero(low))
        return codes
    if column.nbytes > 1 << 30 and column.type in (pa.string(), pa.binary()):
        column = column.cast(pa.large_binary())
    encoded = column.dictionary_encode()
    ranks = numbers_of(pc.rank(encoded.chunks[-1].dictionary))
    indices = _values(pa.chunked_array([chunk.indices for chunk in encoded.chunks]))
    return ranks.take(indices, mode="clip")


def _pivot(column: pa.ChunkedArray) -> pa.Scalar | None:
    """A value in the middle, if a sample shows too many different ones to rank at once."""
    if len(column) <= _MOST_RANKED:
        return None
    random, step = np.random.default_rng(0), len(column) // _SAMPLE_ROWS
    sample = pa.chunked_array(
        chunk.take(array_of(random.integers(len(chunk), size=len(chunk) // step + 1)))
        for chunk in column.chunks
        if len(chunk)
    )
    seen, counts = sample.drop_null().value_counts().flatten()
    lone = np.count_nonzero(numbers_of(counts) == 1)
    if lone < len(sample) / 4 or lone < 0.9 * len(seen):
        return None
    return seen.sort()[len(seen) // 2]


def _values(column: pa.ChunkedArray) -> Vector:
    return np.concatenate(list(map(numbers_of, column.chunks)))
