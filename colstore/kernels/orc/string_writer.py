"""Encoding strings and binary values, direct or with a sorted dictionary (see string_reader.py).

Which it will be is known only once the stripe's values have been seen. So each row group is
numbered alone, while it is in the cache, and at the end the groups' entries are numbered together.
A column whose first values nearly all differ turns direct at once.
"""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.growing import (
    Buffer,
    append,
    extend,
    release,
    reserve,
    reuse,
)
from cython.cimports.colstore.kernels.common.machine import Source, Target, move16
from cython.cimports.colstore.kernels.common.numbering import number_by_hash, sort_order
from cython.cimports.colstore.kernels.common.utf8 import find_invalid
from cython.cimports.colstore.kernels.common.views import (
    INLINE_BYTES,
    VIEW_BYTES,
    Values,
    View,
    set_view,
    take_values,
    text_of,
    text_size,
    views_of,
)
from cython.cimports.colstore.kernels.orc.format import (
    BYTES,
    CHAR,
    DICTIONARY_DATA,
    DICTIONARY_V2,
    RUNS,
    VARCHAR,
    is_string,
)
from cython.cimports.colstore.kernels.orc.out_stream import mark_group, start_stream
from cython.cimports.colstore.kernels.orc.reading import Numbers
from cython.cimports.colstore.kernels.orc.run_writer import add_integers
from cython.cimports.colstore.kernels.orc.statistics import summarise_strings
from cython.cimports.colstore.kernels.orc.writing import (
    DATA_SLOT,
    LENGTH_SLOT,
    SECONDARY_SLOT,
    GroupEnd,
    Out,
    Summary,
    Worker,
    Writer,
    release_all,
)
from cython.cimports.libc.math import pow
from cython.cimports.libc.stdint import INT32_MAX, INT64_MAX, int32_t, int64_t, uint32_t
from cython.cimports.libc.string import memcpy, memset

from colstore import limits
from colstore.errors import SchemaError

Dense = cython.typedef(pointer[Values])
Indices = cython.typedef(pointer[uint32_t])
Views = cython.typedef(pointer[View])
Work = cython.typedef(pointer[Worker])

DICTIONARY_SAMPLE = cython.declare(cython.const[int64_t], 1 << 15)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _characters(view: pointer[cython.const[View]]) -> int64_t:
    text: Source = text_of(view)
    count: int64_t = 0
    i: int64_t
    for i in range(view.length):
        count += text[i] & 0xC0 != 0x80
    return count


@cython.cfunc
@cython.nogil
def _fit_length(column: Writer, values: Dense) -> cython.int:
    """Refuse a value that is too long for a CHAR or VARCHAR, and pad a CHAR's with spaces."""
    views: Views = cast(Views, values.data)
    most: int64_t = column.type.maximum_length
    size: int64_t = 0
    i: int64_t
    for i in range(values.count):
        characters: int64_t = _characters(views + i)
        size += views[i].length + most - characters
        if characters > most:
            raise SchemaError(
                f"a value of {characters:,} characters does not fit "
                f"{'char' if column.type.kind == CHAR else 'varchar'}({most})"
            )
    if column.type.kind != CHAR:
        return 0
    padded = cast(pointer[Buffer], extend(address(column.padded_texts), cython.sizeof(Buffer)))
    memset(padded, 0, cython.sizeof(Buffer))
    out: Target = reserve(padded, size)
    memset(out, ord(" "), size)
    for i in range(values.count):
        size = views[i].length + most - _characters(views + i)
        memcpy(out, text_of(views + i), views[i].length)
        set_view(views + i, out, size, INLINE_BYTES)
        out += size
    return 0


@cython.cfunc
@cython.nogil
def _add_direct(column: Writer, data: Out, values: Dense, worker: Work) -> cython.int:
    """Add the values' bytes to `data`, and their lengths to LENGTH."""
    views = views_of(values)
    size: int64_t = text_size(values)
    if size >= INT32_MAX:
        with cython.gil:
            limits.check("the size of a row group's strings", size, limits.VALUE_BYTES)
    lengths: Numbers = cast(Numbers, reuse(address(worker.numbers), 8 * values.count))
    ends = cast(pointer[int32_t], reuse(address(worker.offsets), 4 * (values.count + 1)))
    mark_group(data)
    out: Target = extend(address(data.raw), size)
    end: int64_t = 0
    i: int64_t
    ends[0] = 0
    for i in range(values.count):
        length: int64_t = views[i].length
        if length <= INLINE_BYTES:
            move16(out + end, text_of(views + i))  # The views are padded.
        else:
            memcpy(out + end, text_of(views + i), length)
        end += length
        lengths[i], ends[i + 1] = length, end
    if is_string(column.type.kind) and find_invalid(out, ends, values.count) >= 0:
        raise SchemaError("a string is not UTF-8; make the column binary")
    return add_integers(address(column.streams[LENGTH_SLOT]), lengths, values.count, worker)


@cython.cfunc
@cython.nogil
def _choose(entries: Source, indices: Indices, count: int64_t, worker: Work) -> Target:
    """The views that some indices name."""
    chosen: Target = reuse(address(worker.views), VIEW_BYTES * count)
    take_values(entries, VIEW_BYTES, indices, count, chosen)
    return chosen


