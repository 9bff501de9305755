from collections.abc import Callable
from typing import Any

from colstore.kernels.parquet.plan import Plan
from colstore.kernels.parquet.row_groups import RowGroups

class Chunks:
    part_at: int
    leaf_at: int
    def __init__(
        self,
        plan: Plan,
        first_leaf: int,
        stop_leaf: int,
        window_bytes: int,
        find_codec: Callable[[int], Any],
    ) -> None: ...
    def fetch(self, parts: list[tuple[RowGroups, int, Any]], is_continued: bool) -> None: ...
