from collections.abc import Sequence

from colstore.arrow.buffers import Vector
from colstore.kernels.common.batch_builder import BatchBuilder
from colstore.kernels.orc.stripe_scan import StripeScan

class BatchReader:
    builder: BatchBuilder
    rows: int
    def __init__(
        self, plan: object, selections: Sequence[object], scans: list[StripeScan], limit: int
    ) -> None: ...
    def read_columns(self, firsts: Vector) -> None: ...
