"""Writing a stream: cutting it into chunks, and compressing and checksumming each.

in_stream.py has the layout. Encoders call `mark_group` as each row group starts, and append to
`raw`. Chunks end where row groups do, unless one is longer than a block.
"""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.codec import compress, compress_bound, crc32
from cython.cimports.colstore.kernels.common.growing import Buffer, append, extend, release, reserve
from cython.cimports.colstore.kernels.common.machine import Source, Target, store32
from cython.cimports.colstore.kernels.common.varints import put_varint
from cython.cimports.colstore.kernels.orc.format import (
    BITS,
    CHECKSUM_ENTRY,
    CHECKSUMS_FIELD,
    CHUNK_HEADER,
    PLAIN_BLOCK,
    RUNS,
)
from cython.cimports.colstore.kernels.orc.protobuf import begin_message, end_message, put_unsigned
from cython.cimports.colstore.kernels.orc.writing import Chunk, Mark, Options, Out, release_all
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memcpy, memmove

from colstore.errors import ColstoreError

Chunks = cython.typedef(pointer[Chunk])

# A chunk ends with the first row group that takes it to this size. Smaller chunks compress worse,
# and larger ones make a lookup read more.
LEAST_CHUNK = cython.declare(cython.const[int64_t], 64 << 10)
# While threads are idle, chunks wait until there is this much to share out, in tasks of this size.
SHARED_BYTES = cython.declare(cython.const[int64_t], 8 << 20)
TASK_BYTES = cython.declare(cython.const[int64_t], 512 << 10)


def start_stream(
    stream: Out, options: pointer[cython.const[Options]], kind: int64_t, position_kind: int64_t
) -> Out:
    """`stream` is zeroed."""
    stream.options, stream.kind, stream.position_kind = options, kind, position_kind
    return stream


def clear_stream(stream: Out) -> cython.void:
    """Forget what a finished stream holds, so that it can be written again."""
    stream.raw_start = stream.cut = stream.stored_chunks = 0
    stream.chunks.size = stream.marks.size = stream.stored.size = 0


def free_stream(stream: Out) -> cython.void:
    release(address(stream.raw))
    release(address(stream.stored))
    release_all(address(stream.chunks), address(stream.marks))
    release_all(address(stream.waiting), address(stream.waiting_counts))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _chunk_count(stream: Out) -> int64_t:
    return stream.chunks.size // cython.sizeof(Chunk)


@cython.cfunc
@cython.nogil
def _cut_at(stream: Out, stop: int64_t) -> cython.int:
    chunk: Chunk = Chunk(stream.cut, stop - stream.cut, 0, 0, 0)
    stream.cut = stop
    return append(address(stream.chunks), address(chunk), cython.sizeof(Chunk))


