"""Nested column pruning: a scan reads only the fields of a struct that the query uses.

    Aggregate(sum(s.a))                     Aggregate(sum(s.a))
      Scan(s struct<a:int,b:double>)   =>     Scan(s struct<a:int>)

Uses are followed down through aliases, `a[i]` and `m[k]`. Any other use of a value needs all of it,
and so does a UNION, whose branches must keep the same types.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeAlias

import pyarrow as pa

from colstore.errors import SchemaError
from colstore.expr.functions import call
from colstore.expr.tree import Call, Column, Expr, Literal
from colstore.expr.zones import ColumnPath
from colstore.plan.logical import Plan, Project, Scan, Union
from colstore.plan.rules.shapes import children, expressions, map_children, map_expressions
from colstore.table.schema.names import resolve_path

Uses: TypeAlias = Mapping[str, frozenset[ColumnPath]]
"""For nested columns, the paths of fields within them that are used. () is the whole column."""

_WHOLE: frozenset[ColumnPath] = frozenset([()])


def prune_fields(plan: Plan) -> Plan:
    """The plan, whose own columns keep their types."""
    return _narrowed(plan, dict.fromkeys(plan.schema.names, _WHOLE))


def _narrowed(plan: Plan, uses: Uses) -> Plan:
    if isinstance(plan, Scan):
        return _narrowed_scan(plan, uses)
    if isinstance(plan, Union):
        return map_children(plan, prune_fields)
    if isinstance(plan, Project):
        below = _uses_of(((expr, uses.get(name, _WHOLE)) for name, expr in plan.outputs), {})
    else:
        below = _uses_of(((expr, _WHOLE) for expr in expressions(plan)), uses)
    narrowed = map_children(plan, lambda child: _narrowed(child, below))
    types = {
        new.name: new.type
        for before, after in zip(children(plan), children(narrowed), strict=True)
        for old, new in zip(before.schema, after.schema, strict=True)
        if old.type != new.type
    }
    return map_expressions(narrowed, lambda expr: _retyped(expr, types)) if types else narrowed


def _uses_of(exprs: Iterable[tuple[Expr, frozenset[ColumnPath]]], already: Uses) -> Uses:
    """What is used of columns, given what is used of some expressions over them."""
    uses = defaultdict(frozenset, already)
    pending = list(exprs)
    while pending:
        expr, paths = pending.pop()
        match expr:
            case Column(name, type) if pa.types.is_nested(type):
                uses[name] |= paths
            case Call("field", (parent, Literal(field))):
                pending.append((parent, frozenset((field.as_py(), *path) for path in paths)))
            case Call("index", (parent, key)):
                pending += [(parent, paths), (key, _WHOLE)]
            case Call(_, args):
                pending += [(arg, _WHOLE) for arg in args]
    return uses


def _narrowed_scan(scan: Scan, uses: Uses) -> Scan:
    paths: list[str] = []
    for name, stored in scan.columns:
        used = uses.get(name, _WHOLE)
        fields = [] if () in used else sorted((stored, *path) for path in used)
        is_narrowed = fields and all(_can_spell(path, scan.dataset.schema) for path in fields)
        paths += map(".".join, fields) if is_narrowed else [stored]
    is_whole = paths == [stored for _, stored in scan.columns]
    return scan if is_whole else replace(scan, paths=tuple(paths))


def _can_spell(path: ColumnPath, schema: pa.Schema) -> bool:
    """Where names have dots in them, `s.a` may mean some other column."""
    try:
        return resolve_path(schema, ".".join(path)) == path
    except SchemaError:
        return False


def _retyped(expr: Expr, types: Mapping[str, pa.DataType]) -> Expr:
    if isinstance(expr, Column):
        return replace(expr, type=types.get(expr.name, expr.type))
    if isinstance(expr, Literal):
        return expr
    args = tuple(_retyped(arg, types) for arg in expr.args)
    is_access = expr.function in ("field", "index")
    return call(expr.function, *args) if is_access else replace(expr, args=args)
