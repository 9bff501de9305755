"""Thrift's compact protocol, driven by tables of fields.

A struct is a run of fields ended by a zero byte. A field starts with `id delta << 4 | wire type`,
or with the type alone and then a zigzag id; a boolean's value is its type. Integers are zigzag
varints, a binary is a varint length and bytes, and a list starts with `size << 4 | element type`,
where size 15 means that a varint follows.

`decode` gives dictionaries. Structs that come by the thousand go through a `FlatStruct` instead,
and are flattened into rows of int64 by a kernel.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError
from colstore.kernels.parquet import thrift as kernel
from colstore.kernels.parquet.thrift_objects import Decoder, put
from colstore.kernels.parquet.thrift_objects import Unrecognized as Unrecognized

BOOL, BYTE, I16, I32, I64, BINARY, _LIST, _STRUCT = 1, 3, 4, 5, 6, 8, 9, 12
MISSING = kernel.MISSING
"""A record's value for a field that its struct lacks."""

Kind: TypeAlias = "int | ListOf | Struct"
Fields: TypeAlias = dict[str, Any]
Record: TypeAlias = dict[str, int]


class ListOf(NamedTuple):
    element: Kind


class Struct:
    """A struct or union. Each field is (id, kind); `required` names those that must be there."""

    is_open = False

    def __init__(self, title: str, required: str = "", /, **fields: tuple[int, Kind]) -> None:
        self.title = title
        self.required = required.split()
        # Fields are written in this order, since fastparquet cannot parse a step back in the ids.
        in_id_order = sorted(fields.items(), key=lambda field: field[1][0])
        self.by_name = {name: (id_, kind, _wire_type(kind)) for name, (id_, kind) in in_id_order}
        self.by_id = {id_: (name, kind, wire) for name, (id_, kind, wire) in self.by_name.items()}

    def only(self, *names: str) -> "Struct":
        required = " ".join(name for name in self.required if name in names)
        return Struct(self.title, required, **{name: self.by_name[name][:2] for name in names})


class OpenUnion(Struct):
    """A union that gains members over time. One that is not listed decodes as `Unrecognized`."""

    is_open = True


def _wire_type(kind: Kind) -> int:
    return kind if isinstance(kind, int) else _LIST if isinstance(kind, ListOf) else _STRUCT


class FlatStruct:
    """Some fields of a struct as an int64 record, which begins with the struct's start and end.

    Each slot names its dotted path, or several that exclude one another. A binary or a list gives
    its position, and a binary `<name>_length` too.
    """

    def __init__(self, struct: Struct, /, **slots: str) -> None:
        self.title = struct.title
        self._names = ["start", "end"]
        self._plans = [[0] * kernel.FIELD_IDS]
        for name, paths in slots.items():
            wires = [self._route(struct, path.split(".")) for path in paths.split()]
            self._names += [name, f"{name}_length"] if BINARY in wires else [name]
        self._slots = len(self._names)
        self.dtype = np.dtype([(name, np.int64) for name in self._names])
        self.plan = np.array(self._plans, np.int32).ravel()

    def _route(self, struct: Any, path: list[str]) -> int:
        plan = self._plans[0]
        for name in path[:-1]:
            id_, struct, _ = struct.by_name[name]
            if not plan[id_]:
                plan[id_] = len(self._plans) << 4 | _STRUCT
                self._plans.append([0] * kernel.FIELD_IDS)
            plan = self._plans[plan[id_] >> 4]
        id_, _, wire = struct.by_name[path[-1]]
        plan[id_] = len(self._names) << 4 | wire
        return int(wire)

    def read_words(self, data: Vector, at: int, most: int, body: str | None = None) -> Vector:
        """Up to `most` sound structs in a row, each followed by as many bytes as `body` says.

        They come as kernels take them: one int64 after another.
        """
        words = buffers.empty(most * self._slots, np.int64)
        body_slot = self._names.index(body) if body else 0
        count = kernel.flatten(data, at, self.plan, words, self._slots, body_slot)
        return words[: count * self._slots]

    def read_member(self, data: Vector, owner: Struct, name: str) -> Vector:
        """The words of the structs that an `owner`, at the start of `data`, lists as `name`."""
        at, count = kernel.find_list(data, owner.by_name[name][0])
        if count < 0 or len(words := self.read_words(data, at, count)) < count * self._slots:
            raise _invalid(owner.title, f"its {name} are missing or damaged")
        return words

    def read_each(self, data: Vector, starts: Vector) -> list[Record]:
        """The struct at each of `starts`."""
        words = np.empty((len(starts), self._slots), np.int64)
        if kernel.flatten_at(data, starts, self.plan, words) < len(starts):
            raise CorruptFileError(f"a {self.title} is not valid Thrift")
        return [dict(zip(self._names, row, strict=True)) for row in words.tolist()]

    def records(self, words: Vector) -> Vector:
        """A view of the words by the slots' names."""
        return np.ndarray(len(words) // self._slots, self.dtype, words)


def decode(struct: Struct, data: Vector, at: int = 0) -> tuple[Fields, int]:
    """A struct's known fields, and where it ends."""
    try:
        decoder = Decoder(data, at)
        return decoder.value(struct), decoder.at
    except ValueError as error:
        raise _invalid(struct.title, error) from None


def decode_value(kind: Kind, data: Vector, at: int) -> Any:
    """The value at a position that a record gave."""
    try:
        return Decoder(data, at).value(kind)
    except ValueError as error:
        raise _invalid("field", error) from None


def _invalid(title: str, cause: object) -> CorruptFileError:
    return CorruptFileError(f"a {title} is not valid Thrift: {cause}")


def encode(kind: Kind, value: object) -> bytes:
    """None leaves a field out. A struct or list inside may be given as encoded bytes."""
    out = bytearray()
    put(out, kind, value)
    return bytes(out)
