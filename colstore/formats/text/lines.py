"""Cuts a file into blocks of whole lines, which end at LF, CR or CRLF."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes, Vector
from colstore.formats.text.fields import Fields
from colstore.io import Source
from colstore.kernels.text import split

_FIRST_BLOCK_BYTES = 32 << 10
# Read past a block's end, in the hope that its last line ends there.
_OVERRUN_BYTES = 512


def longest_row() -> int:
    """Fields are placed by 32-bit offsets, and a row is in memory a few times over."""
    return min(limits.VALUE_BYTES - (128 << 20), limits.usable_memory() // 4)


def block_ranges(start: int, stop: int, size: int, *, gently: bool) -> Iterator[range]:
    """Cut a byte range up. `gently` starts small, for a reader who wants only the first rows."""
    length = min(_FIRST_BLOCK_BYTES, size) if gently else size
    while start < stop:
        yield range(start, min(start + length, stop))
        start, length = start + length, min(128 * length, size)


def split_lines(block: Vector, most: int = limits.BATCH_ROWS) -> Iterator[Fields]:
    """The block's lines, `most` at a time."""
    while len(block):
        starts, stops = buffers.empty(2 * min(most, len(block)), np.int32).reshape(2, -1)
        count, end = split.find_lines(block, 0, starts, stops)
        yield Fields(block[:end], starts[:count], stops[:count])
        block = block[end:]


def line_starts(block: Vector) -> Vector:
    """Where each line begins, and then the block's length."""
    starts, stops = buffers.empty(2 * len(block) + 2, np.int32).reshape(2, -1)
    count, end = split.find_lines(block, 0, starts, stops)
    starts[count] = end
    return starts[: count + 1]


def _next_line(data: Vector, at: int) -> int:
    return split.find_lines(data, at, np.empty(1, np.int32), np.empty(1, np.int32))[1]


def read_lines(source: Source, wanted: range, body: range) -> tuple[int, Vector]:
    """The lines of `body` that begin in `wanted`, and the offset of the first."""
    base = max(wanted.start - 1, body.start)
    data = source.read(base, min(wanted.stop + _OVERRUN_BYTES, body.stop) - base)
    first = 0 if wanted.start == body.start else _next_line(data, 0)
    if base + first >= wanted.stop:
        return wanted.stop, data[:0]
    last_byte, more = wanted.stop - 1 - base, _OVERRUN_BYTES
    chunks, held = [data], len(data)
    end = _next_line(data, last_byte)
    while end == held and base + held < body.stop:
        limits.check("the length of a line, in bytes,", held - last_byte, longest_row())
        more = min(8 * more, 32 << 20)
        # One byte is read again, in case it is the CR of a CRLF.
        data = source.read(base + held - 1, min(more, body.stop - base - held) + 1)
        end = held - 1 + _next_line(data, 0)
        chunks.append(data[1:])
        held += len(data) - 1
    return base + first, (np.concatenate(chunks) if len(chunks) > 1 else data)[first:end]


def find_body(source: Source, start: int, header_lines: int, footer_lines: int) -> range:
    """The bytes from `start` on that lie between a plain file's header and footer."""
    whole = range(start, source.size)
    if header_lines:
        start = source.size
        for wanted in block_ranges(whole.start, whole.stop, 1 << 20, gently=True):
            offset, block = read_lines(source, wanted, whole)
            starts = line_starts(block)
            if header_lines < len(starts):
                start = offset + int(starts[header_lines])
                break
            header_lines -= len(starts) - 1
    body = range(start, source.size)
    if not footer_lines:
        return body
    for back in block_ranges(0, len(body), 1 << 20, gently=True):
        wanted = range(body.stop - back.stop, body.stop - back.start)
        offset, block = read_lines(source, wanted, body)
        starts = line_starts(block)
        if footer_lines < len(starts):
            return range(start, offset + int(starts[-1 - footer_lines]))
        footer_lines -= len(starts) - 1
    return range(start, start)


def stream_lines(chunks: Iterable[Bytes], size: int) -> Iterator[Vector]:
    """Regroup a stream as blocks of whole lines, of about `size` bytes after the first few."""
    held, searched, wanted = bytearray(), 0, min(_FIRST_BLOCK_BYTES, size)
    for chunk in chunks:
        held.extend(memoryview(chunk))
        if len(held) < wanted:
            continue
        # A CR at the very end may be half of a CRLF.
        feed = held.rfind(b"\n", searched)
        if end := max(feed, held.rfind(b"\r", max(feed, searched), -1)) + 1:
            yield buffers.view(held)[:end]
            held, wanted = held[end:], min(8 * wanted, size)
        limits.check("the length of a line, in bytes,", len(held), longest_row())
        searched = max(len(held) - 1, 0)
    if held:
        yield buffers.view(held)


def drop_start(blocks: Iterable[Vector], lines: int) -> Iterator[Vector]:
    """Drop the first lines."""
    for block in blocks:
        if lines:
            starts = line_starts(block)
            dropped = min(lines, len(starts) - 1)
            block, lines = block[starts[dropped] :], lines - dropped
        if len(block):
            yield block


def drop_end(blocks: Iterable[Vector], lines: int) -> Iterator[Vector]:
    """Drop the last lines, holding back only as many blocks as may contain them."""
    if not lines:
        yield from blocks
        return
    held: deque[tuple[Vector, int]] = deque()
    held_lines = held_bytes = 0
    for block in blocks:
        held.append((block, len(line_starts(block)) - 1))
        held_lines, held_bytes = held_lines + held[-1][1], held_bytes + len(block)
        while held_lines - held[0][1] >= lines:
            block, count = held.popleft()
            held_lines, held_bytes = held_lines - count, held_bytes - len(block)
            yield block
        limits.check("the footer's size, in bytes,", held_bytes, longest_row())
    if held_lines > lines:
        yield held[0][0][: line_starts(held[0][0])[held_lines - lines]]
