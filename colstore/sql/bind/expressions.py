"""From sqlglot's tree of an expression to colstore's typed one."""

import re
import time
from collections.abc import Callable, Iterable
from typing import TypeAlias, TypeVar

import pyarrow as pa
from pyarrow import types
from sqlglot import exp

from colstore import limits
from colstore.expr.comparisons import UNKNOWN
from colstore.expr.compute.predicates import MIRRORED
from colstore.expr.functions import call
from colstore.expr.literals import timestamp_scalar
from colstore.expr.parameters import boolean
from colstore.expr.precision import computed_type
from colstore.expr.tree import FALSE, NULL, TRUE, CharType, Column, Expr, Literal, literal
from colstore.expr.typing import cast, is_moment, working_type
from colstore.sql.bind import constants
from colstore.sql.parse.clause_grammar import DIALECT
from colstore.sql.parse.grammar import NOW
from colstore.sql.parse.parser import error_at, pointing_at
from colstore.types.hive import char_type, parse_field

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
# int(x) is CAST(x AS int), and so on.
_TYPE_NAMES = {"boolean", "tinyint", "smallint", "int", "bigint", "float", "double"}
_TYPE_NAMES |= {"string", "binary", "date", "timestamp"}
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


def char_type_of(node: exp.Expr, bound: Expr) -> CharType | None:
    """Whether the string that `node` was bound to is a char or varchar: a cast, or a column."""
    while isinstance(node, exp.Paren):
        node = node.this
    if isinstance(node, exp.Cast):
        return char_type(parse_field("", node.args["to"].args["kind"]))
    return bound.char_type if isinstance(bound, Column) else None


def as_condition(expr: Expr, node: exp.Expr) -> Expr:
    """`expr`, which must be a boolean or NULL."""
    return _at(node, boolean, expr)


def _at(node: exp.Expr, build: Callable[..., Result], *args: object) -> Result:
    """Call `build`, and point any error at `node`."""
    with pointing_at(node):
        return build(*args)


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
            left, right = self.bind(node.this), self.bind(node.expression)
            if name in MIRRORED:
                left, right = _unpadded(left, right), _unpadded(right, left)
            return _at(node, call, name, left, right)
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
                return self._call(node)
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

    def _call(self, node: exp.Anonymous) -> Expr:
        name, args = node.name.lower(), list(map(self.bind, node.expressions))
        if name in _CLOCKS and not args:
            return _clock(node)
        if name in _TYPE_NAMES and len(args) == 1:
            return _at(node, _cast, args[0], name)
        if name == "hash":  # Hive hashes char and varchar as it does binary, not as strings.
            pairs = zip(node.expressions, args, strict=True)
            args = [cast(arg, pa.binary()) if char_type_of(n, arg) else arg for n, arg in pairs]
        return _at(node, call, node.name, *args)

    def _in(self, node: exp.In) -> Expr:
        if not _is_row(node.this):
            members = [
                _literal(m) if isinstance(m, exp.Literal) else self.bind(m)
                for m in node.expressions
            ]
            return _at(node, call, "in", self.bind(node.this), *members)
        values = [self.bind(value) for value in node.this.expressions]
        rows = []
        for row in node.expressions:
            if not _is_row(row) or len(row.expressions) != len(values):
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


def _is_row(node: exp.Expr) -> bool:
    """(a, b) or struct(a, b)."""
    is_struct = isinstance(node, exp.Anonymous) and node.name.lower() == "struct"
    return is_struct or isinstance(node, exp.Tuple)


def _unpadded(value: Expr, other: Expr) -> Expr:
    """A string constant that is compared with a char column becomes a char, and has no padding."""
    is_text = isinstance(value, Literal) and types.is_string(value.type)
    is_char = isinstance(other, Column) and other.char_type and other.char_type[0] == "char"
    return call("rtrim", value) if is_text and is_char else value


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
    value = Column(value.name, value.type) if isinstance(value, Column) else value  # No char now.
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
        elif not isinstance(value, Literal):
            target = computed_type(target)
        elif not isinstance(cast(value, target), Literal):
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
