"""Decoding a record batch from one or many stripes, without the GIL.

A plan lists the columns to read as `Field` records. A `StripeScan` opens their streams in one
stripe. `BatchReader.read_columns` then takes a column at a time through every stripe of the batch:
stripe_scan.py seeks to the wanted rows, column_reader.py decodes them in blocks, and in_stream.py
fetches, checks and decompresses chunks as the decoders run out of bytes. Each column ends as one
Arrow array, and the batch is handed to pyarrow in one step.
"""

import cython
from cython.cimports.colstore.kernels.common.array_builder import (
    Builder,
    Layout,
    add_array,
    finish_array,
    start_array,
)
from cython.cimports.colstore.kernels.common.batch_builder import BatchBuilder
from cython.cimports.colstore.kernels.common.growing import Arena, Buffer, release, zeroed
from cython.cimports.colstore.kernels.orc.format import DICTIONARY, DICTIONARY_V2
from cython.cimports.colstore.kernels.orc.reading import (
    SPARE_BUFFERS,
    Column,
    Field,
    Scratch,
    Selection,
)
from cython.cimports.colstore.kernels.orc.string_reader import load_dictionary
from cython.cimports.colstore.kernels.orc.stripe_scan import (
    StripeScan,
    finish_column,
    lend_buffers,
    read_rows,
)
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.libc.stdlib import free

from colstore.errors import ColstoreError, add_place

Fields = cython.typedef(cython.pointer[cython.const[Field]])
# What is read of one stripe. `scan` is borrowed.
Part = cython.struct(
    scan=cython.p_void, start=int64_t, wanted=Selection, reach=int64_t, is_last=cython.bint
)
# One thread's memory: spare stream buffers, and a Scratch for the root and each depth below it.
Worker = cython.struct(
    arena=cython.pointer[Arena], spares=Buffer[SPARE_BUFFERS], scratch=Scratch[64], part=int64_t
)

# A dictionary is copied into each batch, which pays only if it is small or the batch is longer.
SMALL_DICTIONARY = cython.declare(cython.const[int64_t], 1024)


@cython.final
@cython.cclass
class BatchReader:
    """The rows of each formats.batching.Selection, from the scan at the same place in `scans`."""

    builder = cython.declare(BatchBuilder, visibility="readonly")
    rows = cython.declare(int64_t, visibility="readonly")
    plan: object
    selections: list
    scans: list
    fields: cython.const[int64_t][:, ::1]
    arrays: cython.const[int64_t][:, ::1]
    parts: cython.pointer[Part]
    count: int64_t

    def __init__(self, plan, selections: list, scans: list, limit: int64_t):
        self.plan, self.selections, self.scans = plan, selections, scans
        self.fields, self.arrays, self.count = plan.fields, plan.arrays, len(scans)
        self.builder = BatchBuilder(plan.parents, limit)
        self.parts = cython.cast(cython.pointer[Part], zeroed(self.count, cython.sizeof(Part)))
        picks: cython.const[int32_t][::1]
        i: int64_t
        for i in range(self.count):
            part, selection = self.parts + i, selections[i]
            scan: StripeScan = scans[i]
            part.scan, part.start = cython.cast(cython.p_void, scan), selection.start
            part.reach, part.is_last = selection.reach, selection.is_last
            part.wanted.count = selection.num_rows
            if selection.picks is not None:
                picks = selection.picks
                part.wanted.picks, part.wanted.base = (
                    cython.address(picks[0]),
                    part.start - picks[0],
                )
            self.rows += part.wanted.count

    def __dealloc__(self):
        free(self.parts)

    def read_columns(self, firsts: cython.const[int64_t][::1]) -> None:
        """Decode top-level columns, given by their first fields. Threads may share them out."""
        worker = cython.cast(cython.pointer[Worker], zeroed(1, cython.sizeof(Worker)))
        i: int64_t = 0
        try:
            worker.arena = self.builder.new_arena()
            with cython.nogil:
                while i < firsts.shape[0]:
                    _read_column(self, firsts[i], worker)
                    i += 1
        except ColstoreError as error:
            number = self.selections[worker.part].part.split.number
            add_place(error, f"stripe {number}: column {self.plan.notes[firsts[i]].owner!r}")
            raise
        finally:
            _free_worker(worker)


@cython.cfunc
@cython.exceptval(check=False)
def _free_worker(worker: cython.pointer[Worker]) -> cython.void:
    buffers = cython.cast(cython.pointer[Buffer], worker.scratch)
    count: int64_t = cython.sizeof(worker.scratch) // cython.sizeof(Buffer)
    i: int64_t
    for i in range(count):
        release(buffers + i)
    for i in range(SPARE_BUFFERS):
        release(cython.address(worker.spares[i]))
    free(worker)


@cython.cfunc
@cython.nogil
def _start_encoded(
    batch: BatchReader, first: int64_t, worker: cython.pointer[Worker]
) -> cython.bint:
    """Start a column as indices into its stripe's dictionary, if it may and should stay so."""
    column: Column = cython.cast(StripeScan, batch.parts[0].scan).columns + first
    size: int64_t = column.encoding.dictionary_size
    if not column.field.may_stay_encoded or batch.count > 1:
        return False
    if column.encoding.kind not in (DICTIONARY, DICTIONARY_V2) or size > max(
        batch.rows, SMALL_DICTIONARY
    ):
        return False
    indices: Builder = batch.builder.arrays + column.field.array
    load_dictionary(column, worker.scratch)
    start_array(indices, Layout.FIXED, 4, batch.rows, worker.arena)
    indices.dictionary = indices + 1
    start_array(indices.dictionary, Layout.STRINGS, 0, size, worker.arena)
    add_array(indices.dictionary, cython.address(column.dictionary))
    return True


@cython.cfunc
@cython.nogil
def _read_column(batch: BatchReader, first: int64_t, worker: cython.pointer[Worker]) -> cython.int:
    fields: Fields = cython.cast(Fields, cython.address(batch.fields[first, 0]))
    arrays: Builder = batch.builder.arrays
    stop: int64_t = fields[fields.span - 1].array + 1
    i: int64_t
    j: int64_t
    worker.part = 0
    if not _start_encoded(batch, first, worker):
        for i in range(fields.array, stop):
            layout: Layout = cython.cast(Layout, batch.arrays[i, 0])
            expected: int64_t = batch.rows if i == fields.array else 0
            start_array(arrays + i, layout, batch.arrays[i, 1], expected, worker.arena)
    for i in range(batch.count):
        part, worker.part = batch.parts + i, i
        for j in range(fields.span):
            cython.cast(StripeScan, part.scan).columns[first + j].array = arrays + fields[j].array
        lend_buffers(cython.cast(StripeScan, part.scan), first, worker.spares)
        read_rows(
            cython.cast(StripeScan, part.scan),
            first,
            part.start,
            part.wanted,
            part.reach,
            worker.scratch,
        )
        if part.is_last:
            finish_column(cython.cast(StripeScan, part.scan), first, worker.spares)
    for i in range(fields.array, stop):
        finish_array(arrays + i)
    return 0
