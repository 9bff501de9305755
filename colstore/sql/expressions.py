"""From sqlglot's tree of an expression to colstore's typed one."""

import re
import time
from collections.abc import Callable, Iterable
from typing import TypeAlias, TypeVar

import pyarrow as pa
from pyarrow import types
from sqlglot import exp

from colstore import limits
from colstore.errors import QueryError, SchemaError
from colstore.expr.comparisons import UNKNOWN
from colstore.expr.functions import call
from colstore.expr.literals import timestamp_scalar
from colstore.expr.signatures import boolean, match_name
from colstore.expr.tree import FALSE, NULL, TRUE, Expr, Literal, literal
from colstore.expr.typing import cast, is_moment, working_type
from colstore.sql import constants
from colstore.sql.grammar import DIALECT, NOW
from colstore.sql.parser import error_at
from colstore.types.hive import char_type, parse_field

__all__ = ["Resolver", "as_condition", "bind_expression", "bind_fields", "match_name"]

Resolver: TypeAlias = Callable[[exp.Expr], Expr | None]
Result = TypeVar("Result")

_OPERATORS: dict[type[exp.Expr], str] = {
    exp.EQ: "=",
    exp.NEQ: "!=",
    exp.NullSafeEQ: "<=>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "%",
    exp.IntDiv: "div",
    exp.BitwiseAnd: "&",
    exp.BitwiseOr: "|",
    exp.BitwiseXor: "^",
    exp.DPipe: "concat",
    exp.Like: "like",
    exp.RegexpLike: "rlike",
}
_PREFIXES: dict[type[exp.Expr], str] = {exp.Not: "not", exp.Neg: "negative", exp.BitwiseNot: "~"}
_EXTRACTED = {
    **{n: n for n in ("year", "quarter", "month", "day", "dayofweek", "hour", "minute", "second")},
    "week": "weekofyear",
}
_CLOCKS = ("current_date", "current_timestamp", "unix_timestamp")
_REFUSALS: dict[type[exp.Expr], str] = {
    exp.Window: "window functions (OVER) are not supported",
    exp.Subquery: "a subquery is not supported here",
    exp.Exists: "EXISTS is not supported; use IN or LEFT SEMI JOIN",
    exp.Distinct: "DISTINCT is allowed only in an aggregate",
    exp.Star: "* is allowed only in a select list and in count(*)",
    exp.Tuple: "a list in parentheses is allowed only with IN",
    exp.Filter: "FILTER is not supported; use CASE inside the aggregate",
}


def bind_expression(node: exp.Expr, resolve: Resolver) -> Expr:
    """The typed expression for `node`.

    `resolve` is asked about each node first, and answers None to leave it to this function. It
    must answer for columns. It is not asked about the inner links of a chain of ANDs or ORs, nor
    about the plain literals of an IN list.
    """
    return _Binder(resolve).bind(node)


def bind_fields(expr: Expr, names: Iterable[exp.Expr]) -> Expr:
    """The struct field that the identifiers after a column's name lead to."""
    for name in names:
        expr = _at(name, call, "field", expr, literal(name.name))
    return expr


def as_condition(expr: Expr, node: exp.Expr) -> Expr:
    """`expr`, which must be a boolean or NULL."""
    return _at(node, boolean, expr)


def _at(node: exp.Expr, build: Callable[..., Result], *args: object) -> Result:
    """Call `build`, and point any error at `node`."""
    try:
        return build(*args)
    except (QueryError, SchemaError) as error:
        raise error_at(node, str(error)) from None


