"""Reading stripes, of one file or many, a batch at a time, with runs of columns in parallel.

For each batch: open a scan of each stripe, decode each run of columns in one kernel call, and hand
all the arrays to pyarrow at once. kernels/orc/batch_reader.py goes on from here.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import cast

import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.arrow.rows import rows_only
from colstore.errors import located
from colstore.formats import batching
from colstore.formats.batching import Batch, Selection
from colstore.formats.orc.read import sizes
from colstore.formats.orc.read.file import OrcFile
from colstore.formats.orc.read.planning import DecodePlan
from colstore.formats.orc.tasks import cut_tasks
from colstore.formats.protocols import Part, ReadRequest
from colstore.kernels.orc.batch_reader import BatchReader
from colstore.kernels.orc.stripe_scan import StripeScan
from colstore.threads import SERIAL, Workers
from colstore.types.conversion import convert_column

# Decompressing a stored byte takes several times as long as writing a decoded one, which costs 1.
_STORED_BYTE_COST = 8
# Text that compresses well is still slow to expand.
_VARIABLE_BYTE_COST = 3
# About a third of a millisecond: less does not pay for a thread.
_LEAST_TASK_COST = 2 << 20
# A local stream is fetched with its neighbours if it is short, and else by the thread that decodes
# it. Where rows are skipped, less of each is needed.
_SHORT_STREAM, _SHORT_SKIPPED_STREAM = 64 << 10, 4 << 10
_LOCAL_PREFETCH_BYTES, _REMOTE_PREFETCH_BYTES = 32 << 20, 256 << 20
# Each stripe has its own dictionaries, so only a stripe that is read alone can keep them.
_DICTIONARY_ROWS = 16_384
# A smaller file takes less time to decode than its statistics would to look through.
_SMALL_FILE_BYTES = 64 << 10
_PARALLEL_CONVERSION_ROWS = 20_000


def read_parts(parts: Sequence[Part], request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
    """As `ColumnarReader.read_parts`. Files are joined only if they store their columns alike."""
    for _, alike in groupby(parts, lambda part: _file(part).typed):
        run = list(alike)
        yield from StripeReader(_file(run[0]), request, workers).tables(run)
        if request.keep is not None and len(run) < len(parts):
            request = replace(request, keep=request.keep[sum(part.num_rows for part in run) :])


def _file(part: Part) -> OrcFile:
    return cast(OrcFile, part.reader)


class StripeReader:
    """Reads one request from stripes whose files have the same columns as `file`."""

    def __init__(self, file: OrcFile, request: ReadRequest, workers: Workers) -> None:
        self._columns, self._request, self._workers = file.typed, request, workers
        self._plan = batching.plan_for(DecodePlan, file.typed, request)
        self._row_bytes: dict[OrcFile, dict[int, float]] = {}
        """What a row of each variable column takes, in the files whose statistics were read."""
        self._last_scan: StripeScan | None = None
        self._unfinished: Part | None = None
        self._has_restarted = False

    def tables(self, parts: Sequence[Part]) -> Iterator[pa.Table]:
        most_rows = max([part.split.rows or 0 for part in parts])
        may_join = not self._plan.encodable or most_rows < _DICTIONARY_ROWS
        for batch in batching.batches(parts, self._request, self._sizes, may_join):
            yield from batching.read_in_halves(self._read, batch)

    def values_read(self) -> dict[int, int] | None:
        """How many values each column gave in the last stripe; None if some were read twice."""
        if self._has_restarted or self._last_scan is None:
            return None
        return self._last_scan.values_read()

    def _sizes(self, part: Part) -> tuple[int, int]:
        """A stripe's stored bytes, and about what the wanted columns take when decoded."""
        file, rows, plan = _file(part), part.split.rows or 0, self._plan
        if file.tail.source.size < _SMALL_FILE_BYTES:
            return part.split.length, rows * plan.row_bytes + part.split.length
        if file not in self._row_bytes:
            known, total = file.tail.footer.statistics, max(file.num_rows, 1)
            self._row_bytes[file] = {
                at: sizes.decoded_bytes(plan.tops[at], total, known) / total for at in plan.variable
            }
        return part.split.length, int(rows * (plan.row_bytes + sum(self._row_bytes[file].values())))

    def _read(self, batch: Batch) -> pa.Table:
        rows = sum([selection.num_rows for selection in batch])
        if not self._plan.tops:
            return rows_only(rows)
        scans = list(map(self._scan_of, batch))
        limit = batching.buffer_limit(rows, self._request.is_streamed)
        reader = BatchReader(self._plan, batch, scans, limit)
        reader.builder.share_block(self._plan.flat, rows)
        # After an error, the scans' columns are at different rows.
        had_restarted, self._has_restarted, self._unfinished = self._has_restarted, True, None
        self._workers.map(reader.read_columns, self._cut_tasks(batch, scans, rows))
        self._has_restarted, self._last_scan = had_restarted, scans[-1]
        if not batch[-1].is_last:
            self._unfinished = batch[-1].part
        return self._finish(reader)

    def _scan_of(self, selection: Selection) -> StripeScan:
        part = selection.part
        if part is self._unfinished and self._last_scan is not None:
            return self._last_scan
        file = _file(part)
        stripe, source = file.stripe(part.split.number), file.tail.source
        with located(f"stripe {stripe.number}"):
            clock = file.clock_of(stripe)
            scan = StripeScan(stripe.footer, self._plan, stripe.rows, stripe.stride, clock)
            if source.is_remote:
                if selection.is_partial or selection.start:
                    stripe.fetch_indexes()
                    scan.seek(selection.start, selection.reach)
                scan.prefetch(_REMOTE_PREFETCH_BYTES, _REMOTE_PREFETCH_BYTES)
            elif not source.is_held:
                skips = selection.is_partial and stripe.groups > 1
                longest = _SHORT_SKIPPED_STREAM if skips else _SHORT_STREAM
                scan.prefetch(longest, _LOCAL_PREFETCH_BYTES)
        return scan

    def _cut_tasks(self, batch: Batch, scans: Sequence[StripeScan], rows: int) -> list[Vector]:
        """Runs of neighbouring columns that each take about as long, the longest first."""
        plan, threads = self._plan, self._workers.threads
        stored = sum([selection.part.split.length for selection in batch])
        if threads == 1 or rows * plan.row_bytes + stored * _STORED_BYTE_COST < _LEAST_TASK_COST:
            return [plan.firsts]
        costs = plan.slot_bytes * float(rows)
        for selection, scan in zip(batch, scans, strict=True):
            for at, size in self._row_bytes.get(_file(selection.part), {}).items():
                costs[at] += _VARIABLE_BYTE_COST * size * selection.num_rows
            # No less than a row group can be decoded.
            stride = _file(selection.part).tail.footer.row_index_stride
            share = max(selection.stop - selection.start, stride) / (selection.part.split.rows or 1)
            scan.add_stored_bytes(min(share, 1.0) * _STORED_BYTE_COST, costs)
        return [plan.firsts[run] for run in cut_tasks(costs, threads, _LEAST_TASK_COST)]

    def _finish(self, reader: BatchReader) -> pa.Table:
        plan, schema = self._plan, self._plan.stored
        encoded = {at for at, array in plan.encodable.items() if reader.builder.is_encoded(array)}
        for at in encoded:
            field = schema.field(at)
            schema = schema.set(at, field.with_type(pa.dictionary(pa.int32(), field.type)))
        table = pa.Table.from_batches([reader.builder.export(schema, reader.rows)])
        if not (converted := [at for at in plan.converted if at not in encoded]):
            return table
        columns, fields = table.columns, list(schema)

        def restore(at: int) -> None:
            fields[at] = plan.wanted.field(at)
            columns[at] = self._restored(columns[at], fields[at])

        workers = self._workers if reader.rows >= _PARALLEL_CONVERSION_ROWS else SERIAL
        workers.map(restore, converted)
        return pa.Table.from_arrays(columns, schema=pa.schema(fields, schema.metadata))

    def _restored(self, values: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
        is_dictionary = pa.types.is_dictionary(field.type)
        if not is_dictionary or (entries := self._columns.noted_entries(field.name)) is None:
            return convert_column(values, field.type)
        from colstore.formats.orc import categories

        return categories.restore(values, field.type, entries)
