"""The build side of a hash join."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.gather import encoded, take_column
from colstore.arrow.sizes import widest_row
from colstore.arrow.vectors import array_of, numbers_of
from colstore.exec import batches, blocks
from colstore.exec.batches import SMALL_DICTIONARY
from colstore.exec.blocks import Block
from colstore.exec.keys import KeyTable, group_rows
from colstore.exec.normalized_keys import is_bytes
from colstore.exec.task import Task
from colstore.kernels.exec import hash_rows
from colstore.plan.physical.handles import HashTableHandle
from colstore.plan.physical.operators import JoinInput

# What hashing adds to each row: up to four slots of two words, an id, and a place in its group.
ROW_OVERHEAD = 72
# Integer keys index an array if that takes at most this many entries per row.
_DIRECT_ENTRIES_PER_ROW = 12
_DIRECT_TYPES = (pa.int32(), pa.int64(), pa.date32())


def table_bytes(given: Sequence[Block]) -> int:
    """What a table of these blocks would take."""
    return sum(block.size + ROW_OVERHEAD * block.rows for block in given)


class JoinTable:
    """Rows and their keys' ids. It does not change once built, so that threads may share it."""

    def __init__(self, given: Sequence[pa.RecordBatch], side: JoinInput, spare: int = 0) -> None:
        """`spare` bytes may be spent on making lookups faster."""
        self.batch = batches.concat(given) if given else batches.empty(side.schema)
        self.rows = len(self.batch)
        self.widest_row = widest_row(self.batch)
        keys = batches.pick(self.batch, side.keys)
        self._direct = _direct_table(keys, spare)
        self._groups: tuple[Vector, Vector] | None = None
        """The rows of each id, unless each id is its one row's number."""
        self.row_ids: Vector | None = None
        self.keys = self.rows
        if self._direct is None:
            self._table = KeyTable(self.rows)
            ids, _ = self._table.add(keys, self.rows)
            self.keys = self._table.count
            if self.keys < self.rows:
                self.row_ids, self._groups = ids, group_rows(ids, self.keys)

    def find(self, batch: pa.RecordBatch, keys: Sequence[str], strict: Sequence[str]) -> Vector:
        """Each row's id, or -1."""
        columns = batches.pick(batch, keys)
        if self._direct is None:
            ids = self._table.find(columns, len(batch))
        else:
            ids, strict = buffers.empty(len(batch), np.int32), keys
            hash_rows.find_direct(*self._direct, numbers_of(columns[0]), ids)
        tested = [column for name, column in zip(keys, columns, strict=True) if name in strict]
        if (valid := batches.valid_rows(tested)) is not None:
            ids[~valid] = -1
        return ids

    def pairs(self, ids: Vector, most: int) -> Iterator[tuple[Vector | None, Vector]]:
        """Probe rows and the build rows that they match, about `most` at a time. None stands for
        every probe row in order. This uses up `ids`."""
        if self._groups is None:
            rows = buffers.empty(len(ids), np.int32)
            count = hash_rows.select_found(ids, rows)
            if count == len(ids) <= most:
                yield None, ids
            else:
                for start in range(0, count, most):
                    yield rows[start:count][:most], ids[start:count][:most]
            return
        row = done = 0
        while row < len(ids):
            probe, build = buffers.empty(most, np.int32), buffers.empty(most, np.int32)
            row, done, count = hash_rows.pair_up(ids, *self._groups, row, done, probe, build)
            if count:
                yield probe[:count], build[:count]

    def take(self, name: str, rows: Vector) -> pa.Array:
        column = self.batch.column(name)
        is_small = self.rows <= min(SMALL_DICTIONARY, len(rows))
        if is_small and is_bytes(column.type) and not column.null_count:
            return encoded(array_of(rows, pa.int32()), column)
        return take_column(column, rows)


def _direct_table(keys: Sequence[pa.Array], spare: int) -> tuple[Vector, int] | None:
    """For one column of unique integers that lie close together: each one's row, and the least."""
    if (
        len(keys) != 1
        or keys[0].type not in _DIRECT_TYPES
        or keys[0].null_count
        or not len(keys[0])
    ):
        return None
    values = numbers_of(keys[0])
    low = int(values.min())
    span = int(values.max()) - low + 1
    if not len(values) <= span <= _DIRECT_ENTRIES_PER_ROW * len(values) + spare // 4:
        return None
    table = buffers.empty(span + 1, np.int32)
    table.fill(-1)
    return (table, low) if hash_rows.fill_direct(table, low, values) else None


class SharedTable(HashTableHandle):
    """A map join's table. It travels as the blocks that it is built from, once in each process."""

    _SPARE_BYTES = 1 << 20

    def __init__(self, given: Sequence[Block], side: JoinInput) -> None:
        self._blocks, self._side = given, side
        self._table: JoinTable | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedTable, (self._blocks, self._side)

    def get(self, task: Task) -> JoinTable:
        with self._lock:
            if self._table is None:
                given = list(blocks.read(self._blocks, task))
                spare = min(self._SPARE_BYTES, task.budget // 8)
                self._table = JoinTable(given, self._side, spare)
                task.counters["hash_tables_built"] += 1
            return self._table
