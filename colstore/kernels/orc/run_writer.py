"""Adding a row group's values to a run-length encoded stream, and choosing a style for integers."""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.codec import compress, compress_bound
from cython.cimports.colstore.kernels.common.growing import append, reserve, reuse
from cython.cimports.colstore.kernels.common.machine import Source, Target, load64
from cython.cimports.colstore.kernels.orc.byte_rle import encode_bytes
from cython.cimports.colstore.kernels.orc.format import CHUNK_HEADER, LONGEST_RUN, SHORTEST_REPEAT
from cython.cimports.colstore.kernels.orc.integer_encoder import encode_repeat, encode_runs
from cython.cimports.colstore.kernels.orc.out_stream import clear_stream, finish_stream, mark_group
from cython.cimports.colstore.kernels.orc.reading import Numbers
from cython.cimports.colstore.kernels.orc.run_writer import ALIGNED, PATCHED, STYLES, TIGHTEST
from cython.cimports.colstore.kernels.orc.writing import (
    Out,
    Style,
    Worker,
    release_all,
    room_for_runs,
)
from cython.cimports.libc.stdint import INT64_MAX, int64_t, uint64_t

Integers = cython.typedef(pointer[cython.const[int64_t]])

SAMPLE = cython.declare(cython.const[int64_t], 8192)
SHORT_STREAM = cython.declare(cython.const[int64_t], 1 << 15)
LEAST_TRIED = cython.declare(cython.const[int64_t], 256)
# A style that decodes more slowly must be at least this much smaller.
WORTHWHILE = cython.declare(cython.const[cython.double], 0.98)
# A codec finds shorter repeats than this by itself.
LONG_REPEAT = cython.declare(cython.const[int64_t], 64)


def add_bytes(stream: Out, values: Source, count: int64_t) -> cython.int:
    mark_group(stream)
    return _append_bytes(stream, values, count)


@cython.cfunc
@cython.nogil
def _append_bytes(stream: Out, values: Source, count: int64_t) -> cython.int:
    out: Target = reserve(address(stream.raw), 2 * count)
    stream.raw.size += encode_bytes(values, count, out) - out
    return 0


def add_booleans(stream: Out, flags: Source, count: int64_t, worker: pointer[Worker]) -> cython.int:
    """Flags of 0 or 1; all 1 if there are none. Bits run on into the next row group."""
    # Eight flags times this have their bits in the top byte, the first highest.
    pack_bits: uint64_t = 0x8040201008040201
    mark_group(stream)
    packed: Target = reuse(address(worker.packed), count // 8 + 2)
    size: int64_t = 0
    at: int64_t = 0
    while at < count:
        if stream.bit == 0 and count - at >= 8:
            packed[size] = load64(flags + at) * pack_bits >> 56 if flags else 0xFF
            size, at = size + 1, at + 8
            continue
        stream.last_byte |= (flags[at] if flags else 1) << (7 - stream.bit)
        stream.bit, at = (stream.bit + 1) & 7, at + 1
        if stream.bit == 0:
            packed[size], stream.last_byte = stream.last_byte, 0
            size += 1
    packed[size] = stream.last_byte
    return _append_bytes(stream, packed, size + (stream.bit > 0 and not worker.groups_left))


def add_repeat(stream: Out, value: int64_t, count: int64_t) -> cython.int:
    mark_group(stream)
    out: Target = reserve(address(stream.raw), room_for_runs(2 * (count // LONGEST_RUN + 1)))
    stream.raw.size += encode_repeat(value, count, stream.style, out) - out
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _style(number: int64_t, is_signed: cython.bint) -> Style:
    """A codec finds repeats and skew itself, but only in values that keep to whole bytes."""
    if number == TIGHTEST:
        return Style(is_signed, False, True, SHORTEST_REPEAT)
    return Style(is_signed, True, number == PATCHED, LONG_REPEAT)


@cython.cfunc
@cython.nogil
def _choose_style(
    stream: Out, values: Integers, count: int64_t, worker: pointer[Worker]
) -> cython.int:
    """Try each style on a sample from the middle of some values, through the codec."""
    is_signed: cython.bint = stream.style.is_signed
    stream.style, stream.has_style = _style(TIGHTEST, is_signed), True
    if not stream.options.is_compressed or count < LEAST_TRIED:
        return 0
    values += max(count - SAMPLE, 0) // 2
    count = min(count, SAMPLE)
    room: int64_t = room_for_runs(count)
    runs: Target = reuse(address(worker.trial), room + compress_bound(room))
    least: int64_t = INT64_MAX
    number: int64_t
    for number in range(STYLES):
        size: int64_t = encode_runs(values, count, _style(number, is_signed), runs) - runs
        size = compress(stream.options.codec, runs, size, runs + room, compress_bound(room))
        if size < least * WORTHWHILE:
            stream.style, least = _style(number, is_signed), size
    return 0


@cython.cfunc
@cython.nogil
def _encode_group(stream: Out, values: Integers, count: int64_t) -> cython.int:
    mark_group(stream)
    out: Target = reserve(address(stream.raw), room_for_runs(count))
    stream.raw.size += encode_runs(values, count, stream.style, out) - out
    return 0


@cython.cfunc
@cython.nogil
def _write_short(
    stream: Out, values: Integers, count: int64_t, worker: pointer[Worker]
) -> cython.int:
    """A whole stream so short that trials would take several times as long as writing it.

    It is compressed in the shorter of the two whole-byte styles, and written again in the tightest
    only if that is smaller even before compression.
    """
    room: int64_t = room_for_runs(count)
    runs: Target = reuse(address(worker.trial), STYLES * room)
    sizes = cython.declare(int64_t[STYLES])
    number: int64_t
    for number in range(STYLES):
        out: Target = runs + number * room
        style: Style = _style(number, stream.style.is_signed)
        sizes[number] = encode_runs(values, count, style, out) - out
    number = PATCHED if sizes[PATCHED] < sizes[ALIGNED] * WORTHWHILE else ALIGNED
    mark_group(stream)
    append(address(stream.raw), runs + number * room, sizes[number])
    finish_stream(stream)
    if stream.stored.size <= CHUNK_HEADER + sizes[TIGHTEST]:
        return 0
    clear_stream(stream)
    mark_group(stream)
    return append(address(stream.raw), runs + TIGHTEST * room, sizes[TIGHTEST])


def add_integers(
    stream: Out, values: Integers, count: int64_t, worker: pointer[Worker]
) -> cython.int:
    is_whole: cython.bint = not (
        worker.groups_left or stream.marks.size or stream.waiting_counts.size
    )
    if is_whole and stream.options.is_compressed and LEAST_TRIED <= count <= SHORT_STREAM:
        return _write_short(stream, values, count, worker)
    waiting = address(stream.waiting)
    can_choose: cython.bint = waiting.size // 8 + count >= SAMPLE or not worker.groups_left
    if not stream.has_style and can_choose and not stream.waiting_counts.size:
        _choose_style(stream, values, count, worker)
    if stream.has_style:
        return _encode_group(stream, values, count)
    append(waiting, values, 8 * count)
    append(address(stream.waiting_counts), address(count), 8)
    if not can_choose:
        return 0
    values = cast(Integers, waiting.data)
    _choose_style(stream, values, waiting.size // 8, worker)
    group: int64_t
    for group in range(stream.waiting_counts.size // 8):
        count = cast(Numbers, stream.waiting_counts.data)[group]
        _encode_group(stream, values, count)
        values += count
    release_all(waiting, address(stream.waiting_counts))
    return 0
