"""A column chunk's pages: fetching their bytes, checking their headers and CRCs, decompressing.

    page    = PageHeader, body
    V1 body = compressed(repetition levels, definition levels, values)
    V2 body = repetition levels, definition levels, compressed(values)

V1 levels are RLE after a 4-byte length, or the deprecated BIT_PACKED. V2 levels are RLE, and the
header has their lengths. A column has no levels of a kind whose greatest would be 0.
"""

import cython
from cython.cimports.colstore.kernels.common.codec import crc32, decompress
from cython.cimports.colstore.kernels.common.growing import append, reserve, reuse
from cython.cimports.colstore.kernels.common.machine import (
    Source,
    Target,
    bit_width,
    load32,
    load64,
    swap64,
)
from cython.cimports.colstore.kernels.common.varints import Cursor
from cython.cimports.colstore.kernels.parquet.reading import PageHeader, State
from cython.cimports.colstore.kernels.parquet.shared import (
    BIT_PACKED,
    DATA_PAGE,
    DATA_PAGE_V2,
    DICTIONARY_PAGE,
    RLE,
    Runs,
    open_runs,
)
from cython.cimports.colstore.kernels.parquet.thrift import flatten_struct
from cython.cimports.libc.stdint import INT32_MAX, INT64_MIN, int64_t, uint8_t, uint32_t

from colstore.errors import CHECKSUM_ADVICE, CorruptFileError, UnsupportedError

Header = cython.typedef(cython.pointer[PageHeader])

LEAST_FETCH_BYTES = cython.declare(cython.const[int64_t], 16 << 10)
MOST_ENCODINGS = cython.declare(cython.const[int64_t], 64)

# Their names, by number.
ENCODINGS = (
    "PLAIN", "number 1", "PLAIN_DICTIONARY", "RLE", "BIT_PACKED", "DELTA_BINARY_PACKED",
    "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY", "RLE_DICTIONARY", "BYTE_STREAM_SPLIT", "ALP",
)  # fmt: skip


@cython.cfunc
def _encoding_name(state: State) -> str:
    encoding: int64_t = state.header.encoding
    return ENCODINGS[encoding] if encoding < len(ENCODINGS) else f"number {encoding}"


def refuse_encoding(state: State) -> cython.int:
    raise UnsupportedError(f"colstore cannot read its type in the encoding {_encoding_name(state)}")


def require_levels(are_sound: cython.bint, kind: cython.p_const_char) -> cython.int:
    if not are_sound:
        raise CorruptFileError(f"a page's {kind.decode()} levels are damaged or too few")
    return 0


def require_values(state: State, are_sound: cython.bint) -> cython.int:
    if not are_sound:
        raise CorruptFileError(f"a page's {_encoding_name(state)} values are damaged or too few")
    return 0


@cython.cfunc
def _move_window(state: State, offset: int64_t, needed: int64_t):
    """Fetch up to where the wanted rows should end, or else twice as much as the last time."""
    length: int64_t = max(state.chunk.guessed_stop - offset, 2 * state.window.length)
    length = min(max(min(length, state.part.window_bytes), needed), state.stop - offset)
    fetched, places = cython.cast(object, state.part.fetch)([(offset, length)])
    data: cython.const[uint8_t][::1] = fetched
    start: int64_t = places[0][0]
    cython.cast(list, state.windows)[state.slot] = fetched
    state.window.offset, state.window.data = offset, cython.address(data[start])
    state.window.length = min(places[0][1] - start, state.stop - offset)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _held_from(state: State, offset: int64_t) -> int64_t:
    """How many of the bytes from `offset` on are in the window."""
    passed: int64_t = offset - state.window.offset
    return state.window.length - passed if 0 <= passed <= state.window.length else 0


@cython.cfunc
@cython.nogil
def _bytes_at(state: State, offset: int64_t, size: int64_t) -> Source:
    """Padded bytes of the chunk, which last until the next call. Few are ever fetched twice."""
    joined = cython.address(state.joined)
    held: int64_t = _held_from(state, offset)
    if size == 0:
        return reuse(joined, 0)
    if held >= size:
        return state.window.data + (offset - state.window.offset)
    if held:
        joined.size = 0
        reserve(joined, size)
        append(joined, state.window.data + (offset - state.window.offset), held)
    with cython.gil:
        _move_window(state, offset + held, size - held)
    if not held:
        return state.window.data
    append(joined, state.window.data, size - held)
    return joined.data


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_sound(header: Header) -> cython.bint:
    if not (0 <= header.num_values <= INT32_MAX and 0 <= header.uncompressed_size <= INT32_MAX):
        return False
    if header.type != DATA_PAGE_V2:
        header.definition_length = header.repetition_length = 0
        header.is_compressed = True
    size: int64_t = min(header.compressed_size, header.uncompressed_size)
    return (
        0 <= header.encoding < MOST_ENCODINGS
        and 0 <= header.repetition_length <= size
        and 0 <= header.definition_length <= size - header.repetition_length
    )


