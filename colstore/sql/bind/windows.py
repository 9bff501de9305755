"""Window functions: their arguments, frames and types, and the Window nodes that compute them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
from pyarrow import types

from colstore.errors import QueryError, located, suggestion
from colstore.expr import parameters
from colstore.expr.functions import call
from colstore.expr.signatures import check_count
from colstore.expr.tree import FALSE, NULL, Column, Expr, Literal, literal
from colstore.expr.typing import cast, common_type_of, is_number
from colstore.expr.walk import columns_of, describe_type
from colstore.plan.logical import AggregateCall, Frame, Plan, Window, WindowCall
from colstore.sort.order import SortKey, has_order
from colstore.sql.bind.aggregates import bind_aggregate, is_aggregate
from colstore.sql.bind.building import Names, extended
from colstore.sql.bind.expressions import RANKINGS
from colstore.sql.parse import syntax


@dataclass(frozen=True)
class _Spec:
    """Functions that have the same one share a shuffle and a sort."""

    keys: tuple[str, ...]
    order: tuple[SortKey, ...]
    depth: int = 0
    """How many windows deep the columns that it reads are."""


class Windows:
    """The window functions of one SELECT. Each binds to a column that `attach` adds."""

    def __init__(
        self,
        named: Sequence[tuple[syntax.Name, syntax.WindowSpec]],
        bind: Callable[[syntax.Expression], Expr],
        names: Names,
    ) -> None:
        self._named = {name.text.lower(): window for name, window in named}
        if len(self._named) < len(named):
            raise named[-1][0].error("WINDOW defines a name twice")
        self._bind, self._names = bind, names
        self._inputs: dict[Expr, Column] = {}
        self._calls: dict[tuple[_Spec, WindowCall], Column] = {}
        self._depths: dict[str, int] = {}

    def are_read_by(self, expr: Expr) -> bool:
        return self._depth(expr) > 0

    def attach(self, plan: Plan, rewrite: Callable[[Expr], Expr]) -> Plan:
        """`rewrite` turns a bound expression into one over the plan."""
        by_spec = defaultdict(list)
        for (spec, function), column in self._calls.items():
            by_spec[spec].append((column.name, function))
        for depth in sorted({spec.depth for spec in by_spec}):
            inputs = [(c, rewrite(e)) for e, c in self._inputs.items() if self._depth(e) == depth]
            plan = extended(plan, inputs)
            for spec in sorted(by_spec, key=lambda spec: sorted(spec.keys), reverse=True):
                if spec.depth == depth:
                    plan = Window(plan, spec.keys, spec.order, tuple(by_spec[spec]))
        return plan

    def bind(self, node: syntax.Over) -> Expr:
        window = self._resolved(node.window)
        keys = [self._key(key) for key in window.partition_by]
        order = [(self._key(item.key), item) for item in window.order_by]
        written = window.frame or syntax.Frame(node.token, "RANGE", None, 0 if order else None)
        with written.blamed():
            order, frame = self._frame(written, order)
        spec = _Spec(
            tuple(dict.fromkeys(self._input(key).name for key in keys)),
            tuple(
                SortKey(self._input(k).name, item.descending, item.nulls_first) for k, item in order
            ),
        )
        if is_aggregate(node.call):
            return self._aggregate(node, spec, bind_aggregate(node.call, self._bind), frame)
        if node.call.distinct:
            raise node.error("DISTINCT is allowed only in an aggregate")
        # Hive lets a ranking repeat its sort keys as arguments, and ignores them.
        args = [] if node.call.name.lower() in RANKINGS else list(map(self._bind, node.call.args))
        with node.blamed(), located(node.call.name):
            return self._column(spec, self._function(node.call.name.lower(), args, frame))

    def _resolved(self, window: syntax.WindowSpec) -> syntax.WindowSpec:
        for _ in range(len(self._named) + 1):
            if window.base is None:
                return window
            if (base := self._named.get(window.base.lower())) is None:
                advice = suggestion(window.base, self._named) if self._named else "add WINDOW"
                raise window.error(f"there is no window {window.base!r}; {advice}")
            window = syntax.WindowSpec(
                window.token,
                base.base,
                window.partition_by or base.partition_by,
                window.order_by or base.order_by,
                window.frame or base.frame,
            )
        raise window.error("this window is defined by itself")

    def _key(self, node: syntax.Expression) -> Expr:
        if not has_order((key := self._bind(node)).type):
            raise node.error(f"a window over {describe_type(key.type)} is not supported")
        return key

    def _frame(
        self, written: syntax.Frame, order: list[tuple[Expr, syntax.OrderItem]]
    ) -> tuple[list[tuple[Expr, syntax.OrderItem]], Frame]:
        """For a RANGE with a distance, the sort key widens to the type of its edges."""
        if written.unit == "ROWS" or not (written.start or written.end):
            return order, Frame(written.unit, written.start, written.end)
        if len(order) != 1:
            raise QueryError("a RANGE with a distance needs one ORDER BY key")
        ((key, item),) = order
        start, end = (
            self._input(_moved(key, -distance if item.descending else distance))
            if distance
            else distance
            for distance in (written.start, written.end)
        )
        return [(_moved(key, 0), item)], Frame("RANGE", start, end)

    def _function(self, name: str, args: list[Expr], frame: Frame) -> WindowCall:
        if name in RANKINGS:
            return WindowCall(name, (), pa.float64() if name in RANKINGS[-2:] else pa.int32())
        if name == "ntile":
            check_count(args, 1, 1)
            return WindowCall(name, (), pa.int32(), None, (_count(args[0], 1),))
        if name in ("lag", "lead"):
            check_count(args, 1, 3)
            offset = _count(args[1], 0) if args[1:] else 1
            values = [args[0], *args[2:]]
            type = common_type_of(values)
            inputs = tuple(self._input(cast(value, type)) for value in values)
            return WindowCall("lead", inputs, type, None, (offset if name == "lead" else -offset,))
        if name not in ("first_value", "last_value"):
            raise QueryError("is neither a window function nor an aggregate")
        check_count(args, 1, 2)
        if not isinstance(skips := parameters.boolean([*args, FALSE][1]), Literal):
            raise QueryError("whether to skip NULLs must be TRUE or FALSE")
        value = self._input(parameters.plain(args[0]))
        return WindowCall(name, (value,), value.type, frame, (True,) if skips.value.as_py() else ())

    def _aggregate(
        self, node: syntax.Over, spec: _Spec, aggregate: AggregateCall, frame: Frame
    ) -> Expr:
        function, args = aggregate.function, aggregate.args
        is_distinct = aggregate.distinct or function == "collect_set"
        function = "collect_list" if function == "collect_set" else function
        is_whole = frame.start is None and frame.end is None
        only_grows = is_whole or (frame.unit == "RANGE" and frame.start is None)
        if is_distinct and only_grows and all(has_order(arg.type) for arg in args):
            # Such a frame has a value if it has the first row with that value, so NULL the others.
            keys = tuple(dict.fromkeys([*spec.keys, *(self._input(arg).name for arg in args)]))
            number = self._column(_Spec(keys, spec.order), WindowCall("row_number", (), pa.int32()))
            args = tuple(call("if", call("=", number, literal(1)), arg, NULL) for arg in args)
            is_distinct = False
        if is_distinct and aggregate.function != "collect_set":
            raise node.error("DISTINCT is not supported over a frame that slides or counts ROWS")
        inputs = tuple(map(self._input, args))
        column = self._column(
            spec, WindowCall(function, inputs, aggregate.type, frame, aggregate.fractions)
        )
        with node.blamed():
            return call("array_distinct", column) if is_distinct else column

    def _input(self, expr: Expr) -> Column:
        if expr not in self._inputs:
            self._inputs[expr] = column = self._names.column_for("arg", expr)
            self._depths[column.name] = self._depth(expr)
        return self._inputs[expr]

    def _column(self, spec: _Spec, function: WindowCall) -> Column:
        read = [
            *spec.keys,
            *(key.column for key in spec.order),
            *(c.name for c in function.columns),
        ]
        spec = replace(spec, depth=max((self._depths[name] for name in read), default=0))
        if (spec, function) not in self._calls:
            self._calls[spec, function] = column = self._names.column(
                function.function, function.type
            )
            self._depths[column.name] = spec.depth + 1
        return self._calls[spec, function]

    def _depth(self, expr: Expr) -> int:
        return max((self._depths.get(name, 0) for name in columns_of(expr)), default=0)


def _count(arg: Expr, least: int) -> int:
    number = parameters.integer(arg)
    count = number.value.as_py() if isinstance(number, Literal) else None
    if count is None or count < least:
        raise QueryError(f"expected a constant of at least {least}")
    return int(count)


def _moved(key: Expr, distance: int) -> Expr:
    """A sort key plus a distance, which for a date is in days, and for a timestamp in seconds."""
    amount = literal(distance, pa.int64())
    if types.is_date(key.type):
        return call("date_add", key, amount)
    if types.is_timestamp(key.type):
        return call("+", key, call("interval_seconds", amount))
    if not is_number(key.type):
        kind = describe_type(key.type)
        raise QueryError(f"a RANGE with a distance needs a number, date or timestamp, not {kind}")
    return call("+", cast(key, pa.float64()) if types.is_floating(key.type) else key, amount)
