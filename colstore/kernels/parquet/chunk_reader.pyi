from colstore.arrow.buffers import Vector
from colstore.kernels.common.batch_builder import BatchBuilder
from colstore.kernels.parquet.chunks import Chunks
from colstore.kernels.parquet.plan import Plan

class ChunkReader:
    part_at: int
    leaf_at: int
    def __init__(
        self, plan: Plan, first_leaf: int, stop_leaf: int, is_kept: bool, memory: int
    ) -> None: ...
    def read(self, chunks: Chunks, batch: BatchBuilder) -> None: ...
    def read_plain(self, data: Vector, count: int, batch: BatchBuilder) -> None: ...

def record_slots() -> tuple[tuple[str, ...], ...]: ...
