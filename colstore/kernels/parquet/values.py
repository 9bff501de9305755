"""The wanted values of a page, in any encoding, appended densely to an array.

    PLAIN             = values one after another; booleans a bit each, the first lowest
    RLE               = length (4 bytes), booleans in the RLE/bit-packed hybrid
    BYTE_STREAM_SPLIT = the first byte of every value, then the second of every value, and so on

The others are in shared.pxd (DELTA_BINARY_PACKED), indices.py, strings.py and alp.py.
"""

import cython
from cython.cimports.colstore.kernels.common.array_builder import Builder, Layout, start_array
from cython.cimports.colstore.kernels.common.growing import extend, reuse
from cython.cimports.colstore.kernels.common.machine import Source, Target, load32
from cython.cimports.colstore.kernels.common.utf8 import find_invalid
from cython.cimports.colstore.kernels.common.varints import Cursor
from cython.cimports.colstore.kernels.common.views import take_values
from cython.cimports.colstore.kernels.parquet.alp import read_alp
from cython.cimports.colstore.kernels.parquet.conversions import convert, convert_strings
from cython.cimports.colstore.kernels.parquet.indices import (
    Indices,
    look_up,
    open_indices,
    read_indices,
)
from cython.cimports.colstore.kernels.parquet.level_runs import read_levels
from cython.cimports.colstore.kernels.parquet.pages import require_values
from cython.cimports.colstore.kernels.parquet.plan import Conversion
from cython.cimports.colstore.kernels.parquet.reading import Selection, State
from cython.cimports.colstore.kernels.parquet.shared import (
    ALP,
    BYTE_STREAM_SPLIT,
    DELTA_BINARY_PACKED,
    DELTA_BYTE_ARRAY,
    DELTA_LENGTH_BYTE_ARRAY,
    PLAIN,
    Runs,
    is_dictionary,
    open_runs,
    read_deltas,
    read_runs,
)
from cython.cimports.colstore.kernels.parquet.strings import look_up_strings, read_strings
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t

from colstore.errors import CorruptFileError

Numbers = cython.typedef(cython.pointer[uint32_t])
Offsets = cython.typedef(cython.pointer[int32_t])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _join_streams(
    data: Source, stride: int64_t, width: int64_t, out: Target, count: int64_t
) -> cython.void:
    """Inlined with a constant width, this becomes interleaving vector stores."""
    i: int64_t
    j: int64_t
    for i in range(count):
        for j in range(width):
            out[i * width + j] = data[j * stride + i]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read_split(
    page: Cursor, width: int64_t, start: int64_t, count: int64_t, out: Target
) -> cython.bint:
    stride: int64_t = (page.end - page.at) // width
    if start + count > stride or stride * width != page.end - page.at:
        return False
    if width == 4:
        _join_streams(page.at + start, stride, 4, out, count)
    elif width == 8:
        _join_streams(page.at + start, stride, 8, out, count)
    else:
        _join_streams(page.at + start, stride, width, out, count)
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read_booleans(
    page: Cursor, encoding: int64_t, start: int64_t, count: int64_t, out: Target
) -> cython.bint:
    """A byte for each."""
    runs = cython.declare(Runs)
    size: int64_t = page.end - page.at
    if encoding == PLAIN:
        open_runs(cython.address(runs), page.at, page.at, 1)
        runs.packed, runs.left, runs.used = page.at, 8 * size, 0
    elif load32(page.at) <= size - 4:
        open_runs(cython.address(runs), page.at + 4, page.at + 4 + load32(page.at), 1)
    else:
        return False
    is_sound: cython.bint = read_runs(cython.address(runs), cython.NULL, start)
    return is_sound and read_levels(cython.address(runs), 1, out, count)


@cython.cfunc
@cython.nogil
def _read_range(state: State, width: int64_t, out: Target) -> cython.int:
    """Decode all values from the first wanted to the last, in an encoding with no random access."""
    page: Cursor = state.values
    encoding: int64_t = state.header.encoding
    start: int64_t = state.wanted.start
    count: int64_t = state.wanted.stop - start
    if encoding == DELTA_BINARY_PACKED:
        is_sound = read_deltas(cython.address(page), start, count, out, width)
    elif encoding == ALP:
        is_sound = read_alp(page, width, start, count, out)
    elif encoding == BYTE_STREAM_SPLIT:
        is_sound = _read_split(page, width, start, count, out)
    else:
        is_sound = _read_booleans(page, encoding, start, count, out)
    return require_values(state, is_sound)


