"""Joining rows against a hash table: in mappers, and in reducers within their memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.arrow.gather import take_column
from colstore.arrow.sizes import batch_size, widest_row
from colstore.arrow.vectors import mask_of
from colstore.exec import batches, blocks
from colstore.exec.batches import BATCH_ROWS, MOST_TABLE_BYTES, rows_where
from colstore.exec.blocks import Block
from colstore.exec.join_table import ROW_OVERHEAD, JoinTable, table_bytes
from colstore.exec.shuffle import respill, spill_partitions
from colstore.exec.task import Task
from colstore.expr.evaluate import matches
from colstore.expr.walk import columns_of
from colstore.plan.physical.operators import JoinSpec, Side, other

_MOST_SPILL_LEVELS = 5


class Matcher:
    """One task's use of a table. It notes which hashed rows have matched, if that matters."""

    def __init__(self, spec: JoinSpec, hashed: Side, table: JoinTable, task: Task) -> None:
        self._spec, self._hashed, self._probing = spec, hashed, other(hashed)
        self._table, self._task = table, task
        self._hashed_names = set(spec.side(hashed).schema.names)
        self._tested = sorted(columns_of(spec.condition)) if spec.condition else []
        self._gives_pairs = spec.kind not in ("semi", "anti")
        # Without a condition, all rows of a key match alike. The spare flag is for id -1.
        flags = table.rows if spec.condition else table.keys + 1
        self._hits = np.zeros(flags, bool) if spec.preserves(hashed) else None

    def join(self, batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        """All that the join gives for these rows, if the table is the whole of the other side."""
        matched = np.zeros(len(batch), bool) if self._spec.preserves(self._probing) else None
        yield from self.match(batch, matched)
        if matched is not None:
            yield from alone(self._spec, self._probing, batch, matched)

    def match(
        self, batch: pa.RecordBatch, matched: Vector | None, gives_pairs: bool = True
    ) -> Iterator[pa.RecordBatch]:
        """The joined rows. The batch's rows that match are set in `matched`."""
        spec, gives_pairs = self._spec, gives_pairs and self._gives_pairs
        ids = self._table.find(
            batch, spec.side(self._probing).keys, spec.strict_keys(self._probing)
        )
        if spec.condition is None:
            if matched is not None:
                matched |= ids >= 0
            if self._hits is not None:
                self._hits[ids] = True
            if not gives_pairs:
                return
        row_bytes = self._table.widest_row + 1
        if self._table.row_ids is not None:  # Only then can a probing row be repeated.
            row_bytes += widest_row(batch)
        most = max(1, min(BATCH_ROWS, int(2 * self._task.batch_bytes / row_bytes)))
        for probing, hashed in self._table.pairs(ids, most):
            self._task.check()
            if spec.condition is not None:
                probing, hashed = self._passing(batch, probing, hashed)
                if matched is not None:
                    matched[probing] = True
                if self._hits is not None:
                    self._hits[hashed] = True
            if gives_pairs and len(hashed):
                yield self._paired(spec.outputs, batch, probing, hashed)

    def _passing(
        self, batch: pa.RecordBatch, probing: Vector | None, hashed: Vector
    ) -> tuple[Vector, Vector]:
        assert self._spec.condition is not None
        pairs = self._paired(self._tested, batch, probing, hashed)
        kept = rows_where(mask_of(matches(self._spec.condition, pairs, self._task.seed())))
        return kept if probing is None else probing[kept], hashed[kept]

    def _paired(
        self, names: Sequence[str], batch: pa.RecordBatch, probing: Vector | None, hashed: Vector
    ) -> pa.RecordBatch:
        def column(name: str) -> pa.Array:
            if name in self._hashed_names:
                return self._table.take(name, hashed)
            values = batch.column(name)
            return values if probing is None else take_column(values, probing)

        return batches.make([column(name) for name in names], names, len(hashed))

    def matched_rows(self) -> Vector:
        """Which hashed rows have matched so far."""
        assert self._hits is not None
        if self._spec.condition is None and self._table.row_ids is not None:
            return np.take(self._hits, self._table.row_ids)
        return self._hits[: self._table.rows]


def alone(
    spec: JoinSpec, side: Side, batch: pa.RecordBatch, matched: Vector
) -> Iterator[pa.RecordBatch]:
    """The rows that a preserved side gives with no partner beside them."""
    kept = rows_where(matched if spec.kind == "semi" else ~matched)
    own, missing = set(spec.side(side).schema.names), spec.side(other(side)).schema
    for start in range(0, len(kept), BATCH_ROWS):
        rows = kept[start : start + BATCH_ROWS]
        columns = [
            take_column(batch.column(name), rows)
            if name in own
            else pa.nulls(len(rows), missing.field(name).type)
            for name in spec.outputs
        ]
        yield batches.make(columns, spec.outputs, len(rows))


def join_blocks(
    spec: JoinSpec, sides: Mapping[Side, Sequence[Block]], task: Task, depth: int = 0
) -> Iterator[pa.RecordBatch]:
    """Hash the smaller side. If that exceeds the task's budget, split both sides by key into
    scratch files; where that does not help, as with one huge key, hash it a piece at a time."""
    sizes = {side: table_bytes(given) for side, given in sides.items()}
    hashed: Side = "left" if sizes["left"] < sizes["right"] else "right"
    if not sizes[hashed] and not spec.keeps_unmatched(other(hashed)):
        return
    budget = min(task.budget, MOST_TABLE_BYTES)
    if sizes[hashed] <= budget or depth >= _MOST_SPILL_LEVELS or not spec.null_safe:
        yield from _join_in_pieces(spec, hashed, sides, budget, task)
        return
    count = spill_partitions(sizes[hashed], budget)
    runs = {
        side: respill(given, [spec.side(side).keys], count, depth + 1, task)
        for side, given in sides.items()
    }
    for number in range(count):
        parts = {side: blocks.partition(each, number, number + 1) for side, each in runs.items()}
        has_shrunk = min(map(table_bytes, parts.values())) < 0.9 * sizes[hashed]
        yield from join_blocks(spec, parts, task, depth + 1 if has_shrunk else _MOST_SPILL_LEVELS)
    for each in runs.values():
        blocks.remove(each)


def _join_in_pieces(
    spec: JoinSpec, hashed: Side, sides: Mapping[Side, Sequence[Block]], budget: int, task: Task
) -> Iterator[pa.RecordBatch]:
    """The other side is read once for each piece, and its rows' matches are remembered as bits."""
    probing = other(hashed)
    earlier: dict[int, Vector] = {}
    for piece, is_last in _pieces(blocks.read(sides[hashed], task), budget):
        table = JoinTable(piece, spec.side(hashed))
        piece.clear()
        matcher = Matcher(spec, hashed, table, task)
        for number, batch in enumerate(blocks.read(sides[probing], task)):
            if not spec.preserves(probing):
                yield from matcher.match(batch, None)
                continue
            bits = earlier.pop(number, np.zeros(1, np.uint8))
            matched = np.unpackbits(bits, count=len(batch)).view(bool)
            yield from matcher.match(batch, matched)
            if is_last:
                yield from alone(spec, probing, batch, matched)
            else:
                earlier[number] = np.packbits(matched)
        if spec.preserves(hashed):
            yield from alone(spec, hashed, table.batch, matcher.matched_rows())
        task.counters["join_repasses"] += not is_last
        del table, matcher


def _pieces(
    given: Iterable[pa.RecordBatch], budget: int
) -> Iterator[tuple[list[pa.RecordBatch], bool]]:
    """Lists of batches whose tables fit the budget, each with whether it is the last."""
    piece: list[pa.RecordBatch] = []
    size = 0
    for batch in given:
        needed = batch_size(batch) + ROW_OVERHEAD * len(batch)
        if piece and size + needed > budget:
            yield piece, False
            piece, size = [], 0
        piece.append(batch)
        size += needed
    yield piece, True