class _Binder:
    def __init__(self, resolve: Resolver) -> None:
        self.resolve = resolve
        self.depth = 0

    def bind(self, node: exp.Expr) -> Expr:
        self.depth += 1
        limits.check("the depth of an expression", self.depth, limits.EXPRESSION_DEPTH)
        bound = self.resolve(node) or self._build(node)
        self.depth -= 1
        return bound

    def _build(self, node: exp.Expr) -> Expr:
        if name := _OPERATORS.get(type(node)):
            return _at(node, call, name, self.bind(node.this), self.bind(node.expression))
        if name := _PREFIXES.get(type(node)):
            return _at(node, call, name, self.bind(node.this))
        match node:
            case exp.Literal():
                return _literal(node)
            case exp.Null():
                return NULL
            case exp.Boolean():
                return TRUE if node.this else FALSE
            case exp.Paren():
                return self.bind(node.this)
            case exp.And() | exp.Or():
                operands = [as_condition(self.bind(n), n) for n in node.flatten(unnest=False)]
                return call(node.key, *operands)
            case exp.Anonymous():
                if node.name.lower() in _CLOCKS and not node.expressions:
                    return _clock(node)
                return _at(node, call, node.name, *map(self.bind, node.expressions))
            case exp.Is():
                value = self.bind(node.this)
                if isinstance(node.expression, exp.Null):
                    return call("isnull", value)
                return call("<=>", as_condition(value, node.this), self.bind(node.expression))
            case exp.In() if not node.args.get("query"):
                return self._in(node)
            case exp.Between():
                return _at(
                    node, _between, *(self.bind(node.args[k]) for k in ("this", "low", "high"))
                )
            case exp.Case():
                return self._case(node)
            case exp.Cast():
                return _at(node, _cast, self.bind(node.this), node.args["to"].args["kind"])
            case exp.Dot():
                return bind_fields(self.bind(node.this), [node.expression])
            case exp.Bracket():
                return _at(
                    node, call, "index", self.bind(node.this), self.bind(node.expressions[0])
                )
            case exp.Extract():
                if node.name not in _EXTRACTED:
                    raise error_at(node, f"EXTRACT takes one of {', '.join(_EXTRACTED)}")
                return _at(node, call, _EXTRACTED[node.name], self.bind(node.expression))
            case exp.DateStrToDate():
                return _at(node, constants.moment, node.this.name, pa.date32())
            case exp.TimeStrToTime():
                return _at(node, constants.moment, node.this.name, pa.timestamp("ns"))
            case exp.Interval():
                return _at(node, constants.interval, self.bind(node.this), node.text("unit"))
        raise error_at(node, _refusal(node))

    def _in(self, node: exp.In) -> Expr:
        if not isinstance(node.this, exp.Tuple):
            members = [
                _literal(m) if isinstance(m, exp.Literal) else self.bind(m)
                for m in node.expressions
            ]
            return _at(node, call, "in", self.bind(node.this), *members)
        values = [self.bind(value) for value in node.this.expressions]
        rows = []
        for row in node.expressions:
            if not isinstance(row, exp.Tuple) or len(row.expressions) != len(values):
                raise error_at(row, f"expected {len(values)} values in parentheses")
            pairs = zip(values, map(self.bind, row.expressions), strict=True)
            rows.append(call("and", *(_at(row, call, "=", *pair) for pair in pairs)))
        return call("or", *rows)

    def _case(self, node: exp.Case) -> Expr:
        subject = self.bind(node.this) if node.this else None
        parts = []
        for branch in node.args["ifs"]:
            test = self.bind(branch.this)
            test = _at(branch.this, call, "=", subject, test) if subject else test
            parts += [as_condition(test, branch.this), self.bind(branch.args["true"])]
        default = node.args.get("default")
        return _at(node, call, "case", *parts, self.bind(default) if default else NULL)


def _literal(node: exp.Literal) -> Literal:
    return _at(node, constants.string if node.is_string else constants.number, node.this)


def _between(value: Expr, low: Expr, high: Expr) -> Expr:
    inside = call("and", call(">=", value, low), call("<=", value, high))
    # In Hive a NULL limit makes the answer NULL, even beyond the other limit.
    unlimited = call("or", call("isnull", low), call("isnull", high))
    return (
        inside if unlimited == FALSE else call("or", inside, call("if", unlimited, UNKNOWN, FALSE))
    )


def _cast(value: Expr, spelling: str) -> Expr:
    field = parse_field("", spelling)
    source, target = working_type(value.type), field.type
    if sized := char_type(field):
        cut = call("substr", cast(value, pa.string()), literal(1), literal(sized[1]))
        return call("rtrim", cut) if sized[0] == "char" else cut
    if types.is_date(source) and not (is_moment(target) or types.is_string(target)):
        return literal(None, cast(value, target).type)
    if types.is_timestamp(target):
        # Nanoseconds end in 2262, so they are used only where a value may need them.
        if types.is_timestamp(source):
            target = pa.timestamp(source.unit, target.tz)
        elif types.is_date(source) or types.is_integer(source):
            target = pa.timestamp("us", target.tz)
        elif isinstance(value, Literal) and not isinstance(cast(value, target), Literal):
            target = pa.timestamp(timestamp_scalar(value.value).type.unit, target.tz)
    return cast(value, target)


def _clock(node: exp.Anonymous) -> Expr:
    now = literal(node.meta.get(NOW, time.time_ns()) // 10**6 * 10**6, pa.timestamp("ns"))
    name = node.name.lower()
    return now if name == "current_timestamp" else call(name.replace("current", "to"), now)


def _refusal(node: exp.Expr) -> str:
    if isinstance(node, exp.In):
        return _REFUSALS[exp.Subquery]
    if isinstance(node, exp.Column):
        return _REFUSALS[exp.Star] if node.is_star else f"there is no column {node.sql(DIALECT)!r}"
    words = re.sub("(?<=.)(?=[A-Z])", " ", type(node).__name__).upper()
    return _REFUSALS.get(type(node), f"{words} is not supported")
