"""A leaf's values, decoded from pages whose levels have been read, into one Arrow array."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import from_buffers
from colstore.errors import CorruptFileError, UnsupportedError
from colstore.formats.parquet import physical
from colstore.formats.parquet.read.pages import records
from colstore.formats.parquet.read.pieces import TooManyRowsError
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import Encoding, Type, name_of
from colstore.formats.parquet.times import TimeRules
from colstore.kernels.common import utf8, validity
from colstore.kernels.parquet import strings as parquet_strings
from colstore.kernels.parquet import values as parquet_values
from colstore.kernels.parquet.pages import Pages


def mask_of(*encodings: int) -> int:
    return sum(1 << encoding for encoding in encodings)


PLAIN = mask_of(Encoding.PLAIN)
_INDICES = mask_of(Encoding.PLAIN_DICTIONARY, Encoding.RLE_DICTIONARY)
_DELTA_STRINGS = mask_of(Encoding.DELTA_LENGTH_BYTE_ARRAY, Encoding.DELTA_BYTE_ARRAY)
_INTEGERS = mask_of(Encoding.DELTA_BINARY_PACKED, Encoding.BYTE_STREAM_SPLIT)
_BESIDE_PLAIN = {
    Type.BOOLEAN: mask_of(Encoding.RLE),
    Type.INT32: _INTEGERS,
    Type.INT64: _INTEGERS,
    Type.INT96: 0,
    Type.FLOAT: mask_of(Encoding.BYTE_STREAM_SPLIT),
    Type.DOUBLE: mask_of(Encoding.BYTE_STREAM_SPLIT),
    Type.BYTE_ARRAY: _DELTA_STRINGS,
    Type.FIXED_LEN_BYTE_ARRAY: _DELTA_STRINGS | mask_of(Encoding.BYTE_STREAM_SPLIT),
}
_DELTA_STRINGS_PER_PAGE = 1 << 27


class Entries(NamedTuple):
    """Decoded values in padded buffers. Only strings use their offsets."""

    size: int
    data: Vector
    offsets: Vector


NO_ENTRIES = Entries(0, buffers.empty(0), np.zeros(1, np.int32))


def check_encodings(leaf: Leaf, encodings: int) -> None:
    if unknown := encodings & ~(_BESIDE_PLAIN[leaf.physical] | _INDICES | PLAIN):
        name = name_of(Encoding, unknown.bit_length() - 1)
        raise UnsupportedError(f"colstore cannot read {leaf.physical.name} in the encoding {name}")


def read_plain(leaf: Leaf, page: Pages, rules: TimeRules) -> Entries:
    """One expanded page of PLAIN values: a dictionary, or the bounds from statistics.

    Values that are decoded in place stay in the page's own buffer.
    """
    data, count = page.data, page.values
    least_bits = 8 * leaf.width or (1 if leaf.physical == Type.BOOLEAN else 32)
    if count * least_bits > 8 * len(data):
        raise CorruptFileError(f"{len(data):,} bytes cannot hold {count:,} values")
    if not leaf.width:
        return _read(leaf, page, count, count, NO_ENTRIES, rules, limits.VALUE_BYTES)
    stored = data[: count * leaf.width]
    out = stored if leaf.is_decoded_in_place else buffers.empty(count * leaf.arrow_width)
    physical.from_physical(leaf, stored, out, rules)
    return Entries(count, out, NO_ENTRIES.offsets)


def read_values(
    leaf: Leaf,
    body: Pages,
    count: int,
    valid: Vector | None,
    dictionary: Entries,
    rules: TimeRules,
    encoded: bool,
    most_bytes: int,
) -> pa.Array:
    """The pages' `count` values, spread over the slots that `valid` flags.

    With `encoded`, they may come as a dictionary array. Strings of over `most_bytes` in all raise
    TooManyRowsError.
    """
    slots = count if valid is None else len(valid)
    if types.is_null(leaf.type):
        return from_buffers(leaf.type, slots, None)
    bits = None if valid is None else physical.bitmap(valid)
    if encoded and not body.encodings & ~_INDICES:
        indices = buffers.empty(4 * slots)
        _check(parquet_values.read_indices(body.data, body.words, dictionary.size, indices), body)
        if bits is not None:
            validity.spread(indices, 4, bits, slots)
        numbers = from_buffers(pa.int32(), slots, bits, indices)
        return pa.DictionaryArray.from_arrays(numbers, to_array(leaf, dictionary), safe=False)
    values = _read(leaf, body, count, slots, dictionary, rules, most_bytes)
    if bits is not None and (width := leaf.arrow_width):
        validity.spread(values.data, width, bits, slots)
    elif bits is not None:
        validity.spread_offsets(values.offsets, bits)
    return to_array(leaf, values, bits)


def to_array(leaf: Leaf, values: Entries, bits: Vector | None = None) -> pa.Array:
    if not leaf.arrow_width:
        return from_buffers(leaf.type, values.size, bits, values.offsets, values.data)
    data = physical.bitmap(values.data) if types.is_boolean(leaf.type) else values.data
    return from_buffers(leaf.type, values.size, bits, data)


def _check(bad: int, body: Pages) -> None:
    if bad >= 0:
        encoding = name_of(Encoding, records(body)["encoding"][bad])
        raise CorruptFileError(f"a page's {encoding} values are damaged or too few")


def _read(
    leaf: Leaf,
    body: Pages,
    count: int,
    slots: int,
    dictionary: Entries,
    rules: TimeRules,
    most_bytes: int,
) -> Entries:
    """The values at the front of buffers that have room for `slots`."""
    width = leaf.arrow_width
    if not width:
        strings = _read_strings(body, slots, dictionary, most_bytes)
        is_unchecked = body.encodings & ~_INDICES and types.is_string(leaf.type)
        if is_unchecked and utf8.first_invalid(strings.data, strings.offsets[: count + 1]) >= 0:
            raise CorruptFileError("a string is not valid UTF-8; declare the column as binary")
        return strings
    out = buffers.empty(slots * width)
    at = 0
    for part in body.by_encoding():
        target = out[at : at + part.values * width]
        at += len(target)
        if part.encodings & _INDICES:
            status = parquet_values.look_up(part.data, part.words, dictionary.data, width, target)
            _check(status, part)
        else:
            _read_fixed(leaf, part, target, rules, most_bytes)
    return Entries(slots, out, NO_ENTRIES.offsets)


def _read_fixed(leaf: Leaf, body: Pages, out: Vector, rules: TimeRules, most_bytes: int) -> None:
    in_place = leaf.is_decoded_in_place
    if leaf.physical == Type.BYTE_ARRAY or body.encodings & _DELTA_STRINGS:
        strings = _read_strings(body, body.values, NO_ENTRIES, most_bytes)
        if leaf.physical == Type.BYTE_ARRAY:
            return physical.decimals_from_strings(leaf, strings.data, strings.offsets, out)
        if (np.diff(strings.offsets) != leaf.width).any():
            raise CorruptFileError(f"a value is not {leaf.width} bytes long, as its type says")
        stored = strings.data
        if in_place:
            out[:] = stored
    else:
        stored = out if in_place else buffers.scratch("parquet.values", body.values * leaf.width)
        _check(parquet_values.read_fixed(body.data, body.words, leaf.width, stored), body)
    physical.from_physical(leaf, stored, out, rules)


def _read_strings(body: Pages, slots: int, dictionary: Entries, most_bytes: int) -> Entries:
    work = NO_ENTRIES.data
    if body.encodings & _DELTA_STRINGS:
        lengths = body.longest_reach()
        limits.check("the number of strings in one page", lengths, _DELTA_STRINGS_PER_PAGE)
        work = buffers.scratch("parquet.lengths", 8 * lengths)
    offsets = buffers.empty(slots + 1, np.int32)
    arguments = body.data, body.words, dictionary.data, dictionary.offsets, work, offsets
    size = parquet_strings.measure(*arguments)
    _check(-1 - size, body)
    if size > most_bytes:
        raise TooManyRowsError("the strings of one row take over 2 GiB, more than Arrow can hold")
    text = buffers.empty(size)
    size = parquet_strings.copy(*arguments, text)
    _check(-1 - size, body)
    return Entries(slots, text[:size], offsets)