def read_header(state: State) -> cython.bint:
    """Read the header at `position`. False if there is none, or its page runs past `stop`."""
    header: Header = cython.address(state.header)
    record = cython.cast(cython.pointer[int64_t], header)
    offset: int64_t = state.position.offset
    left: int64_t = state.stop - offset
    size: int64_t = min(_held_from(state, offset), left)
    state.stored = cython.NULL
    while True:  # Only parsing tells how long a header is.
        data: Source = _bytes_at(state, offset, size)
        cursor: Cursor = Cursor(data, data + size)
        slots: int64_t = cython.sizeof(PageHeader) >> 3
        if flatten_struct(cython.address(cursor), data, state.header_plan, record, slots):
            break
        if size == left:
            return False
        size = min(2 * size + LEAST_FETCH_BYTES, left)
    if not 0 <= header.compressed_size <= left - header.end:
        return False
    if header.end + header.compressed_size <= size:
        state.stored = data + header.end
    is_data: cython.bint = header.type == DATA_PAGE or header.type == DATA_PAGE_V2
    if (is_data or header.type == DICTIONARY_PAGE) and not _is_sound(header):
        raise CorruptFileError(f"the header of the page at offset {offset:,} is damaged")
    return True


@cython.cfunc
@cython.nogil
def _expand(state: State, packed: Source, packed_size: int64_t, size: int64_t) -> Source:
    """The bytes that the codec made, which are kept for the next batch."""
    codec = state.chunk.codec
    is_compressed: cython.bint = codec.greatest_ratio and state.header.is_compressed and size
    if size > packed_size * (codec.greatest_ratio if is_compressed else 1):
        raise CorruptFileError("pages claim to expand to more than their stored bytes can")
    if not is_compressed:
        return packed
    if state.body_offset == state.position.offset:
        return state.body.data
    state.body_offset = -1
    body: Target = reuse(cython.address(state.body), size)
    found: int64_t = decompress(codec.codec, packed, packed_size, body, size)
    if found != size:
        with cython.gil:
            if found < 0:
                reason = cython.cast(object, codec.failure)()
                raise CorruptFileError(f"a page does not decompress into {size:,} bytes: {reason}")
            raise CorruptFileError(f"a page gives {found:,} bytes where it claims {size:,}")
    state.body_offset = state.position.offset
    return body


@cython.cfunc
@cython.nogil
def _open_bit_packed(state: State, levels: cython.pointer[Runs], out: Target) -> cython.int:
    """BIT_PACKED fills bytes from the top bit down. It becomes one packed run of whole bytes."""
    width: cython.int = levels.width
    count: int64_t = state.header.num_values
    i: int64_t
    for i in range(count):
        bit: int64_t = i * width
        out[i] = swap64(load64(levels.cursor.at + (bit >> 3))) << (bit & 7) >> (64 - width)
    open_runs(levels, out, out, 8)
    levels.packed, levels.left, levels.used = out, count, 0
    return 0


@cython.cfunc
@cython.nogil
def _open_v1_levels(state: State, is_definition: cython.bint, top: uint8_t) -> cython.int:
    """Take the levels off the front of `values`."""
    header: Header = cython.address(state.header)
    levels = cython.address(state.definition) if is_definition else cython.address(state.repetition)
    encoding: int64_t = header.definition_encoding if is_definition else header.repetition_encoding
    start: Source = state.values.at
    length: int64_t = (header.num_values * bit_width(top) + 7) >> 3
    if encoding == RLE:
        start, length = start + 4, load32(start)
    is_sound: cython.bint = length <= state.values.end - start and encoding in (RLE, BIT_PACKED)
    require_levels(is_sound, b"definition" if is_definition else b"repetition")
    state.values.at = start + length
    open_runs(levels, start, start + length, bit_width(top))
    if encoding == BIT_PACKED:  # Both kinds ask for the same room, so the second keeps the first.
        room: Target = reuse(cython.address(state.old_levels), 2 * header.num_values)
        _open_bit_packed(state, levels, room + is_definition * header.num_values)
    return 0


def open_page(state: State) -> cython.int:
    """Check and decompress the current page, and find its levels and `values`."""
    header: Header = cython.address(state.header)
    leaf = state.leaf
    if not state.stored:
        state.stored = _bytes_at(state, state.position.offset + header.end, header.compressed_size)
    stored: Source = state.stored
    is_checked: cython.bint = state.body_offset == state.position.offset
    if state.part.checks_crcs and header.crc != INT64_MIN and not is_checked:
        found: uint32_t = crc32(state.chunk.codec.codec, 0, stored, header.compressed_size)
        if found != cython.cast(uint32_t, header.crc):
            raise CorruptFileError(f"a page fails its CRC; {CHECKSUM_ADVICE}")
    levels: int64_t = header.repetition_length + header.definition_length
    size: int64_t = header.uncompressed_size - levels
    state.values.at = _expand(state, stored + levels, header.compressed_size - levels, size)
    state.values.end = state.values.at + size
    if header.type == DATA_PAGE_V2:
        middle: Source = stored + header.repetition_length
        open_runs(cython.address(state.repetition), stored, middle, bit_width(leaf.depth))
        open_runs(
            cython.address(state.definition), middle, stored + levels, bit_width(leaf.present)
        )
    if header.type == DATA_PAGE and leaf.depth:
        _open_v1_levels(state, False, leaf.depth)
    if header.type == DATA_PAGE and leaf.present:
        _open_v1_levels(state, True, leaf.present)
    return 0
