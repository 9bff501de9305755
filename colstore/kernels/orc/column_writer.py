"""Encoding one row group of a column, and of those inside it, from Arrow arrays.

Streams hold nothing for a NULL, or for what lies under one. So a column is given spans: the runs of
its slots that its parent has values for. It puts its children's in the buffer after its own.
"""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.batches import (
    Array,
    Field,
    first_element,
    is_valid_at,
)
from cython.cimports.colstore.kernels.common.gather import gather, restart
from cython.cimports.colstore.kernels.common.growing import Buffer, append, extend, reuse
from cython.cimports.colstore.kernels.common.machine import Source, Target
from cython.cimports.colstore.kernels.orc.format import BITS, LIST, MAP, PRESENT, STRUCT, UNION
from cython.cimports.colstore.kernels.orc.leaf_writer import add_values
from cython.cimports.colstore.kernels.orc.out_stream import start_stream
from cython.cimports.colstore.kernels.orc.reading import Numbers
from cython.cimports.colstore.kernels.orc.run_writer import add_booleans, add_bytes, add_integers
from cython.cimports.colstore.kernels.orc.statistics import merge, put_statistics
from cython.cimports.colstore.kernels.orc.writing import (
    DATA_SLOT,
    LENGTH_SLOT,
    PRESENT_SLOT,
    GroupEnd,
    Out,
    Span,
    Summary,
    Worker,
    Writer,
)
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.libc.string import memset

Type = cython.typedef(pointer[cython.const[Field]])
Spans = cython.typedef(pointer[Buffer])
Work = cython.typedef(pointer[Worker])


def add_span(spans: Spans, parent: Array, start: int64_t, stop: int64_t) -> cython.int:
    """Add some slots of an array's children, to the last span if they follow it."""
    if start == stop:
        return 0
    if spans.size:
        last: pointer[Span] = cast(pointer[Span], spans.data + spans.size) - 1
        if last.parent == parent and last.stop == start:
            last.stop = stop
            return 0
    cast(pointer[Span], extend(spans, cython.sizeof(Span)))[0] = Span(parent, start, stop)
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _count(spans: Spans) -> int64_t:
    return spans.size // cython.sizeof(Span)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _span(spans: Spans, number: int64_t) -> Span:
    return cast(pointer[Span], spans.data)[number]


@cython.cfunc
@cython.nogil
def _add_present(
    column: Writer, flags: Source, rows: int64_t, values: int64_t, worker: Work
) -> cython.int:
    """The stream is started by the stripe's first NULL, and then told of the row groups before."""
    present: Out = address(column.streams[PRESENT_SLOT])
    groups = cast(pointer[GroupEnd], column.groups.data)
    group: int64_t
    if not present.options and values < rows:
        start_stream(present, column.options, PRESENT, BITS)
        worker.groups_left += 1
        count: int64_t = column.groups.size // cython.sizeof(GroupEnd)
        for group in range(count):
            add_booleans(present, cython.NULL, groups[group].values, worker)
        worker.groups_left -= 1
    if present.options:
        add_booleans(present, flags if values < rows else cython.NULL, rows, worker)
    return 0


@cython.cfunc
@cython.nogil
def _add_leaf(
    column: Writer, field: Type, spans: Spans, summary: pointer[Summary], worker: Work
) -> int64_t:
    gathered = address(worker.gathered)
    restart(gathered, field)
    i: int64_t
    for i in range(_count(spans)):
        span: Span = _span(spans, i)
        gather(gathered, field, span.parent.children[field.number], span.start, span.stop)
    _add_present(column, gathered.valid.data, gathered.slots, gathered.values.count, worker)
    add_values(column, gathered.values, summary, worker)
    return gathered.values.count


@cython.cfunc
@cython.nogil
def _add_children(
    column: Writer, parent: Type, spans: Spans, slots: int64_t, worker: Work
) -> cython.int:
    child: Writer = column + 1
    number: int64_t
    for number in range(parent.child_count):
        add_group(child, parent.children + number, spans, slots, worker)
        child += child.type.span
    return 0


@cython.cfunc
@cython.nogil
def _add_structs(
    column: Writer, field: Type, spans: Spans, rows: int64_t, slots: int64_t, worker: Work
) -> int64_t:
    flags: Target = reuse(address(worker.flags), rows)
    values: int64_t = 0
    i: int64_t
    slot: int64_t
    for i in range(_count(spans)):
        span: Span = _span(spans, i)
        array: Array = span.parent.children[field.number]
        for slot in range(span.start, span.stop):
            flags[0] = is_valid_at(array, slot)
            add_span(spans + 1, array, array.offset + slot, array.offset + slot + flags[0])
            values += flags[0]
            flags += 1
    _add_present(column, worker.flags.data, rows, values, worker)
    _add_children(column, field, spans + 1, slots, worker)
    return values


