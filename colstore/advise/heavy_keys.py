"""The most frequent keys of a stream in bounded memory: Space-Saving, a batch at a time.

A key that is dropped had at most `floor` rows by then, so one that is admitted later may have
missed that many. `floor` never passes the rows seen over the capacity.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.exec.keys import KeyTable


class Counted(NamedTuple):
    key: tuple[pa.Scalar, ...]
    rows: int
    """At least this many rows have the key."""
    missed: int
    """And at most this many more."""


class HeavyKeys:
    def __init__(self, types: Sequence[pa.DataType], capacity: int) -> None:
        self._capacity = capacity
        self._keys = [pa.nulls(0, kind) for kind in types]
        self._rows: Vector = np.zeros(0, np.int64)
        self._missed: Vector = np.zeros(0, np.int64)
        self.floor = 0

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, columns: Sequence[pa.Array]) -> None:
        held = len(self)
        keys = [pa.concat_arrays(pair) for pair in zip(self._keys, columns, strict=True)]
        # The held keys come first and are distinct, so they keep their numbers.
        numbers, firsts = KeyTable(2 * held).add(keys, len(keys[0]))
        rows = np.bincount(numbers[held:], minlength=len(firsts))
        rows[:held] += self._rows
        missed = np.concatenate([self._missed, np.full(len(firsts) - held, self.floor)])
        kept = np.arange(len(rows))
        if len(rows) > self._capacity:
            most = rows + missed
            self.floor = int(np.partition(most, -self._capacity - 1)[-self._capacity - 1])
            kept = np.flatnonzero(most > self.floor)
        self._keys = [column.take(firsts[kept]) for column in keys]
        self._rows, self._missed = rows[kept], missed[kept]

    def heaviest(self, count: int) -> list[Counted]:
        return [
            Counted(
                tuple(key[at] for key in self._keys), int(self._rows[at]), int(self._missed[at])
            )
            for at in np.argsort(-self._rows, kind="stable")[:count].tolist()
        ]
