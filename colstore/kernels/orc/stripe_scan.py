"""One pass over some columns of a stripe, which seeks past the row groups that are not wanted.

Each top-level column keeps its own place, so threads may read different columns at once. A column
is named by the number of its first field in the plan.
"""

import cython
from cython.cimports.colstore.kernels.common.growing import Buffer, release, zeroed
from cython.cimports.colstore.kernels.common.machine import Source
from cython.cimports.colstore.kernels.orc.column_reader import read_block, read_flags
from cython.cimports.colstore.kernels.orc.format import (
    CHUNK_HEADER,
    DATA,
    DECIMAL,
    DICTIONARY,
    DICTIONARY_DATA,
    DICTIONARY_V2,
    DIRECT_V2,
    LENGTH,
    LIST,
    MAP,
    PRESENT,
    SECONDARY,
    STRUCT,
    has_integer_rle,
    is_bytes,
    is_timestamp,
)
from cython.cimports.colstore.kernels.orc.in_stream import close_stream, supply
from cython.cimports.colstore.kernels.orc.reading import (
    BLOCK_ROWS,
    COLUMN_STREAMS,
    SPARE_BUFFERS,
    Column,
    ColumnState,
    Field,
    Scratch,
    Selection,
    Stream,
    all_of,
    count_before,
    position_of,
    streams_of,
)
from cython.cimports.colstore.kernels.orc.row_index import load_positions, seek_group
from cython.cimports.colstore.kernels.orc.stripe_footer import (
    StripeFooter,
    encoding_of,
    open_listed,
)
from cython.cimports.colstore.kernels.orc.stripe_scan import Progress
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t
from cython.cimports.libc.stdlib import free

from colstore.errors import ColstoreError, CorruptFileError, UnsupportedError, add_place

Fields = cython.typedef(cython.pointer[cython.const[Field]])
Spares = cython.typedef(cython.pointer[Buffer])
Work = cython.typedef(cython.pointer[Scratch])

# What an empty selection vector points to.
NO_PICKS = cython.declare(int32_t, 0)


