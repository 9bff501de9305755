"""How functions check their arguments and find their result's type.

A binder takes a function's name and arguments and returns the expression for the call.
"""

import functools
import random
from collections.abc import Callable, Sequence
from typing import TypeAlias

import pyarrow as pa
from pyarrow import types

from colstore.errors import QueryError, suggestion
from colstore.expr import comparisons
from colstore.expr.parameters import (
    Parameter,
    array,
    bigint,
    binary,
    boolean,
    collection,
    plain,
    string,
    text_in_capitals,
    wrong_type,
)
from colstore.expr.tree import NULL, Call, Expr, Literal, literal
from colstore.expr.typing import (
    cast,
    common_type_of,
    comparison_type,
    is_bytes,
)
from colstore.expr.walk import describe_type
from colstore.types.storage import children, is_any_list, plain_type, with_children

Binder: TypeAlias = Callable[[str, Sequence[Expr]], Expr]


def takes(
    *parameters: Parameter,
    gives: pa.DataType | None = None,
    optional: int = 0,
    repeated: bool = False,
) -> Binder:
    """The binder of a fixed signature. Without `gives`, the result is like the first argument."""

    def bind(name: str, args: Sequence[Expr]) -> Expr:
        check_count(args, len(parameters) - optional, None if repeated else len(parameters))
        last = len(parameters) - 1
        converted = tuple(parameters[min(at, last)](arg) for at, arg in enumerate(args))
        return Call(name, converted, converted[0].type if gives is None else gives)

    return bind


def check_count(args: Sequence[Expr], least: int, most: int | None) -> None:
    if len(args) < least or (most is not None and len(args) > most):
        wanted = (
            f"at least {least}" if most is None else f"{least} to {most}" if most > least else least
        )
        raise QueryError(f"takes {wanted} argument{'s' * ((most or least) != 1)}, not {len(args)}")


def match_name(name: str, names: Sequence[str]) -> int | None:
    """Where `name` is among `names`, ignoring case unless it is there exactly."""
    if name in names:
        return names.index(name)
    found = [at for at, other in enumerate(names) if other.lower() == name.lower()]
    if len(found) > 1:
        choices = " or ".join(repr(names[at]) for at in found)
        raise QueryError(f"{name!r} could be {choices}; spell it exactly")
    return found[0] if found else None


def constant(value: float) -> Binder:
    def bind(_: str, args: Sequence[Expr]) -> Expr:
        check_count(args, 0, 0)
        return literal(value)

    return bind


def converted(parameter: Parameter) -> Binder:
    """The binder of a function that is no more than its argument's conversion."""

    def bind(_: str, args: Sequence[Expr]) -> Expr:
        check_count(args, 1, 1)
        return parameter(args[0])

    return bind


def comparison(name: str, args: Sequence[Expr]) -> Expr:
    check_count(args, 2, 2)
    return comparisons.compare(name, *args)


def membership(_: str, args: Sequence[Expr]) -> Expr:
    check_count(args, 2, None)
    return comparisons.in_list(args[0], args[1:])


def connective(name: str, args: Sequence[Expr]) -> Expr:
    """AND or OR, flattened, and without the constants that change nothing."""
    check_count(args, 1, None)
    decisive = name == "or"
    operands: list[Expr] = []
    for arg in map(boolean, args):
        if isinstance(arg, Literal) and arg.value.is_valid:
            if arg.value.as_py() == decisive:
                return arg
        else:
            operands += arg.args if isinstance(arg, Call) and arg.function == name else [arg]
    if name == "or":
        operands = comparisons.merge_equalities(operands)
    if len(operands) > 1:
        return Call(name, tuple(operands), pa.bool_())
    return operands[0] if operands else literal(not decisive)


