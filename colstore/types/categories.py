"""Uniting the dictionaries of a column's chunks, as one pandas categorical needs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.types.storage import convert_column, plain_type

_INDEX_TYPES = (pa.int8(), pa.int16(), pa.int32(), pa.int64())


class Categories:
    """Every entry of a dictionary column, used or not, in its order. Entries are not nested.

    An order holds only while one dictionary has all the others' entries, in their order. Failing
    that, entries come as they first appeared, and `type` is not ordered.
    """

    def __init__(self, kind: pa.DictionaryType) -> None:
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
            if _is_subsequence(shorter, longer):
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
