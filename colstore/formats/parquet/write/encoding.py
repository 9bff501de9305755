"""The ways to encode a page's values, and its levels."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.formats.parquet.options import Settings
from colstore.formats.parquet.physical import Values, bitmap
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import Encoding, Type
from colstore.kernels.parquet import encoders as parquet_encoders
from colstore.kernels.parquet.thrift_objects import put_varint

# Shorter runs save little, and break up the packed bytes that a codec and a reader do best on.
_LEAST_RUN = 64
_LEAST_RUN_UNCOMPRESSED = 16


class Encoder(NamedTuple):
    encoding: Encoding
    encode: Callable[[Values, int, int, Vector], int]
    """Puts the values from `start` to `stop` in a padded buffer, and returns their length."""
    handicap: float = 1.0
    """What its size is multiplied by when choosing, because it is slower to read."""

    @property
    def is_of_indices(self) -> bool:
        return self.encoding in (Encoding.PLAIN_DICTIONARY, Encoding.RLE_DICTIONARY)

    def body(self, values: Values, start: int, stop: int, levels: bytes = b"") -> Vector:
        """A page's body, in scratch memory."""
        out = buffers.scratch("parquet.page", len(levels) + _room(values, start, stop))
        out.data[: len(levels)] = levels
        return out[: len(levels) + self.encode(values, start, stop, out[len(levels) :])]


def _room(values: Values, start: int, stop: int) -> int:
    """The most bytes that any encoder's kernels can need."""
    if values.offsets is None:
        return (stop - start) * (values.width + 1) + 1100
    return int(values.offsets[stop] - values.offsets[start]) + 10 * (stop - start) + 2200


def _fixed(values: Values, start: int, stop: int) -> Vector:
    return values.data[start * values.width : stop * values.width]


def _plain(values: Values, start: int, stop: int, out: Vector) -> int:
    if values.offsets is not None:
        offsets = values.offsets[start : stop + 1]
        return parquet_encoders.encode_plain_strings(values.data, offsets, out)
    return _put(_fixed(values, start, stop), out)


def _put(data: Vector, out: Vector) -> int:
    out[: len(data)] = data
    return len(data)


def _booleans(values: Values, start: int, stop: int, out: Vector) -> int:
    return _put(bitmap(values.data[start:stop]), out)


def _deltas(aligned: bool, values: Values, start: int, stop: int, out: Vector) -> int:
    return parquet_encoders.encode_deltas(_fixed(values, start, stop), values.width, aligned, out)


def _split_streams(values: Values, start: int, stop: int, out: Vector) -> int:
    return parquet_encoders.split_streams(_fixed(values, start, stop), values.width, out)


def _lengths(lengths: Vector, out: Vector) -> int:
    return parquet_encoders.encode_deltas(lengths.view(np.uint8), 4, False, out)


def _delta_lengths(values: Values, start: int, stop: int, out: Vector) -> int:
    offsets = values.string_offsets()[start : stop + 1]
    size = _lengths(offsets[1:] - offsets[:-1], out)
    return size + _put(values.data[offsets[0] : offsets[-1]], out[size:])


def _delta_strings(values: Values, start: int, stop: int, out: Vector) -> int:
    offsets = values.string_offsets()[start : stop + 1]
    prefixes, lengths = np.empty((2, stop - start), np.int32)
    suffixes = buffers.scratch("parquet.suffixes", int(offsets[-1] - offsets[0]))
    length = parquet_encoders.split_prefixes(values.data, offsets, prefixes, lengths, suffixes)
    size = _lengths(prefixes, out)
    size += _lengths(lengths, out[size:])
    return size + _put(suffixes[:length], out[size:])


def _indices(
    width: Callable[[int], int], least_run: int, values: Values, start: int, stop: int, out: Vector
) -> int:
    assert values.numbers is not None
    out[0] = bits = width(values.index_bits)
    return 1 + parquet_encoders.encode_runs(values.numbers[start:stop], bits, least_run, out[1:])


def _whole_bytes(bits: int) -> int:
    """A width at which no index straddles two bytes unless it fills them."""
    return 1 << (bits - 1).bit_length() if bits <= 8 else -(-bits // 8) * 8


PLAIN = Encoder(Encoding.PLAIN, _plain)
_BOOLEANS = Encoder(Encoding.PLAIN, _booleans)
_DELTAS = Encoder(Encoding.DELTA_BINARY_PACKED, partial(_deltas, False))
_BYTE_DELTAS = Encoder(Encoding.DELTA_BINARY_PACKED, partial(_deltas, True), 1.02)
_SPLIT_STREAMS = Encoder(Encoding.BYTE_STREAM_SPLIT, _split_streams, 1.02)
_DELTA_LENGTHS = Encoder(Encoding.DELTA_LENGTH_BYTE_ARRAY, _delta_lengths)
_DELTA_STRINGS = Encoder(Encoding.DELTA_BYTE_ARRAY, _delta_strings, 1.1)


def direct_encoders(leaf: Leaf, settings: Settings) -> list[Encoder]:
    """The encoders that need no dictionary and that the chosen readers know."""
    if leaf.physical == Type.BOOLEAN:
        return [_BOOLEANS]
    if settings.compat != "latest" or leaf.physical == Type.INT96:
        return [PLAIN]
    if leaf.physical == Type.BYTE_ARRAY:
        return [PLAIN, _DELTA_LENGTHS, _DELTA_STRINGS]
    is_compressed = settings.compression.name != "none"
    encoders = [PLAIN]
    if leaf.physical in (Type.INT32, Type.INT64):
        encoders += [_DELTAS, _BYTE_DELTAS] if is_compressed else [_DELTAS]
    if settings.compat == "latest" and is_compressed and leaf.physical != Type.FIXED_LEN_BYTE_ARRAY:
        encoders.append(_SPLIT_STREAMS)
    return encoders


def index_encoders(bits: int, settings: Settings) -> list[Encoder]:
    """The encoders of dictionary indices that need so many bits."""
    is_legacy = settings.compat == "legacy"
    encoding = Encoding.PLAIN_DICTIONARY if is_legacy else Encoding.RLE_DICTIONARY
    if settings.compression.name == "none":
        return [Encoder(encoding, partial(_indices, int, _LEAST_RUN_UNCOMPRESSED))]
    widths: list[Callable[[int], int]]
    widths = [_whole_bytes] if _whole_bytes(bits) == bits else [int, _whole_bytes]
    return [
        Encoder(encoding, partial(_indices, width, _LEAST_RUN), 0.97 if width is int else 0.99)
        for width in widths
    ]


def encode_levels(levels: Vector | None, start: int, stop: int, top: int) -> bytes:
    """Some levels as a V1 page has them, after their length. None stands for `top` throughout."""
    if not top:
        return b""
    if levels is None:
        return _one_run(stop - start, top)
    out = buffers.scratch("parquet.levels", 5 * (stop - start) + 48)
    numbers = levels[start:stop].astype(np.int32)
    size = parquet_encoders.encode_runs(numbers, top.bit_length(), 32, out)
    return size.to_bytes(4, "little") + out[:size].tobytes()


@lru_cache(maxsize=64)
def _one_run(count: int, level: int) -> bytes:
    run = bytearray()
    put_varint(run, count << 1)
    run.append(level)
    return len(run).to_bytes(4, "little") + run
