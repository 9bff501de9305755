"""A record batch's array builders, handed to pyarrow in one step through the C data interface.

The arrays are numbered, and each names its parent, which comes before it. All the batch's memory
lives until pyarrow has dropped its last column.
"""

import cython
import numpy as np
import pyarrow as pa
from cython.cimports.colstore.kernels.common.arena import OWN_BLOCK, Memory
from cython.cimports.colstore.kernels.common.array_builder import (
    VIEW_BYTES,
    ArrayBuilder,
    Builder,
    Layout,
)
from cython.cimports.colstore.kernels.common.arrow_c import ArrowArray
from cython.cimports.colstore.kernels.common.batch_builder import Parent, Py_IsInitialized
from cython.cimports.colstore.kernels.common.growing import PADDING, Arena, Buffer, zeroed
from cython.cimports.cpython.buffer import PyBUF_WRITE
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.cpython.ref import Py_DECREF, Py_INCREF
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uintptr_t
from cython.cimports.libc.stdlib import free

Array = cython.typedef(cython.pointer[ArrowArray])
# An array, and what its `buffers` points to.
Exported = cython.struct(array=ArrowArray, buffers=cython.p_const_void[4])

# pyarrow imports no more levels than this, and a map takes two.
DEEPEST_IMPORT = cython.declare(cython.const[int64_t], 63)
# Below this, little is saved by sharing a block; above it, the rows are only a claim to distrust.
LEAST_SHARED = cython.declare(cython.const[int64_t], 32 << 20)
MOST_SHARED = cython.declare(cython.const[int64_t], 512 << 20)


@cython.final
@cython.no_gc
@cython.cclass
class BatchBuilder:
    """Threads may fill different arrays at once, each from an arena of its own.

    A buffer that needs over `limit` bytes raises BatchTooLargeError.
    """

    def __init__(self, parents, limit: int64_t):
        self.parents, self.count, self.limit, self.memories = parents, len(parents), limit, []
        self.arrays = cython.cast(Builder, zeroed(self.count + 1, cython.sizeof(ArrayBuilder)))
        self.exported = zeroed(self.count + 1, cython.sizeof(Exported) + cython.sizeof(Array))

    def __dealloc__(self):
        free(self.arrays)
        free(self.exported)

    @cython.cfunc
    def new_arena(self) -> cython.pointer[Arena]:
        memory: Memory = Memory(self.limit)
        self.memories.append(memory)
        return cython.address(memory.arena)

    def share_block(self, columns: list, rows: int64_t) -> None:
        """Cut from one block the buffers that have a slot for each row, before any is started.

        `columns` are (array, layout, width). The pool rounds up each block, and with huge pages
        that slack is resident: a tenth of a table whose buffers take some megabytes each.
        """
        if rows < OWN_BLOCK // VIEW_BYTES or OWN_BLOCK == 1:  # See arena.pxd.
            return
        widths: dict = {Layout.VIEWS: VIEW_BYTES, Layout.STRINGS: 4}
        sizes: list = [
            (widths.get(layout, width) * rows + 3 * PADDING) & -PADDING
            for _, layout, width in columns
        ]
        if not LEAST_SHARED <= sum(sizes) <= MOST_SHARED or max(sizes) > self.limit:
            return
        self.memories.append(block := pa.allocate_buffer(sum(sizes)))
        address: uintptr_t = block.address
        for (number, layout, _), size in zip(columns, sizes, strict=True):
            array: Builder = _array(self, number)
            buffer = cython.address(array.data)
            if layout == Layout.VIEWS:
                buffer = cython.address(array.views)
            elif layout == Layout.STRINGS:
                buffer = cython.address(array.offsets)
            buffer.data, buffer.capacity = cython.cast(cython.pointer[uint8_t], address), size
            address += buffer.capacity

    def is_encoded(self, number: int64_t) -> bool:
        return _array(self, number).dictionary != cython.NULL

    def values(self, number: int64_t):
        """A writable view of an array's data, which must not outlive the builder."""
        return _view(cython.address(_array(self, number).data))

    def validity(self, number: int64_t):
        """A view of an array's bitmap, which is empty if every slot has a value."""
        return _view(cython.address(_array(self, number).validity))

    def first_misfit(self, rows: int64_t) -> int:
        """The first array that is not as long as its parent needs, or -1."""
        needed: int64_t
        i: int64_t
        for i in range(self.count):
            if self.parents[i] == Parent.NO_PARENT:
                continue
            needed = rows
            if self.parents[i] != Parent.TOP_LEVEL:
                parent: Builder = self.arrays + self.parents[i]
                needed = parent.length
                if parent.layout == Layout.LIST:
                    needed = cython.cast(cython.pointer[int32_t], parent.offsets.data)[needed]
            if self.arrays[i].length != needed:
                return i
        return -1

    def export(self, schema: pa.Schema, rows: int64_t) -> pa.RecordBatch:
        """The finished arrays, none of them a misfit, under a schema of the same layouts."""
        exported = cython.cast(cython.pointer[Exported], self.exported)
        root: Array = cython.address(exported[self.count].array)
        self.arrays[self.count].layout, self.arrays[self.count].length = Layout.STRUCT, rows
        i: int64_t
        for i in range(self.count + 1):
            _describe(self.arrays + i, exported + i)
            if self.arrays[i].dictionary:
                entries: int64_t = self.arrays[i].dictionary - self.arrays
                exported[i].array.dictionary = cython.address(exported[entries].array)
        _link_children(self, exported)
        if _depth(self) >= DEEPEST_IMPORT:
            whole = _wrap(self, root, pa.struct(schema))
            return pa.RecordBatch.from_arrays(whole.flatten(), schema=schema)
        Py_INCREF(self)
        root.private_data, root.release = cython.cast(cython.p_void, self), _release_batch
        return pa.RecordBatch._import_from_c(cython.cast(uintptr_t, root), schema)


