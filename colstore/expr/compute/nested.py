"""Functions on arrays, maps and structs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of, as_list, from_buffers, mask_of, validity
from colstore.errors import QueryError
from colstore.expr.compute import predicates
from colstore.expr.compute.values import Value, integers
from colstore.types.storage import member_of


def field(values: pa.Array, name: str, *, type: pa.DataType) -> pa.Array:
    """A struct's field, or that field of each struct in an array."""
    if pa.types.is_struct(values.type):
        return member_of(values, values.type.get_field_index(name))
    return with_items(values, field(values.flatten(), name, type=type.value_type), type)


def index(values: Value, key: Value) -> pa.Array:
    """`array[i]`, counting from 0, or `map[key]`; NULL if there is no such element."""
    if isinstance(values, pa.Scalar):
        if pa.types.is_map(values.type):
            keys, items = map(predicates.canonical, (values.values.field(0), key))
            return values.values.field(1).take(pc.index_in(items, keys, skip_nulls=True))
        places = integers(key)
        inside = (places >= 0) & (places < len(values))
        return values.values.take(array_of(places, pa.int64(), key, inside))
    lists = as_list(values)
    if pa.types.is_map(values.type):
        keys, items = lists.flatten().flatten()
        places = _first_match(lists, keys, key)
        return items.take(array_of(places, pa.int64(), places >= 0))
    places = key.as_py() if isinstance(key, pa.Scalar) else integers(key)
    inside = (places >= 0) & (places < _lengths(lists))
    return lists.values.take(
        array_of(integers(lists.offsets)[:-1] + places, pa.int64(), key, inside)
    )


def size(values: pa.Array) -> pa.Array:
    """The number of elements, which Hive gives as -1 for NULL."""
    return pc.list_value_length(as_list(values)).fill_null(-1)


def array_contains(values: pa.Array, sought: pa.Array) -> pa.Array:
    return array_of(_first_match(values, values.flatten(), sought) >= 0, pa.bool_())


def map_part(part: int, values: pa.Array, *, type: pa.DataType) -> pa.Array:
    """The keys (0) or the values (1) of each map. A NULL map has none."""
    entries = as_list(values)
    offsets = np.append(0, np.cumsum(_lengths(entries)))
    return _lists(type, offsets, None, entries.flatten().field(part))


def sort_array(values: pa.Array, *keys: pa.Array) -> pa.Array:
    """With NULL least and NaN greatest. `keys` are whether to descend, then arrays to sort by."""
    items = values.flatten()
    ranks = [_ranks(key.flatten()) for key in keys[1:] or [values]]
    if keys and keys[0][0].as_py():
        ranks = [-each for each in ranks]
    order = np.lexsort((*reversed(ranks), _owners(values)))
    return with_items(values, items.take(order), values.type)


def array_distinct(values: pa.Array) -> pa.Array:
    """Each element where it first occurs."""
    items, owners = values.flatten(), _owners(values)
    kept = np.sort(np.unique(owners * (len(items) + 1) + _ranks(items), return_index=True)[1])
    offsets = np.searchsorted(owners[kept], np.arange(len(values) + 1))
    return _lists(values.type, offsets, validity(values), items.take(kept))


def _ranks(values: pa.Array) -> Vector:
    """Dense ranks from 1, and 0 for NULL. Structs and arrays compare element by element."""
    if not len(values) or pa.types.is_null(values.type):
        return np.zeros(len(values), np.int64)
    if pa.types.is_nested(values.type):
        # Big-endian ranks of the elements are bytes that sort as the whole does.
        if pa.types.is_struct(values.type):
            parts = np.column_stack([_ranks(member) for member in values.flatten()])
            ends = np.arange(len(values) + 1) * parts.shape[1]
        else:
            parts, ends = _ranks(values.flatten()), np.append(0, np.cumsum(_lengths(values)))
        spelled = parts.astype(">u4").ravel().view(np.uint8)
        values = from_buffers(pa.large_binary(), len(values), validity(values), 4 * ends, spelled)
    ranks = integers(pc.rank(predicates.canonical(values), tiebreaker="dense"))
    return np.where(mask_of(pc.is_null(values)), 0, ranks)


def make_array(*columns: pa.Array, type: pa.DataType) -> pa.Array:
    offsets = np.arange(len(columns[0]) + 1) * len(columns)
    return _lists(type, offsets, None, _interleave(columns))


def make_map(*columns: pa.Array, type: pa.DataType) -> pa.Array:
    """From keys and values in turn. Of equal keys, the last one's value is kept."""
    keys, items = _interleave(columns[0::2]), _interleave(columns[1::2])
    if keys.null_count:
        raise QueryError("a key of map() is NULL")
    rows, width = len(columns[0]), len(columns) // 2
    names = integers(pc.dictionary_encode(predicates.canonical(keys)).indices)
    identities = np.repeat(np.arange(rows), width) * len(keys) + names
    first = np.unique(identities, return_index=True)[1]
    last = len(keys) - 1 - np.unique(identities[::-1], return_index=True)[1]
    order = np.argsort(first)
    kept = [keys.take(first[order]), items.take(last[order])]
    entries = pa.StructArray.from_arrays(kept, fields=[type.key_field, type.item_field])
    return _lists(type, np.searchsorted(first[order], np.arange(rows + 1) * width), None, entries)


def make_struct(*columns: pa.Array, type: pa.DataType) -> pa.Array:
    return pa.StructArray.from_arrays(columns, fields=list(type))


def _interleave(columns: tuple[pa.Array, ...]) -> pa.Array:
    order = np.arange(len(columns) * len(columns[0])).reshape(len(columns), -1).T.ravel()
    return pa.concat_arrays(columns).take(order)


def _lengths(lists: pa.Array) -> Vector:
    return integers(pc.list_value_length(lists))


def _owners(lists: pa.Array) -> Vector:
    """The row of each element of `lists.flatten()`."""
    return np.repeat(np.arange(len(lists)), _lengths(lists))


def _first_match(lists: pa.Array, items: pa.Array, sought: Value) -> Vector:
    """For each row, where in the flattened `items` its first equal element is, or -1."""
    owners = _owners(lists)
    sought = sought if isinstance(sought, pa.Scalar) else sought.take(owners)
    places = np.full(len(lists), -1, np.int64)
    if len(items):
        equal = np.flatnonzero(mask_of(predicates.compare("=", items, sought)))
        equal = equal[np.diff(owners[equal], prepend=-1) > 0]
        places[owners[equal]] = equal
    return places


def with_items(lists: pa.Array, items: pa.Array, type: pa.DataType) -> pa.Array:
    """Lists of the same lengths, over other flattened items."""
    return _lists(type, np.cumsum(np.insert(_lengths(lists), 0, 0)), validity(lists), items)


def _lists(
    type: pa.DataType, offsets: Vector, valid: pa.Buffer | None, items: pa.Array
) -> pa.Array:
    return from_buffers(type, len(offsets) - 1, valid, offsets.astype(np.int32), children=[items])
