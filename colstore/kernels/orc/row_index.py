"""Seeking by the row index, which gives each row group's position in each of a column's streams.

RowIndex      = 1: RowIndexEntry*
RowIndexEntry = 1: positions (varints, usually packed), 2: statistics
position      = [the chunk's offset, if there is a codec], bytes to drop,
                [values to skip, in RLE], [bits to skip, of booleans]
"""

import cython
from cython.cimports.colstore.kernels.common.growing import Buffer, append, release
from cython.cimports.colstore.kernels.common.varints import Cursor, read_varint
from cython.cimports.colstore.kernels.orc.format import (
    BITS,
    BOOLEAN,
    BYTES,
    DECIMAL,
    DICTIONARY,
    DICTIONARY_V2,
    DOUBLE,
    FLOAT,
    LIST,
    MAP,
    ROW_INDEX,
    RUNS,
    STRUCT,
    is_bytes,
    is_timestamp,
)
from cython.cimports.colstore.kernels.orc.in_stream import close_stream, fail, read_metadata, seek
from cython.cimports.colstore.kernels.orc.protobuf import (
    DELIMITED,
    VARINT,
    WireField,
    tag_of,
    take_field,
)
from cython.cimports.colstore.kernels.orc.reading import Column, InStream, Numbers, Stream
from cython.cimports.colstore.kernels.orc.stripe_footer import StripeFooter, open_listed
from cython.cimports.libc.stdint import int64_t, uint64_t

from colstore.errors import CorruptFileError

# The streams that have positions, in order, and how many numbers each has after those of its bytes.
Indexed = cython.struct(streams=Stream[3], extras=int64_t[3], count=int64_t, width=int64_t)

# No position of a real file comes near this, and sums of those below it cannot overflow.
FARTHEST = cython.declare(cython.const[uint64_t], 1 << 61)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _add(indexed: cython.pointer[Indexed], stream: Stream, extra: int64_t) -> cython.void:
    indexed.streams[indexed.count], indexed.extras[indexed.count] = stream, extra
    indexed.count += 1
    indexed.width += 1 + stream.framing.is_compressed + extra


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _list_streams(column: Column, indexed: cython.pointer[Indexed]) -> cython.void:
    kind: int64_t = column.field.kind
    data: Stream = cython.address(column.data)
    indexed.count = indexed.width = 0
    if column.present.extent.length:
        _add(indexed, cython.address(column.present), BITS)
    if kind == LIST or kind == MAP:
        _add(indexed, cython.address(column.length), RUNS)
    elif is_bytes(kind) and column.encoding.kind not in (DICTIONARY, DICTIONARY_V2):
        _add(indexed, data, BYTES)
        _add(indexed, cython.address(column.length), RUNS)
    elif is_timestamp(kind) or (kind == DECIMAL and column.field.decimal64_scale < 0):
        _add(indexed, data, BYTES if kind == DECIMAL else RUNS)
        _add(indexed, cython.address(column.secondary), RUNS)
    elif kind != STRUCT:
        _add(indexed, data, BITS if kind == BOOLEAN else BYTES if kind in (FLOAT, DOUBLE) else RUNS)


@cython.cfunc
@cython.nogil
def _require(is_sound: cython.bint) -> cython.int:
    if not is_sound:
        raise CorruptFileError("the RowIndex does not parse; the file is damaged")
    return 0


@cython.cfunc
@cython.nogil
def _add_positions(entry: Cursor, out: cython.pointer[Buffer]) -> cython.int:
    field = cython.declare(WireField)
    position: uint64_t = 0
    while entry.at < entry.end:
        _require(take_field(cython.address(entry), cython.address(field)))
        if field.tag == tag_of(1, VARINT):
            position = min(field.value, FARTHEST)
            append(out, cython.address(position), 8)
        while field.tag == tag_of(1, DELIMITED) and field.body.at < field.body.end:
            _require(read_varint(cython.address(field.body), cython.address(position)))
            position = min(position, FARTHEST)
            append(out, cython.address(position), 8)
    return 0


@cython.cfunc
@cython.nogil
def _parse(index: Cursor, width: int64_t, out: cython.pointer[Buffer]) -> int64_t:
    """Count the entries; 0 if one has not `width` positions."""
    field = cython.declare(WireField)
    entries: int64_t = 0
    while index.at < index.end:
        _require(take_field(cython.address(index), cython.address(field)))
        if field.tag == tag_of(1, DELIMITED):
            _add_positions(field.body, out)
            entries += 1
            if out.size != 8 * width * entries:
                return 0
    return entries


def load_positions(footer: StripeFooter, column: Column, groups: int64_t) -> cython.bint:
    """Read the column's row index. False if that is missing, or does not fit its streams."""
    indexed = cython.declare(Indexed)
    _list_streams(column, cython.address(indexed))
    if not indexed.count:
        return True
    stream = cython.declare(InStream)
    message: Buffer = Buffer(cython.NULL, 0, 0, cython.NULL)
    open_listed(footer, cython.address(stream), column.field.column, ROW_INDEX)
    try:
        read_metadata(cython.address(stream), cython.address(message))
        index: Cursor = Cursor(message.data, message.data + message.size)
        return _parse(index, indexed.width, cython.address(column.positions)) == groups
    finally:
        close_stream(cython.address(stream))
        release(cython.address(message))


def seek_group(column: Column, group: int64_t, stop_group: int64_t) -> cython.int:
    """Go to the start of a row group, expecting to read up to another."""
    indexed = cython.declare(Indexed)
    _list_streams(column, cython.address(indexed))
    positions: Numbers = cython.cast(Numbers, column.positions.data)
    at: int64_t = group * indexed.width
    ahead: int64_t = (stop_group - group) * indexed.width
    i: int64_t
    for i in range(indexed.count):
        stream: Stream = indexed.streams[i]
        is_bounded: cython.bint = 8 * (at + ahead) < column.positions.size
        at += seek(stream, positions + at, positions[at + ahead] if is_bounded else FARTHEST)
        stream.skip = positions[at] if indexed.extras[i] >= RUNS else 0
        if indexed.extras[i] == BITS:
            if positions[at + 1] > 8:
                fail(stream, "has a position past the end of a byte")
            stream.skip += positions[at + 1] >> 3
            stream.bit, stream.has_last_byte = positions[at + 1] & 7, False
        at += indexed.extras[i]
    return 0