@cython.cfunc
@cython.nogil
def _cut_chunks(stream: Out, is_end: cython.bint) -> cython.int:
    """Make chunks of the row groups so far, if they are long enough or the last."""
    stop: int64_t = stream.raw_start + stream.raw.size
    block: int64_t = stream.options.block_size
    if not stream.options.is_compressed:
        while stop - stream.cut >= PLAIN_BLOCK or (is_end and stop > stream.cut):
            _cut_at(stream, min(stream.cut + PLAIN_BLOCK, stop))
        return 0
    if stream.marks.size and stop - stream.cut > block:
        last: pointer[Mark] = cast(pointer[Mark], stream.marks.data + stream.marks.size) - 1
        if last.raw_offset > stream.cut:
            _cut_at(stream, last.raw_offset)
    first: int64_t = stream.cut
    count: int64_t = (stop - first + block - 1) // block
    number: int64_t
    if is_end or stop - first >= min(LEAST_CHUNK, block):
        for number in range(1, count + 1):
            _cut_at(stream, first + (stop - first) * number // count)
    return 0


@cython.cfunc
@cython.nogil
def _compress(stream: Out, chunk: Chunks) -> cython.int:
    """Store a chunk at its `stored_start`, where there is room for the worst case."""
    options = stream.options
    raw: Source = stream.raw.data + (chunk.raw_start - stream.raw_start)
    out: Target = stream.stored.data + chunk.stored_start
    size: int64_t = chunk.raw_size
    header: int64_t = CHUNK_HEADER if options.is_compressed else 0
    if header:
        size = compress(options.codec, raw, size, out + header, compress_bound(size))
    if size < 0:
        with cython.gil:
            compression = cast(object, options.plan).compression
            raise ColstoreError(f"{compression.name} failed to compress: {compression.failure()}")
    is_original: cython.bint = size >= chunk.raw_size
    if is_original:
        size = chunk.raw_size
        memcpy(out + header, raw, size)
    word: int64_t = size << 1 | is_original
    memcpy(out, address(word), header)
    chunk.stored_size, chunk.checksum = header + size, crc32(options.codec, 0, out, header + size)
    return 0


@cython.final
@cython.cclass
class _Sharing:
    """A stream's chunks, for other threads to compress."""

    stream: Out

    def compress(self, numbers: range) -> None:
        first: int64_t = numbers.start
        stop: int64_t = numbers.stop
        i: int64_t
        with cython.nogil:
            for i in range(first, stop):
                _compress(self.stream, cast(Chunks, self.stream.chunks.data) + i)


@cython.cfunc
def _share_out(stream: Out, tasks: int64_t) -> cython.int:
    sharing: _Sharing = _Sharing()
    sharing.stream = stream
    numbers = range(stream.stored_chunks, _chunk_count(stream))
    step: int64_t = max(len(numbers) // tasks, 1)
    runs: list = [numbers[at : at + step] for at in range(0, len(numbers), step)]
    cast(object, stream.options.workers).map(sharing.compress, runs)
    return 0


@cython.cfunc
@cython.nogil
def _store_chunks(stream: Out) -> cython.int:
    """Compress the chunks that have been cut, and drop their raw bytes."""
    chunks: Chunks = cast(Chunks, stream.chunks.data)
    size: int64_t = stream.cut - stream.raw_start
    room: int64_t = 0
    i: int64_t
    for i in range(stream.stored_chunks, _chunk_count(stream)):
        chunks[i].stored_start = stream.stored.size + room
        room += CHUNK_HEADER + compress_bound(chunks[i].raw_size)
    reserve(address(stream.stored), room)
    is_shared: cython.bint = stream.options.has_idle_threads and size >= 2 * TASK_BYTES
    if is_shared:
        with cython.gil:
            _share_out(stream, size // TASK_BYTES)
    for i in range(stream.stored_chunks, _chunk_count(stream)):
        if is_shared:
            stored: Source = stream.stored.data + chunks[i].stored_start
            memmove(stream.stored.data + stream.stored.size, stored, chunks[i].stored_size)
        chunks[i].stored_start = stream.stored.size
        if not is_shared:
            _compress(stream, chunks + i)
        stream.stored.size += chunks[i].stored_size
    stream.stored_chunks, stream.raw_start = _chunk_count(stream), stream.cut
    stream.raw.size -= size
    memmove(stream.raw.data, stream.raw.data + size, stream.raw.size)
    return 0


def mark_group(stream: Out) -> cython.int:
    _cut_chunks(stream, False)
    if stream.cut - stream.raw_start > (SHARED_BYTES if stream.options.has_idle_threads else 0):
        _store_chunks(stream)
    mark: Mark = Mark(stream.raw_start + stream.raw.size, stream.bit)
    return append(address(stream.marks), address(mark), cython.sizeof(Mark))


def finish_stream(stream: Out) -> cython.int:
    _cut_chunks(stream, True)
    if stream.cut > stream.raw_start:
        _store_chunks(stream)
    release(address(stream.raw))
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _chunk_at(stream: Out, raw_offset: int64_t) -> Chunk:
    """The last chunk that starts at or before an offset. An empty stream has an empty one."""
    chunks: Chunks = cast(Chunks, stream.chunks.data)
    low: int64_t = 0
    high: int64_t = _chunk_count(stream)
    while high - low > 1:
        middle: int64_t = (low + high) >> 1
        if chunks[middle].raw_start <= raw_offset:
            low = middle
        else:
            high = middle
    return chunks[low] if high else Chunk(0, 0, 0, 0, 0)


def put_position(out: pointer[Buffer], stream: Out, group: int64_t) -> cython.int:
    """A row group's position in a finished stream, as row_index.py reads it."""
    mark: Mark = cast(pointer[Mark], stream.marks.data)[group]
    if stream.options.is_compressed:
        chunk: Chunk = _chunk_at(stream, mark.raw_offset)
        put_varint(out, chunk.stored_start)
        mark.raw_offset -= chunk.raw_start
    put_varint(out, mark.raw_offset)
    if stream.position_kind >= RUNS:
        put_varint(out, 0)  # No run crosses a row group, so there are no values to skip.
    if stream.position_kind == BITS:
        put_varint(out, mark.bit)
    return 0


def put_listing(out: pointer[Buffer], stream: Out, column: int64_t) -> cython.int:
    """A finished stream's entry in the stripe footer, as stripe_footer.py reads it."""
    start: int64_t = begin_message(out, 1)
    put_unsigned(out, 1, stream.kind)
    put_unsigned(out, 2, column)
    put_unsigned(out, 3, stream.stored.size)
    i: int64_t
    if stream.stored_chunks:
        checksums: int64_t = begin_message(out, CHECKSUMS_FIELD)
        for i in range(stream.stored_chunks):
            entry: Target = extend(out, CHECKSUM_ENTRY)
            store32(entry, cast(Chunks, stream.chunks.data)[i].stored_size)
            store32(entry + 4, cast(Chunks, stream.chunks.data)[i].checksum)
        end_message(out, checksums)
    return end_message(out, start)
