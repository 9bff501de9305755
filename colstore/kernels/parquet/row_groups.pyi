from collections.abc import Callable

from colstore.arrow.buffers import Vector

class RowGroups:
    def parse(
        self, footer: Vector, plan: Vector, memory: int
    ) -> tuple[bytes, bytes, int, list[int]]: ...
    def attach(
        self,
        leaves: int,
        fetch: Callable[[list[tuple[int, int]]], tuple[Vector, list[tuple[int, int]]]],
        data_end: int,
        is_remote: bool,
        checks_crcs: bool,
        carries_prefixes: bool,
        miscounts_chunks: bool,
    ) -> None: ...
    def __len__(self) -> int: ...
    def start_of(self, number: int) -> int: ...
    def chunk_starts(self, leaves: int) -> Vector: ...
    def extent_of(self, number: int) -> tuple[int, int]: ...
