from enum import IntEnum
from typing import Any

from colstore.arrow.buffers import Vector
from colstore.kernels.common.array_builder import Layout
from colstore.kernels.parquet.row_groups import RowGroups

class Conversion(IntEnum):
    AS_STORED = 0
    INTEGER = 1
    BIG_ENDIAN = 2

class Plan:
    def __init__(self, header_plan: Vector, location_plan: Vector) -> None: ...
    @property
    def leaf_count(self) -> int: ...
    def add_group(
        self, layout: Layout, levels: tuple[int, int, int], is_nullable: bool, is_map_key: bool
    ) -> None: ...
    def add_leaf(
        self,
        number: int,
        levels: tuple[int, int, int],
        is_nullable: bool,
        is_map_key: bool,
        may_stay_encoded: bool,
        decoding: tuple[Any, ...],
    ) -> None: ...
    def sizes(self, groups: RowGroups, number: int) -> tuple[int, int]: ...
    def add_costs(self, groups: RowGroups, number: int, share: float, costs: Vector) -> None: ...
