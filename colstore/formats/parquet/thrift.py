"""Thrift's compact protocol, driven by tables of fields.

A struct is a run of fields ended by a zero byte. A field starts with `id delta << 4 | wire type`,
or with the type alone and then a zigzag id; a boolean's value is its type. Integers are zigzag
varints, a binary is a varint length and bytes, and a list starts with `size << 4 | element type`,
where size 15 means that a varint follows.

`decode` gives dictionaries. Structs that come by the thousand go through a `Layout` instead, and
are flattened into NumPy records by a kernel.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from colstore import buffers
from colstore.buffers import Vector
from colstore.errors import CorruptFileError
from colstore.kernels import thrift as kernel

BOOL, _FALSE, BYTE, I16, I32, I64, _DOUBLE, BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)
MISSING = kernel.MISSING
"""A record's value for a field that its struct lacks."""

Kind: TypeAlias = "int | ListOf | Struct"
Fields: TypeAlias = dict[str, Any]


class ListOf(NamedTuple):
    element: Kind


class Struct:
    """A struct or union. Each field is (id, kind); `required` names those that must be there."""

    def __init__(self, title: str, required: str = "", /, **fields: tuple[int, Kind]) -> None:
        self.title = title
        self.required = required.split()
        self.by_name = {name: (id_, kind, _wire_type(kind)) for name, (id_, kind) in fields.items()}
        self.by_id = {id_: (name, kind, wire) for name, (id_, kind, wire) in self.by_name.items()}


def _wire_type(kind: Kind) -> int:
    return kind if isinstance(kind, int) else _LIST if isinstance(kind, ListOf) else _STRUCT


class Layout:
    """Some fields of a struct as an int64 record, which begins with the struct's start and end.

    Each slot names its dotted path, or several that exclude one another, or none if it is the
    caller's to fill. A binary gives (position, length), and a list its position.
    """

    def __init__(self, struct: Struct, /, **slots: str) -> None:
        self.title = struct.title
        self.slots = 2
        self._plans = [[0] * kernel.FIELD_IDS]
        columns: list[Any] = [("start", np.int64), ("end", np.int64)]
        for name, paths in slots.items():
            wires = [self._route(struct, path.split(".")) for path in paths.split()]
            columns.append((name, np.int64, (2,) if BINARY in wires else ()))
            self.slots += 2 if BINARY in wires else 1
        self.dtype = np.dtype(columns)
        self._plan = np.array(self._plans, np.int32).ravel()

    def _route(self, struct: Any, path: list[str]) -> int:
        plan = self._plans[0]
        for name in path[:-1]:
            id_, struct, _ = struct.by_name[name]
            if not plan[id_]:
                plan[id_] = len(self._plans) << 4 | _STRUCT
                self._plans.append([0] * kernel.FIELD_IDS)
            plan = self._plans[plan[id_] >> 4]
        id_, _, wire = struct.by_name[path[-1]]
        plan[id_] = self.slots << 4 | wire
        return int(wire)

    def read_run(self, data: Vector, at: int, most: int, body: str | None = None) -> Vector:
        """Up to `most` sound structs in a row, each followed by as many bytes as `body` says."""
        records = buffers.empty(most * self.slots, np.int64)
        body_slot = self.dtype.fields[body][1] // 8 if body else 0  # type: ignore[index]
        count = kernel.flatten(data, at, self._plan, records, self.slots, body_slot)
        return records[: count * self.slots].view(self.dtype)

    def read_list(self, data: Vector, at: int) -> tuple[Vector, int]:
        """The list of structs at `at`, and where it ends."""
        decoder = _Decoder(data, at, {})
        count = decoder.list_size(_STRUCT)
        records = self.read_run(data, decoder.at, count)
        if len(records) < count:
            raise CorruptFileError(f"{self.title} {len(records)} of {count} is not valid Thrift")
        return records, int(records["end"][-1]) if count else decoder.at

    def read_each(self, data: Vector, starts: Vector) -> Vector:
        records = np.empty(len(starts) * self.slots, np.int64)
        if kernel.flatten_at(data, starts, self._plan, records, self.slots) < len(starts):
            raise CorruptFileError(f"a {self.title} is not valid Thrift")
        return records.view(self.dtype)


