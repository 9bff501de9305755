"""Hash join: probing in mappers, and a Grace hash join in reducers that keeps to their memory."""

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


class HashJoinProbe:
    """One task's use of a table. It notes which build rows have matched, if that matters."""

    def __init__(self, spec: JoinSpec, build: Side, table: JoinTable, task: Task) -> None:
        self._spec, self._build, self._probe = spec, build, other(build)
        self._table, self._task = table, task
        self._build_names = set(spec.side(build).schema.names)
        self._tested = sorted(columns_of(spec.condition)) if spec.condition else []
        self._gives_pairs = spec.kind not in ("semi", "anti")
        # Without a condition, all rows of a key match alike. The spare flag is for id -1.
        flags = table.rows if spec.condition else table.keys + 1
        self._hits = np.zeros(flags, bool) if spec.preserves(build) else None

    def join(self, batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        """All that the join gives for these rows, if the table is the whole of the other side."""
        matched = np.zeros(len(batch), bool) if self._spec.preserves(self._probe) else None
        yield from self.match(batch, matched)
        if matched is not None:
            yield from unmatched_rows(self._spec, self._probe, batch, matched)

    def match(
        self, batch: pa.RecordBatch, matched: Vector | None, gives_pairs: bool = True
    ) -> Iterator[pa.RecordBatch]:
        """The joined rows. The batch's rows that match are set in `matched`."""
        spec, gives_pairs = self._spec, gives_pairs and self._gives_pairs
        ids = self._table.find(batch, spec.side(self._probe).keys, spec.strict_keys(self._probe))
        if spec.condition is None:
            if matched is not None:
                matched |= ids >= 0
            if self._hits is not None:
                self._hits[ids] = True
            if not gives_pairs:
                return
        row_bytes = self._table.widest_row + 1
        if self._table.row_ids is not None:  # Only then can a probe row be repeated.
            row_bytes += widest_row(batch)
        most = max(1, min(BATCH_ROWS, int(2 * self._task.batch_bytes / row_bytes)))
        for probe, build in self._table.pairs(ids, most):
            self._task.check()
            if spec.condition is not None:
                probe, build = self._passing(batch, probe, build)
                if matched is not None:
                    matched[probe] = True
                if self._hits is not None:
                    self._hits[build] = True
            if gives_pairs and len(build):
                yield self._paired(spec.outputs, batch, probe, build)

    def _passing(
        self, batch: pa.RecordBatch, probe: Vector | None, build: Vector
    ) -> tuple[Vector, Vector]:
        assert self._spec.condition is not None
        pairs = self._paired(self._tested, batch, probe, build)
        kept = rows_where(mask_of(matches(self._spec.condition, pairs, self._task.seed())))
        return kept if probe is None else probe[kept], build[kept]

    def _paired(
        self, names: Sequence[str], batch: pa.RecordBatch, probe: Vector | None, build: Vector
    ) -> pa.RecordBatch:
        def column(name: str) -> pa.Array:
            if name in self._build_names:
                return self._table.take(name, build)
            values = batch.column(name)
            return values if probe is None else take_column(values, probe)

        return batches.make([column(name) for name in names], names, len(build))

    def matched_rows(self) -> Vector:
        """Which build rows have matched so far."""
        assert self._hits is not None
        if self._spec.condition is None and self._table.row_ids is not None:
            return np.take(self._hits, self._table.row_ids)
        return self._hits[: self._table.rows]


def unmatched_rows(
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
    scratch files; where that does not help, as with one huge key, build it in passes."""
    sizes = {side: table_bytes(given) for side, given in sides.items()}
    build: Side = "left" if sizes["left"] < sizes["right"] else "right"
    if not sizes[build] and not spec.keeps_unmatched(other(build)):
        return
    budget = min(task.budget, MOST_TABLE_BYTES)
    if sizes[build] <= budget or depth >= _MOST_SPILL_LEVELS or not spec.null_safe:
        yield from _join_in_passes(spec, build, sides, budget, task)
        return
    count = spill_partitions(sizes[build], budget)
    runs = {
        side: respill(given, [spec.side(side).keys], count, depth + 1, task)
        for side, given in sides.items()
    }
    for number in range(count):
        parts = {side: blocks.partition(each, number, number + 1) for side, each in runs.items()}
        has_shrunk = min(map(table_bytes, parts.values())) < 0.9 * sizes[build]
        yield from join_blocks(spec, parts, task, depth + 1 if has_shrunk else _MOST_SPILL_LEVELS)
    for each in runs.values():
        blocks.remove(each)


def _join_in_passes(
    spec: JoinSpec, build: Side, sides: Mapping[Side, Sequence[Block]], budget: int, task: Task
) -> Iterator[pa.RecordBatch]:
    """The probe side is read once for each pass, and its rows' matches are remembered as bits."""
    probe = other(build)
    earlier: dict[int, Vector] = {}
    for held, is_last in _build_passes(blocks.read(sides[build], task), budget):
        table = JoinTable(held, spec.side(build))
        held.clear()
        prober = HashJoinProbe(spec, build, table, task)
        for number, batch in enumerate(blocks.read(sides[probe], task)):
            if not spec.preserves(probe):
                yield from prober.match(batch, None)
                continue
            bits = earlier.pop(number, np.zeros(1, np.uint8))
            matched = np.unpackbits(bits, count=len(batch)).view(bool)
            yield from prober.match(batch, matched)
            if is_last:
                yield from unmatched_rows(spec, probe, batch, matched)
            else:
                earlier[number] = np.packbits(matched)
        if spec.preserves(build):
            yield from unmatched_rows(spec, build, table.batch, prober.matched_rows())
        task.counters["join_repasses"] += not is_last
        del table, prober


def _build_passes(
    given: Iterable[pa.RecordBatch], budget: int
) -> Iterator[tuple[list[pa.RecordBatch], bool]]:
    """Lists of batches whose tables fit the budget, each with whether it is the last."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in given:
        needed = batch_size(batch) + ROW_OVERHEAD * len(batch)
        if held and size + needed > budget:
            yield held, False
            held, size = [], 0
        held.append(batch)
        size += needed
    yield held, True