@cython.final
@cython.cclass
class StripeScan:
    """`plan` is a formats.orc.read.planning.DecodePlan, and `clock` the stripe's WriterClock."""

    def __init__(self, footer: StripeFooter, plan, rows: int64_t, stride: int64_t, clock):
        self.footer, self.plan, self.fields, self.clock = footer, plan, plan.fields, clock
        self.rows, self.stride, self.groups = (
            rows,
            stride,
            (rows - 1) // stride + 1 if stride else 0,
        )
        self.columns = cython.cast(Column, zeroed(len(self.fields), cython.sizeof(ColumnState)))
        progress = zeroed(len(self.fields), cython.sizeof(Progress))
        self.progress = cython.cast(cython.pointer[Progress], progress)
        self.count, self.root_field.kind = len(self.fields), STRUCT
        fields: Fields = cython.cast(Fields, cython.address(self.fields[0, 0]))
        notes: list = plan.notes
        is_utc: cython.bint = clock.is_utc
        is_hybrid: cython.bint = clock.is_hybrid
        has_null_rows: cython.bint = fields[0].column and footer.has(0, PRESENT)
        i: int64_t = 0
        try:
            for i in range(self.count):
                column: Column = self.columns + i
                column.clock, column.note = (
                    cython.cast(cython.p_void, clock),
                    cython.cast(cython.p_void, notes[i]),
                )
                column.is_utc, column.is_hybrid = is_utc, is_hybrid
                _open_column(footer, column, fields + i)
                if has_null_rows and not fields[i].depth:
                    _open_root(self, self.progress + i)
        except ColstoreError as error:
            add_place(error, f"column {notes[i].owner!r}")
            raise

    def __dealloc__(self):
        i: int64_t
        for i in range(self.count):
            _close_column(self.columns + i)
            if self.progress[i].root:
                _close_column(self.progress[i].root)
                free(self.progress[i].root)
        free(self.columns)
        free(self.progress)

    def add_stored_bytes(self, weight: cython.double, totals: cython.double[::1]) -> None:
        """Add to each top-level column's total the length of its streams, times `weight`."""
        top: int64_t = -1
        i: int64_t
        j: int64_t
        for i in range(self.count):
            top += not self.columns[i].field.depth
            for j in range(COLUMN_STREAMS):
                totals[top] += weight * streams_of(self.columns + i)[j].extent.length

    def values_read(self) -> dict:
        """By ORC's column id, how many values have been decoded."""
        i: int64_t
        counts: dict = {0: self.progress[0].root.values_read} if self.progress[0].root else {}
        for i in range(self.count):
            counts[self.columns[i].field.column] = self.columns[i].values_read
        return counts

    def seek(self, start: int64_t, stop: int64_t) -> None:
        """Before any is read, move every column toward the first of some rows."""
        first: int64_t = 0
        while first < self.count:
            _approach(self, first, start, stop)
            first += self.columns[first].field.span

    def prefetch(self, longest: int64_t, most: int64_t) -> None:
        """Fetch in one call what is needed of each stream, if that is no more than `longest`.

        Past `most` bytes in all, streams are left to fetch for themselves.
        """
        numbers: list = []
        ranges: list = []
        number: int64_t
        for number in range(self.count * COLUMN_STREAMS):
            stream: Stream = (
                streams_of(self.columns + number // COLUMN_STREAMS) + number % COLUMN_STREAMS
            )
            # A run that starts in the chunk at the horizon may end in the next.
            stop: int64_t = stream.horizon + 2 * (
                CHUNK_HEADER + self.footer.file.framing.block_size
            )
            length: int64_t = min(stop, stream.extent.length) - stream.next_chunk
            if 0 < length <= min(longest, most):
                numbers.append(number)
                ranges.append((stream.extent.offset + stream.next_chunk, length))
                most -= length
        if not ranges:
            return
        self.prefetched, places = self.footer.file.source.fetch_packed(ranges)
        data: cython.const[uint8_t][::1] = self.prefetched
        place: int64_t
        for number, (offset, length), (place, _) in zip(numbers, ranges, places):  # noqa: B905
            stream = streams_of(self.columns + number // COLUMN_STREAMS) + number % COLUMN_STREAMS
            supply(stream, offset, cython.address(data[place]), length)


@cython.cfunc
def _open_column(footer: StripeFooter, column: Column, field: Fields) -> cython.int:
    kind: int64_t = field.kind
    column.field, column.encoding = field, encoding_of(footer, field.column)[0]
    has_dictionary: cython.bint = column.encoding.kind in (DICTIONARY, DICTIONARY_V2)
    if has_dictionary and not is_bytes(kind):
        raise CorruptFileError(f"column {field.column} holds no strings, yet has a dictionary")
    # The encoding matters only to integer RLE. cuDF has written -1 for a struct's.
    if has_integer_rle(kind) and column.encoding.kind > DICTIONARY_V2:
        raise UnsupportedError(
            f"column {field.column} has the unknown encoding {column.encoding.kind}"
        )
    open_listed(footer, cython.address(column.present), field.column, PRESENT)
    if kind not in (STRUCT, LIST, MAP):
        open_listed(footer, cython.address(column.data), field.column, DATA)
    if is_bytes(kind) or kind in (LIST, MAP):
        open_listed(footer, cython.address(column.length), field.column, LENGTH)
    if has_dictionary or is_timestamp(kind) or kind == DECIMAL:
        other: int64_t = DICTIONARY_DATA if has_dictionary else SECONDARY
        open_listed(footer, cython.address(column.secondary), field.column, other)
    column.length.is_version_2 = column.secondary.is_version_2 = column.encoding.kind >= DIRECT_V2
    column.data.is_version_2 = column.length.is_version_2 or field.decimal64_scale >= 0
    column.data.is_signed, column.secondary.is_signed = not has_dictionary, kind == DECIMAL
    return 0


@cython.cfunc
def _open_root(scan: StripeScan, progress: cython.pointer[Progress]) -> cython.int:
    """A whole row can be NULL, which makes each of its columns so."""
    progress.root = cython.cast(Column, zeroed(1, cython.sizeof(ColumnState)))
    return _open_column(scan.footer, progress.root, cython.address(scan.root_field))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _close_column(column: Column) -> cython.void:
    i: int64_t
    for i in range(COLUMN_STREAMS):
        close_stream(streams_of(column) + i)
    release(cython.address(column.dictionary.offsets))
    release(cython.address(column.dictionary.data))
    release(cython.address(column.dictionary.views))
    release(cython.address(column.positions))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _exchange(
    scan: StripeScan, first: int64_t, spares: Spares, is_lent: cython.bint
) -> cython.void:
    """Move buffers from the spares to a column's streams, or back, wherever the taker has none."""
    i: int64_t
    j: int64_t
    spare: Spares = spares
    for i in range(first, first + scan.columns[first].field.span):
        for j in range(COLUMN_STREAMS):
            stream: Stream = streams_of(scan.columns + i) + j
            if stream.extent.length and spare < spares + SPARE_BUFFERS:
                if not (stream.window.data if is_lent else spare[0].data):
                    stream.window, spare[0] = spare[0], stream.window
                if not (stream.stored.data if is_lent else spare[1].data):
                    stream.stored, spare[1] = spare[1], stream.stored
                spare += 2


def lend_buffers(scan: StripeScan, first: int64_t, spares: Spares) -> cython.void:
    """Give a column the buffers of one that has finished, which are still in the cache."""
    _exchange(scan, first, spares, True)


def finish_column(scan: StripeScan, first: int64_t, spares: Spares) -> cython.void:
    """Free a column's memory, or keep it among the spares. It cannot be read afterwards."""
    i: int64_t
    _exchange(scan, first, spares, False)
    for i in range(first, first + scan.columns[first].field.span):
        _close_column(scan.columns + i)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _can_seek(scan: StripeScan, first: int64_t) -> cython.bint:
    """Whether the column and all inside it have row indexes, which are read when first needed."""
    progress = scan.progress + first
    i: int64_t
    if not progress.has_looked_for_index:
        progress.has_looked_for_index = progress.can_seek = True
        if progress.root:
            progress.can_seek = load_positions(scan.footer, progress.root, scan.groups)
        for i in range(first, first + scan.columns[first].field.span):
            if progress.can_seek:
                progress.can_seek = load_positions(scan.footer, scan.columns + i, scan.groups)
    return progress.can_seek


@cython.cfunc
@cython.nogil
def _approach(scan: StripeScan, first: int64_t, start: int64_t, stop: int64_t) -> cython.int:
    """Seek toward a run of rows if that saves work, and limit the read-ahead to it."""
    progress = scan.progress + first
    if scan.groups < 2:
        return 0
    group: int64_t = start // scan.stride
    stop_group: int64_t = (stop - 1) // scan.stride + 1
    # A seek may have to decompress a chunk again, so a short gap is cheaper to decode.
    is_far: cython.bint = group * scan.stride - progress.row > scan.stride // 2
    is_fresh: cython.bint = progress.row == 0 and stop_group < scan.groups
    i: int64_t
    if (is_far or is_fresh) and _can_seek(scan, first):
        progress.row = group * scan.stride
        if progress.root:
            seek_group(progress.root, group, stop_group)
        for i in range(first, first + scan.columns[first].field.span):
            seek_group(scan.columns + i, group, stop_group)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run_length(wanted: Selection, stride: int64_t) -> int64_t:
    """How many of the picks come before the first row group that has none."""
    count: int64_t = 1
    while stride:
        group: int64_t = position_of(wanted, count - 1) // stride
        reached: int64_t = count_before(wanted, (group + 2) * stride)
        if reached == count:
            return count
        count = reached
    return wanted.count


@cython.cfunc
@cython.nogil
def _advance(
    scan: StripeScan, first: int64_t, rows: int64_t, wanted: Selection, scratch: Work
) -> cython.int:
    """Decode the column's next block."""
    progress = scan.progress + first
    parent: Source = cython.NULL
    count: int64_t = 0
    if progress.root:
        parent = read_flags(progress.root, rows, cython.NULL, cython.address(count), scratch)
    progress.row += rows
    return read_block(scan.columns + first, rows, parent, wanted, scratch + 1)


@cython.cfunc
@cython.nogil
def _read_range(
    scan: StripeScan, first: int64_t, start: int64_t, stop: int64_t, scratch: Work
) -> cython.int:
    progress = scan.progress + first
    nothing: Selection = Selection(cython.address(NO_PICKS), 0, 0)
    while progress.row < start:
        _advance(scan, first, min(start - progress.row, BLOCK_ROWS), nothing, scratch)
    while progress.row < stop:
        rows: int64_t = min(stop - progress.row, BLOCK_ROWS)
        _advance(scan, first, rows, all_of(rows), scratch)
    return 0


@cython.cfunc
@cython.nogil
def _read_picks(scan: StripeScan, first: int64_t, wanted: Selection, scratch: Work) -> cython.int:
    progress = scan.progress + first
    stop: int64_t = position_of(wanted, wanted.count - 1) + 1
    while wanted.count:
        rows: int64_t = min(stop - progress.row, BLOCK_ROWS)
        count: int64_t = count_before(wanted, progress.row + rows)
        some: Selection = Selection(wanted.picks, count, wanted.base - progress.row)
        _advance(scan, first, rows, all_of(rows) if count == rows else some, scratch)
        wanted.picks += count
        wanted.count -= count
    return 0


def read_rows(
    scan: StripeScan,
    first: int64_t,
    start: int64_t,
    wanted: Selection,
    reach: int64_t,
    scratch: Work,
) -> cython.int:
    """Append a column's wanted rows, the first of which is `start`. Later calls stop at `reach`."""
    if not wanted.picks:
        _approach(scan, first, start, reach)
        return _read_range(scan, first, start, start + wanted.count, scratch)
    while wanted.count:
        run: Selection = Selection(wanted.picks, _run_length(wanted, scan.stride), wanted.base)
        stop: int64_t = position_of(run, run.count - 1) + 1 if run.count < wanted.count else reach
        _approach(scan, first, position_of(run, 0), stop)
        _read_picks(scan, first, run, scratch)
        wanted.picks += run.count
        wanted.count -= run.count
    return 0
