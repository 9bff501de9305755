"""A window's sorted rows, in runs of whole partitions that can be read at any position.

A run is usually one batch in memory. A larger partition is several blocks, which spill as a
shuffle's do, and of which only a few are loaded at a time.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Mask, Vector
from colstore.arrow.gather import take_column
from colstore.arrow.vectors import array_of, mask_of
from colstore.exec import batches, blocks
from colstore.exec.blocks import Block, Output
from colstore.exec.keys import KeyTable
from colstore.exec.task import Task

# Columns that say whether a row is the first of its partition, and of its peers (equal in order).
NEW_PARTITION, NEW_PEERS = "#new_partition", "#new_peers"
# The current block, and those at the two edges of its frames.
_LOADED_BLOCKS = 3


class Places(NamedTuple):
    """For some rows, positions in their run: their own, their partition's and their peers'."""

    row: Vector
    start: Vector
    stop: Vector
    peers_start: Vector
    peers_stop: Vector
    dense_rank: Vector


class Run:
    """Whole partitions. Block `n` has the rows from `offsets[n]` to before `offsets[n + 1]`."""

    def __init__(self, stored: Sequence[Block]) -> None:
        self.offsets = np.cumsum([0, *(block.rows for block in stored)])
        self.numbers = range(len(stored))
        self.block = functools.lru_cache(_LOADED_BLOCKS)(
            lambda number: batches.decode(next(stored[number].batches()))
        )

    def block_of(self, positions: Vector) -> Vector:
        return np.searchsorted(self.offsets, positions, "right") - 1

    def take(self, name: str, positions: Vector, valid: Mask) -> pa.Array:
        """A column's values at positions that never decrease, and NULL where not `valid`."""
        wanted = positions[valid]
        cuts = np.searchsorted(wanted, self.offsets)
        parts = []
        for number in np.flatnonzero(np.diff(cuts)).tolist() or [0]:
            rows = wanted[cuts[number] : cuts[number + 1]] - self.offsets[number]
            parts.append(take_column(self.block(number).column(name), rows.astype(np.int32)))
        values = pa.concat_arrays(parts)
        return values if valid.all() else values.take(array_of(np.cumsum(valid) - 1, None, valid))

    def with_places(self) -> Iterator[tuple[pa.RecordBatch, Places]]:
        last_rank = 0
        extents = zip(self._extents(NEW_PARTITION), self._extents(NEW_PEERS), strict=True)
        for number, (partition, peers) in enumerate(extents):
            batch = self.block(number)
            is_first = mask_of(batch.column(NEW_PARTITION))
            ranks = np.cumsum(mask_of(batch.column(NEW_PEERS))) + last_rank
            ranks -= np.append(0, ranks[is_first] - 1)[np.cumsum(is_first)]
            last_rank = ranks[-1]
            rows = np.arange(self.offsets[number], self.offsets[number + 1])
            yield batch, Places(rows, *partition, *peers, ranks)

    def _extents(self, flag: str) -> Iterator[tuple[Vector, Vector]]:
        """Block by block, where the stretch of rows that each lies in starts and stops."""
        following = np.full(len(self.offsets), self.offsets[-1])
        for number in reversed(self.numbers[1:]):
            flags = mask_of(self.block(number).column(flag))
            first = self.offsets[number] + flags.argmax()
            following[number] = first if flags.any() else following[number + 1]
        before = 0
        for number in self.numbers:
            flags = mask_of(self.block(number).column(flag))
            starts = np.flatnonzero(flags) + self.offsets[number]
            edges = np.concatenate([[before], starts, [following[number + 1]]])
            stretch, before = np.cumsum(flags), edges[-2]
            yield edges[stretch], edges[stretch + 1]


def runs_of(
    given: Iterable[pa.RecordBatch], keys: Sequence[str], order: Sequence[str], task: Task
) -> Iterator[Run]:
    flagged = _flagged(given, keys, order)
    carried = next(flagged, None)

    def to_last_boundary(first: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        nonlocal carried
        carried = None
        yield first
        for batch in flagged:
            if len(starts := np.flatnonzero(mask_of(batch.column(NEW_PARTITION)))):
                carried = batch.slice(starts[-1])
                yield batch.slice(0, starts[-1])
                return
            yield batch

    while carried is not None:
        stored = Output(task).write(to_last_boundary(carried))
        yield Run(stored)
        blocks.remove(stored)


def _flagged(
    given: Iterable[pa.RecordBatch], keys: Sequence[str], order: Sequence[str]
) -> Iterator[pa.RecordBatch]:
    previous = None
    for batch in map(batches.decode, given):
        new_partition = _differs(previous or batch.slice(0, 1), batch, keys)
        new_partition[0] |= previous is None
        new_peers = new_partition | _differs(previous or batch.slice(0, 1), batch, order)
        previous = batch.slice(len(batch) - 1, 1)
        columns = [*batch.columns, array_of(new_partition), array_of(new_peers)]
        yield batches.make(columns, [*batch.schema.names, NEW_PARTITION, NEW_PEERS], len(batch))


def _differs(previous: pa.RecordBatch, batch: pa.RecordBatch, names: Sequence[str]) -> Mask:
    """Whether each row differs in these columns from the one before it."""
    columns = [pa.concat_arrays([previous.column(name), batch.column(name)]) for name in names]
    ids, _ = KeyTable().add(columns, len(batch) + 1)
    differs: Mask = ids[1:] != ids[:-1]
    return differs