def case(_: str, args: Sequence[Expr]) -> Expr:
    """Conditions and results in turn, then perhaps a default."""
    check_count(args, 2, None)
    parts = [*args, NULL] if len(args) % 2 == 0 else list(args)
    type = common_type_of([*parts[1::2], parts[-1]])
    parts[0:-1:2] = map(boolean, parts[0:-1:2])
    parts[1::2] = [cast(result, type) for result in parts[1::2]]
    return Call("case", (*parts[:-1], cast(parts[-1], type)), type)


def if_else(name: str, args: Sequence[Expr]) -> Expr:
    check_count(args, 3, 3)
    return case(name, args)


def coalesce(name: str, args: Sequence[Expr]) -> Expr:
    check_count(args, *((2, 2) if name == "nvl" else (1, None)))
    type = common_type_of(args)
    return Call("coalesce", tuple(cast(arg, type) for arg in args), type)


def nullif(name: str, args: Sequence[Expr]) -> Expr:
    check_count(args, 2, 2)
    return case(name, [comparisons.compare("=", *args), NULL, args[0]])


def extreme(name: str, args: Sequence[Expr]) -> Expr:
    """greatest and least."""
    check_count(args, 2, None)
    type = common_type_of(args)
    if types.is_string(type):
        type = functools.reduce(comparison_type, (arg.type for arg in args))
    type = comparison_type(type, type)
    return Call(name, tuple(cast(arg, type) for arg in args), type)


def rand(name: str, args: Sequence[Expr]) -> Expr:
    """The seed is drawn here, once, so that a task that runs again draws the same numbers."""
    check_count(args, 0, 1)
    seed = bigint(args[0]) if args else literal(random.SystemRandom().getrandbits(63))
    if not isinstance(seed, Literal):
        raise QueryError("the seed must be a constant")
    return Call(name, (seed,), pa.float64())


def uuid(name: str, args: Sequence[Expr]) -> Expr:
    check_count(args, 0, 0)
    return Call(name, tuple(rand("rand", ()) for _ in range(4)), pa.string())


def printf(name: str, args: Sequence[Expr]) -> Expr:
    """Hive hands Java a decimal as a double."""
    check_count(args, 1, None)

    def value(arg: Expr) -> Expr:
        kind = plain_type(arg.type)
        if types.is_floating(kind) or types.is_decimal(kind):
            return cast(string(arg) if kind == pa.float32() else arg, pa.float64())
        return plain(arg) if types.is_integer(kind) or types.is_boolean(kind) else string(arg)

    return Call(name, (string(args[0]), *map(value, args[1:]), literal(0)), pa.string())


def concat(name: str, args: Sequence[Expr]) -> Expr:
    bytewise = all(is_bytes(plain_type(arg.type)) for arg in args)
    return takes(binary if bytewise else string, repeated=True)(name, args)


def field(name: str, args: Sequence[Expr]) -> Expr:
    """`s.f`; of an array of structs, it is the array of their fields."""
    check_count(args, 2, 2)
    parent, wanted = args[0], _name(args[1])
    parent = parent if types.is_struct(parent.type) else plain(parent)
    listed = is_any_list(parent.type)
    struct = parent.type.value_type if listed else parent.type
    if not types.is_struct(struct):
        raise QueryError(f"{describe_type(parent.type)} has no field {wanted!r}")
    at = match_name(wanted, struct.names)
    if at is None:
        raise QueryError(f"there is no field {wanted!r}; {suggestion(wanted, struct.names)}")
    type = plain_type(struct[at].type)
    return Call(name, (parent, literal(struct[at].name)), pa.list_(type) if listed else type)


def index(name: str, args: Sequence[Expr]) -> Expr:
    check_count(args, 2, 2)
    parent, key = collection(args[0]), args[1]
    if not types.is_map(parent.type):
        return Call(name, (parent, bigint(key)), parent.type.value_type)
    type = comparison_type(parent.type.key_type, key.type)
    parent = cast(parent, pa.map_(type, parent.type.item_field))
    return Call(name, (parent, cast(key, type)), parent.type.item_type)


