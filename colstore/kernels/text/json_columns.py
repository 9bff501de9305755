"""Shreds a JSON tape into columns, one level at a time.

A column is a vector of tokens, with -1 for a value that is absent.
"""

import enum

import cython
from cython.cimports.colstore.kernels.common.utf8 import store_character
from cython.cimports.colstore.kernels.text.characters import BACKSLASH, QUOTE
from cython.cimports.colstore.kernels.text.digits import find_byte, look_ahead
from cython.cimports.colstore.kernels.text.json_tokens import (
    ARRAY,
    BOOLEAN,
    HIGH_SURROGATE,
    KIND_BITS,
    KIND_MASK,
    LOW_SURROGATE,
    NULL_VALUE,
    NUMBER,
    OBJECT,
    STRING,
    Token,
    read_hex,
)
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t
from cython.cimports.libc.string import memcpy

Kinds = enum.IntFlag(
    "Kinds",
    {
        "BOOLEAN": 1 << BOOLEAN,
        "NUMBER": 1 << NUMBER,
        "STRING": 1 << STRING,
        "ARRAY": 1 << ARRAY,
        "OBJECT": 1 << OBJECT,
    },
)


@cython.cfunc
def _tokens(tape: cython.const[int32_t][::1]) -> cython.pointer[Token]:
    return cython.cast(cython.pointer[Token], cython.address(tape[0]))


def gather(
    tape: cython.const[int32_t][::1],
    column: cython.const[int32_t][::1],
    starts: int32_t[::1],
    stops: int32_t[::1],
    kinds: uint8_t[::1],
) -> int:
    """Each value's text as a field, and its bit of `Kinds`. Returns the set of those.

    A null is a missing field, and has no bit.
    """
    tokens = _tokens(tape)
    seen: cython.int = 0
    kind: cython.int
    i: int64_t
    with cython.nogil:
        for i in range(column.shape[0]):
            kind = NULL_VALUE if column[i] < 0 else tokens[column[i]].tag & KIND_MASK
            if kind == NULL_VALUE:
                starts[i], stops[i], kinds[i] = 0, 0, 0
            else:
                starts[i], stops[i] = tokens[column[i]].start, tokens[column[i]].end + 1
                kinds[i] = 1 << kind
                seen |= 1 << kind
    return seen


def count_items(
    tape: cython.const[int32_t][::1], parents: cython.const[int32_t][::1], offsets: int32_t[::1]
) -> None:
    """The list offsets of some arrays' items, or of some objects' members."""
    tokens = _tokens(tape)
    count: int32_t = 0
    item: int32_t
    i: int64_t
    with cython.nogil:
        offsets[0] = 0
        for i in range(parents.shape[0]):
            item = parents[i] + 1
            while item > 0 and item < tokens[parents[i]].next:
                item, count = tokens[item].next, count + 1
            offsets[i + 1] = count


def list_items(
    tape: cython.const[int32_t][::1],
    parents: cython.const[int32_t][::1],
    items: int32_t[::1],
    keys: int32_t[::1],
) -> None:
    """The items that `count_items` counted, and their keys if they are members."""
    tokens = _tokens(tape)
    count: int64_t = 0
    item: int32_t
    i: int64_t
    with cython.nogil:
        for i in range(parents.shape[0]):
            item = parents[i] + 1
            while item > 0 and item < tokens[parents[i]].next:
                items[count], keys[count] = item, tokens[item].tag >> KIND_BITS
                item, count = tokens[item].next, count + 1


def count_members(
    tape: cython.const[int32_t][::1],
    parents: cython.const[int32_t][::1],
    counts: int32_t[::1],
    order: int32_t[::1],
) -> int:
    """Add each key's members to `counts`. Returns how many keys `order` lists, as they were met."""
    tokens = _tokens(tape)
    distinct: int64_t = 0
    item: int32_t
    key: int32_t
    i: int64_t
    with cython.nogil:
        for i in range(parents.shape[0]):
            item = parents[i] + 1
            while item > 0 and item < tokens[parents[i]].next:
                key = tokens[item].tag >> KIND_BITS
                if counts[key] == 0:
                    order[distinct], distinct = key, distinct + 1
                counts[key] += 1
                item = tokens[item].next
    return distinct


def group_members(
    tape: cython.const[int32_t][::1],
    parents: cython.const[int32_t][::1],
    starts: cython.const[int32_t][::1],
    filled: int32_t[::1],
    members: int32_t[::1],
    rows: int32_t[::1],
) -> int:
    """A counting sort by key: each key's members, and their objects' rows, go from `starts[key]`.

    `filled` is a copy of `starts`. Returns a member whose key its object has had already, or -1.
    """
    tokens = _tokens(tape)
    repeated: int32_t = -1
    item: int32_t
    key: int32_t
    at: int32_t
    i: int64_t
    with cython.nogil:
        for i in range(parents.shape[0]):
            item = parents[i] + 1
            while item > 0 and item < tokens[parents[i]].next:
                key = tokens[item].tag >> KIND_BITS
                at = filled[key]
                if at > starts[key] and rows[at - 1] == i and repeated < 0:
                    repeated = item
                members[at], rows[at], filled[key] = item, i, at + 1
                item = tokens[item].next
    return repeated


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _unescape(text: cython.p_const_uchar, length: int64_t, out: cython.p_uchar) -> cython.p_uchar:
    """Copy the inside of a string that the tokenizer has checked."""
    letters: cython.p_const_uchar = b"bfnrt"
    controls: cython.p_const_uchar = b"\b\f\n\r\t"
    at: int64_t = 0
    found: int64_t
    code: cython.int
    while True:
        found = find_byte(text, at, length, BACKSLASH)
        memcpy(out, text + at, found - at)
        out, at = out + (found - at), found + 2
        if found == length:
            return out
        if text[at - 1] == ord("u"):
            code, at = read_hex(text + at), at + 4
            if code & ~0x3FF == HIGH_SURROGATE:
                code = 0x10000 + ((code - HIGH_SURROGATE) << 10)
                code, at = code + read_hex(text + at + 2) - LOW_SURROGATE, at + 6
            out = store_character(out, code)
        else:
            found = find_byte(letters, 0, 5, text[at - 1])
            out[0] = controls[found] if found < 5 else text[at - 1]
            out += 1


def copy_strings(
    data: cython.const[uint8_t][::1],
    starts: cython.const[int32_t][::1],
    stops: cython.const[int32_t][::1],
    has_escapes: cython.bint,
    out: uint8_t[::1],
    offsets: int32_t[::1],
) -> None:
    """Each string's value, and the JSON text of anything else. `out` needs 32 bytes to spare."""
    base = cython.address(data[0])
    first = cython.address(out[0])
    end: cython.p_uchar = first
    count: int64_t = starts.shape[0]
    is_string: cython.bint
    length: int64_t
    i: int64_t
    with cython.nogil:
        offsets[0] = 0
        for i in range(count):
            look_ahead(base, cython.address(starts[0]), i, count)
            length = max(stops[i] - starts[i] - 1, 0)
            is_string = length > 0 and base[starts[i]] == QUOTE
            text, length = base + starts[i] + is_string, length - 2 * is_string
            if is_string and has_escapes:
                end = _unescape(text, length, end)
            elif length <= 32:
                memcpy(end, text, 32)
                end += length
            else:
                memcpy(end, text, length)
                end += length
            offsets[i + 1] = end - first
