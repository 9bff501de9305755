"""Comparing two tables' rows in any order, by multiset hashing.

Each row gets a 128-bit hash, and equal multisets have equal sums of them: one pass, and no memory.
Only where the sums differ are the hashes sorted, on disk if need be, to find the rows.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import list_parts, mask_of, strings_of, values_of
from colstore.errors import SchemaError
from colstore.kernels.exec.hash_rows import hash_strings
from colstore.sort.external import sort_tables
from colstore.sort.order import SortKey
from colstore.table.schema.names import holds_elements
from colstore.table.tools import diff
from colstore.table.tools.diff import Diff, Difference
from colstore.threads import Workers
from colstore.types.conversion import convert_column
from colstore.types.hive import char_type
from colstore.types.storage import plain_type

Rows: TypeAlias = Callable[[], Iterable[pa.Table]]
"""Reads a table from its start."""

# A hash is two independent words. Arrays of them have the shape (2, rows).
_SEEDS = np.array([[0x9E3779B97F4A7C15], [0xD1B54A32D192ED03]], np.uint64)
_NULL, _UNMATCHABLE = np.uint64(0xA0761D6478BD642F), np.uint64(0xE7037ED1A0B428DB)
_BATCH_ROWS = 1 << 15
_SORT_BYTES = 128 << 20


def diff_unordered(
    schema_a: pa.Schema, a: Rows, schema_b: pa.Schema, b: Rows, limit: int, workers: Workers
) -> Diff:
    """Count the rows that each table has more often than the other, and keep `limit` of them."""
    sides = _Side(schema_a, a, schema_b, 1), _Side(schema_b, b, schema_a, -1)
    schemas = [side.schema for side in sides]
    fields = diff.common_fields(*schemas)
    (rows_a, sum_a), (rows_b, sum_b) = (side.total(fields, workers) for side in sides)
    result = Diff(diff.schema_differences(*schemas), rows_a, rows_b, only_in_a=0, only_in_b=0)
    if (rows_a, sum_a) == (rows_b, sum_b):
        return result
    hashes = (table for side in sides for table in side.hash_table(fields, workers))
    counts, examples = [0, 0], [np.empty(0, np.int64)] * 2
    keys = [SortKey("high"), SortKey("low")]
    for surplus, rows in _surpluses(sort_tables(hashes, keys, _SORT_BYTES, workers=workers)):
        for at, sign in enumerate((1, -1)):
            is_ours = surplus * sign > 0
            counts[at] += int(surplus[is_ours].sum()) * sign
            examples[at] = np.sort(np.concatenate([examples[at], rows[at][is_ours]]))[:limit]
    result.only_in_a, result.only_in_b = counts
    result.differing_rows = sum(counts)
    from_a = min(len(examples[0]), max(limit - len(examples[1]), (limit + 1) // 2))
    shown = sides[0].spelled(examples[0][:from_a]), sides[1].spelled(examples[1][: limit - from_a])
    result.differences += (Difference(row, "", text, "") for row, text in shown[0])
    result.differences += (Difference(row, "", "", text) for row, text in shown[1])
    return result


class _Side:
    def __init__(self, schema: pa.Schema, rows: Rows, other: pa.Schema, sign: int) -> None:
        self._given, self._rows, self._other, self._sign = schema, rows, other, sign
        self.schema = diff.as_wall_clocks(schema, (), other)[0]

    def _batches(self) -> Iterator[pa.Table]:
        for table in diff.as_wall_clocks(self._given, self._rows(), self._other)[1]:
            for start in range(0, table.num_rows, _BATCH_ROWS):
                yield table.slice(start, min(_BATCH_ROWS, table.num_rows - start))

    def _hashes(self, fields: Sequence[pa.Field], workers: Workers) -> Iterator[Vector]:
        def of_batch(table: pa.Table) -> Vector:
            columns = (_hash_column(table.column(f.name), f, self._sign) for f in fields)
            return _combined(columns, table.num_rows)

        return workers.stream(of_batch, self._batches())

    def total(self, fields: Sequence[pa.Field], workers: Workers) -> tuple[int, list[int]]:
        rows, total = 0, np.zeros(2, np.uint64)
        for hashes in self._hashes(fields, workers):
            rows += hashes.shape[1]
            total += hashes.sum(axis=1)
        return rows, total.tolist()

    def hash_table(self, fields: Sequence[pa.Field], workers: Workers) -> Iterator[pa.Table]:
        """Each row's hash, and its number from 1, which is negative in the second table."""
        done = 0
        for high, low in self._hashes(fields, workers):
            numbers = np.arange(done + 1, done + len(high) + 1) * self._sign
            yield pa.table({"high": high, "low": low, "row": numbers})
            done += len(high)

    def spelled(self, rows: Vector) -> list[tuple[int, str]]:
        """The rows with these numbers, which ascend."""
        found: list[tuple[int, str]] = []
        start = 0
        for table in self._batches() if len(rows) else ():
            for row in rows[(rows >= start) & (rows < start + table.num_rows)].tolist():
                cells = (diff.show(column[row - start]) for column in table.columns)
                pairs = zip(table.column_names, cells, strict=True)
                found.append((row, ", ".join(f"{name}={cell}" for name, cell in pairs)))
            start += table.num_rows
            if len(found) == len(rows):
                break
        return found


