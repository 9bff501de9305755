"""Reading a stream from any position: its chunks are fetched, checked and expanded on demand.

    stream    = chunk*
    chunk     = header (3 bytes, little-endian: length << 1 | is_original), body
    checksums = for each chunk, its stored length and its CRC-32 (4 bytes each, little-endian)

An uncompressed file has no headers, and its checksums cover blocks of 64 KiB. The GIL is taken only
to fetch bytes that are not at hand, a read-ahead at a time.
"""

import cython
import numpy as np
from cython.cimports.colstore.kernels.common.codec import codec_at, crc32, decompress
from cython.cimports.colstore.kernels.common.growing import Buffer, append, extend, release, reserve
from cython.cimports.colstore.kernels.common.machine import Source, Target, load32
from cython.cimports.colstore.kernels.orc.format import CHECKSUM_ENTRY, CHUNK_HEADER, PLAIN_BLOCK
from cython.cimports.colstore.kernels.orc.reading import Extent, Framing, InStream, Stream
from cython.cimports.cpython.buffer import PyBUF_WRITE
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.libc.stdint import INT64_MAX, int64_t, uint8_t
from cython.cimports.libc.string import memcpy, memmove, memset

from colstore import limits
from colstore.errors import CHECKSUM_ADVICE, CorruptFileError

Chunk = cython.struct(body=Source, size=int64_t, is_original=cython.bint)

LOCAL_READ_AHEAD = cython.declare(cython.const[int64_t], 1 << 20)
REMOTE_READ_AHEAD = cython.declare(cython.const[int64_t], 16 << 20)
# Two bytes of protobuf can become a message of 64.
PARSED_GROWTH = cython.declare(cython.const[int64_t], 32)
STREAM_NAMES = (
    *("PRESENT", "DATA", "LENGTH", "DICTIONARY_DATA", "DICTIONARY_COUNT", "SECONDARY"),
    *("ROW_INDEX", "BLOOM_FILTER", "BLOOM_FILTER_UTF8"),
)


