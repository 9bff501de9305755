"""Reading row groups, of one file or many, a batch at a time, with runs of leaves in parallel.

For each batch: fetch the chunks' bytes, decode each run of leaves in one kernel call, and hand all
the arrays to pyarrow at once. kernels/parquet/chunk_reader.py goes on from here.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.arrow.vectors import unpack_bits
from colstore.errors import ColstoreError, CorruptFileError, add_place, located
from colstore.formats import batching
from colstore.formats.batching import Batch, Selection
from colstore.formats.parquet import compression, times, variants
from colstore.formats.parquet.footer import Footer
from colstore.formats.parquet.read.planning import DecodePlan
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import Type
from colstore.formats.protocols import Part, ReadRequest
from colstore.kernels.common.batch_builder import BatchBuilder
from colstore.kernels.parquet.chunk_reader import ChunkReader
from colstore.kernels.parquet.chunks import Chunks
from colstore.kernels.parquet.row_groups import RowGroups
from colstore.threads import SERIAL, Workers
from colstore.types.conversion import convert_column

_KernelParts: TypeAlias = list[tuple[RowGroups, int, Selection]]

# In the units of `Plan.add_costs`, about a third of a millisecond: less does not pay for a thread.
_LEAST_TASK_COST = 2 << 20
# About 60 MB of stored bytes, which a task holds at once.
_MOST_TASK_COST = 512 << 20
_TASKS_A_THREAD = 4
# From this many bytes a request, each task fetches its own chunks of a local file.
_OWN_FETCH_BYTES = 64 << 10
# How much of a large chunk is fetched at a time. Each fetch takes the GIL.
_WINDOW_BYTES, _STREAMED_WINDOW_BYTES = 16 << 20, 4 << 20
# Most writers' pages have so many rows, and no less than a page can be read.
_USUAL_PAGE_ROWS = 20_000
_PARALLEL_CONVERSION_ROWS = 20_000


class _Task(NamedTuple):
    """A run of the plan's leaves, which one thread decodes."""

    first: int
    stop: int
    kept: ChunkReader | None
    """For a row group of several batches, its place in them."""