@cython.cfunc
def _array(batch: BatchBuilder, number: int64_t) -> Builder:
    if not 0 <= number < batch.count:
        raise IndexError(number)
    return batch.arrays + number


@cython.cfunc
def _view(buffer: cython.pointer[Buffer]):
    if not buffer.size:
        return np.empty(0, np.uint8)
    start = cython.cast(cython.p_char, buffer.data)
    return np.frombuffer(PyMemoryView_FromMemory(start, buffer.size, PyBUF_WRITE), np.uint8)


@cython.cfunc
@cython.exceptval(check=False)
def _depth(batch: BatchBuilder) -> int64_t:
    deepest: int64_t = 0
    i: int64_t
    for i in range(batch.count):
        depth: int64_t = 1
        parent: int64_t = batch.parents[i]
        while parent >= 0:
            depth, parent = depth + 1, batch.parents[parent]
        deepest = max(deepest, depth)
    return deepest


@cython.cfunc
def _wrap(batch: BatchBuilder, array: Array, kind):
    """A pyarrow array over a described one's memory, made a level at a time."""
    exported = cython.cast(cython.pointer[Exported], batch.exported)
    built: Builder = batch.arrays + (cython.cast(cython.pointer[Exported], array) - exported)
    held: list = [None] if built.layout in (Layout.NULLS, Layout.DENSE_UNION) else []
    i: int64_t
    for i in range(min(array.n_buffers, 3)):  # The fourth has only sizes.
        size: int64_t = built.validity.size
        if array.buffers[i] == built.data.data:
            size = built.data.size
        elif array.buffers[i] == built.offsets.data:
            size = built.offsets.size
        elif array.buffers[i] == built.views.data:
            size = built.views.size
        address: uintptr_t = cython.cast(uintptr_t, array.buffers[i])
        held.append(pa.foreign_buffer(address, size, batch) if address else None)
    if array.dictionary:
        entries = _wrap(batch, array.dictionary, kind.value_type)
        return pa.DictionaryArray.from_buffers(kind, array.length, held, entries, array.null_count)
    children: list = []
    for i in range(array.n_children):
        children.append(_wrap(batch, array.children[i], kind.field(i).type))
    return pa.Array.from_buffers(kind, array.length, held, array.null_count, 0, children)


@cython.cfunc
@cython.exceptval(check=False)
def _describe(built: Builder, exported: cython.pointer[Exported]) -> cython.void:
    array: Array = cython.address(exported.array)
    array.length, array.null_count = built.length, built.null_count
    array.buffers, array.release = exported.buffers, _release_child
    exported.buffers[0] = built.validity.data if built.null_count else cython.NULL
    if built.layout == Layout.NULLS:
        array.n_buffers = 0
    elif built.layout == Layout.STRUCT:
        array.n_buffers = 1
    elif built.layout == Layout.FIXED or built.layout == Layout.BOOLEANS:
        array.n_buffers, exported.buffers[1] = 2, built.data.data
    elif built.layout == Layout.LIST:
        array.n_buffers, exported.buffers[1] = 2, built.offsets.data
    elif built.layout == Layout.DENSE_UNION:
        array.n_buffers = 2
        exported.buffers[0], exported.buffers[1] = built.data.data, built.offsets.data
    elif built.layout == Layout.VIEWS:
        array.n_buffers = 4
        exported.buffers[1], exported.buffers[2] = built.views.data, built.data.data
        exported.buffers[3] = cython.address(built.data.size)
    else:
        array.n_buffers = 3
        exported.buffers[1], exported.buffers[2] = built.offsets.data, built.data.data


@cython.cfunc
@cython.exceptval(check=False)
def _link_children(batch: BatchBuilder, exported: cython.pointer[Exported]) -> cython.void:
    """Count each array's children, give it that many of the pointers at the end, and fill them."""
    pointers = cython.cast(cython.pointer[Array], exported + batch.count + 1)
    parent: Array
    i: int64_t
    for i in range(batch.count):
        if batch.parents[i] != Parent.NO_PARENT:
            _parent_of(batch, exported, i).n_children += 1
    for i in range(batch.count + 1):
        exported[i].array.children = pointers
        pointers += exported[i].array.n_children
        exported[i].array.n_children = 0
    for i in range(batch.count):
        if batch.parents[i] != Parent.NO_PARENT:
            parent = _parent_of(batch, exported, i)
            parent.children[parent.n_children] = cython.address(exported[i].array)
            parent.n_children += 1


@cython.cfunc
@cython.exceptval(check=False)
def _parent_of(batch: BatchBuilder, exported: cython.pointer[Exported], child: int64_t) -> Array:
    parent: int64_t = batch.parents[child]
    return cython.address(exported[batch.count if parent == Parent.TOP_LEVEL else parent].array)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _release_child(array: Array) -> cython.void:
    """The root owns everything. pyarrow, the only consumer, never moves a child out of it."""
    array.release = cython.NULL


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _release_batch(root: Array) -> cython.void:
    root.release = cython.NULL
    if Py_IsInitialized():  # Another library's thread may drop a batch after Python has ended.
        with cython.gil:
            Py_DECREF(cython.cast(object, root.private_data))
