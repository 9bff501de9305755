"""A block of JSON as a tape of tokens, and the values at one path in it as a column."""

import enum
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Mask, Vector
from colstore.arrow.vectors import from_buffers, validity
from colstore.errors import CorruptFileError
from colstore.formats.text.dialect import MALFORMED
from colstore.formats.text.fields import Fields
from colstore.formats.text.inferring import Block
from colstore.formats.text.plain import Parsed, parse_plain
from colstore.kernels.text import json_columns, json_tape, split, strings

_TOKEN_INTEGERS = 4
_FIRST_KEY_SLOTS = 1 << 10


class Framing(enum.Enum):
    """How a file's records follow one another."""

    LINES = enum.auto()
    ARRAY = enum.auto()
    CONCATENATED = enum.auto()
    """Each over several lines, as jq prints them."""


class Tape:
    def __init__(self, block: Block, framing: Framing, lenient: bool) -> None:
        self.block, self.lenient = block, lenient
        most = len(block.data) // 2 + 64
        self.tokens = buffers.empty(_TOKEN_INTEGERS * most, np.int32)
        rows, slots = buffers.empty(most, np.int32), _FIRST_KEY_SLOTS
        while True:
            keys = buffers.empty(slots, np.int32)
            count, distinct, self.bad_lines, fault, at = json_tape.scan(
                block.data, framing == Framing.LINES, framing == Framing.ARRAY, lenient,
                self.tokens, rows, np.zeros(slots, np.int32), keys,
            )  # fmt: skip
            if fault != json_tape.OUT_OF_KEYS:
                break
            slots *= 16
        if fault:
            raise CorruptFileError(self._describe_fault(fault, at, framing))
        self.rows = rows[:count]
        self.has_escapes = bool((block.data == ord("\\")).any())
        starts, lengths = keys[: 2 * distinct].reshape(-1, 2).T
        self.keys = self.strings(Fields(block.data, starts.copy(), starts + lengths + 1))

    def _describe_fault(self, fault: int, at: int, framing: Framing) -> str:
        before = re.split(b"[\r\n]", self.block.data[max(at - 30, 0) : at].tobytes())[-1]
        after = re.split(b"[\r\n]", self.block.data[at : at + 20].tobytes())[0]
        where = "near" if after else "after"
        advice = f", or set {MALFORMED}=null" if framing == Framing.LINES else ""
        return (
            f"line {self.line_at(at):,} {json_tape.FAULTS[fault]}, {where} "
            f"{(before + after).decode(errors='ignore')!r}; mend it{advice}"
        )

    @functools.cached_property
    def names(self) -> list[str]:
        """The keys, by their numbers."""
        return list(self.keys.to_pylist())

    def line_at(self, place: int) -> int:
        return self.block.first_line + split.count_lines(self.block.data[:place])

    def strings(self, fields: Fields, valid: Mask | None = None) -> pa.Array:
        data = buffers.empty(strings.measure(fields.starts, fields.stops))
        offsets = buffers.empty(fields.size + 1, np.int32)
        json_columns.copy_strings(*fields, self.has_escapes, data, offsets)
        return from_buffers(pa.string(), fields.size, validity(valid), offsets, data[: offsets[-1]])


class Members(NamedTuple):
    """Those that have one key, among some objects."""

    name: str
    tokens: Vector
    rows: Vector


class Values:
    """Some of a tape's values. A token of -1 is one that is absent, which is as good as null."""

    def __init__(self, tape: Tape, tokens: Vector) -> None:
        self.tape, self.tokens, count = tape, tokens, len(tokens)
        starts, stops = buffers.empty(2 * count, np.int32).reshape(2, count)
        self.kind_of = buffers.empty(count)
        self.kinds = json_columns.gather(tape.tokens, tokens, starts, stops, self.kind_of)
        """The set of their `Kinds`."""
        self.fields = Fields(tape.block.data, starts, stops)

    def __len__(self) -> int:
        return len(self.tokens)

    def valid(self) -> Mask | None:
        return None if self.kind_of.all() else self.kind_of != 0

    def line(self, index: int) -> int:
        return self.tape.line_at(int(self.fields.starts[index]))

    def only(self, kinds: int) -> "Values":
        """These values, with those of any other kind absent."""
        if not self.kinds & ~kinds:
            return self
        return Values(self.tape, np.where(self.kind_of & kinds, self.tokens, np.int32(-1)))

    def parse(self, kind: pa.DataType, floors: bool = False) -> Parsed | None:
        """As numbers, booleans or dates, in quotes or not."""
        return parse_plain(self.fields, kind, ord('"'), is_loose=floors)

    def strings(self) -> pa.Array:
        """A string's value, and the JSON text of anything else."""
        return self.tape.strings(self.fields, self.valid())

    def items(self) -> tuple[Vector, "Values", Vector]:
        """Of arrays or objects: the list offsets, the items, and the numbers of their keys."""
        offsets = buffers.empty(len(self) + 1, np.int32)
        json_columns.count_items(self.tape.tokens, self.tokens, offsets)
        items, keys = buffers.empty(2 * int(offsets[-1]), np.int32).reshape(2, offsets[-1])
        json_columns.list_items(self.tape.tokens, self.tokens, items, keys)
        return offsets, Values(self.tape, items), keys

    def members(self) -> Iterator[Members]:
        """Of objects, by key, in the order in which the keys first come."""
        tape = self.tape
        counts, order = np.zeros((2, len(tape.keys)), np.int32)
        order = order[: json_columns.count_members(tape.tokens, self.tokens, counts, order)]
        starts, total = np.cumsum(counts, dtype=np.int32) - counts, int(counts.sum())
        stops, (tokens, rows) = starts.copy(), buffers.empty(2 * total, np.int32).reshape(2, total)
        repeated = json_columns.group_members(tape.tokens, self.tokens, starts, stops, tokens, rows)
        for key in order.tolist():
            own = slice(starts[key], stops[key])
            if repeated >= 0 and not tape.lenient and repeated in tokens[own]:
                line = tape.line_at(int(tape.tokens[_TOKEN_INTEGERS * repeated]))
                raise CorruptFileError(
                    f"line {line:,} has the key {tape.names[key]!r} twice in one object; "
                    f"mend it, or set {MALFORMED}=null to keep the last"
                )
            yield Members(tape.names[key], tokens[own], rows[own])

    def spread(self, groups: list[Members]) -> "Values":
        """One member for each of these objects. Where several groups have one, the last wins."""
        if len(groups) == 1 and len(groups[0].rows) == len(self) and not self.tape.lenient:
            return Values(self.tape, groups[0].tokens)
        tokens = np.full(len(self), -1, np.int32)
        for group in groups:
            tokens[group.rows] = group.tokens
        return Values(self.tape, tokens)


class Records(NamedTuple):
    """A batch of rows."""

    block: Block
    rows: Values
    ends_block: bool

    @property
    def size(self) -> int:
        return len(self.rows)
