from typing import Any

from colstore.arrow.buffers import Vector

def parse(
    data: Vector,
    starts: Vector,
    stops: Vector,
    quote: int,
    nulls: Vector,
    kind: str,
    size: int,
    scale: int,
    mark: int,
    is_loose: bool,
    out: Vector,
    validity: Vector,
) -> tuple[int, dict[str, Any]] | None: ...
