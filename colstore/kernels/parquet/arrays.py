"""Starting and finishing a leaf's arrays. They are sized by the footer, and so seldom grow."""

import cython
from cython.cimports.colstore.kernels.common.arena import OWN_BLOCK
from cython.cimports.colstore.kernels.common.array_builder import (
    VIEW_BYTES,
    Builder,
    Layout,
    finish_array,
    start_array,
)
from cython.cimports.colstore.kernels.common.growing import PADDING, Arena, reserve
from cython.cimports.colstore.kernels.parquet.reading import Column, Field, State
from cython.cimports.libc.stdint import INT32_MAX, int64_t

from colstore.errors import CorruptFileError

ArenaPointer = cython.typedef(cython.pointer[Arena])
Leaf = cython.typedef(cython.pointer[cython.const[Field]])
Sizes = cython.struct(rows=int64_t, slots=int64_t, text=int64_t)

INDEX_BYTES = cython.declare(cython.const[int64_t], 4)
# Room for a share of a chunk's rows is made for this much more than that share of its values.
SHARE_MARGIN = cython.declare(cython.const[cython.double], 1.06)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _slot_bytes(leaf: Leaf) -> int64_t:
    """0 for flat strings. The footer does not tell how much text views will need."""
    return VIEW_BYTES if leaf.layout == Layout.VIEWS else leaf.arrow_width


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _claimed_sizes(leaf: Leaf, column: Column, limit: int64_t) -> Sizes:
    """The rows are known. The rest are claims, so they are cut down to what a buffer may take."""
    sizes: Sizes = Sizes(0, 0, 0)
    entries: cython.double = 0
    text: cython.double = 0
    i: int64_t
    for i in range(column.count):
        part = column.parts + i
        meta = column.chunks[i * column.stride].meta
        share: cython.double = min(SHARE_MARGIN * part.wanted.count / part.rows, 1.0)
        sizes.rows += part.wanted.count
        entries += share * meta.num_values
        text += share * max(meta.string_bytes, 0)
    sizes.slots = sizes.rows
    if leaf.depth:
        sizes.slots = cython.cast(int64_t, min(entries, limit // (_slot_bytes(leaf) + INDEX_BYTES)))
    if not _slot_bytes(leaf):
        sizes.text = cython.cast(int64_t, min(text, limit, INT32_MAX))
    return sizes


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _in_slab(size: int64_t) -> int64_t:
    size += 2 * PADDING
    return size if size < OWN_BLOCK else 0


def slab_bytes(leaf: Leaf, column: Column, arena: ArenaPointer) -> int64_t:
    """About what the leaf's own buffers will take of the arena's slabs."""
    sizes: Sizes = _claimed_sizes(leaf, column, arena.limit)
    validity: int64_t = _in_slab(sizes.slots >> 3) if leaf.present > leaf.exists else 0
    if leaf.may_stay_encoded:
        return validity + _in_slab(INDEX_BYTES * sizes.slots)
    if _slot_bytes(leaf):
        return validity + _in_slab(_slot_bytes(leaf) * sizes.slots)
    return validity + _in_slab(4 * (sizes.slots + 1)) + _in_slab(sizes.text)


def start_arrays(state: State, column: Column, arena: ArenaPointer) -> cython.int:
    """The leaf's own, its dictionary's, and those of which it is the first leaf."""
    leaf: Leaf = state.leaf
    array: Builder = state.array
    sizes: Sizes = _claimed_sizes(leaf, column, arena.limit)
    above: int64_t
    for above in range(1, leaf.ancestors + 1):
        group: Leaf = leaf - above
        start_array(array - above, group.layout, 0, 0 if group.depth else sizes.rows, arena)
    if leaf.may_stay_encoded:
        start_array(array + 1, leaf.layout, leaf.arrow_width, 0, arena)
    if leaf.may_stay_encoded and not state.met_other_encoding:
        start_array(array, Layout.FIXED, INDEX_BYTES, sizes.slots, arena)
        array.dictionary = array + 1
        return 0
    start_array(array, leaf.layout, leaf.arrow_width, sizes.slots, arena)
    if sizes.text:
        reserve(cython.address(array.data), sizes.text)
    return 0


def finish_arrays(state: State) -> cython.int:
    above: int64_t
    for above in range(state.leaf.ancestors + 1):
        field = state.leaf - above
        array: Builder = state.array - above
        if array.dictionary:
            finish_array(array.dictionary)
        elif not field.is_nullable:  # Under a NULL struct it has zeros, and no NULL of its own.
            array.null_count = 0
        finish_array(array)
        if field.is_map_key and array.null_count:
            raise CorruptFileError("a map has a null key")
    return 0