def read_parts(parts: Sequence[Part], request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
    """As `ColumnarReader.read_parts`. Files are joined only if they store their columns alike."""
    for columns, alike in groupby(parts, lambda part: _footer(part).metadata.columns):
        run, plan = list(alike), batching.plan_for(DecodePlan, columns, request)
        reader = _BatchReader(plan, request.is_streamed, workers)
        for batch in batching.batches(run, request, reader.sizes, plan.may_join):
            yield from batching.read_in_halves(reader.read, batch)
        if request.keep is not None and len(run) < len(parts):
            request = replace(request, keep=request.keep[sum(part.num_rows for part in run) :])


def _footer(part: Part) -> Footer:
    reader: Any = part.reader
    footer: Footer = reader.footer
    return footer


class _BatchReader:
    """Give `read` the batches in order."""

    def __init__(self, plan: DecodePlan, is_streamed: bool, workers: Workers) -> None:
        self.plan, self._is_streamed, self._workers = plan, is_streamed, workers
        self._unfinished: Part | None = None
        self._tasks: list[_Task] = []
        # Python is slow between tasks, whose bytes have driven it out of the processor's caches.
        self._page_codec = cache(compression.page_codec)

    def sizes(self, part: Part) -> tuple[int, int]:
        return self.plan.kernel.sizes(_footer(part).row_groups, part.split.number)

    def read(self, batch: Batch) -> pa.Table:
        rows = sum([selection.num_rows for selection in batch])
        built = BatchBuilder(self.plan.parents, batching.buffer_limit(rows, self._is_streamed))
        built.share_block(self.plan.flat, rows)
        self._decode(batch, built)
        try:
            return self._finish(built, rows, len(batch) > 1)
        except ColstoreError as error:
            if len(batch) == 1:
                add_place(error, f"row group {batch[0].part.split.number}")
            raise

    def _decode(self, batch: Batch, built: BatchBuilder) -> None:
        plan, first = self.plan.kernel, batch[0]
        parts = [(_footer(each.part).row_groups, each.part.split.number, each) for each in batch]
        is_continued = self._unfinished is first.part
        if not is_continued:
            self._tasks = self._cut_tasks(parts, not first.is_last)
            self._unfinished = None if first.is_last else first.part
        shared = None
        if len(self._tasks) > 1 and self._wants_one_fetch(batch):
            shared = self._fetch(parts, 0, plan.leaf_count, is_continued)

        def run(task: _Task) -> None:
            chunks = shared or self._fetch(parts, task.first, task.stop, is_continued)
            reader = task.kept or self._new_reader(task.first, task.stop, False)
            try:
                reader.read(chunks, built)
            except ColstoreError as error:
                self._locate(error, parts, reader)
                raise

        self._workers.map(run, self._tasks)
        if first.is_last:
            self._unfinished, self._tasks = None, []

    def _new_reader(self, first: int, stop: int, is_kept: bool) -> ChunkReader:
        return ChunkReader(self.plan.kernel, first, stop, is_kept, limits.usable_memory())

    def _cut_tasks(self, parts: _KernelParts, is_kept: bool) -> list[_Task]:
        """Runs of neighbouring leaves that each take about as long, the longest first."""
        costs = np.zeros(self.plan.kernel.leaf_count)
        for groups, number, selection in parts:
            rows = max(selection.stop - selection.start, _USUAL_PAGE_ROWS)
            share = min(rows / (selection.part.split.rows or 1), 1.0)
            self.plan.kernel.add_costs(groups, number, share, costs)
        each = costs.tolist()
        threads = self._workers.threads
        even = sum(each) / (_TASKS_A_THREAD * threads) if threads > 1 else _MOST_TASK_COST
        target = min(max(even, _LEAST_TASK_COST), _MOST_TASK_COST)
        runs, first, cost = [], 0, 0.0
        for leaf, more in enumerate(each):
            if cost >= _LEAST_TASK_COST and cost + more > target:
                runs.append((cost, first, leaf))
                first, cost = leaf, 0.0
            cost += more
        runs.append((cost, first, len(each)))
        return [
            _Task(first, stop, self._new_reader(first, stop, True) if is_kept else None)
            for _, first, stop in sorted(runs, reverse=True)
        ]

    def _wants_one_fetch(self, batch: Batch) -> bool:
        """Whether one request for all leaves is cheaper than one for each task and part."""
        if _footer(batch[0].part).file.source.is_remote:
            return True
        stored = sum([self.sizes(selection.part)[0] for selection in batch])
        return stored < _OWN_FETCH_BYTES * len(self._tasks) * len(batch)

    def _fetch(self, parts: _KernelParts, first: int, stop: int, is_continued: bool) -> Chunks:
        window = _STREAMED_WINDOW_BYTES if self._is_streamed else _WINDOW_BYTES
        chunks = Chunks(self.plan.kernel, first, stop, window, self._page_codec)
        try:
            chunks.fetch(parts, is_continued)
        except ColstoreError as error:
            self._locate(error, parts, chunks)
            raise
        return chunks

    def _locate(self, error: ColstoreError, parts: _KernelParts, at: Chunks | ChunkReader) -> None:
        if at.leaf_at >= 0:
            add_place(error, f"column {self.plan.leaves[at.leaf_at].name!r}")
        add_place(error, f"row group {parts[at.part_at][1]}")

    def _finish(self, built: BatchBuilder, rows: int, is_joined: bool) -> pa.Table:
        plan = self.plan
        if (misfit := built.first_misfit(rows)) >= 0:
            raise CorruptFileError(
                f"column {plan.column_of(misfit)!r}: its leaves have different numbers of values"
            )
        workers = self._workers if rows >= _PARALLEL_CONVERSION_ROWS else SERIAL
        workers.map(lambda retimed: _retime(built, *retimed, plan.rules), plan.retimed)
        schema = plan.schema_of(built)
        batch = built.export(schema, rows)
        has_repeats = is_joined and bool(plan.encodable)
        if schema is plan.fields and not has_repeats:
            return pa.Table.from_batches([batch])

        def convert(number: int) -> pa.Array | pa.ChunkedArray:
            array, field = batch.column(number), plan.fields.field(number)
            is_dictionary = isinstance(array, pa.DictionaryArray)
            if is_dictionary and has_repeats:
                array = _without_repeated_entries(array)
            if is_dictionary and field.name in plan.encoded and array.type.value_type == field.type:
                return array
            with located(f"column {field.name!r}"):
                node, limit = plan.columns.named[field.name], batching.buffer_limit(rows, False)
                array = variants.rebuilt(node, array, field.type, limit)
                return convert_column(array, field.type)

        columns = workers.map(convert, range(len(schema)))
        fields = plan.fields
        if plan.encoded:
            kinds = [column.type for column in columns]
            fields = pa.schema(map(pa.Field.with_type, fields, kinds), fields.metadata)
        return pa.Table.from_arrays(columns, schema=fields)


def _retime(built: BatchBuilder, array: int, leaf: Leaf, rules: times.TimeRules) -> None:
    """Convert a leaf's values in place. Those of INT96 then take two thirds of their buffer."""
    stored = built.values(array)
    with located(f"column {leaf.name!r}"):
        if leaf.physical != Type.INT96:
            times.rebase(leaf, stored.view(f"i{leaf.width}"), rules)
            return
        values = stored.view(f"V{leaf.width}")
        ticks = stored[: 8 * len(values)].view(np.int64)
        if not len(validity := built.validity(array)):
            ticks[:] = times.from_int96(leaf, stored, rules)
            return
        is_valid = unpack_bits(validity, 0, len(values)).view(np.bool_)
        converted = times.from_int96(leaf, values[is_valid].view(np.uint8), rules)
        ticks[:] = 0
        ticks[is_valid] = converted


def _without_repeated_entries(array: pa.DictionaryArray) -> pa.DictionaryArray:
    """The dictionaries of a batch's row groups are one after another, and may share entries."""
    united = array.dictionary.dictionary_encode()
    if len(united.dictionary) == len(united):
        return array
    indices = united.indices.take(array.indices)
    return pa.DictionaryArray.from_arrays(indices, united.dictionary, safe=False)
