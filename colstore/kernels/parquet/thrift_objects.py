"""Thrift compact values to and from Python objects, by the tables of formats.parquet.thrift.

A kind is a wire type, a one-element tuple for a list, or a Struct. Decoding raises ValueError.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import unzigzag, zigzag
from cython.cimports.colstore.kernels.common.varints import Cursor, read_varint
from cython.cimports.colstore.kernels.parquet.thrift import (
    BINARY,
    BYTE,
    FALSE,
    I16,
    I64,
    LIST,
    STRUCT,
    TRUE,
    skip_field,
)
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t


class Unrecognized(dict):
    """A union with no known member. It is empty, and is written back as the bytes that it was."""

    def __init__(self, encoded):
        self.encoded = encoded


@cython.cfunc
def _wire_type(kind) -> cython.int:
    return kind if type(kind) is int else LIST if isinstance(kind, tuple) else STRUCT


@cython.cfunc
@cython.exceptval(check=False)
def _matches(found: cython.int, wanted: cython.int) -> cython.bint:
    if wanted == TRUE:
        return found == TRUE or found == FALSE
    return found == wanted or (I16 <= found <= I64 and I16 <= wanted <= I64)


@cython.final
@cython.cclass
class Decoder:
    """Reads from `at` on."""

    held: cython.const[uint8_t][::1]
    cursor: Cursor

    def __init__(self, data, at: int64_t):
        self.held = data
        if not 0 <= at <= self.held.shape[0]:
            raise ValueError("a value is missing or damaged")
        self.cursor.at = cython.address(self.held[0]) + at
        self.cursor.end = cython.address(self.held[0]) + self.held.shape[0]

    @property
    def at(self) -> int:
        return self.cursor.at - cython.address(self.held[0])

    @cython.cfunc
    def _byte(self) -> cython.int:
        if self.cursor.at >= self.cursor.end:
            raise ValueError("it ends in the middle of a value")
        self.cursor.at += 1
        return (self.cursor.at - 1)[0]

    @cython.cfunc
    def _varint(self) -> uint64_t:
        value: uint64_t = 0
        if not read_varint(cython.address(self.cursor), cython.address(value)):
            raise ValueError("an integer does not end")
        return value

    @cython.cfunc
    def _size(self, claimed: uint64_t) -> int64_t:
        if claimed > cython.cast(uint64_t, self.cursor.end - self.cursor.at):
            raise ValueError(f"it claims {claimed} items, more than it holds")
        return claimed

    @cython.cfunc
    def _list_size(self, wire: cython.int) -> int64_t:
        header: cython.int = self._byte()
        count: int64_t = self._size(self._varint() if header >> 4 == 15 else header >> 4)
        if count and not _matches(header & 15, wire):
            raise ValueError("a list has elements of the wrong type")
        return count

    @cython.ccall
    def value(self, kind):
        wire: cython.int = _wire_type(kind)
        if wire == STRUCT:
            start = self.cursor.at
            fields: dict = self._struct(kind)
            if fields or not kind.is_open or self.cursor.at == start + 1:
                return fields
            return Unrecognized(cython.cast(cython.p_char, start)[: self.cursor.at - start])
        if wire == LIST:
            element = kind[0]
            return [self.value(element) for _ in range(self._list_size(_wire_type(element)))]
        if wire == BINARY:
            length: int64_t = self._size(self._varint())
            self.cursor.at += length
            return cython.cast(cython.p_char, self.cursor.at - length)[:length]
        if wire == TRUE:
            return self._byte() == TRUE
        return self._byte() if wire == BYTE else unzigzag(self._varint())

    @cython.cfunc
    def _struct(self, struct) -> dict:
        fields: dict = {}
        by_id: dict = struct.by_id
        field: int64_t = 0
        header: cython.int = self._byte()
        while header:
            wire: cython.int = header & 15
            field = field + (header >> 4) if header >> 4 else unzigzag(self._varint())
            known: tuple = by_id.get(field, ())
            if known and known[2] == BYTE and 4 <= wire <= 6:  # As fastparquet rewrites an i8.
                fields[known[0]] = unzigzag(self._varint())
            elif not known or not _matches(wire, known[2]):
                if not skip_field(cython.address(self.cursor), wire, 0):
                    raise ValueError("a value is missing or damaged")
            elif wire <= FALSE:
                fields[known[0]] = wire == TRUE
            else:
                fields[known[0]] = self.value(known[1])
            header = self._byte()
        for name in struct.required:
            if name not in fields:
                raise ValueError(f"a {struct.title} lacks its {name}")
        return fields


@cython.ccall
def put_varint(out: bytearray, value: uint64_t):
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    out.append(value)


@cython.ccall
def put(out: bytearray, kind, value):
    """Append a value. A struct or list may be given as bytes that are already encoded."""
    wire: cython.int = _wire_type(kind)
    count: int64_t
    if wire == BINARY:
        put_varint(out, len(value))
        out += value
    elif type(value) is bytes:
        out += value
    elif wire == STRUCT and type(value) is Unrecognized:
        out += value.encoded
    elif wire == STRUCT:
        _put_struct(out, kind.by_name, value)
    elif wire == LIST:
        count = len(value)
        out.append(min(count, 15) << 4 | _wire_type(kind[0]))
        if count >= 15:
            put_varint(out, count)
        for element in value:
            put(out, kind[0], element)
    elif wire <= BYTE:
        out.append(value if wire == BYTE else TRUE if value else FALSE)
    else:
        put_varint(out, zigzag(value))


@cython.cfunc
def _put_struct(out: bytearray, by_name: dict, fields: dict):
    last: cython.int = 0
    field: cython.int
    wire: cython.int
    for name, member in by_name.items():
        value = fields.get(name)
        if value is None:
            continue
        field, kind, wire = member
        header: cython.int = FALSE if wire == TRUE and not value else wire
        if 0 < field - last < 16:
            out.append((field - last) << 4 | header)
        else:
            out.append(header)
            put_varint(out, zigzag(field))
        last = field
        if wire != TRUE:
            put(out, kind, value)
    out.append(0)
