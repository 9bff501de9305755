"""Table functions, for LATERAL VIEW: each adds columns to a plan, and most repeat its rows."""

from collections.abc import Sequence
from typing import TypeGuard

import pyarrow as pa

from colstore.errors import QueryError, located, suggestion
from colstore.expr import parameters
from colstore.expr.functions import call
from colstore.expr.signatures import check_count
from colstore.expr.tree import NULL, Call, Expr, Literal, literal
from colstore.expr.typing import cast, common_type_of
from colstore.plan.logical import Generate, Plan
from colstore.sql.bind.building import Names, extended
from colstore.sql.bind.expressions import TABLE_FUNCTIONS
from colstore.sql.bind.scope import Relation
from colstore.sql.parse import syntax

_Outputs = list[tuple[str, Expr]]


def is_table_function(node: syntax.Node) -> TypeGuard[syntax.FunctionCall]:
    return isinstance(node, syntax.FunctionCall) and node.name.lower() in TABLE_FUNCTIONS


def generated(plan: Plan, view: syntax.LateralView, args: list[Expr], names: Names) -> Relation:
    """The plan with the function's columns, which are the outputs, under Hive's default names."""
    function = view.call.name.lower()
    if not is_table_function(view.call):
        raise view.error(
            f"{function} is no table function; {suggestion(function, TABLE_FUNCTIONS)}"
        )
    with view.blamed(), located(function):
        if function.endswith("_tuple"):
            outputs = _tuple(function, args)
        else:
            plan, outputs = _exploded(plan, function, args, view.is_outer, names)
    columns = [(name, names.column_for(name, expr)) for name, expr in outputs]
    computed = ((column, expr) for (_, column), (_, expr) in zip(columns, outputs, strict=True))
    return Relation(extended(plan, computed), tuple(columns))


def explode(plan: Plan, collection: Expr, names: Names, is_outer: bool = False) -> Generate:
    item = names.column("item", collection.type.field(0).type)
    return Generate(plan, collection, names.column("pos", pa.int32()), item, is_outer)


def _exploded(
    plan: Plan, function: str, args: list[Expr], is_outer: bool, names: Names
) -> tuple[Plan, _Outputs]:
    if function == "stack":
        args = [_stacked(args)]
    check_count(args, 1, 1)
    rows = explode(plan, parameters.collection(args[0]), names, is_outer)
    outputs: _Outputs
    if pa.types.is_map(rows.collection.type) and function != "inline":
        outputs = list(zip(("key", "value"), _fields(rows.item), strict=True))
    elif function.endswith("explode"):
        outputs = [("col" if function == "explode" else "val", rows.item)]
    elif pa.types.is_struct(rows.item.type):
        outputs = list(zip(rows.item.type.names, _fields(rows.item), strict=True))
    else:
        raise parameters.wrong_type(args[0], "an array of structs")
    return rows, [("pos", rows.position), *outputs] if function == "posexplode" else outputs


def _fields(struct: Expr) -> list[Expr]:
    return [call("field", struct, literal(name)) for name in struct.type.names]


def _stacked(args: Sequence[Expr]) -> Expr:
    """`stack(n, ...)` as an array of n structs. NULLs fill the last."""
    check_count(args, 2, None)
    count, values = parameters.integer(args[0]), list(args[1:])
    rows = count.value.as_py() if isinstance(count, Literal) else None
    if rows is None or not 0 < rows <= len(values):
        raise QueryError("the number of rows is a constant, from 1 to the number of values")
    width = -(-len(values) // rows)
    values += [NULL] * (rows * width - len(values))
    types = [common_type_of(values[place::width]) for place in range(width)]
    cells = [
        part
        for at, value in enumerate(values)
        for part in (literal(f"col{at % width}"), cast(value, types[at % width]))
    ]
    starts = range(0, len(cells), 2 * width)
    return call("array", *(call("named_struct", *cells[at : at + 2 * width]) for at in starts))


def _tuple(function: str, args: Sequence[Expr]) -> _Outputs:
    check_count(args, 2, None)
    text, keys = parameters.json_text(args[0]), list(map(parameters.string, args[1:]))
    if function == "json_tuple":
        found = Call("json_members", (text, *keys), pa.list_(pa.string()))
        values = [call("index", found, literal(place)) for place in range(len(keys))]
    else:
        values = [_url_part(text, key) for key in keys]
    return [(f"c{place}", value) for place, value in enumerate(values)]


def _url_part(url: Expr, part: Expr) -> Expr:
    """A part that parse_url knows, or `QUERY:key`."""
    if not isinstance(part, Literal):
        raise QueryError("the parts of the URL must be constants")
    name, _, key = (part.value.as_py() or "").partition(":")
    return call("parse_url", url, literal(name), *([literal(key)] if key else []))
