"""The vectorised expression evaluator, over Arrow batches.

Constants stay scalars, equal subexpressions are computed once, and a function of one
dictionary-encoded column runs on its dictionary. A branch of CASE, coalesce, AND or OR is first
tried on every row, which is fastest; if that raises, it runs on just the rows that reach it.
A batch whose values would grow too large, as by `repeat`, is computed in parts.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore import limits
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of, booleans_of, mask_of, numbers_of
from colstore.errors import LimitError, QueryError
from colstore.expr.compute import widths
from colstore.expr.compute.casts import relayout
from colstore.expr.compute.choices import choose, look_up
from colstore.expr.compute.values import Value, as_array, decoded, integers
from colstore.expr.function_table import FUNCTIONS, Function
from colstore.expr.tree import Call, Column, Expr, Literal
from colstore.expr.walk import columns_of, conjuncts, nodes
from colstore.types.storage import plain_type

# With under this share of the rows left, picking them out costs less than testing all strings.
_FEW_ROWS = 1 / 8
_ALWAYS_PLAIN = frozenset(
    type.id for type in (pa.bool_(), pa.int32(), pa.int64(), pa.float64(), pa.string(), pa.date32())
)
# The bytes that one computed column may take, where the caller does not say.
_ROOM = 32 << 20

Result = TypeVar("Result")


class _TooWideError(Exception):
    def __init__(self, parts: int) -> None:
        self.parts = parts


def evaluate(
    expr: Expr, data: pa.RecordBatch | pa.Table, seed: int = 0
) -> pa.Array | pa.ChunkedArray:
    """One value for each row: an array for a batch, and a chunked array for a table.

    A bare column comes back as it is; anything computed has exactly the expression's type. The
    same `seed` gives `rand` the same numbers, so each batch of each task should have its own.
    """
    if isinstance(expr, Column):
        return data.column(expr.name)
    is_batch = isinstance(data, pa.RecordBatch)
    parts = [
        values
        for number, batch in enumerate([data] if is_batch else _batches(expr, data))
        for values, _ in _in_parts(lambda rows: rows.array(expr), batch, (seed, number))
    ]
    if not is_batch:
        return pa.chunked_array(parts, expr.type)
    return parts[0] if len(parts) == 1 else _joined(parts)


def evaluate_in_parts(
    exprs: Sequence[Expr], batch: pa.RecordBatch, seed: int, room: int = _ROOM
) -> Iterator[tuple[list[pa.Array], int]]:
    """Each part's columns and number of rows. No computed column takes over `room` bytes."""
    return _in_parts(lambda rows: rows.columns(exprs), batch, (seed, 0), room)


