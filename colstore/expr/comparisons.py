"""Binding comparisons and IN.

A constant takes the other side's type wherever it can, so the column is compared as it is stored:
`id < 1.5` becomes `id <= 1`. That is exact and fast, and statistics can judge it.
"""

from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore.expr.compute.casts import cast_values
from colstore.expr.compute.predicates import MIRRORED
from colstore.expr.literals import Grid, exact_values, grid_of, read_like
from colstore.expr.tree import FALSE, Call, Expr, Literal, literal
from colstore.expr.typing import cast, comparison_type, is_number
from colstore.types.storage import plain_type

UNKNOWN = literal(None, pa.bool_())


def compare(operator: str, left: Expr, right: Expr) -> Expr:
    """`left operator right`, with both sides in one type and any constant on the right."""
    if isinstance(left, Literal) and not isinstance(right, Literal):
        return compare(MIRRORED[operator], right, left)
    left = cast(left, plain_type(left.type))
    type = comparison_type(left.type, right.type)
    if isinstance(right, Literal):
        constant = _read(right.value, left.type)
        if not constant.is_valid:
            if operator != "<=>":
                return UNKNOWN
            return FALSE if right.value.is_valid else _test("isnull", left)
        if on_grid := _compare_on_grid(operator, left, constant):
            return on_grid
    return _test(operator, cast(left, type), cast(right, type))


def in_list(value: Expr, members: Sequence[Expr]) -> Expr:
    """`value IN (members)`."""
    value = cast(value, plain_type(value.type))
    constants = defaultdict(list)
    others = []
    for member in members:
        if isinstance(member, Literal):
            constant = _read(member.value, value.type)
            constants[constant.type].append(constant)
        else:
            others.append(compare("=", value, member))
    arrays = [pa.array(scalars, type) for type, scalars in constants.items()]
    tests = [*_memberships(value, arrays), *others]
    grid = grid_of(value.type) if _is_unsettled(value.type) else None
    if grid and any(_has_far_member(members, grid) for members in arrays):
        tests.append(_is_far(value, grid))
    return tests[0] if len(tests) == 1 else _test("or", *tests)


def merge_equalities(alternatives: Sequence[Expr]) -> list[Expr]:
    """The operands of an OR, with `x = 1 OR x = 2 OR x = 3` as one IN."""
    groups = defaultdict(list)
    for at, test in enumerate(alternatives):
        match test:
            case Call("=", (value, Literal())):
                groups[value].append(at)
    merged = dict(enumerate(alternatives))
    for value, places in groups.items():
        if len(places) > 2:
            tests = [merged.pop(at) for at in places]
            merged[places[0]] = in_list(value, [t.args[1] for t in tests if isinstance(t, Call)])
    return [merged[at] for at in sorted(merged)]


def _read(constant: pa.Scalar, type: pa.DataType) -> pa.Scalar:
    if constant.is_valid and types.is_string(constant.type) and grid_of(type):
        return constant if types.is_duration(type) else read_like(constant, type)
    return constant


def _compare_on_grid(operator: str, value: Expr, constant: pa.Scalar) -> Expr | None:
    grid = grid_of(value.type)
    if grid is None or (place := grid.locate(constant)) is None:
        return None
    step, exact = place
    if grid.least <= step <= grid.most:
        bound = Literal(grid.array([step])[0])
        if exact:
            return _test(operator, value, bound)
        if operator not in ("=", "!=", "<=>"):
            return _test("<=" if operator[0] == "<" else ">", value, bound)
    is_far = not grid.least <= step <= grid.most and _is_unsettled(value.type)
    if operator == "<=>":
        return _test("and", _test("isnotnull", value), _is_far(value, grid)) if is_far else FALSE
    never = _is_far(value, grid) if is_far else _is_in(value, grid.array([]))
    always = operator == "!=" or operator[0] == (">" if step < grid.least else "<")
    return _test("not", never) if always else never


def _is_unsettled(type: pa.DataType) -> bool:
    """A column is read as nanoseconds only until one of its values proves to be beyond them."""
    return bool(types.is_timestamp(type) and type.unit == "ns")


def _is_far(value: Expr, grid: Grid) -> Expr:
    """A test that is never true, but that statistics cannot judge where a value is out of range.

    Those rows are so read, and the read starts again in a unit that holds the constant too.
    """
    least, most = map(Literal, grid.array([grid.least, grid.most]))
    return _test("or", _test("<", value, least), _test(">", value, most))


def _has_far_member(members: pa.Array, grid: Grid) -> bool:
    places = filter(None, map(grid.locate, members.drop_null()))
    return any(not grid.least <= step <= grid.most for step, _ in places)


def _memberships(value: Expr, arrays: list[pa.Array]) -> list[Expr]:
    """One IN for each type that `value` must take to be compared with the members."""
    by_type: dict[pa.DataType, list[pa.Array]] = defaultdict(list)
    for members in arrays:
        known = members.drop_null()
        converted = _convert_members(known, value.type)
        nulls = pa.nulls(min(members.null_count, 1), converted.type)
        by_type[converted.type] += [converted, nulls]
    return [
        _is_in(cast(value, type), pc.unique(pa.concat_arrays(parts)))
        for type, parts in by_type.items()
    ]


def _convert_members(members: pa.Array, type: pa.DataType) -> pa.Array:
    if types.is_string(type) and is_number(members.type):
        # Unlike =, Hive's IN compares a string with numbers as text.
        return cast_values(members, type=type)
    common = comparison_type(type, members.type if len(members) else type)
    grid = grid_of(type)
    if grid and len(members) and grid.locate(members[0]):
        return exact_values(members, type)
    return cast_values(members, type=common)


def _is_in(value: Expr, members: pa.Array) -> Expr:
    offsets = pa.array([0, len(members)], pa.int32())
    return _test("in", value, Literal(pa.ListArray.from_arrays(offsets, members)[0]))


def _test(function: str, *args: Expr) -> Expr:
    return Call(function, args, pa.bool_())
