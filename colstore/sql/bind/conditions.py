"""`filters=` and `--where`: a HiveQL condition, or pyarrow's tuples or expressions."""

import datetime
import decimal
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.errors import QueryError, located, suggestion
from colstore.expr.functions import call
from colstore.expr.literals import decimal_scalar, integer_scalar, read_like
from colstore.expr.signatures import match_name
from colstore.expr.tree import FALSE, NULL, TRUE, Column, Expr, Literal, literal
from colstore.expr.typing import cast, is_moment
from colstore.types.hive import char_type
from colstore.types.storage import plain_type

_OPERATORS = ("=", "==", "!=", "<>", "<", "<=", ">", ">=", "<=>", "in", "not in")
_COMPARISONS = (*_OPERATORS, "between")
_SHAPE = (
    "filters must be a HiveQL condition, a pyarrow expression, a list of (column, operator, value) "
    "tuples, or a list of such lists"
)

_Guessed: TypeAlias = Mapping[str, pa.Array]


def bind_filter(
    filters: str | Sequence[Any], schema: pa.Schema, guessed: _Guessed | None = None
) -> Expr:
    """The condition over the schema's columns.

    A list of tuples needs all of them to hold; a list of such lists needs any one list to.
    `guessed` has the values of the partition columns whose types are guesses.
    """
    guessed = guessed or {}
    if isinstance(filters, str):
        return _bind_text(filters, schema, guessed)
    if isinstance(filters, pc.Expression):
        from colstore.integrations.arrow_expressions import ArrowExpression

        return ArrowExpression(filters, schema).condition()
    if not isinstance(filters, list | tuple):
        raise QueryError(f"{_SHAPE}, not {type(filters).__name__}")
    if not filters:
        return TRUE
    if _is_test(filters):
        filters = [filters]
    alternatives = [filters] if _is_test(filters[0]) else filters
    for tests in alternatives:
        if not (isinstance(tests, list | tuple) and tests and all(map(_is_test, tests))):
            raise QueryError(f"{_SHAPE}; {tests!r:.80} is not")
    bound = ([_bind_test(schema, guessed, *test) for test in tests] for tests in alternatives)
    return call("or", *(call("and", *tests) for tests in bound))


def _bind_text(text: str, schema: pa.Schema, guessed: _Guessed) -> Expr:
    # Tuples need no parser, so they do not wait for it to load.
    from colstore.sql.bind.expressions import as_condition, bind_expression, bind_fields
    from colstore.sql.parse import syntax
    from colstore.sql.parse.expressions import parse_expression

    names = schema.names

    def column_of(node: syntax.ColumnRef) -> Expr:
        with node.blamed():
            field, used = _find_column(schema, names, [part.text for part in node.parts])
        column = Column(field.name, field.type, char_type(field), guessed.get(field.name))
        return bind_fields(column, node.parts[used:])

    def check_strings(operands: Sequence[syntax.Expression]) -> None:
        columns = (column_of(n) for n in operands if isinstance(n, syntax.ColumnRef))
        strings = [n for n in operands if isinstance(n, syntax.Constant) and n.kind == "string"]
        for column in columns if strings else ():
            for string in strings:
                if problem := _unreadable(literal(string.text), column):
                    raise string.error(problem)

    def resolve(node: syntax.Expression) -> Expr | None:
        if isinstance(node, syntax.Operator) and node.name in _COMPARISONS:
            check_strings(node.operands)
        return column_of(node) if isinstance(node, syntax.ColumnRef) else None

    tree = parse_expression(text)
    return as_condition(bind_expression(tree, resolve), tree)


def _find_column(schema: pa.Schema, names: list[str], parts: list[str]) -> tuple[pa.Field, int]:
    """The column that a dotted name begins with, and how many parts its own name takes."""
    for used in range(len(parts), 0, -1):
        if (at := match_name(".".join(parts[:used]), names)) is not None:
            return schema.field(at), used
    raise QueryError(f"there is no column {parts[0]!r}; {suggestion(parts[0], names)}")


def _is_test(item: object) -> bool:
    return isinstance(item, list | tuple) and len(item) == 3 and isinstance(item[1], str)


def _bind_test(
    schema: pa.Schema, guessed: _Guessed, name: str | Sequence[str], operator: str, value: Any
) -> Expr:
    if not isinstance(name, str | tuple | list) or not name:
        raise QueryError(f"a filter names its column with a string, not with {name!r:.80}")
    parts = name.split(".") if isinstance(name, str) else list(map(str, name))
    field, used = _find_column(schema, schema.names, parts)
    with located(f"the filter on {'.'.join(parts)!r}"):
        column: Expr = Column(field.name, field.type, guessed_from=guessed.get(field.name))
        for part in parts[used:]:
            column = call("field", column, literal(part))
        operator = operator.lower()
        if operator not in _OPERATORS:
            raise QueryError(
                f"there is no operator {operator!r}; {suggestion(operator, _OPERATORS)}"
            )
        if not operator.endswith("in"):
            return call(operator, column, _constant(value, column))
        return _is_among(column, value, negated=operator == "not in")


def _is_among(column: Expr, values: Any, negated: bool) -> Expr:
    """pyarrow's "in" and "not in", to which, unlike SQL's, None is a value like any other."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise QueryError(f'"in" takes a list of values, not {values!r:.80}')
    members = [_constant(value, column) for value in values]
    known = [member for member in members if member.value.is_valid]
    found = call("in", column, *known) if known else FALSE
    found = call("not", found) if negated else found
    if negated != (len(known) < len(members)):
        return call("or", call("isnull", column), found)
    return found if known or not negated else call("isnotnull", column)


def _constant(value: Any, column: Expr) -> Literal:
    try:
        constant = _python_constant(value)
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        raise QueryError(f"cannot compare a column with {value!r:.80}") from None
    if problem := _unreadable(constant, column):
        raise QueryError(problem)
    return constant


def _python_constant(value: Any) -> Literal:
    if isinstance(value, np.datetime64 | np.timedelta64):
        is_coarse = np.datetime_data(value.dtype)[0] in ("Y", "M", "W", "h", "m")
        value = pa.array(np.array([value], f"{value.dtype.char}8[s]" if is_coarse else None))[0]
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int) and not isinstance(value, bool):
        return Literal(integer_scalar(value))
    if isinstance(value, decimal.Decimal):
        return Literal(decimal_scalar(value))
    if isinstance(value, datetime.datetime | datetime.timedelta):
        if value != value:  # pandas' NaT
            return NULL
        if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
            return _python_constant(value.to_numpy())  # type: ignore[union-attr]
    constant = Literal(value) if isinstance(value, pa.Scalar) else literal(value)
    if isinstance(constant.value, pa.ExtensionScalar | pa.DictionaryScalar):
        return _python_constant(constant.value.value)
    converted = cast(constant, plain_type(constant.type))
    return converted if isinstance(converted, Literal) else constant


def _unreadable(constant: Literal, column: Expr) -> str | None:
    """In SQL such a string is NULL; in a filter, it is a slip that would silently match nothing."""
    if not (pa.types.is_string(constant.type) and constant.value.is_valid):
        return None
    if isinstance(column, Column) and column.guessed_from is not None:
        return None  # It may be meant as text; the comparison itself judges that.
    type = plain_type(column.type)
    if not (is_moment(type) or pa.types.is_time(type)) or read_like(constant.value, type).is_valid:
        return None
    form = "hh:mm:ss" if pa.types.is_time(type) else "yyyy-mm-dd or yyyy-mm-dd hh:mm:ss"
    return f"{constant.value.as_py()!r} is not a date or time; write it as {form}"
