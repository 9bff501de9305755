"""Traversals of expression trees: the columns used, conjuncts, substitution, printing as SQL."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping

import pyarrow as pa

from colstore.expr.tree import TRUE, Call, Column, Expr, Literal
from colstore.expr.zones import ColumnPath
from colstore.types.hive import quote_name, quote_string, type_name
from colstore.types.units import PER_SECOND

COMPARISONS = frozenset({"=", "!=", "<", "<=", ">", ">=", "<=>"})
_WORDS = {"and", "or", "like", "rlike", "div"}
_INFIX = COMPARISONS | _WORDS | {"+", "-", "*", "/", "%", "&", "|", "^"}
_NEVER_FAIL = COMPARISONS | {"and", "or", "not", "isnull", "isnotnull", "in", "like", "case"}
_NEVER_FAIL |= {"coalesce", "field", "index", "size", "length", "substr", "year", "month", "day"}
_MEMBERS_SHOWN = 20


def nodes(expr: Expr) -> Iterator[Expr]:
    """Every node, parents first."""
    pending = [expr]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, Call):
            pending.extend(reversed(node.args))


def columns_of(*exprs: Expr) -> frozenset[str]:
    """The names of the columns that the expressions read."""
    return frozenset(node.name for e in exprs for node in nodes(e) if isinstance(node, Column))


def path_of(expr: Expr) -> ColumnPath | None:
    """The column or struct field that `expr` is, if it is just that."""
    match expr:
        case Column(name):
            return (name,)
        case Call("field", (parent, Literal(name))) if path := path_of(parent):
            return (*path, name.as_py())
    return None


def paths_of(expr: Expr) -> frozenset[ColumnPath]:
    """The columns and struct fields that `expr` reads, each by its longest path."""
    if path := path_of(expr):
        return frozenset([path])
    return frozenset().union(*map(paths_of, expr.args if isinstance(expr, Call) else ()))


def conjuncts(expr: Expr | None) -> list[Expr]:
    """The conditions that must all be true for `expr` to be."""
    return [] if expr is None or expr == TRUE else _operands("and", expr)


def disjuncts(expr: Expr) -> list[Expr]:
    """The conditions of which one must be true for `expr` to be."""
    return _operands("or", expr)


def conjoin(conditions: Iterable[Expr | None]) -> Expr | None:
    """The AND of the conditions, in order and without repeats; None if there are none."""
    parts = tuple(dict.fromkeys(part for each in conditions for part in conjuncts(each)))
    return Call("and", parts, pa.bool_()) if len(parts) > 1 else next(iter(parts), None)


def substitute(expr: Expr, replacements: Mapping[str, Expr]) -> Expr:
    """`expr` with the named columns replaced by expressions of the same types."""
    if isinstance(expr, Column):
        return replacements.get(expr.name, expr)
    if isinstance(expr, Literal):
        return expr
    return dataclasses.replace(expr, args=tuple([substitute(a, replacements) for a in expr.args]))


def is_deterministic(expr: Expr) -> bool:
    """Whether equal rows always give equal results."""
    return not any(isinstance(node, Call) and node.function == "rand" for node in nodes(expr))


def can_fail(expr: Expr) -> bool:
    """Whether some row might make `expr` raise, so that it must stay behind its guards."""
    return any(isinstance(node, Call) and not _never_fails(node) for node in nodes(expr))


def to_sql(expr: Expr) -> str:
    """`expr` as HiveQL, for plans and messages. Long lists are cut short."""
    match expr:
        case Column(name):
            return ".".join(map(quote_name, name.split(".")))
        case Literal(value):
            return _spell(value)
        case Call("cast", (value,), type):
            return f"CAST({to_sql(value)} AS {describe_type(type)})"
        case Call("field", (parent, Literal(name))):
            return f"{_operand(parent)}.{quote_name(name.as_py())}"
        case Call("index", (parent, key)):
            return f"{_operand(parent)}[{to_sql(key)}]"
        case Call("not", (value,)):
            return f"NOT {_operand(value)}"
        case Call("isnull" | "isnotnull" as name, (value,)):
            return f"{_operand(value)} IS {'NULL' if name == 'isnull' else 'NOT NULL'}"
        case Call("in", (value, Literal(members))):
            return f"{_operand(value)} IN ({_spell_all(members.values)})"
        case Call("case", (*branches, default)):
            words = [f"{'THEN' if i % 2 else 'WHEN'} {to_sql(e)}" for i, e in enumerate(branches)]
            return f"CASE {' '.join(words)} ELSE {to_sql(default)} END"
        case Call(name, args) if name in _INFIX:
            return f" {name.upper()} ".join(map(_operand, args))
    return f"{expr.function}({', '.join(map(to_sql, expr.args))})"


def describe_type(type: pa.DataType) -> str:
    """Hive's name for a type, or Arrow's where Hive has none."""
    if pa.types.is_null(type):
        return "void"
    if pa.types.is_duration(type) or pa.types.is_interval(type):
        return "interval_day_time" if pa.types.is_duration(type) else "interval_year_month"
    return type_name(pa.field("", type))


def _never_fails(call: Call) -> bool:
    if call.function == "cast":
        source = call.args[0].type
        if pa.types.is_integer(call.type) and pa.types.is_integer(source):
            return bool(call.type.bit_width > source.bit_width)
        return not pa.types.is_temporal(call.type) and not pa.types.is_nested(call.type)
    return call.function in _NEVER_FAIL


def _operands(function: str, expr: Expr) -> list[Expr]:
    if isinstance(expr, Call) and expr.function == function:
        return [part for arg in expr.args for part in _operands(function, arg)]
    return [expr]


def _operand(expr: Expr) -> str:
    loose = isinstance(expr, Call) and (
        expr.function in _INFIX or expr.function in ("not", "in", "isnull", "isnotnull")
    )
    return f"({to_sql(expr)})" if loose else to_sql(expr)


def _spell_all(values: pa.Array) -> str:
    more = len(values) - _MEMBERS_SHOWN
    return ", ".join(map(_spell, values[:_MEMBERS_SHOWN])) + (f", {more:,} more" * (more > 0))


def _spell(scalar: pa.Scalar) -> str:
    type = scalar.type
    if not scalar.is_valid:
        return "NULL"
    if pa.types.is_date(type) or pa.types.is_timestamp(type) or pa.types.is_time(type):
        word = "DATE" if pa.types.is_date(type) else "TIME" + "STAMP" * pa.types.is_timestamp(type)
        text = scalar.cast(pa.string()).as_py()
        return f"{word} '{text.rstrip('0').rstrip('.') if '.' in text else text}'"
    if pa.types.is_duration(type):
        return f"INTERVAL '{float(scalar.value) / PER_SECOND[type.unit]:.15g}' SECOND"
    if pa.types.is_interval(type):
        return f"INTERVAL '{scalar.value.months}' MONTH"
    if pa.types.is_map(type):
        return f"map({', '.join(_spell(entry[i]) for entry in scalar.values for i in (0, 1))})"
    if isinstance(scalar, pa.ListScalar):
        return f"array({_spell_all(scalar.values)})"
    if isinstance(scalar, pa.StructScalar):
        return f"struct({', '.join(map(_spell, scalar.values()))})"
    value = scalar.as_py()
    if isinstance(value, bytes):
        return f"unhex('{value.hex()}')"
    if pa.types.is_decimal(type):
        return f"{value:f}"
    return quote_string(value) if isinstance(value, str) else str(value).upper()
