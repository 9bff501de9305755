"""Finds an IPC file's codec, which pyarrow does not tell, in its first record batch's FlatBuffer.

    buffer = u32 distance to the root table, ...
    table  = i32 distance back to its vtable, fields
    vtable = u16 its size, u16 the table's size, (u16 a field's place in the table, or 0)*

A field that holds a table or a vector is a u32 distance to that. A vector is a u32 count, items.
"""

import struct

import pyarrow as pa

from colstore.formats.foreign import SourceFile
from colstore.io import Source

# The numbers of fields in Arrow's File.fbs and Message.fbs.
_FOOTER_BATCHES, _MESSAGE_HEADER, _BATCH_COMPRESSION, _COMPRESSION_CODEC = 3, 2, 3, 0
_CODECS = {0: "lz4", 1: "zstd"}
_ENDING = struct.Struct("<I6s")


def codec_of(source: Source, is_stream: bool) -> str:
    """Only for a file that pyarrow has read, and so whose FlatBuffers it has verified."""
    file = pa.PythonFile(SourceFile(source), "r")
    if not is_stream:
        length, _ = _ENDING.unpack(source.tail(_ENDING.size))
        footer = source.tail(length + _ENDING.size).tobytes()
        batches = _child(footer, _follow(footer, 0), _FOOTER_BATCHES)
        if batches is None or not _number("<I", footer, batches):
            return "none"
        file.seek(_number("<q", footer, batches + 4))
    for message in pa.ipc.MessageReader.open_stream(file):
        if message.type == "record batch":
            return _batch_codec(message.metadata.to_pybytes())
    return "none"


def _batch_codec(message: bytes) -> str:
    batch = _child(message, _follow(message, 0), _MESSAGE_HEADER)
    if batch is None or (compression := _child(message, batch, _BATCH_COMPRESSION)) is None:
        return "none"
    codec = _field(message, compression, _COMPRESSION_CODEC)
    return _CODECS[0 if codec is None else message[codec]]


def _number(layout: str, data: bytes, at: int) -> int:
    return int(struct.unpack_from(layout, data, at)[0])


def _follow(data: bytes, at: int) -> int:
    return at + _number("<I", data, at)


def _field(data: bytes, table: int, number: int) -> int | None:
    """Where a field lies, unless it has its default."""
    vtable, entry = table - _number("<i", data, table), 4 + 2 * number
    place = _number("<H", data, vtable + entry) if entry < _number("<H", data, vtable) else 0
    return table + place if place else None


def _child(data: bytes, table: int, number: int) -> int | None:
    at = _field(data, table, number)
    return None if at is None else _follow(data, at)
