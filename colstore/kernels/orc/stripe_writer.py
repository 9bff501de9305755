"""Encoding stripes from Arrow's buffers, without the GIL.

`StripeWriter.encode` takes a top-level column at a time through the stripe, a row group at a time,
so that each step finds the last one's work in the cache. column_writer.py walks the Arrow arrays,
leaf_writer.py encodes values and finds their statistics, and out_stream.py compresses each chunk as
it fills. column_streams.py adds the row index, and `write` then
puts the finished streams in order.
"""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.batches import Batches
from cython.cimports.colstore.kernels.common.codec import codec_at
from cython.cimports.colstore.kernels.common.growing import (
    Buffer,
    append,
    bytes_of,
    release,
    zeroed,
)
from cython.cimports.colstore.kernels.orc.column_streams import finish_column, start_column
from cython.cimports.colstore.kernels.orc.column_writer import add_group, add_span, end_group
from cython.cimports.colstore.kernels.orc.format import (
    BYTES,
)
from cython.cimports.colstore.kernels.orc.out_stream import (
    finish_stream,
    free_stream,
    put_listing,
    start_stream,
)
from cython.cimports.colstore.kernels.orc.protobuf import (
    begin_message,
    end_message,
    put_bytes,
    put_unsigned,
)
from cython.cimports.colstore.kernels.orc.statistics import put_statistics
from cython.cimports.colstore.kernels.orc.string_writer import finish_strings, free_strings
from cython.cimports.colstore.kernels.orc.writing import (
    DEEPEST,
    INDEX_SLOT,
    PRESENT_SLOT,
    SLOTS,
    ColumnType,
    ColumnWriter,
    FileSummary,
    Options,
    OutStream,
    Summary,
    Worker,
    Writer,
    release_all,
)
from cython.cimports.cpython.buffer import PyBUF_READ
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memset

from colstore.errors import ColstoreError, add_place

Types = cython.typedef(pointer[cython.const[ColumnType]])
Work = cython.typedef(pointer[Worker])

# Short streams are joined, so that the sink sees few writes.
JOINED_BYTES = cython.declare(cython.const[int64_t], 256 << 10)
# With no row index, rows are still encoded in groups, of this many.
UNINDEXED_ROWS = cython.declare(cython.const[int64_t], 1 << 18)


@cython.final
@cython.cclass
class FileWriter:
    """What a file's stripes share. `plan` is a formats.orc.write.plan.WritePlan."""

    plan: object
    workers: object
    types: cython.const[int64_t][:, ::1]
    options: Options
    summaries: pointer[FileSummary]
    count: int64_t

    def __init__(self, plan, workers):
        self.plan, self.workers, self.types = plan, workers, plan.column_types
        options, settings = address(self.options), plan.settings
        options.plan, options.workers = cast(cython.p_void, plan), cast(cython.p_void, workers)
        options.codec = codec_at(plan.compression.address)
        options.is_compressed = plan.compression.name != "none"
        options.is_legacy, options.is_latest = plan.compat == "legacy", plan.compat == "latest"
        options.block_size = settings.block_size
        options.dictionary_threshold = settings.dictionary_threshold
        options.bloom_bytes, options.bloom_probes = plan.bloom_shape
        summaries = zeroed(len(self.types), cython.sizeof(FileSummary))
        self.summaries, self.count = cast(pointer[FileSummary], summaries), len(self.types)

    def __dealloc__(self):
        i: int64_t
        for i in range(self.count):
            release_all(address(self.summaries[i].low), address(self.summaries[i].high))
        free(self.summaries)

    def statistics(self) -> bytes:
        """The footer's field 7: a ColumnStatistics for each column."""
        out: Buffer = Buffer(cython.NULL, 0, 0, cython.NULL)
        types: Types = cast(Types, address(self.types[0, 0]))
        i: int64_t
        try:
            for i in range(self.count):
                start: int64_t = begin_message(address(out), 7)
                summary = address(self.summaries[i].summary)
                put_statistics(address(out), types + i, summary, self.options.is_legacy)
                end_message(address(out), start)
            return bytes_of(address(out))
        finally:
            release(address(out))

    def frame(self, message: bytes) -> bytes:
        """Metadata as it is stored."""
        stream = cython.declare(OutStream)
        memset(address(stream), 0, cython.sizeof(OutStream))
        start_stream(address(stream), address(self.options), 0, BYTES)
        try:
            append(address(stream.raw), cast(cython.p_char, message), len(message))
            with cython.nogil:
                finish_stream(address(stream))
            return bytes_of(address(stream.stored))
        finally:
            free_stream(address(stream))


