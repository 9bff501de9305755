"""Large blocks of a remote file, kept for a while, so that many small reads cost one request."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector

BLOCK_BYTES = 16 << 20


@dataclass
class _Block:
    lock: threading.Lock = field(default_factory=threading.Lock)
    data: Vector | None = None


class Blocks:
    """Threads that want the same block wait for one request. The last `kept` blocks stay."""

    def __init__(self, fill: Callable[[int, Vector], None], size: int, kept: int) -> None:
        self._fill, self._size, self._kept = fill, size, kept
        self._blocks: dict[int, _Block] = {}
        self._lock = threading.Lock()

    def read_into(self, start: int, out: Vector) -> None:
        stop = start + len(out)
        parts = [
            self._block(first)[max(start - first, 0) : stop - first]
            for first in range(start - start % BLOCK_BYTES, stop, BLOCK_BYTES)
        ]
        np.concatenate(parts, out=out)

    def _block(self, first: int) -> Vector:
        with self._lock:
            block = self._blocks.pop(first, _Block())
            self._blocks[first] = block  # Last, as the most recently used.
            if len(self._blocks) > self._kept:
                del self._blocks[next(iter(self._blocks))]
        with block.lock:
            if block.data is None:
                data = buffers.empty(min(BLOCK_BYTES, self._size - first))
                self._fill(first, data)
                block.data = data
            return block.data
