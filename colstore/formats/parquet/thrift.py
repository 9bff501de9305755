"""Thrift's compact protocol, driven by tables of fields.

A struct is a run of fields ended by a zero byte. A field starts with `id delta << 4 | wire type`,
or with the type alone and then a zigzag id; a boolean's value is its type. Integers are zigzag
varints, a binary is a varint length and bytes, and a list starts with `size << 4 | element type`,
where size 15 means that a varint follows.

`decode` gives dictionaries. Structs that come by the thousand go through a `Layout` instead, and
are flattened into NumPy records by a kernel.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from colstore import buffers
from colstore.buffers import Vector
from colstore.errors import CorruptFileError
from colstore.kernels import thrift as kernel
from colstore.kernels.thrift_objects import Decoder, put

BOOL, BYTE, I16, I32, I64, BINARY, _LIST, _STRUCT = 1, 3, 4, 5, 6, 8, 9, 12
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
        return np.ndarray(count, self.dtype, records)

    def read_list(self, data: Vector, at: int) -> tuple[Vector, int]:
        """The list of structs at `at`, and where it ends."""
        try:
            decoder = Decoder(data, at, {})
            count = decoder.list_size(_STRUCT)
        except ValueError as error:
            raise _invalid(f"list of {self.title}", error) from None
        records = self.read_run(data, decoder.at, count)
        if len(records) < count:
            raise CorruptFileError(f"{self.title} {len(records)} of {count} is not valid Thrift")
        return records, int(records["end"][-1]) if count else decoder.at

    def read_each(self, data: Vector, starts: Vector) -> Vector:
        records = np.empty(len(starts) * self.slots, np.int64)
        if kernel.flatten_at(data, starts, self._plan, records, self.slots) < len(starts):
            raise CorruptFileError(f"a {self.title} is not valid Thrift")
        return np.ndarray(len(starts), self.dtype, records)


def decode(struct: Struct, data: Vector, at: int = 0, **flat: Layout) -> tuple[Fields, int]:
    """A struct's known fields, and where it ends. The lists named in `flat` become records."""
    try:
        decoder = Decoder(data, at, flat)
        return decoder.value(struct), decoder.at
    except ValueError as error:
        raise _invalid(struct.title, error) from None


def decode_value(kind: Kind, data: Vector, at: int) -> Any:
    """The value at a position that a record gave."""
    try:
        return Decoder(data, at, {}).value(kind)
    except ValueError as error:
        raise _invalid("field", error) from None


def _invalid(title: str, cause: object) -> CorruptFileError:
    return CorruptFileError(f"a {title} is not valid Thrift: {cause}")


def encode(struct: Struct, fields: Fields) -> bytes:
    """None leaves a field out. A struct inside may be given as bytes that are already encoded."""
    out = bytearray()
    put(out, struct, fields)
    return bytes(out)