@cython.final
@cython.cclass
class StripeWriter:
    """One stripe, with a row index unless `stride` is 0. Encode every column, and then write it."""

    file: FileWriter
    batches: Batches
    options: Options
    columns: Writer
    count: int64_t
    out: Buffer

    def __init__(self, file: FileWriter, batches: Batches, stride: int64_t):
        self.file, self.batches, self.options = file, batches, file.options
        self.options.stride = stride
        self.columns = cast(Writer, zeroed(file.count, cython.sizeof(ColumnWriter)))
        self.count = file.count
        types: Types = cast(Types, address(file.types[0, 0]))
        i: int64_t
        for i in range(self.count):
            start_column(self.columns + i, types + i, address(self.options))
        _encode_root(self)

    def __dealloc__(self):
        i: int64_t
        slot: int64_t
        for i in range(self.count):
            free_strings(self.columns + i)
            release_all(address(self.columns[i].statistics), address(self.columns[i].groups))
            for slot in range(SLOTS):
                free_stream(address(self.columns[i].streams[slot]))
        free(self.columns)
        release(address(self.out))

    def share_chunks(self) -> None:
        """Say that no column is left to start, so that threads are free to help with others."""
        self.options.has_idle_threads = True

    def encode(self, numbers: cython.const[int64_t][::1]) -> None:
        """Encode some top-level columns. Threads may take different ones at once."""
        firsts: cython.const[int64_t][::1] = self.file.plan.firsts
        worker: Work = cast(Work, zeroed(1, cython.sizeof(Worker)))
        i: int64_t = 0
        try:
            with cython.nogil:
                while i < numbers.shape[0]:
                    _encode_column(self, numbers[i], firsts[numbers[i]], worker)
                    i += 1
        except ColstoreError as error:
            add_place(error, f"column {self.file.plan.schema.names[numbers[i]]!r}")
            raise
        finally:
            _free_worker(worker)

    def write(self, write) -> tuple:
        """Give `write` the streams. Returns the lengths of the index streams and of the others."""
        index_length: int64_t = _write_streams(self, write, INDEX_SLOT, PRESENT_SLOT)
        data_length: int64_t = _write_streams(self, write, PRESENT_SLOT, SLOTS)
        _flush(address(self.out), write)
        return index_length, data_length

    def footer(self, zone: bytes) -> bytes:
        """The StripeFooter, as stripe_footer.py reads it."""
        out = address(self.out)
        out.size = 0
        _list_streams(self, INDEX_SLOT, PRESENT_SLOT)
        _list_streams(self, PRESENT_SLOT, SLOTS)
        i: int64_t
        for i in range(self.count):
            start: int64_t = begin_message(out, 2)
            put_unsigned(out, 1, self.columns[i].encoding)
            if self.columns[i].dictionary_size:
                put_unsigned(out, 2, self.columns[i].dictionary_size)
            if self.columns[i].type.has_bloom:
                put_unsigned(out, 3, 1)
            end_message(out, start)
        put_bytes(out, 3, cast(cython.p_char, zone), len(zone))
        return bytes_of(out)

    def statistics(self) -> bytes:
        """The stripe's StripeStatistics, as a field of the file's Metadata."""
        out = address(self.out)
        out.size = 0
        start: int64_t = begin_message(out, 1)
        i: int64_t
        for i in range(self.count):
            put_bytes(out, 1, self.columns[i].statistics.data, self.columns[i].statistics.size)
        end_message(out, start)
        return bytes_of(out)


@cython.cfunc
@cython.exceptval(check=False)
def _free_worker(worker: Work) -> cython.void:
    release_all(address(worker.gathered.valid), address(worker.gathered.positions))
    release_all(address(worker.numbering.entry_bytes), address(worker.numbering.table))
    release_all(address(worker.flags), address(worker.spans[DEEPEST - 1]))
    free(worker)


@cython.cfunc
def _flush(buffer: pointer[Buffer], write) -> cython.int:
    if buffer.size:
        write(PyMemoryView_FromMemory(cast(cython.p_char, buffer.data), buffer.size, PyBUF_READ))
    return 0


@cython.cfunc
def _write_streams(stripe: StripeWriter, write, first: int64_t, stop: int64_t) -> int64_t:
    """Write some slots of every column, and return their length. The last may wait in `out`."""
    out = address(stripe.out)
    length: int64_t = 0
    i: int64_t
    slot: int64_t
    for i in range(stripe.count):
        for slot in range(first, stop):
            stored = address(stripe.columns[i].streams[slot].stored)
            length += stored.size
            if out.size + stored.size > JOINED_BYTES:
                _flush(out, write)
                out.size = 0
            if stored.size > JOINED_BYTES:
                _flush(stored, write)
            else:
                append(out, stored.data, stored.size)
    return length


@cython.cfunc
def _list_streams(stripe: StripeWriter, first: int64_t, stop: int64_t) -> cython.int:
    i: int64_t
    slot: int64_t
    for i in range(stripe.count):
        for slot in range(first, stop):
            if stripe.columns[i].streams[slot].options:
                put_listing(address(stripe.out), address(stripe.columns[i].streams[slot]), i)
    return 0


@cython.cfunc
def _encode_root(stripe: StripeWriter) -> cython.int:
    """The struct of all columns has nothing but counts."""
    left: int64_t = stripe.batches.num_rows
    summary = cython.declare(Summary)
    memset(address(summary), 0, cython.sizeof(Summary))
    while left:
        summary.values = min(left, stripe.options.stride or left)
        end_group(stripe.columns, address(summary))
        left -= summary.values
    return finish_column(stripe.columns, stripe.file.summaries)


@cython.cfunc
@cython.nogil
def _encode_column(
    stripe: StripeWriter, number: int64_t, first: int64_t, worker: Work
) -> cython.int:
    """`number` is its place among the top-level columns, and `first` among all."""
    column: Writer = stripe.columns + first
    left: int64_t = stripe.batches.num_rows
    stride: int64_t = stripe.options.stride or UNINDEXED_ROWS
    batch = stripe.batches.arrays
    row: int64_t = 0  # Within the batch.
    while left:
        rows: int64_t = min(left, stride)
        left -= rows
        worker.spans[0].size, worker.groups_left = 0, (left + stride - 1) // stride
        missing: int64_t = rows
        while missing:
            if row == batch.length:
                batch, row = batch + 1, 0
            taken: int64_t = min(missing, batch.length - row)
            add_span(worker.spans, batch, batch.offset + row, batch.offset + row + taken)
            row, missing = row + taken, missing - taken
        add_group(column, stripe.batches.fields.children + number, worker.spans, rows, worker)
    i: int64_t
    for i in range(first, first + column.type.span):
        finish_strings(stripe.columns + i, worker)
        finish_column(stripe.columns + i, stripe.file.summaries + i)
    return 0