def array_contains(name: str, args: Sequence[Expr]) -> Expr:
    check_count(args, 2, 2)
    items = array(args[0])
    type = comparison_type(items.type.value_type, args[1].type)
    return Call(name, (cast(items, pa.list_(type)), cast(args[1], type)), pa.bool_())


def sort_array_by(name: str, args: Sequence[Expr]) -> Expr:
    """An array of structs, the names of fields, and perhaps 'ASC' or 'DESC'."""
    check_count(args, 2, None)
    items, direction = array(args[0]), _name(args[-1]).strip().upper()
    has_direction = len(args) > 2 and direction in ("ASC", "DESC")
    keys = [sortable(field("field", [items, key])) for key in args[1 : len(args) - has_direction]]
    return Call(name, (items, literal(has_direction and direction == "DESC"), *keys), items.type)


def sortable(arg: Expr) -> Expr:
    """An array, with its elements in the types that they compare as."""

    def ordered(type: pa.DataType) -> pa.DataType:
        if types.is_struct(type) or types.is_list(type):
            return with_children(type, [f.with_type(ordered(f.type)) for f in children(type)])
        return comparison_type(type, type)

    items = array(arg)
    return cast(items, ordered(items.type))


def elt(name: str, args: Sequence[Expr]) -> Expr:
    """The string at a place, from 1."""
    check_count(args, 2, None)
    place = cast(args[0], pa.int32())
    tests = (comparisons.compare("=", place, literal(at)) for at in range(1, len(args)))
    pairs = zip(tests, map(text_in_capitals, args[1:]), strict=True)
    return case(name, [part for pair in pairs for part in pair])


def map_part(name: str, args: Sequence[Expr]) -> Expr:
    """map_keys and map_values."""
    check_count(args, 1, 1)
    parent = plain(args[0])
    if not types.is_map(parent.type):
        raise wrong_type(parent, "a map")
    part = parent.type.key_type if name == "map_keys" else parent.type.item_type
    return Call(name, (parent,), pa.list_(part))


def make_array(name: str, args: Sequence[Expr]) -> Expr:
    type = _element_type(args)
    if not args:
        return literal([], pa.list_(type))
    return Call(name, tuple(cast(arg, type) for arg in args), pa.list_(type))


def make_map(name: str, args: Sequence[Expr]) -> Expr:
    _check_pairs(args, "keys")
    key, item = _element_type(args[0::2]), _element_type(args[1::2])
    type = pa.map_(comparison_type(key, key), item)
    if not args:
        return literal([], type)
    parts = tuple(cast(arg, item if at % 2 else type.key_type) for at, arg in enumerate(args))
    return Call(name, parts, type)


def make_struct(name: str, args: Sequence[Expr]) -> Expr:
    """struct, whose fields are col1, col2 and so on, and named_struct."""
    check_count(args, 1, None)
    names = [f"col{at + 1}" for at in range(len(args))]
    if name == "named_struct":
        _check_pairs(args, "names")
        names, args = [_name(arg).lower() for arg in args[0::2]], args[1::2]
    if len(set(names)) < len(names):
        raise QueryError("two fields have the same name")
    members = tuple(map(plain, args))
    return Call("struct", members, pa.struct(zip(names, [m.type for m in members], strict=True)))


def _name(arg: Expr) -> str:
    if not (isinstance(arg, Literal) and types.is_string(arg.type) and arg.value.is_valid):
        raise QueryError("a field's name must be a constant string")
    return str(arg.value.as_py())


def _element_type(args: Sequence[Expr]) -> pa.DataType:
    type = common_type_of(args)
    return pa.string() if types.is_null(type) else type


def _check_pairs(args: Sequence[Expr], firsts: str) -> None:
    if len(args) % 2:
        raise QueryError(f"takes {firsts} and values in turn, so an even number of arguments")
