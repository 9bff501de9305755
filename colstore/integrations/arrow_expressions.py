"""Translating a `pyarrow.compute.Expression`, with pyarrow's meaning of NaN and NULL.

Python cannot look inside one, but can pickle it. That gives an Arrow IPC file whose one row holds
the constants and options, and whose schema's metadata lists the tree in prefix order:

    call: greater, field_ref: a, literal: 0 (a column of the row), end: greater
"""

import math
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from colstore import limits
from colstore.errors import QueryError, suggestion
from colstore.expr.compute.arrow_functions import call_arrow
from colstore.expr.compute.predicates import MIRRORED
from colstore.expr.functions import call
from colstore.expr.tree import Call, Expr, Literal, literal
from colstore.integrations import predicates
from colstore.integrations.predicates import Connective, Predicate
from colstore.types.storage import plain_type

_COMPARISONS = {
    "equal": "=",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_CONNECTIVES = {"and_kleene": "and", "or_kleene": "or", "invert": "not"}
# SetLookupOptions.null_matching_behavior: a NULL is in the set only if the set has one.
_NULLS_MATCH = 0
# In the FlatBuffers of Arrow's File.fbs and Schema.fbs: Footer.schema, Schema.custom_metadata.
_FOOTER_SCHEMA, _SCHEMA_METADATA = 1, 2
_FILE_ENDING = struct.Struct("<i6s")


class _Function(NamedTuple):
    name: str
    args: list["_Node"]
    options: pa.StructScalar | None


_Node: TypeAlias = _Function | list[str] | pa.Scalar
"""A call, a column's path, or a constant."""


class ArrowExpression:
    """Raises QueryError for one that cannot be pickled, as with a column given by its number."""

    def __init__(self, expression: pc.Expression, schema: pa.Schema) -> None:
        try:
            _, (stored,) = expression.__reduce__()
        except pa.ArrowException as error:
            raise QueryError(f"cannot use {expression}: {error}; name its columns") from None
        self._schema, self._constants = schema, pa.ipc.open_file(stored).get_batch(0)
        pairs = _schema_metadata(stored.to_pybytes())
        self.columns: set[str] = set()
        """The names of the top-level columns that it reads."""
        self._root = self._parse(*next(pairs), pairs, 0)

    def _parse(self, key: str, value: str, rest: Iterator[tuple[str, str]], depth: int) -> _Node:
        limits.check("the depth of an expression", depth, limits.EXPRESSION_DEPTH)
        if key == "literal":
            return self._constants[int(value)][0]
        if key in ("field_ref", "nested_field_ref"):
            path = [value] if key == "field_ref" else [next(rest)[1] for _ in range(int(value))]
            self.columns.add(path[0])
            return path
        args, options, unended = [], None, 1
        for part, text in rest:
            if part == "end" and not (unended := unended - 1):
                break
            if part == "options":
                options = self._constants[int(text)][0]
            elif (part, text) == ("call", value) and value in ("and_kleene", "or_kleene"):
                unended += 1  # A chain of them is one call, however long.
            elif part != "end":
                args.append(self._parse(part, text, rest, depth + 1))
        return _Function(value, args, options)

    def hint(self) -> Expr | None:
        """A condition that is true at least wherever the expression is."""
        return predicates.hint_of(self._predicate(self._root))

    def condition(self) -> Expr:
        """All of it. What has no equal among our functions calls pyarrow's own."""
        bound = self._exact(self._root)
        if bound.type not in (pa.bool_(), pa.null()):
            raise QueryError(f"a filter must be true or false, and this one is {bound.type}")
        return call("and", bound, literal(True))

    def _predicate(self, node: _Node) -> Predicate:
        if isinstance(node, _Function) and node.name in _CONNECTIVES:
            return Connective(_CONNECTIVES[node.name], list(map(self._predicate, node.args)))
        return self._test(node)

    def _exact(self, node: _Node) -> Expr:
        if isinstance(node, list):
            if (column := self._column(node)) is None:
                advice = suggestion(node[0], self._schema.names)
                raise QueryError(f"there is no column {'.'.join(node)!r}; {advice}")
            return column
        if not isinstance(node, _Function):
            return Literal(node)
        if (test := self._test(node)) is not None:
            return test
        args = list(map(self._exact, node.args))
        if node.name in _CONNECTIVES:
            return call(_CONNECTIVES[node.name], *args)
        return _arrow_call(node, args)

    def _column(self, node: _Node) -> Expr | None:
        return predicates.column_at(self._schema, node) if isinstance(node, list) else None

    def _test(self, node: _Node) -> Expr | None:
        """The same test in our terms, if it is one that statistics can judge."""
        match node:
            case list():
                return predicates.as_condition(self._column(node))
            case _Function(name, [pa.Scalar() as constant, other]) if name in _COMPARISONS:
                return _compare(MIRRORED[_COMPARISONS[name]], self._column(other), constant)
            case _Function(name, [other, pa.Scalar() as constant]) if name in _COMPARISONS:
                return _compare(_COMPARISONS[name], self._column(other), constant)
            case _Function("is_valid", [value]):
                null = predicates.is_null(self._column(value))
                return null and call("not", null)
            case _Function("is_null", [value], options) if not _option(options, "nan_is_null"):
                return predicates.is_null(self._column(value))
            case _Function("starts_with", [value], options) if not _option(options, "ignore_case"):
                prefix = _option(options, "pattern")
                is_text = isinstance(prefix, bytes) and prefix.isascii()
                return predicates.has_prefix(self._column(value), is_text and prefix.decode())  # type: ignore[attr-defined]
            case _Function("is_in", [value], options) if options is not None:
                return _is_in(self._column(value), options)
            case _Function(
                "if_else", [_Function("is_valid", [tested]), then, pa.Scalar() as other]
            ):
                # DuckDB's IN, which is NULL where the column is.
                null, found = predicates.is_null(self._column(tested)), self._test(then)
                if null and found and not other.is_valid:
                    unknown = call("and", null, literal(None, pa.bool_()))
                    return call("or", call("and", call("not", null), found), unknown)
        return None


def _option(options: pa.StructScalar | None, name: str) -> object:
    return None if options is None else options[name].as_py()


def _compare(operator: str, column: Expr | None, constant: pa.Scalar) -> Expr | None:
    """To pyarrow, NaN is neither above nor below anything."""
    test = predicates.comparison(operator, column, constant)
    if test and column and operator[0] == ">" and pa.types.is_floating(plain_type(column.type)):
        return call("and", test, call("<=", column, literal(math.inf, plain_type(column.type))))
    return test


def _is_in(column: Expr | None, options: pa.StructScalar) -> Expr | None:
    members = options["value_set"].values
    found, null = predicates.membership(column, members.drop_null()), predicates.is_null(column)
    if found is None or null is None or _option(options, "null_matching_behavior") != _NULLS_MATCH:
        return None
    return call("or", null, found) if members.null_count else call("and", call("not", null), found)


def _arrow_call(function: _Function, args: Sequence[Expr]) -> Expr:
    options = b""
    if function.options is not None:  # As FunctionOptions.serialize lays them out.
        row, file = pa.record_batch([pa.repeat(function.options, 1)], [""]), pa.BufferOutputStream()
        with pa.ipc.new_file(file, row.schema) as writer:
            writer.write(row)
        options = file.getvalue().to_pybytes()
    samples = [a.value if isinstance(a, Literal) else pa.nulls(0, plain_type(a.type)) for a in args]
    try:
        if pc.get_function(function.name).kind != "scalar" and function.name != "cast":
            raise QueryError(f"a filter cannot use {function.name}, which looks at other rows")
        result = call_arrow(function.name, options, *samples)
    except pa.ArrowException as error:
        raise QueryError(f"cannot compute {function.name}: {error}") from None
    if isinstance(result, pa.Scalar):
        return Literal(result)
    return Call("pyarrow", (literal(function.name), literal(options), *args), result.type)


def _schema_metadata(file: bytes) -> Iterator[tuple[str, str]]:
    """The pairs in order. pyarrow gives them only as a dict, and here their keys repeat."""

    def target(at: int) -> int:
        return at + int.from_bytes(file[at : at + 4], "little")

    def field(table: int, number: int) -> int:
        vtable = table - int.from_bytes(file[table : table + 4], "little", signed=True)
        slot = vtable + 4 + 2 * number
        return target(table + int.from_bytes(file[slot : slot + 2], "little"))

    def text(at: int) -> str:
        return file[at + 4 : target(at) + 4].decode()

    ending = len(file) - _FILE_ENDING.size
    footer = target(ending - _FILE_ENDING.unpack_from(file, ending)[0])
    vector = field(field(footer, _FOOTER_SCHEMA), _SCHEMA_METADATA)
    for number in range(int.from_bytes(file[vector : vector + 4], "little")):
        pair = target(vector + 4 + 4 * number)
        yield text(field(pair, 0)), text(field(pair, 1))
