"""Runs of text, and the kernels' verdicts on them."""

import enum
from typing import NamedTuple

from colstore.arrow.buffers import Vector

_SHOWN_CHARACTERS = 60


class Verdict(enum.IntEnum):
    """What a kernel made of a field. It also returns the set of them, as `1 << verdict` bits."""

    EXACT = 0
    ALTERED = 1
    """Hive cuts, rounds or rolls it over, and the result is that value."""
    ABSENT = 2
    """NULL: missing, the NULL marker, or empty where the type has no empty value."""
    JUNK = 3
    """Not of the type. Hive gives NULL."""
    OUT_OF_RANGE = 4
    """A timestamp beyond 64 bits of its unit."""
    FLOORED = 5
    """A timestamp finer than its unit."""


class Fields(NamedTuple):
    """Rows, or one column's fields in them. Field i is `data[starts[i] : stops[i] - 1]`."""

    data: Vector
    starts: Vector
    stops: Vector

    @property
    def size(self) -> int:
        return len(self.starts)

    def text(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.stops[index] - 1].tobytes()

    def select(self, which: Vector | slice) -> "Fields":
        return Fields(self.data, self.starts[which], self.stops[which])


def shown(text: bytes) -> str:
    """The start of a value, quoted for a one-line message."""
    decoded = text[: 4 * _SHOWN_CHARACTERS + 4].decode(errors="replace")
    return repr(decoded[:_SHOWN_CHARACTERS]) + ("..." if len(decoded) > _SHOWN_CHARACTERS else "")
