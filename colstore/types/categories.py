"""Uniting the dictionaries of a column's chunks, as one pandas categorical needs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.errors import SchemaError
from colstore.types.conversion import convert_column
from colstore.types.schemas import columns_where
from colstore.types.storage import has_inner_types, plain_type, without_order

MOST_BYTES = 64 << 20
"""Past this, entries are not kept for their own sake: the dictionary is a mere encoding."""

_POLARS_ENUM = b"_PL_ENUM_VALUES2"
_INDEX_TYPES = (pa.int8(), pa.int16(), pa.int32(), pa.int64())


def applies_to(kind: pa.DataType) -> bool:
    """Whether it is a dictionary of values that Arrow can hash."""
    if not pa.types.is_dictionary(kind):
        return False
    values = plain_type(kind)
    return not (pa.types.is_nested(values) or pa.types.is_null(values))


class Categories:
    """Every entry of a dictionary column, used or not, in its order.

    An order holds only while one dictionary has all the others' entries, in their order. Failing
    that, entries come as they first appeared, and `type` is not ordered. A writer that
    `only_appends` has already stored the earlier entries, so no new one may come before them.
    """

    def __init__(self, kind: pa.DictionaryType, only_appends: bool = False) -> None:
        self._agree = _is_prefix if only_appends else _is_subsequence
        self._kind, self._is_ordered = kind, kind.ordered
        self._last: pa.Array | None = None
        self._united = pa.nulls(0, plain_type(kind))
        self._waiting: list[pa.Array] = []
        self._waiting_count = 0

    def add(self, column: pa.ChunkedArray) -> None:
        for chunk in column.chunks:
            if self._last is None or not self._last.equals(chunk.dictionary):
                self._last = chunk.dictionary
                self._add(convert_column(self._last, self._united.type).drop_null())

    def _add(self, new: pa.Array) -> None:
        if self._is_ordered:
            new = new.unique()
            shorter, longer = sorted((self._united, new), key=len)
            if self._agree(shorter, longer):
                self._united = longer
                return
            self._is_ordered = False
        self._waiting.append(new)
        self._waiting_count += len(new)
        # Hashing all the entries again for each small dictionary would take quadratic time.
        if self._waiting_count > len(self._united):
            self._unite()

    def _unite(self) -> None:
        if self._waiting:
            self._united = pa.chunked_array([self._united, *self._waiting]).unique()
            self._waiting, self._waiting_count = [], 0

    @property
    def nbytes(self) -> int:
        """About what the entries take."""
        return int(self._united.nbytes)

    @property
    def entries(self) -> pa.Array:
        """In the plain type of the values."""
        self._unite()
        return self._united

    @property
    def type(self) -> pa.DictionaryType:
        """The column's type, with indices that reach every entry."""
        wide_enough = (
            index
            for index in (self._kind.index_type, *_INDEX_TYPES)
            if len(self.entries) - 1 <= np.iinfo(str(index)).max
        )
        return pa.dictionary(next(wide_enough), self._kind.value_type, self._is_ordered)


class TableCategories:
    """The Categories of each top-level dictionary column, while they take up to MOST_BYTES."""

    def __init__(self, schema: pa.Schema, only_appends: bool = False) -> None:
        self._schema = schema
        self.columns = {
            field.name: Categories(field.type, only_appends)
            for field in map(schema.field, columns_where(schema, has_inner_types))
            if applies_to(field.type)
        }

    def add(self, table: pa.Table) -> None:
        for name, found in list(self.columns.items()):
            found.add(table[name])
            if found.nbytes > MOST_BYTES:
                del self.columns[name]

    @property
    def schema(self) -> pa.Schema:
        """With only the orders that all the rows agreed on, and indices that reach every entry."""
        return pa.schema(map(self._settled, self._schema), self._schema.metadata)

    def _settled(self, field: pa.Field) -> pa.Field:
        found = self.columns.get(field.name)
        return field.with_type(without_order(field.type) if found is None else found.type)

    def restore(self, table: pa.Table) -> pa.Table:
        """Rows that were added and then made plain, as dictionary columns again."""
        for name, found in self.columns.items():
            at = table.schema.get_field_index(name)
            encoded = encode(table[name], found.entries, found.type)
            table = table.set_column(at, table.field(at).with_type(found.type), encoded)
        return table


def _is_prefix(shorter: pa.Array, longer: pa.Array) -> bool:
    return bool(shorter.equals(longer[: len(shorter)]))


def _is_subsequence(shorter: pa.Array, longer: pa.Array) -> bool:
    places = pc.index_in(shorter, longer)
    return not places.null_count and bool((np.diff(places.to_numpy()) > 0).all())


def encode(values: pa.ChunkedArray, entries: pa.Array, kind: pa.DataType) -> pa.ChunkedArray | None:
    """Plain values as a dictionary column over `entries`; None if those lack one of them."""
    indices = pc.index_in(values, entries).cast(kind.index_type)
    if indices.null_count != values.null_count:
        return None
    entries = convert_column(entries, kind.value_type)
    chunks = [
        pa.DictionaryArray.from_arrays(chunk, entries, ordered=kind.ordered, safe=False)
        for chunk in indices.chunks
    ]
    return pa.chunked_array(chunks, kind)


def enum_entries(field: pa.Field) -> pa.Array | None:
    """The categories of a Polars Enum, which notes each as its size in bytes, `;` and itself."""
    note = field.metadata and field.metadata.get(_POLARS_ENUM)
    if not note or not pa.types.is_dictionary(field.type):
        return None
    entries, start = [], 0
    try:
        while start < len(note):
            text = note.index(b";", start) + 1
            start = text + abs(int(note[start : text - 1]))
            entries.append(note[text:start].decode())
    except ValueError:
        return None
    return pa.array(entries, pa.string())


def as_enum(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """A column of the field's type, over the categories that the field notes, if any."""
    if (entries := enum_entries(field)) is None:
        return column
    if all(chunk.dictionary.cast(entries.type).equals(entries) for chunk in column.chunks):
        return column
    encoded = encode(convert_column(column, entries.type), entries, field.type)
    if encoded is None:
        raise SchemaError(f"column {field.name!r} has a value that its Polars Enum lacks")
    return encoded


def united(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column over one dictionary, if pandas could not rightly unite its chunks' by itself.

    That takes entries as they first appear, whatever their order, and never widens the indices.
    """
    kind = column.type
    if column.num_chunks < 2 or not applies_to(kind):
        return column
    entry_count = sum(len(chunk.dictionary) for chunk in column.chunks)
    if not kind.ordered and entry_count <= np.iinfo(str(kind.index_type)).max:
        return column
    found = Categories(kind)
    found.add(column)
    if found.type == kind and (
        not kind.ordered or column.chunk(0).dictionary.equals(found.entries)
    ):
        return column
    entries, chunks = convert_column(found.entries, kind.value_type), []
    for chunk in column.chunks:
        places = pc.index_in(convert_column(chunk.dictionary, found.entries.type), found.entries)
        indices = places.cast(found.type.index_type).take(chunk.indices)
        chunks.append(pa.DictionaryArray.from_arrays(indices, entries, ordered=found.type.ordered))
    return pa.chunked_array(chunks, found.type)
