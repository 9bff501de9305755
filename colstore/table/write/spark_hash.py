"""Spark's bucket hash, for a sample of rows: Murmur3, with each column's hash seeding the next."""

import struct
from collections.abc import Sequence

import pyarrow as pa
from pyarrow import types

from colstore.types.conversion import convert_column
from colstore.types.storage import plain_type
from colstore.types.units import PER_SECOND

_SEED, _WORD = 42, 0xFFFFFFFF
_LONG_DECIMAL_DIGITS = 18


def hashed_bytes(column: pa.ChunkedArray) -> list[bytes | None] | None:
    """What Spark hashes of each value, or None for a type that is not known here."""
    kind = plain_type(column.type)
    column = convert_column(column, kind)
    if types.is_string(kind) or types.is_binary(kind):
        return list(column.cast(pa.binary()).to_pylist())
    if types.is_boolean(kind) or types.is_date32(kind):
        code, values = "<i", column.cast(pa.int32()).to_pylist()
    elif types.is_signed_integer(kind):
        code, values = "<q" if kind.bit_width == 64 else "<i", column.to_pylist()
    elif kind in (pa.float32(), pa.float64()):
        code, values = "<d" if kind.bit_width == 64 else "<f", column.to_pylist()
    elif types.is_timestamp(kind):
        counts = column.cast(pa.int64()).to_pylist()
        code, values = "<q", [n and n * 10**6 // PER_SECOND[kind.unit] for n in counts]
    elif types.is_decimal(kind) and kind.precision <= _LONG_DECIMAL_DIGITS:
        code, values = (
            "<q",
            [v if v is None else int(v.scaleb(kind.scale)) for v in column.to_pylist()],
        )
    else:
        return None
    return [None if value is None else struct.pack(code, value) for value in values]


def spark_hash(row: Sequence[bytes | None]) -> int:
    """A signed 32-bit number, whose positive remainder is the row's bucket."""
    state = _SEED
    for value in row:
        state = state if value is None else _murmur3(value, state)
    return state - (state >> 31 << 32)


def _murmur3(data: bytes, state: int) -> int:
    """Unlike the original, it mixes each of the last few bytes in as a signed word."""
    for word in struct.unpack("<{}i{}b".format(*divmod(len(data), 4)), data):
        state ^= _rotated(word * 0xCC9E2D51, 15) * 0x1B873593
        state = _rotated(state, 13) * 5 + 0xE6546B64
    state = (state ^ len(data)) & _WORD
    state = (state ^ state >> 16) * 0x85EBCA6B & _WORD
    state = (state ^ state >> 13) * 0xC2B2AE35 & _WORD
    return state ^ state >> 16


def _rotated(word: int, bits: int) -> int:
    word &= _WORD
    return (word << bits | word >> 32 - bits) & _WORD