def _surpluses(tables: Iterable[pa.Table]) -> Iterator[tuple[Vector, Vector]]:
    """For each distinct hash, its count in the first table less that in the second.

    With it come a row of each table that has the hash. A run of equal hashes may span batches, so
    the last run of each is carried over as one entry.
    """
    carried = np.empty((5, 0), np.int64)
    for table in tables:
        if not table.num_rows:
            continue
        high, low, row = (column.to_numpy().view(np.int64) for column in table.columns)
        entries = np.hstack([carried, [high, low, np.sign(row), row, -row]])
        starts = np.flatnonzero(np.append(True, np.diff(entries[:2]).any(axis=0)))
        runs = np.vstack(
            [
                entries[:2, starts],
                np.add.reduceat(entries[2], starts),
                np.maximum.reduceat(entries[3:], starts, axis=1),
            ]
        )
        yield runs[2, :-1], runs[3:, :-1] - 1
        carried = runs[:, -1:]
    yield carried[2], carried[3:] - 1


def _mixed(words: Vector) -> Vector:
    """SplitMix64's finalizer, in place."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(factor)
    words ^= words >> np.uint64(31)
    return words


def _combined(parts: Iterable[Vector], count: int) -> Vector:
    """Each part has a word, or a pair of them, for every row."""
    start = np.repeat(_SEEDS, count, axis=1)
    return functools.reduce(lambda state, part: _mixed(state + part), parts, start)


def _hash_column(column: pa.ChunkedArray, common: pa.Field, sign: int) -> Vector:
    try:
        values = diff.as_type(convert_column(column, plain_type(column.type)), common)
    except SchemaError:  # Some value has no equal in the other's type: find which, by halves.
        if len(column) == 1:
            return np.full((2, 1), _UNMATCHABLE + np.uint64(sign + 1))
        halves = column[: len(column) // 2], column[len(column) // 2 :]
        return np.hstack([_hash_column(half, common, sign) for half in halves])
    return _hash_values(values.combine_chunks(), common)


def _hash_values(values: pa.Array, field: pa.Field) -> Vector:
    if not len(values) or values.null_count == len(values):
        return np.full((2, len(values)), _NULL)
    hashes = _combined(_words(values, field), len(values))
    if values.null_count:
        hashes[:, mask_of(values.is_null())] = _NULL
    return hashes


def _words(values: pa.Array, field: pa.Field) -> Iterator[Vector]:
    """Words that are equal where `diff` takes the values to be."""
    kind = values.type
    if types.is_struct(kind):
        yield from (_hash_values(values.field(n), member) for n, member in enumerate(kind))
    elif holds_elements(kind):
        yield _hash_elements(values)
    elif types.is_union(kind):
        yield _hash_bytes(pa.array([f"{v.type_code} {v.as_py()!r}" for v in values], pa.string()))
    elif types.is_floating(kind):
        numbers = values.to_numpy(zero_copy_only=False).astype(np.float64)
        yield np.where(np.isnan(numbers), np.nan, numbers).view(np.uint64)
    elif types.is_boolean(kind):
        yield mask_of(values).astype(np.uint64)
    elif kind in (pa.string(), pa.binary()):
        import pyarrow.compute as pc

        is_padded = (char_type(field) or ("",))[0] == "char"
        yield _hash_bytes(pc.utf8_rtrim(values, " ") if is_padded else values)
    elif (width := kind.byte_width) in (1, 2, 4, 8, 16, 32):
        words = values_of(values, f"u{min(width, 8)}")
        yield from words.reshape(len(values), -1).T.astype(np.uint64)
    else:
        yield _hash_bytes(values.cast(pa.binary()))


def _hash_bytes(values: pa.Array) -> Vector:
    text, ends = strings_of(values)
    hashes = np.empty((2, len(values)), np.uint64)
    for seed, words in zip(_SEEDS.ravel().tolist(), hashes, strict=True):
        hash_strings(text, ends, seed, words)
    return hashes


def _hash_elements(lists: pa.Array) -> Vector:
    """The sum of each element's hash mixed with its place."""
    elements, ends = list_parts(lists)
    places = np.arange(len(elements)) - np.repeat(ends[:-1], np.diff(ends))
    parts = places.astype(np.uint64), _hash_values(elements, lists.type.field(0))
    sums = np.zeros((2, len(elements) + 1), np.uint64)
    np.cumsum(_combined(parts, len(elements)), axis=1, out=sums[:, 1:])
    return np.diff(sums[:, ends])