@cython.cfunc
@cython.nogil
def _turn_direct(column: Writer, worker: Work) -> cython.int:
    """Give up the dictionary, and write the row groups so far."""
    groups: int64_t = column.groups.size // cython.sizeof(GroupEnd)
    indices: Indices = cast(Indices, column.indices.data)
    group: int64_t
    worker.groups_left += groups
    for group in range(groups):
        count: int64_t = cast(pointer[GroupEnd], column.groups.data)[group].values
        chosen: Target = _choose(column.entries.data, indices, count, worker)
        values: Values = Values(chosen, count, VIEW_BYTES)
        worker.groups_left -= 1
        _add_direct(column, address(column.streams[DATA_SLOT]), address(values), worker)
        indices += count
    column.is_direct = True
    release_all(address(column.entries), address(column.indices))
    return 0


@cython.cfunc
@cython.nogil
def _number_entries(column: Writer, share: cython.double, worker: Work) -> cython.int:
    """Number the row groups' entries together. False if over a share of the values differ."""
    entries: Values = Values(column.entries.data, column.entries.size // VIEW_BYTES, VIEW_BYTES)
    most: int64_t = cast(int64_t, column.summary.values * share)
    return number_by_hash(address(worker.numbering), address(entries), most, INT32_MAX - 1)


@cython.cfunc
@cython.nogil
def _judge_sample(column: Writer, worker: Work) -> cython.int:
    """A sample repeats less than the whole does, so it is held to a higher threshold."""
    column.is_sampled = True
    if not _number_entries(column, pow(column.options.dictionary_threshold, 0.25), worker):
        worker.groups_left += 1
        _turn_direct(column, worker)
        worker.groups_left -= 1
    return 0


def add_strings(
    column: Writer, values: Dense, summary: pointer[Summary], worker: Work
) -> cython.int:
    """Add a row group's views. They are left as those that its bloom filter needs."""
    if column.type.kind == CHAR or column.type.kind == VARCHAR:
        _fit_length(column, values)
    summary.total = text_size(values)
    groups: int64_t = column.groups.size // cython.sizeof(GroupEnd)
    is_early: cython.bint = worker.groups_left >= groups and not column.is_sampled
    if not column.is_direct and is_early and column.summary.values >= DICTIONARY_SAMPLE:
        _judge_sample(column, worker)
    numbering = address(worker.numbering)
    i: int64_t
    if column.is_direct:
        _add_direct(column, address(column.streams[DATA_SLOT]), values, worker)
    else:
        number_by_hash(numbering, values, values.count, INT64_MAX)
        first: uint32_t = column.entries.size // VIEW_BYTES
        indices: Indices = cast(Indices, extend(address(column.indices), 4 * values.count))
        numbers: Indices = numbering.indices
        for i in range(values.count):
            indices[i] = first + numbers[i]
        values[0] = numbering.entries
        append(address(column.entries), values.data, VIEW_BYTES * values.count)
    if is_string(column.type.kind):
        summarise_strings(summary, values)
    return 0


@cython.cfunc
@cython.nogil
def _write_dictionary(column: Writer, worker: Work) -> cython.int:
    """Write the numbered entries in order, and turn their numbers into ranks."""
    numbering = address(worker.numbering)
    size: int64_t = numbering.entries.count
    sort_order(address(numbering.entries), address(worker.order), address(worker.others))
    order: Indices = cast(Indices, worker.order.data)
    ordered: Values = Values(_choose(numbering.entries.data, order, size, worker), size, VIEW_BYTES)
    data: Out = address(column.streams[SECONDARY_SLOT])
    start_stream(data, column.options, DICTIONARY_DATA, BYTES)
    _add_direct(column, data, address(ordered), worker)
    # A dictionary is always read from its start.
    data.marks.size = column.streams[LENGTH_SLOT].marks.size = 0
    column.encoding, column.dictionary_size = DICTIONARY_V2, size
    ranks: Indices = cast(Indices, reuse(address(worker.others), 4 * size))
    i: int64_t
    for i in range(size):
        ranks[order[i]] = i
    for i in range(column.entries.size // VIEW_BYTES):
        numbering.indices[i] = ranks[numbering.indices[i]]
    return 0


def finish_strings(column: Writer, worker: Work) -> cython.int:
    """Write the streams that had to wait for the stripe's last row group."""
    if column.is_direct:
        return 0
    threshold: cython.double = column.options.dictionary_threshold
    if not column.summary.values or not _number_entries(column, threshold, worker):
        return _turn_direct(column, worker)
    _write_dictionary(column, worker)
    data: Out = address(column.streams[DATA_SLOT])
    data.position_kind = RUNS
    ranks: Indices = worker.numbering.indices
    indices: Indices = cast(Indices, column.indices.data)
    worker.groups_left = column.groups.size // cython.sizeof(GroupEnd)
    group: int64_t
    i: int64_t
    for group in range(worker.groups_left):
        count: int64_t = cast(pointer[GroupEnd], column.groups.data)[group].values
        numbers: Numbers = cast(Numbers, reuse(address(worker.numbers), 8 * count))
        for i in range(count):
            numbers[i] = ranks[indices[i]]
        worker.groups_left -= 1
        add_integers(data, numbers, count, worker)
        indices += count
    return 0


def free_strings(column: Writer) -> cython.void:
    count: int64_t = column.padded_texts.size // cython.sizeof(Buffer)
    i: int64_t
    for i in range(count):
        release(cast(pointer[Buffer], column.padded_texts.data) + i)
    release_all(address(column.entries), address(column.padded_texts))