@cython.cfunc
@cython.nogil
def _add_lists(column: Writer, field: Type, spans: Spans, rows: int64_t, worker: Work) -> int64_t:
    """Lists, and maps, which Arrow holds as lists of structs."""
    flags: Target = reuse(address(worker.flags), rows)
    lengths: Numbers = cast(Numbers, reuse(address(worker.numbers), 8 * rows))
    is_map: cython.bint = column.type.kind == MAP
    values: int64_t = 0
    elements: int64_t = 0
    i: int64_t
    slot: int64_t
    for i in range(_count(spans)):
        span: Span = _span(spans, i)
        array: Array = span.parent.children[field.number]
        parent: Array = cast(Array, array.children[0]) if is_map else array
        for slot in range(span.start, span.stop):
            flags[0] = is_valid_at(array, slot)
            if flags[0]:
                start: int64_t = first_element(field, array, slot)
                length: int64_t = first_element(field, array, slot + 1) - start
                start += parent.offset if is_map else 0
                add_span(spans + 1, parent, start, start + length)
                lengths[values] = length
                values, elements = values + 1, elements + length
            flags += 1
    _add_present(column, worker.flags.data, rows, values, worker)
    add_integers(address(column.streams[LENGTH_SLOT]), lengths, values, worker)
    holder: Type = cast(Type, field.children) if is_map else field
    _add_children(column, holder, spans + 1, elements, worker)
    return values


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _place(union: Array, slot: int64_t) -> int64_t:
    return cast(pointer[int32_t], union.buffers[1])[union.offset + slot]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _tag(union: Array, slot: int64_t) -> int64_t:
    """-1 for a NULL of the first variant, which is a NULL union, as the reader has it."""
    tag: int64_t = cast(Source, union.buffers[0])[union.offset + slot]
    return tag if tag or is_valid_at(union.children[0], _place(union, slot)) else -1


@cython.cfunc
@cython.nogil
def _add_variant(variant: Writer, field: Type, spans: Spans, worker: Work) -> cython.int:
    """`spans` are the union's."""
    count: int64_t = 0
    i: int64_t
    slot: int64_t
    spans[1].size = 0
    for i in range(_count(spans)):
        span: Span = _span(spans, i)
        union: Array = span.parent.children[field.parent.number]
        for slot in range(span.start, span.stop):
            if _tag(union, slot) == field.number:
                add_span(spans + 1, union, _place(union, slot), _place(union, slot) + 1)
                count += 1
    return add_group(variant, field, spans + 1, count, worker)


@cython.cfunc
@cython.nogil
def _add_unions(column: Writer, field: Type, spans: Spans, rows: int64_t, worker: Work) -> int64_t:
    flags: Target = reuse(address(worker.flags), rows)
    tags: Target = reuse(address(worker.numbers), rows)
    values: int64_t = 0
    i: int64_t
    slot: int64_t
    for i in range(_count(spans)):
        span: Span = _span(spans, i)
        for slot in range(span.start, span.stop):
            tag: int64_t = _tag(span.parent.children[field.number], slot)
            flags[0], tags[values] = tag >= 0, tag
            values += tag >= 0
            flags += 1
    _add_present(column, worker.flags.data, rows, values, worker)
    add_bytes(address(column.streams[DATA_SLOT]), tags, values)
    variant: Writer = column + 1
    for i in range(field.child_count):
        _add_variant(variant, field.children + i, spans, worker)
        variant += variant.type.span
    return values


def end_group(column: Writer, summary: pointer[cython.const[Summary]]) -> cython.int:
    """Keep a row group's statistics for the row index, and merge them into the stripe's."""
    if column.options.stride:
        put_statistics(address(column.statistics), column.type, summary, column.options.is_legacy)
    merge(address(column.summary), summary)
    end: GroupEnd = GroupEnd(summary.values, column.statistics.size)
    return append(address(column.groups), address(end), cython.sizeof(GroupEnd))


def add_group(
    column: Writer, field: Type, spans: Spans, slots: int64_t, worker: Work
) -> cython.int:
    """`slots` counts the spans' slots, and for a struct's field those where the struct is NULL."""
    kind: int64_t = column.type.kind
    summary = cython.declare(Summary)
    memset(address(summary), 0, cython.sizeof(Summary))
    rows: int64_t = 0
    i: int64_t
    for i in range(_count(spans)):
        rows += _span(spans, i).stop - _span(spans, i).start
    spans[1].size = 0
    if kind == STRUCT:
        summary.values = _add_structs(column, field, spans, rows, slots, worker)
    elif kind == LIST or kind == MAP:
        summary.values = _add_lists(column, field, spans, rows, worker)
    elif kind == UNION:
        summary.values = _add_unions(column, field, spans, rows, worker)
    else:
        summary.values = _add_leaf(column, field, spans, address(summary), worker)
    summary.has_null = summary.values < slots
    return end_group(column, address(summary))
