"""Rows and fields as ranges of a block of text."""

from typing import NamedTuple

from colstore.arrow.buffers import Vector

_SHOWN_CHARACTERS = 60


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
