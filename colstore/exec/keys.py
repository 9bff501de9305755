"""The hash table that maps keys of any type to dense ids, for GROUP BY, DISTINCT and joins."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.gather import decode_column, gather, take_column
from colstore.arrow.vectors import from_buffers, list_parts, strings_of, values_of
from colstore.exec import normalized_keys
from colstore.exec.batches import zeros
from colstore.exec.normalized_keys import Words
from colstore.kernels.exec import hash_rows, hash_table
from colstore.kernels.exec.columns import lengths

_LEAST_SLOTS = 1024
# Below this many slots a table grows fourfold, since rehashing costs more than the space.
_SPARSE_SLOTS = 1 << 16
# Dictionary columns with at most this many combinations are looked up once per combination.
_MOST_COMBINATIONS = 1 << 14


def _slots_for(keys: int) -> int:
    """A power of two that leaves the table under half full, even one block of rows later."""
    return max(_LEAST_SLOTS, 1 << (2 * keys + 130).bit_length())


class KeyTable:
    """Ids count up from 0 in order of first appearance. NULL is a key like any other.

    A key's words that have only ever been zero, such as the NULL flag of a column without NULLs,
    take no room: the table widens when one is first needed. Many threads may call `find` at once.
    """

    def __init__(self, expected: int = 0) -> None:
        self.count = 0
        self._capacity = _slots_for(expected)
        self._slots = np.empty(0, np.uint64)
        self._stored: list[int] = []
        """Which of a key's words the slots hold."""
        self._strings = _Strings()
        self._items: dict[tuple[int, ...], KeyTable] = {}
        """For each list within the keys, the table of its items."""

    @property
    def nbytes(self) -> int:
        nested = sum(table.nbytes for table in self._items.values())
        # While the table grows, it holds its old slots too.
        return (self._slots.nbytes + self._strings.nbytes) * 3 // 2 + nested

    def add(self, columns: Sequence[pa.Array], rows: int) -> tuple[Vector, Vector]:
        """Each row's id, and the rows that brought new keys."""
        if not columns:
            firsts = np.zeros(int(rows > 0 and not self.count), np.int32)
            self.count += len(firsts)
            return zeros(rows, np.int32), firsts
        if combined := _combine(columns):
            codes, samples, by_code = combined
            ids, firsts = self._add([take_column(column, samples) for column in columns])
            by_code[codes[samples]] = ids
            return gather(by_code, codes), samples[firsts]
        return self._add(columns)

    def _add(self, columns: Sequence[pa.Array]) -> tuple[Vector, Vector]:
        rows, given = len(columns[0]), self._words(columns, (), True)
        new = [n for n, word in enumerate(given) if word is not None and n not in self._stored]
        if new:
            self._resize(self._capacity, self._stored + new)
        keys = self._stored_words(given, rows)
        ids, firsts = buffers.empty(rows, np.int32), buffers.empty(rows, np.int32)
        before, row = self.count, 0
        while True:
            row, self.count = hash_table.insert(
                self._slots, self.count, keys, row, ids, firsts[self.count - before :]
            )
            if row == rows:
                return ids, firsts[: self.count - before]
            growth = 4 if self._capacity < _SPARSE_SLOTS else 2
            self._resize(self._capacity * growth, self._stored)

    def find(self, columns: Sequence[pa.Array], rows: int) -> Vector:
        """Each row's id, or -1."""
        if not columns or not self.count:
            return np.full(rows, self.count - 1, np.int32)
        given = self._words(columns, (), False)
        ids = buffers.empty(rows, np.int32)
        hash_table.find(self._slots, self._stored_words(given, rows), ids)
        for number, word in enumerate(given):
            if word is not None and number not in self._stored:
                ids[word != 0] = -1
        return ids

    def _stored_words(self, given: Words, rows: int) -> list[Vector]:
        stored = (given[number] for number in self._stored)
        return [zeros(rows, np.uint64) if word is None else word for word in stored]

    def _resize(self, capacity: int, stored: list[int]) -> None:
        slots = zeros(capacity * (len(stored) + 1), np.uint64)
        hash_table.rehash(self._slots, len(self._stored), slots, len(stored))
        self._slots, self._capacity, self._stored = slots, capacity, stored

    def _words(self, columns: Sequence[pa.Array], path: tuple[int, ...], adds: bool) -> Words:
        return [
            word
            for place, column in enumerate(columns)
            for word in self._column_words(column, (*path, place), adds)
        ]

    def _column_words(self, column: pa.Array, path: tuple[int, ...], adds: bool) -> Words:
        if isinstance(column, pa.DictionaryArray):
            if len(column.dictionary) <= len(column):
                entries = self._strings.words(column.dictionary, adds)
                return [normalized_keys.expand_dictionary(entries, column)]
            column = decode_column(column)
        kind = column.type
        if pa.types.is_list(kind) or pa.types.is_map(kind):
            # A list is the string of its items' ids.
            items, ends = list_parts(column)
            table = self._items.setdefault(path, KeyTable())
            ids = table.add([items], len(items))[0] if adds else table.find([items], len(items))
            strings = from_buffers(pa.binary(), len(column), None, ends * 4, ids)
            return [normalized_keys.with_nulls(self._strings.words(strings, adds), column)]
        if pa.types.is_nested(kind):
            return self._words(normalized_keys.struct_parts(column), path, adds)
        if normalized_keys.is_bytes(kind):
            return [normalized_keys.with_nulls(self._strings.words(column, adds), column)]
        return normalized_keys.fixed_words(column)


