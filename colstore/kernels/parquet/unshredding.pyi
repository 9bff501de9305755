from colstore.arrow.buffers import Vector
from colstore.kernels.common.batch_builder import BatchBuilder
from colstore.kernels.common.batches import Batches

def rebuild(
    shredded: Batches,
    metadata_member: int,
    shapes: Vector,
    names: Vector,
    name_ends: Vector,
    batch: BatchBuilder,
) -> None: ...
