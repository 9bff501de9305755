"""Binds an expression: from its syntax tree to the typed tree of `expr`."""

import getpass
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeAlias, TypeVar, assert_never

import pyarrow as pa
from pyarrow import types

from colstore import limits
from colstore.errors import located
from colstore.expr.comparisons import UNKNOWN
from colstore.expr.compute.predicates import MIRRORED
from colstore.expr.functions import call
from colstore.expr.literals import timestamp_scalar
from colstore.expr.parameters import boolean
from colstore.expr.precision import computed_type
from colstore.expr.tree import FALSE, NULL, TRUE, CharType, Column, Expr, Literal, literal
from colstore.expr.typing import cast, is_moment, working_type
from colstore.sql.bind import constants, local_time
from colstore.sql.parse import syntax
from colstore.sql.parse.expressions import ExpressionParser
from colstore.sql.parse.script import Macro
from colstore.types.hive import char_type, parse_field

Resolver: TypeAlias = Callable[[syntax.Expression], Expr | None]
Result = TypeVar("Result")

_CLOCKS = ("current_date", "current_timestamp", "unix_timestamp")
_EQUALITIES = {"=": True, "==": True, "<=>": True, "!=": False, "<>": False}
# int(x) is CAST(x AS int), and so on.
_TYPE_NAMES = {"boolean", "tinyint", "smallint", "int", "bigint", "float", "double"}
_TYPE_NAMES |= {"string", "binary", "date", "timestamp"}

RANKINGS = ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist")
TABLE_FUNCTIONS = ("explode", "posexplode", "inline", "stack", "json_tuple", "parse_url_tuple")
_MISPLACED = {
    **dict.fromkeys((*RANKINGS, "ntile", "lag", "lead", "first_value", "last_value"), "needs OVER"),
    **dict.fromkeys(TABLE_FUNCTIONS, "stands alone in a select list, or else in LATERAL VIEW"),
    "grouping": "takes a key of GROUP BY, and stands outside aggregates",
}


def bind_expression(node: syntax.Expression, resolve: Resolver) -> Expr:
    """The typed expression for `node`.

    `resolve` is asked about each node first, and answers None to leave it to this function. It
    must answer for columns. It is not asked about the constants of an IN list.
    """
    return _Binder(resolve).bind(node)


def bind_fields(expr: Expr, names: Iterable[syntax.Name]) -> Expr:
    """The struct field that the identifiers after a column's name lead to."""
    for name in names:
        expr = _at(name, call, "field", expr, literal(name.text))
    return expr


def char_type_of(node: syntax.Expression, bound: Expr) -> CharType | None:
    """Whether the string that `node` was bound to is a char or varchar: a cast, or a column."""
    if isinstance(node, syntax.Cast):
        return char_type(parse_field("", node.type))
    return bound.char_type if isinstance(bound, Column) else None


def as_condition(expr: Expr, node: syntax.Expression) -> Expr:
    """`expr`, which must be a boolean or NULL."""
    return _at(node, boolean, expr)


def _call_at(node: syntax.Node, name: str, *args: Expr) -> Expr:
    zone = node.token.statement.zone
    with node.blamed():
        return local_time.local_call(name, list(args), zone) if zone else call(name, *args)


def _local_cast(node: syntax.Node, value: Expr, spelling: str) -> Expr:
    with node.blamed():
        if zone := node.token.statement.zone:
            value = local_time.converted(value, parse_field("", spelling), zone)
        return _cast(value, spelling)


def _at(node: syntax.Node, build: Callable[..., Result], *args: object) -> Result:
    """Call `build`, and point any error at `node`."""
    with node.blamed():
        return build(*args)


