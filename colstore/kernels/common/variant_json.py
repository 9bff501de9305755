"""VARIANT values (variant_layout.pxd) as JSON text."""

import cython
from cython.cimports.colstore.kernels.common.growing import (
    Buffer,
    append,
    bytes_of,
    extend,
    release,
)
from cython.cimports.colstore.kernels.common.utf8 import find_invalid, load_character
from cython.cimports.colstore.kernels.common.variant_layout import (
    BINARY_ID,
    FALSE_ID,
    INT8_ID,
    INT64_ID,
    OBJECT,
    PRIMITIVE,
    SHORT_STRING,
    STRING_ID,
    Bytes,
    Listing,
    id_of,
    load_unsigned,
    name_of,
    offset_of,
    open_container,
    open_names,
)
from cython.cimports.libc.stdint import INT32_MAX, int32_t, int64_t, uint8_t
from cython.cimports.libc.stdio import snprintf

from colstore.errors import CorruptFileError, LimitError, UnsupportedError

DEEPEST = cython.declare(cython.const[cython.int], 1000)

# By a primitive type's id: the bytes of its value, or of its length.
_SIZES = cython.declare(
    bytes, bytes([0, 0, 0, 1, 2, 4, 8, 8, 5, 9, 17, 4, 8, 8, 4, 4, 4, 8, 8, 8, 16])
)
_CONSTANTS = cython.declare(tuple, (b"null", b"true", b"false"))


@cython.cfunc
def _require(is_sound: cython.bint) -> cython.int:
    if not is_sound:
        raise CorruptFileError("a VARIANT value is damaged")
    return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _needs_escape(code: int32_t) -> cython.bint:
    """What JSON must escape, and what else a terminal acts on, as in `render.json_lines`."""
    is_control: cython.bint = code < 0x20 or 0x7F <= code < 0xA0
    return is_control or 0x2028 <= code < 0x202F or 0x2066 <= code < 0x206A


@cython.final
@cython.cclass
class _Writer:
    text: Buffer
    names: Listing
    # Of the current value's bytes. Offsets could name some twice, and so double the text each time.
    unread: int64_t
    spell: object

    def __dealloc__(self):
        release(cython.address(self.text))

    @cython.cfunc
    def put(self, character: uint8_t) -> cython.int:
        extend(cython.address(self.text), 1)[0] = character
        return 0

    @cython.cfunc
    def put_bytes(self, text: bytes) -> cython.int:
        return append(cython.address(self.text), cython.cast(cython.p_char, text), len(text))

    @cython.cfunc
    def put_string(self, string: Bytes) -> cython.int:
        ends = cython.declare(int32_t[2], [0, string.size])
        _require(string.size >= 0 and find_invalid(string.data, ends, 1) < 0)
        self.put(ord('"'))
        at: int64_t = 0
        while at < string.size:
            start = string.data + at
            length: int64_t = 1 + (start[0] >= 0xC0) + (start[0] >= 0xE0) + (start[0] >= 0xF0)
            code: int32_t = load_character(start, length)
            if code == ord('"') or code == ord("\\") or code == ord("\n") or code == ord("\t"):
                self.put(ord("\\"))
                self.put(ord("n") if code == ord("\n") else ord("t") if code == ord("\t") else code)
            elif _needs_escape(code):
                out = cython.cast(cython.p_char, extend(cython.address(self.text), 6))
                snprintf(out, 7, "\\u%04x", code & 0xFFFF)
            else:
                append(cython.address(self.text), start, length)
            at += length
        return self.put(ord('"'))

    @cython.cfunc
    def put_integer(self, data: Bytes) -> cython.int:
        digits = cython.declare(cython.char[24])
        unused: cython.int = 64 - 8 * data.size
        number: cython.longlong = load_unsigned(data.data, data.size) << unused >> unused
        return append(cython.address(self.text), digits, snprintf(digits, 24, "%lld", number))

    @cython.cfunc
    def put_scalar(self, value: Bytes) -> cython.int:
        kind: cython.int = value.data[0] >> 2
        data: Bytes = Bytes(value.data + 1, kind)
        if value.data[0] & 3 == SHORT_STRING:
            kind = STRING_ID
        elif kind >= len(_SIZES):
            raise UnsupportedError(
                f"a VARIANT has a value of type {kind}, which is newer than colstore"
            )
        else:
            data.size = _SIZES[kind]
            if (kind == STRING_ID or kind == BINARY_ID) and value.size > 4:
                data = Bytes(value.data + 5, load_unsigned(value.data + 1, 4))
        size: int64_t = data.data - value.data + data.size
        self.unread -= size
        _require(size <= value.size and self.unread >= 0)
        if kind == STRING_ID:
            return self.put_string(data)
        if INT8_ID <= kind <= INT64_ID:
            return self.put_integer(data)
        if kind <= FALSE_ID:
            return self.put_bytes(_CONSTANTS[kind])
        stored: bytes = cython.cast(cython.p_char, data.data)[: data.size]
        return self.put_bytes(self.spell(kind, stored).encode())

    @cython.cfunc
    def put_value(self, value: Bytes, depth: cython.int) -> cython.int:
        """`value` starts with the value, and may run on."""
        _require(value.size > 0)
        if depth > DEEPEST or self.text.size > INT32_MAX:
            raise LimitError(
                f"a VARIANT is over {DEEPEST:,} levels deep, or its JSON over 2 GiB long"
            )
        basic: cython.int = value.data[0] & 3
        if basic == PRIMITIVE or basic == SHORT_STRING:
            return self.put_scalar(value)
        members: Listing = open_container(value)
        self.unread -= members.items.data - value.data
        _require(members.count >= 0 and self.unread >= 0)
        self.put(ord("{") if basic == OBJECT else ord("["))
        i: int64_t
        for i in range(members.count):
            if i:
                self.put(ord(","))
            if basic == OBJECT:
                number: int64_t = id_of(cython.address(members), i)
                self.put_string(name_of(cython.address(self.names), number))
                self.put(ord(":"))
            offset: int64_t = min(offset_of(cython.address(members), i), members.items.size)
            self.put_value(
                Bytes(members.items.data + offset, members.items.size - offset), depth + 1
            )
        return self.put(ord("}") if basic == OBJECT else ord("]"))


def to_json(
    metadata: cython.const[uint8_t][::1],
    metadata_offsets: cython.const[int32_t][::1],
    values: cython.const[uint8_t][::1],
    value_offsets: cython.const[int32_t][::1],
    is_wanted: cython.const[uint8_t][::1],
    spell,
    out_offsets: int64_t[::1],
) -> bytes:
    """The wanted rows' text, one after another. A row whose value is empty is `null`.

    `spell` gives the JSON of any other primitive than null, a boolean, an integer or a string, from
    its type's id and its bytes.
    """
    writer: _Writer = _Writer()
    writer.spell = spell
    out_offsets[0] = 0
    row: int64_t
    for row in range(is_wanted.shape[0]):
        start: int64_t = value_offsets[row]
        value: Bytes = Bytes(cython.address(values[start]), value_offsets[row + 1] - start)
        start = metadata_offsets[row]
        names: Bytes = Bytes(cython.address(metadata[start]), metadata_offsets[row + 1] - start)
        if is_wanted[row] and value.size:
            writer.names, writer.unread = open_names(names), value.size
            writer.put_value(value, 0)
        elif is_wanted[row]:
            writer.put_bytes(_CONSTANTS[0])
        out_offsets[row + 1] = writer.text.size
    return bytes_of(cython.address(writer.text))