@cython.cfunc
@cython.nogil
def _read_fixed(state: State, out: Target) -> cython.int:
    """Values are moved at most once on their way to `convert`, and not at all if they are PLAIN."""
    leaf = state.leaf
    wanted: Selection = state.wanted
    width: int64_t = max(leaf.width, 1)
    is_plain: cython.bint = state.header.encoding == PLAIN and leaf.layout != Layout.BOOLEANS
    first: Source = state.values.at + wanted.start * width
    if is_plain:
        require_values(state, wanted.stop <= (state.values.end - state.values.at) // width)
        if not wanted.picks:
            return convert(leaf, first, wanted.count, out)
    stored: Target = out
    if leaf.conversion != Conversion.AS_STORED:
        stored = reuse(cython.address(state.physical), wanted.count * width)
    if not wanted.picks:
        _read_range(state, width, stored)
        return convert(leaf, stored, wanted.count, out)
    if not is_plain:
        unpicked: Target = reuse(
            cython.address(state.unpicked), (wanted.stop - wanted.start) * width
        )
        _read_range(state, width, unpicked)
        first = unpicked
    origin: Source = first - wanted.picks[0] * width
    take_values(origin, width, cython.cast(Numbers, wanted.picks), wanted.count, stored)
    return convert(leaf, stored, wanted.count, out)


@cython.cfunc
@cython.nogil
def _read_through_strings(state: State, out: Target) -> cython.int:
    """Values of fixed width that are stored as byte arrays."""
    strings: Builder = cython.address(state.strings)
    start_array(strings, Layout.STRINGS, 0, 0, state.body.arena)
    require_values(state, read_strings(state, strings))
    offsets: Offsets = cython.cast(Offsets, strings.offsets.data)
    return convert_strings(state.leaf, strings.data.data, offsets, state.wanted.count, out)


@cython.cfunc
@cython.nogil
def _read_text(state: State, out: Builder) -> cython.int:
    """Strings, of which those from a dictionary have been checked already."""
    if is_dictionary(state.header.encoding):
        return require_values(state, look_up_strings(state, out))
    require_values(state, read_strings(state, out))
    count: int64_t = state.wanted.count
    offsets: Offsets = cython.cast(Offsets, out.offsets.data + out.offsets.size) - count - 1
    if state.leaf.is_text and find_invalid(out.data.data, offsets, count) >= 0:
        raise CorruptFileError("a string is not valid UTF-8; declare the column as binary")
    return 0


@cython.cfunc
@cython.nogil
def _read_indices(state: State, out: Builder) -> cython.int:
    """This chunk's entries will follow those that the array's dictionary has so far."""
    indices = cython.declare(Indices)
    count: int64_t = state.wanted.count
    numbers: Numbers = cython.cast(Numbers, extend(cython.address(out.data), 4 * count))
    require_values(state, open_indices(cython.address(indices), state))
    require_values(state, read_indices(cython.address(indices), numbers, count))
    earlier: uint32_t = out.dictionary.length
    i: int64_t
    for i in range(count if earlier else 0):
        numbers[i] += earlier
    return 0


def read_values(state: State, out: Builder) -> cython.int:
    """Append `state.wanted` of `state.values`, whose encoding suits the leaf's type."""
    leaf = state.leaf
    encoding: int64_t = state.header.encoding
    if out.dictionary:
        return _read_indices(state, out)
    if not leaf.arrow_width:
        return _read_text(state, out)
    room: Target = extend(cython.address(out.data), state.wanted.count * leaf.arrow_width)
    if is_dictionary(encoding):
        return require_values(state, look_up(state, room))
    is_byte_array: cython.bint = not leaf.width and leaf.layout != Layout.BOOLEANS
    if is_byte_array or encoding == DELTA_BYTE_ARRAY or encoding == DELTA_LENGTH_BYTE_ARRAY:
        return _read_through_strings(state, room)
    return _read_fixed(state, room)