class _Binder:
    def __init__(self, resolve: Resolver) -> None:
        self.resolve = resolve
        self.depth = 0

    def bind(self, node: syntax.Expression) -> Expr:
        self.depth += 1
        limits.check("the depth of an expression", self.depth, limits.EXPRESSION_DEPTH)
        bound = self.resolve(node) or self._build(node)
        self.depth -= 1
        return bound

    def _build(self, node: syntax.Expression) -> Expr:
        match node:
            case syntax.Constant():
                return _at(node, _constant, node)
            case syntax.Operator():
                return self._in(node) if node.name == "in" else self._operator(node)
            case syntax.FunctionCall():
                return self._call(node)
            case syntax.Case():
                return self._case(node)
            case syntax.Cast():
                return _local_cast(node, self.bind(node.value), node.type)
            case syntax.FieldAccess():
                return bind_fields(self.bind(node.value), [node.name])
            case syntax.Interval():
                return _at(node, constants.interval, self.bind(node.amount), node.unit)
            case syntax.ColumnRef():
                raise node.error(f"there is no column {node.name!r}")
            case syntax.Star():
                raise node.error("* can only stand in the select list, or as an argument")
            case syntax.Row():
                raise node.error("a list in parentheses is allowed only with IN, = and <>")
            case syntax.ScalarQuery() | syntax.InQuery() | syntax.Exists():
                raise node.error("a subquery is not supported here")
            case syntax.Over():
                raise node.error(
                    "a window function can stand only in the select list or ORDER BY, and not in "
                    "an aggregate; compute it in a subquery"
                )
        assert_never(node)

    def _operator(self, node: syntax.Operator) -> Expr:
        if node.name in _EQUALITIES and all(map(_row_values, node.operands)):
            return self._compare_rows(node)
        name, operands = node.name, list(map(self.bind, node.operands))
        if name in ("and", "or", "is"):
            conditions = map(as_condition, operands, node.operands)
            return call("<=>" if name == "is" else name, *conditions)
        if name == "between":
            return _between(node, *operands)
        if name in MIRRORED:
            left, right = operands
            operands = [_unpadded(left, right), _unpadded(right, left)]
        return _call_at(node, name, *operands)

    def _compare_rows(self, node: syntax.Operator) -> Expr:
        """Hive joins on them as structs, in which a NULL equals a NULL."""
        left, right = (list(map(self.bind, _row_values(each) or ())) for each in node.operands)
        if len(left) != len(right):
            raise node.error(f"cannot compare {len(left)} values with {len(right)}")
        same = call(
            "and", *(_call_at(node, "<=>", *pair) for pair in zip(left, right, strict=True))
        )
        return same if _EQUALITIES[node.name] else call("not", same)

    def _call(self, node: syntax.FunctionCall) -> Expr:
        if node.distinct:
            raise node.error("DISTINCT is allowed only in an aggregate")
        name, args = node.name.lower(), list(map(self.bind, node.args))
        if macro := node.token.statement.macros.get(name):
            return _expand(macro, node, args)
        if name in _MISPLACED:
            raise node.error(f"{name}() {_MISPLACED[name]}")
        if name == "field" and len(args) > 1:  # The table's `field` is `s.f`.
            kind = working_type(args[0].type).id  # In Hive, values of two types always differ here.
            tests = (
                _call_at(node, "=", args[0], arg) if working_type(arg.type).id == kind else FALSE
                for arg in args[1:]
            )
            parts = (
                part for at, test in enumerate(tests, 1) for part in (test, literal(at, pa.int32()))
            )
            return call("case", *parts, literal(0, pa.int32()))
        if name in _CLOCKS and not args:
            return _clock(node)
        if name == "current_database" and not args:
            return literal(node.token.statement.database)
        if name == "current_user" and not args:
            return literal(getpass.getuser())
        if name in _TYPE_NAMES and len(args) == 1:
            return _local_cast(node, args[0], name)
        if name == "hash":  # Hive hashes char and varchar as it does binary, not as strings.
            pairs = zip(node.args, args, strict=True)
            args = [cast(arg, pa.binary()) if char_type_of(n, arg) else arg for n, arg in pairs]
        return _call_at(node, node.name, *args)

    def _in(self, node: syntax.Operator) -> Expr:
        tested, *members = node.operands
        if (row := _row_values(tested)) is None:
            bound = [
                self._build(m) if isinstance(m, syntax.Constant) else self.bind(m) for m in members
            ]
            return _call_at(node, "in", self.bind(tested), *bound)
        values, matches = list(map(self.bind, row)), []
        for member in members:
            if (row := _row_values(member)) is None or len(row) != len(values):
                raise member.error(f"expected {len(values)} values in parentheses")
            pairs = zip(values, map(self.bind, row), strict=True)
            matches.append(call("and", *(_call_at(member, "<=>", *pair) for pair in pairs)))
        return call("or", *matches)

    def _case(self, node: syntax.Case) -> Expr:
        subject = self.bind(node.subject) if node.subject else None
        parts = []
        for when, then in node.branches:
            test = _call_at(when, "=", subject, self.bind(when)) if subject else self.bind(when)
            parts += [as_condition(test, when), self.bind(then)]
        return _call_at(node, "case", *parts, self.bind(node.default) if node.default else NULL)


