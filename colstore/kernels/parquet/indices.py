"""RLE_DICTIONARY values: a byte for the bit width, then indices in the RLE/bit-packed hybrid.

Each function returns False if the indices are damaged, too few, or beyond the dictionary.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import Source, Target, load64
from cython.cimports.colstore.kernels.common.views import take_values
from cython.cimports.colstore.kernels.parquet.indices import Indices
from cython.cimports.colstore.kernels.parquet.reading import State
from cython.cimports.colstore.kernels.parquet.shared import (
    BATCH,
    Batch,
    Runs,
    highest,
    next_run,
    open_runs,
    read_runs,
)
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy

IndicesPointer = cython.typedef(cython.pointer[Indices])
Numbers = cython.typedef(cython.pointer[uint32_t])
Entries = cython.struct(data=Source, count=uint64_t)

WIDEST = cython.declare(cython.const[cython.int], 32)


def open_indices(indices: IndicesPointer, state: State) -> cython.bint:
    """Start on the wanted values of the open page."""
    if state.values.at >= state.values.end or state.values.at[0] > WIDEST:
        return False
    runs = cython.address(indices.runs)
    open_runs(runs, state.values.at + 1, state.values.end, state.values.at[0])
    indices.wanted, indices.position = state.wanted, state.wanted.start
    indices.entries = state.dictionary.length if state.has_dictionary else 0
    return read_runs(runs, cython.NULL, state.wanted.start)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read_picked(indices: IndicesPointer, out: Numbers, count: int64_t) -> cython.bint:
    """Take each index straight from its place among the packed bits, and unpack no other."""
    runs = cython.address(indices.runs)
    picks = indices.wanted.picks
    width: int64_t = runs.width
    mask: uint64_t = (cython.cast(uint64_t, 1) << width) - 1
    i: int64_t = 0
    while True:
        if not next_run(runs):
            return False
        first: int64_t = indices.position - indices.wanted.base  # In the picks' own numbers.
        stop: int64_t = first + runs.left
        bits: Source = runs.packed
        if bits:
            first -= runs.used
            while i < count and picks[i] < stop:
                bit: int64_t = (picks[i] - first) * width
                out[i] = load64(bits + (bit >> 3)) >> (bit & 7) & mask
                i += 1
        else:
            value: uint32_t = runs.value
            while i < count and picks[i] < stop:
                out[i] = value
                i += 1
        if i == count:
            indices.wanted.picks += count
            return True
        indices.position += runs.left
        runs.left = 0


def read_indices(indices: IndicesPointer, out: Numbers, count: int64_t) -> cython.bint:
    """The next `count` that are wanted, with room for 7 more."""
    if indices.wanted.picks:
        is_sound = _read_picked(indices, out, count)
    else:
        is_sound = read_runs(cython.address(indices.runs), out, count)
    return is_sound and highest(out, count) < indices.entries


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_four(
    entries: Source, width: int64_t, a: uint64_t, b: uint64_t, c: uint64_t, d: uint64_t, out: Target
) -> cython.void:
    """Entries of up to 16 bytes. Loading all before storing any lets the stores be paired."""
    held = cython.declare(uint8_t[64])
    memcpy(held, entries + a * width, width)
    memcpy(held + 16, entries + b * width, width)
    memcpy(held + 32, entries + c * width, width)
    memcpy(held + 48, entries + d * width, width)
    memcpy(out, held, width)
    memcpy(out + width, held + 16, width)
    memcpy(out + 2 * width, held + 32, width)
    memcpy(out + 3 * width, held + 48, width)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _look_up_groups(
    runs: cython.pointer[Runs], groups: int64_t, entries: Entries, width: int64_t, out: Target
) -> cython.bint:
    """Look up groups of eight indices of a run, of up to 16 bits, as they are unpacked."""
    step: cython.int = runs.width
    bits: Source = runs.packed + (runs.used >> 3) * step
    mask: uint64_t = (cython.cast(uint64_t, 1) << step) - 1
    half: int64_t
    if not runs.packed:
        index: uint64_t = runs.value
        if index >= entries.count:
            return False
        for half in range(2 * groups):
            _put_four(entries.data, width, index, index, index, index, out + 4 * half * width)
        return True
    for _ in range(groups):
        for half in range(2):
            word: uint64_t = load64(bits + half * (step >> 1)) >> (half * 4 * (step & 1))
            a: uint64_t = word & mask
            b: uint64_t = word >> step & mask
            c: uint64_t = word >> 2 * step & mask
            d: uint64_t = word >> 3 * step & mask
            if a >= entries.count or b >= entries.count or c >= entries.count or d >= entries.count:
                return False
            _put_four(entries.data, width, a, b, c, d, out)
            out += 4 * width
        bits += step
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _look_up_run(
    runs: cython.pointer[Runs], left: int64_t, entries: Entries, width: int64_t, out: Target
) -> int64_t:
    """Look up what whole groups can of the current run. Returns how many values that is, or -1."""
    some: int64_t = min(left, runs.left)
    if runs.packed and (runs.width > 16 or runs.used & 7):
        return 0
    groups: int64_t = some >> 3
    if runs.packed or some + 8 > left:
        some = 8 * groups
    else:  # A repeated value may be written too often, since others follow it.
        groups += 1
    if width == 8:
        is_sound = _look_up_groups(runs, groups, entries, 8, out)
    elif width == 4:
        is_sound = _look_up_groups(runs, groups, entries, 4, out)
    elif width == 16:
        is_sound = _look_up_groups(runs, groups, entries, 16, out)
    else:
        return 0
    runs.left -= some
    runs.used += some
    return some if is_sound else -1


def look_up(state: State, out: Target) -> cython.bint:
    """The fixed-width entries that the page's wanted indices name."""
    batch = cython.declare(Batch)
    indices = cython.declare(Indices)
    if not open_indices(cython.address(indices), state):
        return False
    runs = cython.address(indices.runs)
    entries: Entries = Entries(state.dictionary.data.data, indices.entries)
    width: int64_t = state.leaf.arrow_width
    left: int64_t = state.wanted.count
    while left:
        some: int64_t = 0
        if not state.wanted.picks:
            some = _look_up_run(runs, left, entries, width, out) if next_run(runs) else -1
        if some < 0:
            return False
        if not some:
            some = min(left, BATCH - (runs.used & 7))
            if not read_indices(cython.address(indices), batch, some):
                return False
            take_values(entries.data, width, batch, some, out)
        out += some * width
        left -= some
    return True
