from collections.abc import Callable, Sequence

from colstore.arrow.buffers import Vector

class Regions:
    def __init__(self, table: Vector) -> None: ...
    @property
    def end(self) -> int: ...
    def widen(self, ranges: Sequence[tuple[int, int]]) -> list[tuple[int, int]]: ...
    def first_failure(
        self,
        widened: list[tuple[int, int]],
        data: Vector,
        places: list[tuple[int, int]],
        crc32: Callable[[memoryview, int], int],
    ) -> tuple[int, int] | None: ...
    def each(self) -> list[tuple[int, int, int, int]]: ...