def most_keys(columns: Sequence[pa.Array]) -> float:
    """How many different keys the columns can hold. Only dictionaries put a bound on that."""
    return math.prod(
        _code_count(column) if isinstance(column, pa.DictionaryArray) else math.inf
        for column in columns
    )


def _code_count(column: pa.DictionaryArray) -> int:
    return len(column.dictionary) + bool(column.null_count)


def _codes_of(column: pa.DictionaryArray) -> Vector:
    """The indices, with the one after the last entry's for NULL."""
    indices = column.indices
    if column.null_count:
        indices = indices.fill_null(len(column.dictionary))
    return values_of(indices, np.int32)


def _combine(columns: Sequence[pa.Array]) -> tuple[Vector, Vector, Vector] | None:
    """For small dictionaries: a code per row, the first row of each code, and a slot per code."""
    rows = len(columns[0])
    if not rows or (most := most_keys(columns)) > min(_MOST_COMBINATIONS, rows // 4):
        return None
    count, codes = int(most), _codes_of(columns[0])
    for column in columns[1:]:
        earlier, codes = codes, buffers.empty(rows, np.int32)
        hash_rows.append_digits(earlier, _code_count(column), _codes_of(column), codes)
    samples = buffers.empty(count, np.int32)
    found = hash_rows.first_rows(codes, np.zeros(count, np.uint8), samples)
    return codes, samples[:found], np.empty(count, np.int32)


class _Strings:
    """Gives each string one word. Those of eight bytes or more are kept, once each."""

    def __init__(self) -> None:
        self._slots = np.zeros(4, np.uint64)
        self._arena = np.empty(0, np.uint8)
        self._used = self._count = 0

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + self._used

    def words(self, column: pa.Array, adds: bool) -> Vector:
        out = buffers.empty(len(column), np.uint64)
        if len(column):
            data, ends = strings_of(column)
            if adds:
                size, _, long = lengths(column)
                if long:
                    self._make_room(long, size)
            used, added = hash_table.intern(
                self._slots, self._arena, self._used, adds, data, ends, out
            )
            if adds:
                self._used, self._count = used, self._count + added
        return out

    def _make_room(self, count: int, size: int) -> None:
        # Most of a batch's strings are usually known, so they may fill more than half.
        slots = _slots_for(self._count + count * 5 // 8)
        if 2 * slots > len(self._slots):
            old, self._slots = self._slots, zeros(2 * slots, np.uint64)
            hash_table.rehash(old, 1, self._slots, 1)
        needed = self._used + size + 4 * count
        if needed > len(self._arena):
            larger = buffers.empty(max(needed, 2 * self._used))
            larger[: self._used] = self._arena[: self._used]
            self._arena = larger


class KeySet:
    """The integer keys of a join's small side, as bits. Keys that lie far apart are hashed, and
    then a few others pass for members."""

    _EXACT_BITS = 1 << 25
    _HASHED_BITS_PER_KEY = 16

    def __init__(self, parts: Sequence[Vector]) -> None:
        parts = [part for part in parts if len(part)]
        self.count = sum(map(len, parts))
        self.low = min((int(part.min()) for part in parts), default=1)
        self.high = max((int(part.max()) for part in parts), default=0)
        span, hashed = self.high - self.low + 1, self._HASHED_BITS_PER_KEY * self.count
        if span <= max(self._EXACT_BITS, hashed):
            self._shift, size = 0, span // 8 + 1
        else:
            self._shift, size = 64 - hashed.bit_length(), 1 << (hashed.bit_length() - 3)
        self._bits = zeros(size, np.uint8)
        for part in parts:
            hash_rows.set_bits(self._bits, self.low, self._shift, part)

    def select(self, keys: Vector) -> Vector:
        """The rows whose key may be a member."""
        rows = buffers.empty(len(keys), np.int32)
        return rows[: hash_rows.select_set(self._bits, self.low, self._shift, keys, rows)]


def group_rows(ids: Vector, groups: int) -> tuple[Vector, Vector]:
    """`starts` and `rows`, such that group g's rows are `rows[starts[g]:starts[g + 1]]`."""
    starts, rows = zeros(groups + 2, np.int32), buffers.empty(len(ids), np.int32)
    hash_rows.group_rows(ids, starts, rows)
    return starts[:-1], rows