def _expand(macro: Macro, node: syntax.FunctionCall, args: list[Expr]) -> Expr:
    if len(args) != len(macro.parameters):
        raise node.error(f"{node.name}() takes {len(macro.parameters)} arguments, not {len(args)}")
    pairs = zip(macro.parameters.items(), args, strict=True)
    values = {name: _local_cast(node, arg, kind) for (name, kind), arg in pairs}

    def resolve(part: syntax.Expression) -> Expr | None:
        if isinstance(part, syntax.ColumnRef) and (value := values.get(part.parts[0].text.lower())):
            return bind_fields(value, part.parts[1:])
        return None

    # The body has the caller's clock and zone, and the macros of when it was defined.
    body = replace(
        node.token.statement,
        text=macro.body,
        script=macro.body,
        start=0,
        edits=(),
        macros=macro.sees,
    )
    with node.blamed(), located(f"in the macro {node.name}"):
        return bind_expression(ExpressionParser(body).expression(), resolve)


def _row_values(node: syntax.Expression) -> tuple[syntax.Expression, ...] | None:
    """The values in (a, b) or struct(a, b)."""
    if isinstance(node, syntax.FunctionCall) and node.name.lower() == "struct":
        return node.args
    return node.values if isinstance(node, syntax.Row) else None


def _unpadded(value: Expr, other: Expr) -> Expr:
    """A string constant that is compared with a char column becomes a char, and has no padding."""
    is_text = isinstance(value, Literal) and types.is_string(value.type)
    is_char = isinstance(other, Column) and other.char_type and other.char_type[0] == "char"
    return call("rtrim", value) if is_text and is_char else value


def _constant(node: syntax.Constant) -> Literal:
    match node.kind:
        case "number":
            return constants.number(node.text)
        case "string":
            return constants.string(node.text)
        case "date":
            return constants.moment(node.text, pa.date32())
        case "timestamp":
            return constants.moment(node.text, pa.timestamp("ns"))
    return {"NULL": NULL, "TRUE": TRUE, "FALSE": FALSE}[node.text]


def _between(node: syntax.Node, value: Expr, low: Expr, high: Expr) -> Expr:
    inside = call("and", _call_at(node, ">=", value, low), _call_at(node, "<=", value, high))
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


def _clock(node: syntax.FunctionCall) -> Expr:
    now: Expr = literal(node.token.statement.now // 10**6 * 10**6, pa.timestamp("ns"))
    name, zone = node.name.lower(), node.token.statement.zone
    if zone and name != "unix_timestamp":
        now = call("from_utc_timestamp", now, literal(zone))
    return now if name == "current_timestamp" else call(name.replace("current", "to"), now)