def _in_parts(
    compute: Callable[["_Rows"], Result],
    batch: pa.RecordBatch,
    seed: tuple[int, ...],
    room: int = _ROOM,
) -> Iterator[tuple[Result, int]]:
    try:
        result = compute(_Rows(batch, seed, room))
    except _TooWideError as error:
        step = max(1, len(batch) // error.parts)
    else:
        yield result, len(batch)
        return
    for start in range(0, len(batch), step):
        part = batch.slice(start, min(step, len(batch) - start))
        yield from _in_parts(compute, part, (*seed, start + 1), room)


def _joined(parts: Sequence[pa.Array]) -> pa.Array:
    size = sum(part.nbytes for part in parts)
    limits.check("the size of one batch of values, in bytes,", size, limits.VALUE_BYTES)
    return pa.concat_arrays(parts)


def matches(expr: Expr, data: pa.RecordBatch | pa.Table, seed: int = 0) -> pa.BooleanArray:
    """Which rows the condition is true for. The answer has no NULL."""
    conditions = conjuncts(expr)
    batches = [data] if isinstance(data, pa.RecordBatch) else _batches(expr, data)
    parts = [
        kept
        for number, batch in enumerate(batches)
        for kept, _ in _in_parts(lambda rows: rows.matching(conditions), batch, (seed, number))
    ]
    return parts[0] if len(parts) == 1 else pa.chunked_array(parts, pa.bool_()).combine_chunks()


def constant_value(expr: Expr) -> pa.Scalar:
    """The value of an expression that reads no column."""
    return _Rows(pa.record_batch([pa.nulls(1)], names=[""]), (0, 0)).array(expr)[0]


def _batches(expr: Expr, table: pa.Table) -> list[pa.RecordBatch]:
    """The table in batches, cut only where a column that is needed is."""
    if any(column.num_chunks > 1 for column in table.itercolumns()):
        table = table.select(sorted(columns_of(expr)))
    if not table.num_columns:
        return [pa.record_batch([pa.nulls(table.num_rows)], names=[""])]
    batches: list[pa.RecordBatch] = table.to_batches()
    return batches


class _Rows:
    """A batch, and what has been computed for it."""

    def __init__(self, batch: pa.RecordBatch, seed: tuple[int, ...], room: int = _ROOM) -> None:
        self.batch, self.seed, self.room = batch, seed, room
        self.count: int = batch.num_rows
        self.known: dict[Expr, Value] = {}

    def columns(self, exprs: Sequence[Expr]) -> list[pa.Array]:
        return [
            self.batch.column(e.name) if isinstance(e, Column) else self.array(e) for e in exprs
        ]

    def check_room(self, size: float) -> None:
        if size > self.room and self.count > 1:
            raise _TooWideError(int(size // self.room) + 1)

    def array(self, expr: Expr) -> pa.Array:
        if not self.count:
            return pa.nulls(0, expr.type)
        if isinstance(expr, Literal) and not types.is_primitive(expr.type):
            self.check_room(widths.of_all(self.count, expr.value))
        value = as_array(self.value(expr), self.count)
        return value if value.type == expr.type else relayout(decoded(value), expr.type)

    def value(self, expr: Expr) -> Value:
        """In a plain layout, but perhaps as a scalar or dictionary-encoded."""
        if isinstance(expr, Literal):
            return expr.value
        value = self.known.get(expr)
        if value is None:
            if isinstance(expr, Column) or expr.function == "rand":
                value = self.source(expr)
            elif form := _FORMS.get(expr.function):
                value = form(self, expr)
            else:
                args = list(map(self.value, expr.args))
                if width := FUNCTIONS[expr.function].width:
                    self.check_room(width(self.count, *args))
                value = _apply(expr, args)
            self.known[expr] = value
        return value

    def source(self, expr: Column | Call) -> pa.Array:
        """What depends on the row itself: a column, or a random number."""
        if isinstance(expr, Column):
            return _plain(self.batch.column(expr.name))
        entropy = [self.value(expr.args[0]).as_py() or 0, *self.seed]
        generator = np.random.default_rng([number % 2**64 for number in entropy])
        return array_of(generator.random(self.count), pa.float64())

    def branch(self, expr: Expr, reached: pa.Array) -> Value:
        """A decoded value that is right where `reached` is true, and arbitrary elsewhere."""
        if isinstance(expr, Call) and expr not in self.known:
            count = reached.true_count
            if count < self.count and self.should_pick(expr, count):
                return self.picked(expr, reached)
            try:
                return decoded(self.value(expr))
            except (QueryError, LimitError):
                if count == self.count:
                    raise
                return self.picked(expr, reached)
        return decoded(self.value(expr))

    def should_pick(self, expr: Call, count: int) -> bool:
        """Whether to compute `expr` on only the `count` rows that need it."""
        return count == 0 or (
            count < _FEW_ROWS * self.count
            and any(
                types.is_string(self.batch.column(node.name).type)
                for node in nodes(expr)
                if isinstance(node, Column)
            )
        )

    def picked(self, expr: Expr, reached: pa.Array) -> Value:
        places = np.flatnonzero(mask := mask_of(reached))
        if not len(places):
            return pa.scalar(None, expr.type)
        value = decoded(_SomeRows(self, places).value(expr))
        if isinstance(value, pa.Scalar):
            return value
        if types.is_boolean(value.type) and not value.null_count:
            mask[places] = mask_of(value)
            return array_of(mask, pa.bool_())
        return value.take(array_of(np.cumsum(mask) - 1, pa.int64(), mask))

    def everywhere(self, truth: bool) -> pa.Array:
        bits = np.full((self.count + 7) // 8, 0xFF * truth, np.uint8)
        return booleans_of(bits, self.count)

    def matching(self, conditions: list[Expr]) -> pa.Array:
        if not conditions or not self.count:
            return self.everywhere(True)
        kept = as_array(_or_false(decoded(self.value(conditions[0]))), self.count)
        for condition in conditions[1:]:
            kept = pc.and_(kept, _or_false(self.branch(condition, kept)))
        return kept

    def connective(self, call: Call) -> pa.Array:
        is_and = call.function == "and"
        result = self.everywhere(is_and)
        for operand in call.args:
            undecided = result if is_and else pc.invert(result)
            value = self.branch(
                operand, undecided.fill_null(True) if result.null_count else undecided
            )
            result = (pc.and_kleene if is_and else pc.or_kleene)(result, value)
        return result

    def case(self, call: Call) -> pa.Array:
        remaining = self.everywhere(True)
        choices = []
        for condition, result in zip(call.args[0:-1:2], call.args[1::2], strict=True):
            chosen = pc.and_(remaining, _or_false(self.branch(condition, remaining)))
            choices.append((chosen, self.branch(result, chosen)))
            remaining = pc.and_not(remaining, chosen)
        value = self.branch(call.args[-1], remaining)
        for chosen, result in choices:
            value = choose(chosen, result, value)
        return value

    def coalesce(self, call: Call) -> pa.Array:
        value = as_array(decoded(self.value(call.args[0])), self.count)
        for alternative in call.args[1:]:
            if value.null_count:
                missing = pc.is_null(value)
                value = choose(missing, self.branch(alternative, missing), value)
        return value


class _SomeRows(_Rows):
    """Some of a batch's rows. Its branches are never tried on rows that do not reach them, so a
    failure deep inside nested branches is not met again at every level."""

    def __init__(self, parent: _Rows, places: Vector) -> None:
        super().__init__(parent.batch, parent.seed, parent.room)
        self.parent, self.places, self.count = parent, places, len(places)

    def source(self, expr: Column | Call) -> pa.Array:
        return self.parent.value(expr).take(array_of(self.places, pa.int64()))

    def should_pick(self, expr: Call, count: int) -> bool:
        return True


_FORMS: dict[str, Callable[[_Rows, Call], pa.Array]] = {
    "and": _Rows.connective,
    "or": _Rows.connective,
    "case": _Rows.case,
    "coalesce": _Rows.coalesce,
}


def _plain(column: pa.Array) -> pa.Array:
    if column.type.id in _ALWAYS_PLAIN:
        return column
    if not isinstance(column, pa.DictionaryArray):
        return relayout(column, plain_type(column.type))
    if column.type.value_type.id in _ALWAYS_PLAIN:
        return column
    return pa.DictionaryArray.from_arrays(
        column.indices, decoded(_plain(column.dictionary)), safe=False
    )


def _or_false(value: Value) -> Value:
    if isinstance(value, pa.Scalar):
        return value if value.is_valid else pa.scalar(False)
    return pc.and_kleene(value, pc.is_valid(value)) if value.null_count else value


def _apply(call: Call, args: list[Value]) -> Value:
    function = FUNCTIONS[call.function]
    varying = []
    for at, arg in enumerate(args):
        if not isinstance(arg, pa.Scalar):
            varying.append(at)
        elif function.strict and not arg.is_valid:
            return pa.scalar(None, call.type)
    if not varying:
        return _run(function, call, [as_array(args[0]), *args[1:]], 1)[0]
    first = args[varying[0]]
    if len(varying) == 1 and isinstance(first, pa.DictionaryArray):
        result = _run_on_dictionary(function, call, args, varying[0])
        if result is not None:
            return result
    return _run(function, call, list(map(decoded, args)), len(first))


def _run_on_dictionary(
    function: Function, call: Call, args: list[Value], at: int
) -> pa.Array | None:
    """None where the column is better decoded first."""
    indices, entries = args[at].indices, args[at].dictionary
    if not 0 < len(entries) <= len(indices) or call.type != plain_type(call.type):
        return None
    if indices.null_count and not function.strict:
        indices = indices.cast(pa.int32()).fill_null(len(entries))
        entries = pa.concat_arrays([entries, pa.nulls(1, entries.type)])
    try:
        results = _run(function, call, [*args[:at], entries, *args[at + 1 :]], len(entries))
    except (QueryError, LimitError):
        # The entry that failed may be one that no row uses.
        return None
    if types.is_boolean(results.type) and not results.null_count:
        return look_up(mask_of(results), numbers_of(indices), indices)
    if types.is_string(results.type):
        return pa.DictionaryArray.from_arrays(indices, results, safe=False)
    return results.take(indices)


def _run(function: Function, call: Call, args: list[Value], count: int) -> pa.Array:
    assert function.run is not None
    inputs: list[Any] = []
    for at, arg in enumerate(args):
        if at not in function.fixed:
            inputs.append(arg if function.scalars else as_array(arg, count))
        elif isinstance(arg, pa.Scalar):
            inputs.append(arg.as_py())
        else:
            return _run_apart(function, call, args, at)
    try:
        result = function.run(*inputs, type=call.type) if function.typed else function.run(*inputs)
    except (pa.ArrowInvalid, pa.ArrowCapacityError, pa.ArrowNotImplementedError) as error:
        raise QueryError(f"cannot compute {call.function}: {error}") from None
    return _plain(result) if call.function == "field" else result


def _run_apart(function: Function, call: Call, args: list[Value], at: int) -> pa.Array:
    """Run once for each distinct value of an argument that the function needs as a constant."""
    encoded = pc.dictionary_encode(args[at], null_encoding="encode")
    groups = integers(encoded.indices)
    order = np.argsort(groups, kind="stable")
    grouped = [arg if isinstance(arg, pa.Scalar) else arg.take(order) for arg in args]
    parts, start = [], 0
    for constant, size in zip(encoded.dictionary, np.bincount(groups).tolist(), strict=True):
        part = [arg if isinstance(arg, pa.Scalar) else arg[start : start + size] for arg in grouped]
        part[at] = constant
        done = _run(function, call, part, size) if constant.is_valid else pa.nulls(size, call.type)
        parts.append(done)
        start += size
    return pa.concat_arrays(parts).take(np.argsort(order))
