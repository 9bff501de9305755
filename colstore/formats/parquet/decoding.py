"""A leaf's values, decoded from pages whose levels have been read, into one Arrow array."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from colstore import buffers, limits
from colstore.buffers import Vector
from colstore.errors import CorruptFileError, UnsupportedError
from colstore.formats.dense import array_of
from colstore.formats.parquet import physical
from colstore.formats.parquet.pages import words
from colstore.formats.parquet.pieces import TooManyRowsError
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import PAGE, Encoding, Type, name_of
from colstore.formats.parquet.times import TimeRules
from colstore.kernels import parquet_strings, parquet_values, utf8, validity


def mask_of(*encodings: int) -> int:
    return sum(1 << encoding for encoding in encodings)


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


class Body(NamedTuple):
    """Decompressed pages."""

    data: Vector
    pages: Vector
    encodings: int
    """A bit for each encoding that they may use."""
    most_bytes: int = limits.VALUE_BYTES
    """What their strings may take before fewer rows are asked for."""


NO_ENTRIES = Entries(0, buffers.empty(0), np.zeros(1, np.int32))


def check_encodings(leaf: Leaf, encodings: int) -> None:
    if unknown := encodings & ~(_BESIDE_PLAIN[leaf.physical] | _INDICES | 1 << Encoding.PLAIN):
        name = name_of(Encoding, unknown.bit_length() - 1)
        raise UnsupportedError(f"colstore cannot read {leaf.physical.name} in the encoding {name}")


def read_plain(leaf: Leaf, data: Vector, count: int, rules: TimeRules) -> Entries:
    """Padded PLAIN values: a dictionary page, or the bounds from statistics."""
    least_bits = 1 if leaf.physical == Type.BOOLEAN else 8 * (leaf.width or 4)
    if count * least_bits > 8 * len(data):
        raise CorruptFileError(f"{len(data):,} bytes cannot hold {count:,} values")
    if leaf.width:
        out = buffers.empty(count * leaf.arrow_width)
        stored = data[: count * leaf.width]
        if physical.same_layout(leaf):
            out[:] = stored
        physical.from_physical(leaf, stored, out, rules)
        return Entries(count, out, NO_ENTRIES.offsets)
    page = np.zeros(1, PAGE.dtype)
    page["stop"], page["take"] = len(data), count
    return _read(leaf, Body(data, page, 1 << Encoding.PLAIN), count, count, NO_ENTRIES, rules)


def read_values(
    leaf: Leaf,
    body: Body,
    count: int,
    valid: Vector | None,
    dictionary: Entries,
    rules: TimeRules,
    encoded: bool,
) -> pa.Array:
    """The pages' `count` values, spread over the slots that `valid` flags.

    With `encoded`, they may come as a dictionary array.
    """
    slots = count if valid is None else len(valid)
    if types.is_null(leaf.type):
        return array_of(leaf.type, slots, None)
    bits = None if valid is None else physical.bitmap(valid)
    if encoded and not body.encodings & ~_INDICES:
        indices = buffers.empty(4 * slots)
        status = parquet_values.read_indices(body.data, words(body.pages), dictionary.size, indices)
        _check(status, body.pages)
        if bits is not None:
            validity.spread(indices, 4, bits, slots)
        numbers = array_of(pa.int32(), slots, bits, indices)
        return pa.DictionaryArray.from_arrays(numbers, to_array(leaf, dictionary), safe=False)
    values = _read(leaf, body, count, slots, dictionary, rules)
    if bits is not None and (width := leaf.arrow_width):
        validity.spread(values.data, width, bits, slots)
    elif bits is not None:
        validity.spread_offsets(values.offsets, bits)
    return to_array(leaf, values, bits)


def to_array(leaf: Leaf, values: Entries, bits: Vector | None = None) -> pa.Array:
    if not leaf.arrow_width:
        return array_of(leaf.type, values.size, bits, values.offsets, values.data)
    data = physical.bitmap(values.data) if types.is_boolean(leaf.type) else values.data
    return array_of(leaf.type, values.size, bits, data)


def _check(bad: int, pages: Vector) -> None:
    if bad >= 0:
        page = pages[bad]
        encoding = name_of(Encoding, page["encoding"])
        raise CorruptFileError(f"a page's {encoding} values are damaged or too few")


def _read(
    leaf: Leaf, body: Body, count: int, slots: int, dictionary: Entries, rules: TimeRules
) -> Entries:
    """The values at the front of buffers that have room for `slots`."""
    width = leaf.arrow_width
    if not width:
        strings = _read_strings(body, slots, dictionary)
        is_unchecked = body.encodings & ~_INDICES and types.is_string(leaf.type)
        if is_unchecked and utf8.first_invalid(strings.data, strings.offsets[: count + 1]) >= 0:
            raise CorruptFileError("a string is not valid UTF-8")
        return strings
    out = buffers.empty(slots * width)
    at = 0
    for part, taken in _by_encoding(body, count):
        target = out[at : at + taken * width]
        at += taken * width
        if part.encodings & _INDICES:
            status = parquet_values.look_up(
                part.data, words(part.pages), dictionary.data, width, target
            )
            _check(status, part.pages)
        else:
            _read_fixed(leaf, part, taken, target, rules)
    return Entries(slots, out, NO_ENTRIES.offsets)


def _by_encoding(body: Body, count: int) -> Iterator[tuple[Body, int]]:
    """Runs of pages with one encoding, and the number of values in each."""
    if body.encodings.bit_count() == 1:
        yield body, count
        return
    encodings = body.pages["encoding"]
    for start, stop in pairwise(np.flatnonzero(np.diff(encodings, prepend=-1, append=-1))):
        pages = body.pages[start:stop]
        yield (
            body._replace(pages=pages, encodings=1 << int(encodings[start])),
            int(pages["take"].sum()),
        )


def _read_fixed(leaf: Leaf, body: Body, count: int, out: Vector, rules: TimeRules) -> None:
    in_place = physical.same_layout(leaf)
    if leaf.physical == Type.BYTE_ARRAY or body.encodings & _DELTA_STRINGS:
        strings = _read_strings(body, count, NO_ENTRIES)
        if leaf.physical == Type.BYTE_ARRAY:
            return physical.decimals_from_strings(leaf, strings.data, strings.offsets, out)
        if (np.diff(strings.offsets) != leaf.width).any():
            raise CorruptFileError(f"a value is not {leaf.width} bytes long, as its type says")
        stored = strings.data
        if in_place:
            out[:] = stored
    else:
        stored = out if in_place else buffers.scratch("parquet.values", count * leaf.width)
        status = parquet_values.read_fixed(body.data, words(body.pages), leaf.width, stored)
        _check(status, body.pages)
    physical.from_physical(leaf, stored, out, rules)


def _read_strings(body: Body, slots: int, dictionary: Entries) -> Entries:
    lengths = 0
    if body.encodings & _DELTA_STRINGS:
        lengths = int((body.pages["skip"] + body.pages["take"]).max(initial=0))
        limits.check("the number of strings in one page", lengths, _DELTA_STRINGS_PER_PAGE)
    offsets = buffers.empty(slots + 1, np.int32)
    work = buffers.scratch("parquet.lengths", 8 * lengths)
    arguments = body.data, words(body.pages), dictionary.data, dictionary.offsets, work, offsets
    size = parquet_strings.measure(*arguments)
    _check(-1 - size, body.pages)
    if size > body.most_bytes:
        raise TooManyRowsError("the strings of one row take over 2 GiB, more than Arrow can hold")
    text = buffers.empty(size)
    size = parquet_strings.copy(*arguments, text)
    _check(-1 - size, body.pages)
    return Entries(slots, text[:size], offsets)
