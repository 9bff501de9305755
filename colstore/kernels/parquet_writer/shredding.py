"""Dremel's record shredding: one leaf of nested arrays as repetition and definition levels.

A leaf has one pair of levels for each value, null or empty list above it. The repetition level
names the list that the pair continues (0 starts a row); the definition level counts the optional
and repeated fields on its path that are there.
"""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.batches import (
    Array,
    Batches,
    Kind,
    Type,
    first_element,
    has_bitmap,
    is_valid_at,
)
from cython.cimports.colstore.kernels.common.gather import gather, gather_indices, restart
from cython.cimports.colstore.kernels.common.growing import extend
from cython.cimports.colstore.kernels.parquet_writer.physical import to_physical
from cython.cimports.colstore.kernels.parquet_writer.records import Plan, Shredded
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t
from cython.cimports.libc.string import memset

from colstore.errors import SchemaError

# One field on the way to the leaf, and the levels of a slot that it has.
Step = cython.struct(field=Type, array=Array, depth=cython.int, reached=cython.int)
# The leaf's slots from `start` to `stop` have their levels, and are yet to be gathered.
Walk = cython.struct(
    rows=pointer[Shredded], leaf=Plan, last=pointer[Step], start=int64_t, stop=int64_t
)


@cython.cfunc
@cython.nogil
def _refuse_nulls(field: Type) -> cython.int:
    with cython.gil:
        name = field.name.decode()
        raise SchemaError(f"{name!r} has nulls, but its field is marked as not nullable")


@cython.cfunc
@cython.nogil
def _fill_definition(rows: pointer[Shredded], leaf: Plan) -> cython.int:
    """Spell out the greatest levels, which are only counted until a lower one follows."""
    missing: int64_t = rows.level_count - rows.definition.size
    memset(extend(address(rows.definition), missing), leaf.max_definition, missing)
    return 0


@cython.cfunc
@cython.nogil
def _add_absent(walk: pointer[Walk], repetition: cython.int, definition: cython.int) -> cython.int:
    """The levels of a null list or struct, or of an empty list."""
    _fill_definition(walk.rows, walk.leaf)
    extend(address(walk.rows.definition), 1)[0] = definition
    if walk.leaf.max_repetition:
        extend(address(walk.rows.repetition), 1)[0] = repetition
    walk.rows.level_count += 1
    return 0


@cython.cfunc
@cython.nogil
def _gather_waiting(walk: pointer[Walk]) -> cython.int:
    gathered, categories = address(walk.rows.gathered), address(walk.rows.categories)
    field, array = walk.last.field, walk.last.array
    if field.kind == Kind.DICTIONARY:
        gather_indices(gathered, categories, field, array, walk.start, walk.stop)
    else:
        gather(gathered, field, array, walk.start, walk.stop)
    walk.start = walk.stop = 0
    return 0


@cython.cfunc
@cython.nogil
def _add_slots(
    walk: pointer[Walk], start: int64_t, stop: int64_t, repetition: cython.int
) -> cython.int:
    """The leaf's own slots, as if none were null."""
    if walk.leaf.max_repetition:
        levels: pointer[uint8_t] = extend(address(walk.rows.repetition), stop - start)
        memset(levels, walk.last.depth, stop - start)
        levels[0] = repetition
    walk.rows.level_count += stop - start
    if start != walk.stop:
        _gather_waiting(walk)
        walk.start = start
    walk.stop = stop
    return 0


@cython.cfunc
@cython.nogil
def _descend(
    walk: pointer[Walk], step: pointer[Step], start: int64_t, stop: int64_t, repetition: cython.int
) -> cython.int:
    """Shred one or more slots. The first repeats at `repetition`, the rest in their own list."""
    if step == walk.last:
        return _add_slots(walk, start, stop, repetition)
    field, array = step.field, step.array
    while start < stop:
        end: int64_t = start + 1
        if not is_valid_at(array, start):
            if not field.nullable:
                _refuse_nulls(field)
            _add_absent(walk, repetition, step.reached)
        elif field.kind == Kind.STRUCT:
            while end < stop and is_valid_at(array, end):
                end = end + 1 if has_bitmap(array) else stop
            _descend(walk, step + 1, array.offset + start, array.offset + end, repetition)
        else:
            first: int64_t = first_element(field, array, start)
            after: int64_t = first_element(field, array, end)
            if first < after:
                _descend(walk, step + 1, first, after, repetition)
            else:
                _add_absent(walk, repetition, step.reached + field.nullable)
        start, repetition = end, step.depth
    return 0


