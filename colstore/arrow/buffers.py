"""Memory for kernels: NumPy views, which kernels take, of Arrow's buffers, which arrays keep."""

import threading
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from colstore import limits

Bytes: TypeAlias = bytes | bytearray | memoryview | npt.NDArray[np.uint8]
Vector: TypeAlias = npt.NDArray[Any]
Mask: TypeAlias = npt.NDArray[np.bool_]

# Readable bytes after every allocation, so that a kernel may load and store whole words.
PADDING = 64
# Arrow's pool reuses large blocks without page faults; NumPy hands out small ones sooner.
_POOLED_BYTES = 64 << 10
_KEPT_SCRATCH_BYTES = 64 << 20
_scratch = threading.local()


def empty(count: int, dtype: npt.DTypeLike = np.uint8) -> Vector:
    """Uninitialised values, followed by PADDING spare bytes."""
    size = count if dtype is np.uint8 else count * np.dtype(dtype).itemsize
    if size < _POOLED_BYTES:
        return np.empty(count + PADDING, dtype)[:count]
    limits.check("the memory needed for one buffer, in bytes,", size, limits.usable_memory())
    return np.frombuffer(pa.allocate_buffer(size + PADDING), dtype, count)


def scratch(purpose: str, size: int) -> Vector:
    """This thread's reusable bytes, padded like `empty`; valid until `purpose` is asked again."""
    if size > _KEPT_SCRATCH_BYTES:
        return empty(size)
    kept: Vector | None = _scratch.__dict__.get(purpose)
    if kept is None or len(kept) < size:
        kept = _scratch.__dict__[purpose] = empty(size + size // 4)
    return kept[:size]


def joined(parts: Sequence[Vector]) -> Vector:
    """The bytes of all the parts, padded like `empty`."""
    return np.concatenate(parts, out=empty(sum(map(len, parts))))


def view(buffer: "pa.Buffer | Bytes | None", dtype: npt.DTypeLike = np.uint8) -> Vector:
    """The buffer's whole values, with no copy. A missing buffer is empty."""
    if buffer is None:
        return np.empty(0, dtype)
    if dtype is np.uint8:
        return np.frombuffer(buffer, dtype)
    return np.frombuffer(buffer, dtype, memoryview(buffer).nbytes // np.dtype(dtype).itemsize)