@cython.final
@cython.cclass
class StoredFile:
    """A file's bytes, and how its streams are framed. A sealed file's must all have checksums."""

    def __init__(self, source, compression, block_size: int64_t, is_sealed: cython.bint):
        self.source, self.compression = source, compression
        framing = cython.address(self.framing)
        framing.file, framing.codec = (
            cython.cast(cython.p_void, self),
            codec_at(compression.address),
        )
        framing.is_compressed, framing.is_sealed = compression.name != "none", is_sealed
        framing.block_size = block_size if framing.is_compressed else PLAIN_BLOCK
        framing.read_ahead = REMOTE_READ_AHEAD if source.is_remote else LOCAL_READ_AHEAD
        framing.metadata_limit = min(limits.FOOTER_BYTES, limits.usable_memory() // PARSED_GROWTH)
        if source.is_held:
            self.whole = source.tail(source.size)
            framing.whole = cython.address(self.whole[0])

    def expand(self, name: bytes, stored: cython.const[uint8_t][::1]) -> bytes:
        """The protobuf message in some fetched bytes."""
        extent: Extent = Extent(0, 0, 0, stored.shape[0], cython.NULL, 0)
        stream = cython.declare(InStream)
        open_stream(cython.address(stream), cython.address(self.framing), cython.address(extent))
        supply(cython.address(stream), 0, cython.address(stored[0]), stored.shape[0])
        stream.name = name
        return take_metadata(cython.address(stream))


def stream_name(column: int, kind: int) -> str:
    return (
        f"{STREAM_NAMES[kind] if kind < len(STREAM_NAMES) else f'stream {kind}'} of column {column}"
    )


@cython.cfunc
def _name(stream: Stream) -> str:
    if stream.name:
        return stream.name.decode()
    return stream_name(stream.extent.column, stream.extent.kind)


def fail(stream: Stream, how: cython.p_const_char) -> cython.int:
    return fail_at(stream, how, 0)


def fail_at(stream: Stream, how: cython.p_const_char, number: int64_t) -> cython.int:
    """Raise that the stream is damaged. `how` may have a field for the number."""
    raise CorruptFileError(f"{_name(stream)} {how.decode().format(number)}; the file is damaged")


def open_stream(
    stream: Stream,
    framing: cython.pointer[cython.const[Framing]],
    extent: cython.pointer[cython.const[Extent]],
) -> cython.int:
    memset(stream, 0, cython.sizeof(InStream))
    stream.framing, stream.extent, stream.horizon = framing, extent[0], extent.length
    if framing.whole:
        supply(stream, extent.offset, framing.whole + extent.offset, extent.length)
    covered: int64_t = 0
    at: int64_t
    if extent.checksums:
        for at in range(extent.checksum_bytes // CHECKSUM_ENTRY):
            covered += load32(extent.checksums + at * CHECKSUM_ENTRY)
        if covered != extent.length or extent.checksum_bytes % CHECKSUM_ENTRY:
            fail(stream, "has checksums that do not cover it")
    return 0


def close_stream(stream: Stream) -> cython.void:
    release(cython.address(stream.stored))
    release(cython.address(stream.window))
    stream.at = stream.end = stream.fetched = cython.NULL
    stream.fetched_start = stream.fetched_stop = 0


def supply(stream: Stream, offset: int64_t, data: Source, size: int64_t) -> cython.void:
    """Take bytes that were fetched from `offset` in the file, and that outlive the stream."""
    stream.fetched, stream.fetched_start = data, offset - stream.extent.offset
    stream.fetched_stop = min(stream.fetched_start + size, stream.extent.length)


def seek(
    stream: Stream, position: cython.pointer[cython.const[int64_t]], horizon: int64_t
) -> int64_t:
    """Go to the start of a row index position, and count the numbers that were used of it."""
    stream.at = stream.end = cython.NULL
    stream.horizon = min(horizon, stream.extent.length)
    if stream.framing.is_compressed:
        stream.next_chunk, stream.drop = position[0], position[1]
        return 2
    stream.drop = position[0] % PLAIN_BLOCK
    stream.next_chunk = position[0] - stream.drop
    return 1


def most_bytes(stream: Stream) -> int64_t:
    """What the stream could expand to, at most."""
    if not stream.framing.is_compressed:
        return stream.extent.length
    chunks: int64_t = stream.extent.length // (CHUNK_HEADER + 1)
    return min(chunks, INT64_MAX // (2 * stream.framing.block_size)) * stream.framing.block_size


@cython.cfunc
@cython.nogil
def _keep_only(buffer: cython.pointer[Buffer], data: Source, size: int64_t) -> cython.int:
    """Make some bytes a buffer's contents. They may lie in it already."""
    buffer.size = 0
    if size:
        memmove(extend(buffer, size), data, size)
    return 0


@cython.cfunc
def _fetch(stream: Stream, start: int64_t, out: Target, size: int64_t) -> cython.int:
    room = PyMemoryView_FromMemory(cython.cast(cython.p_char, out), size, PyBUF_WRITE)
    file: StoredFile = cython.cast(StoredFile, stream.framing.file)
    file.source.read_into(stream.extent.offset + start, np.frombuffer(room, np.uint8))
    return 0


@cython.cfunc
@cython.nogil
def _stored_bytes(stream: Stream, start: int64_t, size: int64_t) -> Source:
    """Bytes of the stream as it is stored. None is fetched twice in a row."""
    is_started: cython.bint = stream.fetched_start <= start < stream.fetched_stop
    held: int64_t = stream.fetched_stop - start if is_started else 0
    if held >= size:
        return stream.fetched + (start - stream.fetched_start)
    if size > stream.extent.length - start:
        fail(stream, "ends inside a chunk")
    stop: int64_t = max(start + size, min(stream.horizon, start + held + stream.framing.read_ahead))
    stored = cython.address(stream.stored)
    _keep_only(stored, stream.fetched + (start - stream.fetched_start), held)
    out: Target = extend(stored, stop - start - held)
    with cython.gil:
        _fetch(stream, start + held, out, stop - start - held)
    stream.fetched, stream.fetched_start, stream.fetched_stop = stored.data, start, stop
    return stored.data


@cython.cfunc
@cython.nogil
def _checksum_entry(stream: Stream, start: int64_t) -> Source:
    """That of the chunk which starts at an offset inside the stream."""
    if start < stream.checksum_offset:
        stream.checksum_number = stream.checksum_offset = 0
    entry: Source = stream.extent.checksums + stream.checksum_number * CHECKSUM_ENTRY
    while stream.checksum_offset < start:
        stream.checksum_offset += load32(entry)
        stream.checksum_number += 1
        entry += CHECKSUM_ENTRY
    if stream.checksum_offset != start:
        fail_at(stream, "has no chunk at byte {:,}", start)
    return entry


@cython.cfunc
@cython.nogil
def _next_chunk(stream: Stream, chunk: cython.pointer[Chunk]) -> cython.int:
    framing = stream.framing
    start: int64_t = stream.next_chunk
    header: int64_t = CHUNK_HEADER if framing.is_compressed else 0
    entry: Source = cython.NULL
    if start >= stream.extent.length:
        fail(stream, "ends before its values do")
    size: int64_t = min(PLAIN_BLOCK, stream.extent.length - start)
    if stream.extent.checksums:
        entry = _checksum_entry(stream, start)
        size = load32(entry)
    elif header:
        size = header + ((load32(_stored_bytes(stream, start, header)) & 0xFFFFFF) >> 1)
    if size < max(header, 1):
        fail_at(stream, "has no chunk at byte {:,}", start)
    stored: Source = _stored_bytes(stream, start, size)
    if entry and crc32(framing.codec, 0, stored, size) != load32(entry + 4):
        raise CorruptFileError(
            f"{_name(stream)} fails its checksum at byte {stream.extent.offset + start:,}; "
            + CHECKSUM_ADVICE
        )
    chunk.body, chunk.size = stored + header, size - header
    chunk.is_original = not header or stored[0] & 1
    if chunk.is_original and chunk.size > framing.block_size:
        fail_at(stream, "has a chunk longer than the block size of {:,}", framing.block_size)
    stream.next_chunk += size
    return 0


@cython.cfunc
@cython.nogil
def _expand(stream: Stream, chunk: cython.pointer[Chunk], out: Target) -> int64_t:
    """Put a chunk's bytes at `out`, which has room for a block, and count them."""
    if chunk.is_original:
        memcpy(out, chunk.body, chunk.size)
        return chunk.size
    framing = stream.framing
    size: int64_t = decompress(framing.codec, chunk.body, chunk.size, out, framing.block_size)
    if size < 0:
        raise CorruptFileError(
            f"{_name(stream)} does not decompress into {framing.block_size:,} bytes "
            f"({cython.cast(StoredFile, framing.file).compression.failure()})"
        )
    return size


def refill(stream: Stream) -> cython.int:
    """Add the next chunk to the bytes that are still to be used. All are padded."""
    window = cython.address(stream.window)
    chunk = cython.declare(Chunk)
    _keep_only(window, stream.at, stream.end - stream.at)
    _next_chunk(stream, cython.address(chunk))
    if chunk.is_original and not window.size:
        stream.at, stream.end = chunk.body, chunk.body + chunk.size
    else:
        out: Target = reserve(window, stream.framing.block_size)
        stream.at, stream.end = window.data, out + _expand(stream, cython.address(chunk), out)
    dropped: int64_t = min(stream.drop, stream.end - stream.at)
    stream.at += dropped
    stream.drop -= dropped
    return 0


def read_bytes(stream: Stream, out: Target, size: int64_t) -> cython.int:
    """Whole chunks are decompressed straight into `out`."""
    chunk = cython.declare(Chunk)
    while size:
        taken: int64_t = min(size, stream.end - stream.at)
        if taken:
            memcpy(out, stream.at, taken)
            stream.at += taken
        elif size >= stream.framing.block_size and not stream.drop:
            _next_chunk(stream, cython.address(chunk))
            taken = _expand(stream, cython.address(chunk), out)
        else:
            refill(stream)
        out += taken
        size -= taken
    return 0


def skip_bytes(stream: Stream, size: int64_t) -> cython.int:
    """Later chunks are expanded only if something is read after them."""
    taken: int64_t = min(size, stream.end - stream.at)
    stream.at += taken
    stream.drop += size - taken
    if not stream.framing.is_compressed:
        stream.next_chunk += stream.drop - stream.drop % PLAIN_BLOCK
        stream.drop %= PLAIN_BLOCK
    return 0


def read_metadata(stream: Stream, out: cython.pointer[Buffer]) -> cython.int:
    """Expand all of a stream of protobuf into `out`; if that is NULL, only check it."""
    while stream.next_chunk < stream.extent.length:
        refill(stream)
        if out:
            append(out, stream.at, stream.end - stream.at)
            if out.size > stream.framing.metadata_limit:
                with cython.gil:
                    limits.check(
                        f"the size of {_name(stream)}", out.size, stream.framing.metadata_limit
                    )
        stream.at = stream.end
    return 0


def take_metadata(stream: Stream) -> bytes:
    """All of a stream of protobuf, which is then closed."""
    out: Buffer = Buffer(cython.NULL, 0, 0, cython.NULL)
    try:
        read_metadata(stream, cython.address(out))
        return cython.cast(cython.p_char, out.data)[: out.size]
    finally:
        release(cython.address(out))
        close_stream(stream)