class _Decoder:
    def __init__(self, data: Vector, at: int, flat: Mapping[str, Layout]) -> None:
        self.vector, self.data, self.at, self.flat = data, data.data, at, flat

    def byte(self) -> int:
        if not 0 <= self.at < len(self.data):
            raise CorruptFileError("Thrift metadata ends in the middle of a value")
        self.at += 1
        return self.data[self.at - 1]

    def varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.byte()
            value |= (byte & 127) << shift
            if byte < 128:
                return value & (2**64 - 1)
        raise CorruptFileError("a Thrift integer is over ten bytes long")

    def size(self, claimed: int) -> int:
        if claimed > len(self.data) - self.at:
            raise CorruptFileError(f"Thrift metadata claims {claimed:,} items, more than it holds")
        return claimed

    def list_size(self, wire: int) -> int:
        header = self.byte()
        count = self.size(self.varint() if header >> 4 == 15 else header >> 4)
        if count and not _matches(header & 15, wire):
            raise CorruptFileError("a Thrift list has elements of the wrong type")
        return count

    def value(self, kind: Kind) -> Any:
        if isinstance(kind, Struct):
            return self.struct(kind)
        if isinstance(kind, ListOf):
            count = self.list_size(_wire_type(kind.element))
            return [self.value(kind.element) for _ in range(count)]
        if kind == BINARY:
            length = self.size(self.varint())
            self.at += length
            return bytes(self.data[self.at - length : self.at])
        if kind <= BYTE:
            return self.byte() == 1 if kind == BOOL else self.byte()
        number = self.varint()
        return number >> 1 ^ -(number & 1)

    def struct(self, struct: Struct) -> Fields:
        fields: Fields = {}
        id_ = 0
        while header := self.byte():
            wire = header & 15
            id_ = id_ + (header >> 4) if header >> 4 else self.value(I16)
            known = struct.by_id.get(id_)
            if known is None or not (wire == known[2] or _matches(wire, known[2])):
                self.skip(wire, struct)
            elif wire <= _FALSE:
                fields[known[0]] = wire == BOOL
            elif known[0] in self.flat:
                fields[known[0]], self.at = self.flat[known[0]].read_list(self.vector, self.at)
            else:
                fields[known[0]] = self.value(known[1])
        for name in struct.required:
            if name not in fields:
                raise CorruptFileError(f"a {struct.title} lacks its {name}")
        return fields

    def skip(self, wire: int, struct: Struct) -> None:
        if wire not in (BOOL, _FALSE):
            self.at = kernel.skip(self.vector, self.at, wire)
            if self.at < 0:
                raise CorruptFileError(f"a {struct.title} is not valid Thrift")


def _matches(found: int, wanted: int) -> bool:
    if wanted == BOOL:
        return found in (BOOL, _FALSE)
    return found == wanted or (I16 <= found <= I64 and I16 <= wanted <= I64)


def decode(struct: Struct, data: Vector, at: int = 0, **flat: Layout) -> tuple[Fields, int]:
    """A struct's known fields, and where it ends. The lists named in `flat` become records."""
    decoder = _Decoder(data, at, flat)
    return decoder.struct(struct), decoder.at


def decode_value(kind: Kind, data: Vector, at: int) -> Any:
    """The value at a position that a record gave."""
    return _Decoder(data, at, {}).value(kind)


def encode(struct: Struct, fields: Mapping[str, Any]) -> bytes:
    """None leaves a field out. A struct inside may be given as bytes that are already encoded."""
    out = bytearray()
    _put_struct(out, struct, fields)
    return bytes(out)


def put_varint(out: bytearray, value: int) -> None:
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    out.append(value)


def _put_struct(out: bytearray, struct: Struct, fields: Mapping[str, Any]) -> None:
    last = 0
    for name, value in fields.items():
        if value is None:
            continue
        id_, kind, wire = struct.by_name[name]
        header = _FALSE if wire == BOOL and not value else wire
        if 0 < id_ - last < 16:
            out.append(id_ - last << 4 | header)
        else:
            out.append(header)
            put_varint(out, id_ << 1)
        last = id_
        if I16 <= wire <= I64:
            put_varint(out, value << 1 ^ value >> 63)
        elif wire != BOOL:
            _put(out, kind, wire, value)
    out.append(0)


def _put(out: bytearray, kind: Any, wire: int, value: Any) -> None:
    if wire == BINARY:
        put_varint(out, len(value))
        out += value
    elif wire == _STRUCT:
        if isinstance(value, bytes):
            out += value
        else:
            _put_struct(out, kind, value)
    elif wire == _LIST:
        inner = _wire_type(kind.element)
        out.append(min(len(value), 15) << 4 | inner)
        if len(value) >= 15:
            put_varint(out, len(value))
        for element in value:
            _put(out, kind.element, inner, element)
    elif wire <= BYTE:
        out.append(value if wire == BYTE else BOOL if value else _FALSE)
    else:
        put_varint(out, value << 1 ^ value >> 63)
