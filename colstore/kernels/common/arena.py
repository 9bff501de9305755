"""An arena allocator over Arrow's memory pool, for buffers that grow without the GIL.

The pool reuses large blocks without page faults, but only Python can call it. So small buffers are
cut from slabs, and the GIL is taken once for each slab or large buffer.
"""

import cython
import pyarrow as pa
from cython.cimports.colstore.kernels.common.arena import OWN_BLOCK
from cython.cimports.colstore.kernels.common.growing import PADDING, Arena, Buffer
from cython.cimports.colstore.kernels.common.machine import Target
from cython.cimports.libc.stdint import int64_t, uintptr_t
from cython.cimports.libc.string import memcpy

from colstore.errors import BatchTooLargeError

ALIGNMENT = cython.declare(cython.const[int64_t], 64)
FIRST_SLAB = cython.declare(cython.const[int64_t], 16 << 10)
LARGEST_SLAB = cython.declare(cython.const[int64_t], 2 << 20)


@cython.final
@cython.no_gc
@cython.cclass
class Memory:
    """Owns an `Arena`, for one thread at a time, and all that was allocated from it.

    A buffer that needs over `limit` bytes raises BatchTooLargeError.
    """

    def __init__(self, limit: int64_t):
        self.blocks = {}
        self.arena.blocks = cython.cast(cython.p_void, self.blocks)
        self.arena.grow, self.arena.limit = _grow, limit


@cython.cfunc
@cython.nogil
def _allocate(arena: cython.pointer[Arena], size: int64_t) -> Target:
    address: uintptr_t
    with cython.gil:
        address = _add_block(cython.cast(dict, arena.blocks), size)
    return cython.cast(Target, address)


@cython.cfunc
def _add_block(blocks: dict, size: int64_t) -> uintptr_t:
    block = pa.allocate_buffer(size)
    blocks[block.address] = block
    return block.address


@cython.cfunc
@cython.nogil
def _cut_from_slab(arena: cython.pointer[Arena], size: int64_t) -> Target:
    if size > arena.slab_end - arena.slab_at:
        slab: int64_t = arena.expected
        if slab < size:
            slab = arena.slab_size = min(
                max(2 * arena.slab_size, 2 * size, FIRST_SLAB), LARGEST_SLAB
            )
        arena.slab_at = _allocate(arena, slab)
        arena.slab_end, arena.expected = arena.slab_at + slab, 0
    arena.slab_at += size
    return arena.slab_at - size


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def _grow(buffer: cython.pointer[Buffer], needed: int64_t) -> cython.int:
    arena: cython.pointer[Arena] = buffer.arena
    if needed - PADDING > arena.limit:
        raise BatchTooLargeError(
            f"a buffer needs {needed - PADDING:,} bytes of memory, "
            f"over the limit of {arena.limit:,}"
        )
    capacity: int64_t = max(needed, min(buffer.capacity + (buffer.capacity >> 1), arena.limit))
    capacity += -capacity & (ALIGNMENT - 1)
    data: Target
    if capacity >= OWN_BLOCK:
        data = _allocate(arena, capacity)
    else:
        data = _cut_from_slab(arena, capacity)
    if buffer.size:
        memcpy(data, buffer.data, buffer.size)
    if buffer.capacity >= OWN_BLOCK:
        with cython.gil:
            cython.cast(dict, arena.blocks).pop(cython.cast(uintptr_t, buffer.data), None)
    buffer.data, buffer.capacity = data, capacity
    return 0
