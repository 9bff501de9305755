"""Which streams a column of a stripe has, and finishing them: the row index and the statistics."""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.growing import Buffer, append
from cython.cimports.colstore.kernels.common.views import INLINE_BYTES, View, set_view, text_of
from cython.cimports.colstore.kernels.orc.format import (
    BITS,
    BLOOM_FILTER_UTF8,
    BOOLEAN,
    BYTES,
    DATA,
    DECIMAL,
    DIRECT,
    DIRECT_V2,
    DOUBLE,
    FLOAT,
    LENGTH,
    LIST,
    MAP,
    ROW_INDEX,
    RUNS,
    SECONDARY,
    STRUCT,
    has_integer_rle,
    is_bytes,
    is_string,
    is_timestamp,
)
from cython.cimports.colstore.kernels.orc.out_stream import (
    finish_stream,
    put_position,
    start_stream,
)
from cython.cimports.colstore.kernels.orc.protobuf import (
    begin_message,
    end_message,
    put_bytes,
)
from cython.cimports.colstore.kernels.orc.statistics import LONGEST_BOUND, merge, put_statistics
from cython.cimports.colstore.kernels.orc.string_writer import free_strings
from cython.cimports.colstore.kernels.orc.writing import (
    BLOOM_SLOT,
    DATA_SLOT,
    INDEX_SLOT,
    LENGTH_SLOT,
    PRESENT_SLOT,
    SECONDARY_SLOT,
    SLOTS,
    ColumnType,
    FileSummary,
    GroupEnd,
    Options,
    Out,
    Writer,
)
from cython.cimports.libc.stdint import int64_t

Types = cython.typedef(pointer[cython.const[ColumnType]])


def start_column(column: Writer, type: Types, options: pointer[Options]) -> cython.void:
    kind: int64_t = type.kind
    streams: Out = column.streams
    column.type, column.options = type, options
    column.encoding = DIRECT_V2 if has_integer_rle(kind) else DIRECT
    column.is_direct = not is_string(kind) or not options.dictionary_threshold
    if options.stride:
        start_stream(streams + INDEX_SLOT, options, ROW_INDEX, BYTES)
    if type.has_bloom:
        start_stream(streams + BLOOM_SLOT, options, BLOOM_FILTER_UTF8, BYTES)
    if kind not in (STRUCT, LIST, MAP):
        is_plain: cython.bint = is_bytes(kind) or kind in (FLOAT, DOUBLE, DECIMAL)
        positions: int64_t = BYTES if is_plain else BITS if kind == BOOLEAN else RUNS
        start_stream(streams + DATA_SLOT, options, DATA, positions)
        streams[DATA_SLOT].style.is_signed = not is_bytes(kind)
    if is_bytes(kind) or kind in (LIST, MAP):
        start_stream(streams + LENGTH_SLOT, options, LENGTH, RUNS)
    if is_timestamp(kind) or kind == DECIMAL:
        start_stream(streams + SECONDARY_SLOT, options, SECONDARY, RUNS)
        streams[SECONDARY_SLOT].style.is_signed = kind == DECIMAL


@cython.cfunc
@cython.nogil
def _write_index(column: Writer) -> cython.int:
    out = address(column.streams[INDEX_SLOT].raw)
    groups = cast(pointer[GroupEnd], column.groups.data)
    count: int64_t = column.groups.size // cython.sizeof(GroupEnd)
    done: int64_t = 0
    group: int64_t
    slot: int64_t
    for group in range(count):
        entry: int64_t = begin_message(out, 1)
        positions: int64_t = begin_message(out, 1)
        for slot in range(PRESENT_SLOT, SLOTS):
            if column.streams[slot].marks.size:
                put_position(out, address(column.streams[slot]), group)
        if out.size > positions:
            end_message(out, positions)
        else:
            out.size = entry
        put_bytes(out, 2, column.statistics.data + done, groups[group].statistics_end - done)
        end_message(out, entry)
        done = groups[group].statistics_end
    return finish_stream(address(column.streams[INDEX_SLOT]))


@cython.cfunc
@cython.nogil
def _keep_text(view: pointer[View], copy: pointer[Buffer]) -> cython.int:
    """Point a bound to a copy of its text, cut just past the longest that is ever written."""
    if view.length > INLINE_BYTES and text_of(view) != copy.data:
        copy.size = 0
        append(copy, text_of(view), min(view.length, LONGEST_BOUND + 1))
        set_view(view, copy.data, copy.size, copy.size)
    return 0


def finish_column(column: Writer, whole: pointer[FileSummary]) -> cython.int:
    slot: int64_t
    for slot in range(BLOOM_SLOT, SLOTS):
        if column.streams[slot].options:
            finish_stream(address(column.streams[slot]))
    if column.options.stride:
        _write_index(column)
    column.statistics.size = 0
    summary = address(column.summary)
    put_statistics(address(column.statistics), column.type, summary, column.options.is_legacy)
    merge(address(whole.summary), summary)
    _keep_text(address(whole.summary.text_low), address(whole.low))
    _keep_text(address(whole.summary.text_high), address(whole.high))
    free_strings(column)
    return 0
