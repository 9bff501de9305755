"""A row group's column chunks, encoded batch by batch with no GIL and held until they are written.

Each leaf goes through `shredding`, `choice` (with `dictionary`), `filters` and `pages`.
"""

from functools import partial

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.batches import Batches
from cython.cimports.colstore.kernels.common.growing import Buffer, bytes_of, release, reuse, zeroed
from cython.cimports.colstore.kernels.parquet_writer.choice import choose_method
from cython.cimports.colstore.kernels.parquet_writer.filters import (
    add_keys,
    finish_filter,
    put_hashes,
)
from cython.cimports.colstore.kernels.parquet_writer.pages import (
    cut_pages,
    encode_dictionary_page,
    encode_page,
)
from cython.cimports.colstore.kernels.parquet_writer.records import (
    Chunk,
    Leaf,
    Options,
    Page,
    Scratch,
    Shredded,
    page_count,
    pages_of,
    stored_bytes,
)
from cython.cimports.colstore.kernels.parquet_writer.shredding import shred
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.stdlib import free

# A leaf is shredded a window of rows at a time, which bounds a thread's memory.
_WINDOW_ROWS = cython.declare(int64_t, 1 << 19)
_WINDOW_BYTES = cython.declare(int64_t, 32 << 20)
# What one thread takes at a time, where several share a window's pages.
_SHARED_BYTES = cython.declare(int64_t, 1 << 20)
# Fresh memory costs a page fault for every 4 KiB, so some is kept between calls.
_KEPT_BYTES = cython.declare(int64_t, 24 << 20)
_KEPT_WORKSPACES = cython.declare(int64_t, 4)
_idle_for_leaves = cython.declare(list, [])
_idle_for_pages = cython.declare(list, [])


@cython.final
@cython.cclass
class _Workspace:
    """One thread's memory."""

    rows: Shredded
    scratch: Scratch

    @cython.cfunc
    @cython.exceptval(check=False)
    def _sweep(self, frees: cython.bint) -> int64_t:
        """The bytes that it holds."""
        rows, scratch = address(self.rows), address(self.scratch)
        buffers = cython.declare(pointer[Buffer][22])
        buffers[:] = [
            address(rows.repetition), address(rows.definition), address(rows.converted),
            address(rows.views), address(rows.place_bytes), address(rows.gathered.valid),
            address(rows.gathered.copies), address(rows.gathered.positions),
            address(rows.categories.valid), address(rows.categories.copies),
            address(rows.categories.positions), address(rows.numbering.entry_bytes),
            address(rows.numbering.index_bytes), address(rows.numbering.table),
            address(scratch.body), address(scratch.packed), address(scratch.numbers),
            address(scratch.text), address(scratch.flags), address(scratch.merging.entry_bytes),
            address(scratch.merging.index_bytes), address(scratch.merging.table),
        ]  # fmt: skip
        held: int64_t = 0
        for buffer in buffers:
            held += buffer.capacity
            if frees:
                release(buffer)
        return held

    def __dealloc__(self):
        self._sweep(True)


@cython.cfunc
def _borrow(idle: list) -> _Workspace:
    return idle.pop() if idle else _Workspace()


@cython.cfunc
def _give_back(idle: list, workspace: _Workspace):
    if len(idle) < _KEPT_WORKSPACES and workspace._sweep(False) <= _KEPT_BYTES:
        idle.append(workspace)


@cython.cclass
class Leaves:
    """A schema's leaves in the form that kernels take. Any number of files may share it."""

    def __init__(self, plans: list):
        self.plans, self.count = plans, len(plans)  # They own the bytes that the structs point to.
        self.leaves = cast(pointer[Leaf], zeroed(self.count, cython.sizeof(Leaf)))
        for number, plan in enumerate(plans):
            self.leaves[number] = plan

    def __dealloc__(self):
        free(self.leaves)