@cython.cfunc
@cython.nogil
def _add_leaf_nulls(rows: pointer[Shredded], leaf: Plan) -> cython.int:
    """Lower the level of each of the leaf's slots that proved to be null."""
    _fill_definition(rows, leaf)
    levels: pointer[uint8_t] = rows.definition.data
    valid: pointer[uint8_t] = rows.gathered.valid.data
    top: uint8_t = leaf.max_definition
    count: int64_t = rows.level_count
    i: int64_t
    if rows.gathered.slots == count:
        for i in range(count):
            levels[i] = top - 1 + valid[i]
        return 0
    for i in range(count):
        is_slot: uint8_t = levels[i] == top
        levels[i] -= is_slot & ~valid[0]
        valid += is_slot
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _find_route(field: Type, steps: pointer[Step]) -> pointer[Step]:
    """Fill in the steps from the top-level column down to `field`, and return the last."""
    if not field.parent.parent:
        steps[0] = Step(field, cython.NULL, 0, 0)
        return steps
    above: pointer[Step] = _find_route(field.parent, steps)
    is_list: cython.bint = above.field.kind != Kind.STRUCT
    reached: cython.int = above.reached + above.field.nullable + is_list
    above[1] = Step(field, cython.NULL, above.depth + is_list, reached)
    return above + 1


@cython.cfunc
@cython.nogil
def _shred_batch(
    walk: pointer[Walk], steps: pointer[Step], batch: Array, start: int64_t, stop: int64_t
) -> cython.int:
    step: pointer[Step] = steps
    parent: Array = batch
    while step <= walk.last:
        parent = parent.children[step.field.number]
        step.array = parent
        step += 1
    _descend(walk, steps, batch.offset + start, batch.offset + stop, 0)
    return _gather_waiting(walk)


def shred(
    rows: pointer[Shredded],
    leaf: Plan,
    batches: Batches,
    number: int64_t,
    start: int64_t,
    stop: int64_t,
) -> cython.int:
    """Fill `rows` with the levels and physical values of leaf `number`, for a range of rows."""
    steps = cython.declare(Step[128])  # A map takes two of them, and limits.NESTING is 60.
    field: Type = batches.leaves[number]
    is_dictionary: cython.bint = field.parent.kind == Kind.DICTIONARY
    last: pointer[Step] = _find_route(cast(Type, field.parent) if is_dictionary else field, steps)
    walk: Walk = Walk(rows, leaf, last, 0, 0)
    batch: Array = batches.arrays
    rows.level_count = rows.repetition.size = rows.definition.size = 0
    restart(address(rows.gathered), last.field)
    restart(address(rows.categories), field)
    while stop > 0:
        if max(start, 0) < min(stop, batch.length):
            _shred_batch(address(walk), steps, batch, max(start, 0), min(stop, batch.length))
        start, stop, batch = start - batch.length, stop - batch.length, batch + 1

    rows.count = rows.gathered.values.count
    if rows.count < rows.gathered.slots:
        if not last.field.nullable:
            _refuse_nulls(last.field)
        _add_leaf_nulls(rows, leaf)
    elif rows.definition.size:
        _fill_definition(rows, leaf)
    rows.indices, rows.places, rows.values.count = cython.NULL, cython.NULL, 0
    if not is_dictionary:
        return to_physical(rows, leaf, address(rows.gathered.values), address(rows.values))
    rows.indices = cast(pointer[uint32_t], rows.gathered.values.data)
    return to_physical(rows, leaf, address(rows.categories.values), address(rows.entries))
