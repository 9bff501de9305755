"""Where a format's writer puts its bytes."""

from typing import Protocol

from colstore.buffers import Bytes


class Sink(Protocol):
    """Append-only. A binary file and `io.BytesIO` are sinks; whoever opened one closes it."""

    def write(self, data: Bytes, /) -> object:
        """Append all of `data`, which the caller may then reuse."""

    def tell(self) -> int: ...