@cython.cclass
class Chunks:
    """Threads may work on different leaves at once. An error's `leaf` says which one failed."""

    def __init__(self, plan: Leaves, options: dict):
        self.plan, self.options = plan, options
        self.chunks = cast(pointer[Chunk], zeroed(plan.count, cython.sizeof(Chunk)))
        self.count = plan.count

    def set_leaf_options(self, each: list):
        """Give every leaf options of its own, before any rows are encoded."""
        size: int64_t = self.count * cython.sizeof(Options)
        options = cast(pointer[Options], reuse(address(self.leaf_options), size))
        for number in range(self.count):
            options[number] = each[number]

    def size_of(self, number: int64_t) -> int:
        """What a finished chunk's pages take."""
        return stored_bytes(self.chunks + number)

    def encode(self, batches: Batches | None, leaves: range, is_last: cython.bint, share=None):
        """Add the rows to some leaves, and finish their chunks if no more rows are to come.

        The batches have the plan's schema. `share` is given a function and ranges of pages, and
        calls the one for each of the others, on any threads.
        """
        workspace: _Workspace = _borrow(_idle_for_leaves)
        first: int64_t = leaves.start
        stop: int64_t = leaves.stop
        number: int64_t = first
        if batches is not None and batches.leaf_count != self.count:
            raise ValueError("the rows do not have the file's schema")
        try:
            with cython.nogil:
                for number in range(first, stop):
                    if batches is not None:
                        _add_rows(self, number, batches, workspace, share)
                    if is_last:
                        _finish_chunk(self, number, workspace)
        except BaseException as error:
            error.leaf = number
            raise
        _give_back(_idle_for_leaves, workspace)

    def _encode_shared(self, number: int64_t, owner: _Workspace, pages: range):
        workspace: _Workspace = _borrow(_idle_for_pages)
        first: int64_t = pages.start
        stop: int64_t = pages.stop
        with cython.nogil:
            _encode_pages(
                self, number, address(owner.rows), first, stop, address(workspace.scratch)
            )
        _give_back(_idle_for_pages, workspace)
        return pages

    @property
    def stored_size(self) -> int:
        """The pages so far, and what later batches added to the dictionaries.

        The first batch's entries would be in every row group, however small.
        """
        size: int64_t = 0
        number: int64_t
        for number in range(self.count):
            chunk: pointer[Chunk] = self.chunks + number
            size += stored_bytes(chunk) + chunk.dictionary.size - chunk.first_dictionary_size
        return size

    @property
    def dictionary_sizes(self) -> list:
        return [self.chunks[number].dictionary.size for number in range(self.count)]

    def __dealloc__(self):
        number: int64_t
        for number in range(self.count):
            _free_chunk(self.chunks + number)
        release(address(self.leaf_options))
        free(self.chunks)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _free_chunk(chunk: pointer[Chunk]) -> cython.void:
    number: int64_t
    for number in range(page_count(chunk)):
        page: pointer[Page] = pages_of(chunk) + number
        release(address(page.stored))
        release(address(page.bound_text))
    release(address(chunk.pages))
    release(address(chunk.dictionary_page.stored))
    release(address(chunk.dictionary))
    release(address(chunk.hashes))
    release(address(chunk.bitset))
    release(address(chunk.bloom_filter))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _options_of(group: Chunks, number: int64_t) -> pointer[Options]:
    if group.leaf_options.size:
        return cast(pointer[Options], group.leaf_options.data) + number
    return address(group.options)


@cython.cfunc
@cython.nogil
def _encode_pages(
    group: Chunks,
    number: int64_t,
    rows: pointer[Shredded],
    first: int64_t,
    stop: int64_t,
    scratch: pointer[Scratch],
) -> cython.int:
    pages: pointer[Page] = pages_of(group.chunks + number)
    page: int64_t
    for page in range(first, stop):
        encode_page(
            pages + page, group.plan.leaves + number, _options_of(group, number), rows, scratch
        )
    return 0


@cython.cfunc
def _share_pages(
    group: Chunks, number: int64_t, workspace: _Workspace, first: int64_t, size: int64_t, share
):
    pages = range(first, page_count(group.chunks + number))
    step = max(len(pages) * _SHARED_BYTES // max(size, 1), 1)
    parts = [pages[start : start + step] for start in range(0, len(pages), step)]
    share(partial(group._encode_shared, number, workspace), parts)


@cython.cfunc
@cython.nogil
def _add_rows(
    group: Chunks, number: int64_t, batches: Batches, workspace: _Workspace, share
) -> cython.int:
    chunk: pointer[Chunk] = group.chunks + number
    leaf: pointer[Leaf] = group.plan.leaves + number
    options, rows, scratch = (
        _options_of(group, number),
        address(workspace.rows),
        address(workspace.scratch),
    )
    size: int64_t = cast(int64_t, batches.sizes[number])
    windows: int64_t = 1 + max(size // _WINDOW_BYTES, batches.num_rows // _WINDOW_ROWS)
    if leaf.is_category:  # Indices are small, and each window would merge every entry again.
        windows = 1
    step: int64_t = (batches.num_rows + windows - 1) // windows
    start: int64_t = 0
    if step > options.page_rows:
        step += (options.page_rows - step % options.page_rows) % options.page_rows
    while start < batches.num_rows:
        first_page: int64_t = page_count(chunk)
        shred(rows, leaf, batches, number, start, min(start + step, batches.num_rows))
        choose_method(chunk, leaf, options, rows, scratch)
        if not first_page:
            chunk.first_dictionary_size = chunk.dictionary.size
        if leaf.has_bloom:
            add_keys(chunk, leaf, options, rows)
        cut_pages(chunk, leaf, options, rows)
        if share is None:
            _encode_pages(group, number, rows, first_page, page_count(chunk), scratch)
        else:
            with cython.gil:
                _share_pages(group, number, workspace, first_page, size // windows, share)
        start += step
    return 0


@cython.cfunc
@cython.nogil
def _finish_chunk(group: Chunks, number: int64_t, workspace: _Workspace) -> cython.int:
    chunk: pointer[Chunk] = group.chunks + number
    if chunk.has_dictionary:
        encode_dictionary_page(
            chunk,
            group.plan.leaves + number,
            _options_of(group, number),
            address(workspace.scratch),
        )
    release(address(chunk.dictionary))
    if group.plan.leaves[number].has_bloom:
        finish_filter(chunk, _options_of(group, number))
    return 0


def bloom_keys(plan: Leaves, batches: Batches) -> bytes:
    """The uint64 key that a bloom filter has for each value of the first leaf, less the nulls."""
    workspace: _Workspace = _Workspace()
    keys: pointer[Buffer] = address(workspace.scratch.body)
    with cython.nogil:
        shred(address(workspace.rows), plan.leaves, batches, 0, 0, batches.num_rows)
        put_hashes(keys, plan.leaves, address(workspace.rows))
    return bytes_of(keys)
