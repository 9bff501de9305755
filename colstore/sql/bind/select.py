"""One SELECT: FROM, WHERE, GROUP BY, HAVING, windows, the select list, DISTINCT, then ORDER BY.

The select list, HAVING and ORDER BY are bound over the input's columns, with each aggregate as a
column of its own. If the query turns out to group, they are then rewritten over the groups' keys.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from colstore.expr.tree import Column, Expr, Literal, literal
from colstore.expr.typing import cast
from colstore.expr.walk import columns_of, conjuncts, describe_type, is_deterministic
from colstore.plan.logical import Aggregate, AggregateCall, Distribute, Filter, Plan, Sort
from colstore.plan.rules.shapes import filtered, names_of
from colstore.sort.order import SortKey, has_order
from colstore.sql.bind.aggregates import bind_aggregate, is_aggregate, refuse_aggregates
from colstore.sql.bind.building import QueryBinder, extended, replace_parts
from colstore.sql.bind.expressions import char_type_of
from colstore.sql.bind.from_clause import Source
from colstore.sql.bind.grouping_sets import GroupingSets
from colstore.sql.bind.scope import Context, Entry, Relation, Scope
from colstore.sql.bind.subqueries import Subqueries
from colstore.sql.bind.windows import Windows
from colstore.sql.parse import syntax


@dataclass(frozen=True)
class Spelling:
    """How settings let a query refer to columns, other than by name."""

    positions_in_group_by: bool = False
    """Whether a bare number means a place in the select list, and not a constant."""
    positions_in_order_by: bool = True
    has_patterns: bool = False
    """Whether a quoted name in the select list may be a regular expression."""


@dataclass(frozen=True)
class _Item:
    """One column of the select list."""

    name: str
    node: syntax.Expression
    entry: Entry | None = None
    """What a star stood for."""


class SelectBinder:
    """Binds the clauses of one SELECT, or the ORDER BY after a UNION, over its source."""

    def __init__(
        self,
        select: syntax.Select,
        source: Source,
        binder: QueryBinder,
        context: Context,
        spelling: Spelling,
    ) -> None:
        self._select, self._source, self._spelling = select, source, spelling
        self._names = binder.names
        self._where, self._before_grouping, self._after_grouping = (
            Subqueries(binder, source.scope, context) for _ in range(3)
        )
        self._items = _expand_stars(select, source.scope, spelling.has_patterns)
        self._keys: dict[Expr, Column] = {}
        self._written_keys: dict[syntax.Expression, Column] = {}
        self._aggregates: dict[AggregateCall, Column] = {}
        self._sets: GroupingSets | None = None
        self._windows = Windows(select.windows, self._bind_over_groups, self._names)

    def bind(
        self, order: Sequence[syntax.OrderItem], distribution: syntax.Distribution | None
    ) -> Relation:
        if distribution:
            order = (*distribution.keys, *distribution.order)
        plan = self._filtered_source()
        self._bind_keys()
        selected = [self._bind_item(item) for item in self._items]
        columns = [
            self._names.column_for(item.name, expr, char_type_of(item.node, expr))
            for item, expr in zip(self._items, selected, strict=True)
        ]
        having = self._bind_having(selected)
        ordering = self._bind_order(
            order, columns, self._spelling.positions_in_order_by and not distribution
        )

        rewrite: Callable[[Expr], Expr] = lambda expr: expr  # noqa: E731
        if self._keys or self._aggregates or self._sets or having:
            plan, rewrite = self._group(plan, order)

        def before_windows(expr: Expr) -> Expr:
            if self._windows.are_read_by(expr):
                raise self._select.error(
                    "a window function cannot stand in HAVING or before IN (query); "
                    "compute it in a subquery"
                )
            return rewrite(expr)

        plan = self._after_grouping.attach(plan, before_windows)
        if having:
            plan = Filter(plan, before_windows(having))
        plan = self._windows.attach(plan, rewrite)
        computed = list(zip(columns, map(rewrite, selected), strict=True))
        plan = self._distinct(extended(plan, computed), columns)
        held = {expr: column for column, expr in computed}
        ordering = [(node, replace_parts(rewrite(expr), held)) for node, expr in ordering]
        if distribution:
            plan = self._distribute(plan, ordering, len(distribution.keys))
        else:
            plan, keys = self._sort_keys(plan, ordering)
            plan = Sort(plan, keys) if keys else plan
        is_plain = not (self._select.distinct or self._keys)
        outputs = (
            (item.name, column if item.entry and is_plain else replace(column, is_partition=False))
            for item, column in zip(self._items, columns, strict=True)
        )
        return Relation(plan, tuple(outputs))

    def _filtered_source(self) -> Plan:
        if (where := self._select.where) is None:
            return self._source.plan
        condition = self._where.bind_filter(where, refuse_aggregates("WHERE"))
        if not self._where:
            return Filter(self._source.plan, condition)
        # What needs no subquery comes first, so that subqueries are asked about fewer rows.
        own, parts = names_of(self._source.plan), conjuncts(condition)
        early = [part for part in parts if columns_of(part) <= own and is_deterministic(part)]
        plan = self._where.attach(filtered(self._source.plan, early))
        return filtered(plan, [part for part in parts if part not in early])

    def _bind_over_groups(self, node: syntax.Expression) -> Expr:
        bound = self._after_grouping.bind(node, self._grouped_part)
        return replace_parts(bound, self._keys) if self._sets else bound

    def _bind_item(self, item: _Item) -> Expr:
        if item.entry is None:
            return self._bind_over_groups(item.node)
        return self._keys.get(item.entry.expr, item.entry.expr) if self._sets else item.entry.expr

    def _place_of(self, node: syntax.Expression) -> int | None:
        """The index in the select list that a bare number means."""
        if (number := syntax.whole_number(node)) is not None and not 1 <= number <= len(
            self._items
        ):
            raise node.error(f"the select list has no column {number}")
        return None if number is None else number - 1

    def _bind_keys(self) -> None:
        written = self._select.grouping_sets
        bound = {node: self._add_key(node) for node in self._select.group_by}
        if written:
            sets = [{bound.get(node) or self._key_of(node)[1] for node in keys} for keys in written]
            if not all(keys <= self._keys.keys() for keys in sets):
                raise self._select.error("a grouping set has a key that GROUP BY does not list")
            self._sets = GroupingSets(self._keys, sets, self._names)

    def _key_of(self, node: syntax.Expression) -> tuple[_Item, Expr]:
        place = self._place_of(node) if self._spelling.positions_in_group_by else None
        item = _Item("key", node) if place is None else self._items[place]
        if item.entry:
            return item, item.entry.expr
        return item, self._before_grouping.bind(item.node, self._key_part)

    def _add_key(self, node: syntax.Expression) -> Expr:
        item, key = self._key_of(node)
        if key not in self._keys:  # In grouping sets a key may turn NULL, so is another column.
            is_same = not self._select.grouping_sets
            self._keys[key] = (
                self._names.column_for("key", key) if is_same else self._names.copy_of(key)
            )
        if not item.entry and not isinstance(key, Literal):
            self._written_keys[item.node] = self._keys[key]
        return key

    def _key_part(self, node: syntax.Expression) -> None:
        refuse_aggregates("GROUP BY")(node)
        if (
            isinstance(node, syntax.ColumnRef)
            and len(node.parts) == 1
            and self._source.scope.find(node.parts[0]) is None
            and any(item.name.lower() == node.name.lower() for item in self._items)
        ):
            raise node.error(f"GROUP BY takes no alias; repeat the expression of {node.name!r}")

    def _grouped_part(self, node: syntax.Expression) -> Expr | None:
        """An aggregate, a window or a key. Keys match as written too, for their subqueries."""
        if isinstance(node, syntax.Over):
            return self._windows.bind(node)
        if self._sets and _asks_for_set(node):
            return self._set_of(node, self._sets)
        if self._keys and isinstance(node, syntax.FunctionCall) and _asks_for_set(node):
            is_key = len(node.args) == 1 and self._key_of(node.args[0])[1] in self._keys
            return literal(0, pa.int8()) if is_key else None
        if not is_aggregate(node):
            return self._written_keys.get(node) if self._written_keys else None
        inside = refuse_aggregates("another aggregate")
        aggregate = bind_aggregate(node, lambda arg: self._before_grouping.bind(arg, inside))
        read = columns_of(*aggregate.args)
        if read and all(map(self._names.is_outer, read)):  # SQL gives it to the outer query.
            raise node.error("an aggregate of the columns of a query further out is not supported")
        if aggregate not in self._aggregates:
            picks = aggregate.function in ("min", "max")
            kept = char_type_of(node.args[0], aggregate.args[0]) if picks else None
            column = self._names.column(aggregate.function, aggregate.type, kept)
            self._aggregates[aggregate] = column
        return self._aggregates[aggregate]

    def _set_of(self, node: syntax.Expression, sets: GroupingSets) -> Expr:
        if not isinstance(node, syntax.FunctionCall):
            return sets.id
        if len(node.args) != 1:
            raise node.error(f"grouping() takes one argument, not {len(node.args)}")
        key = self._before_grouping.bind(node.args[0], self._key_part)
        with node.blamed():
            return cast(sets.grouping(key), pa.int8())

    def _aliases(self, exprs: list[Expr] | list[Column]) -> Scope:
        return Scope(Entry(item.name, e) for item, e in zip(self._items, exprs, strict=True))

    def _bind_having(self, selected: list[Expr]) -> Expr | None:
        """An alias counts where the name is not that of a key."""
        if (having := self._select.having) is None:
            return None
        aliases = self._aliases(selected)

        def first(node: syntax.Expression) -> Expr | None:
            if (
                isinstance(node, syntax.ColumnRef)
                and len(node.parts) == 1
                and aliases.named(node.name)
            ):
                entries = self._source.scope.named(node.name)
                if not any(entry.expr in self._keys for entry in entries):
                    return aliases.lookup(node)
            return self._grouped_part(node)

        return self._after_grouping.bind_filter(having, first)

    def _bind_order(
        self, order: Sequence[syntax.OrderItem], columns: list[Column], has_positions: bool
    ) -> list[tuple[syntax.OrderItem, Expr]]:
        """An alias counts before a column of the input."""
        aliases = self._aliases(columns)

        def first(node: syntax.Expression) -> Expr | None:
            if isinstance(node, syntax.ColumnRef):
                is_table = (
                    node.parts[1:] and node.parts[0].text.lower() in self._source.scope.tables
                )
                if not is_table and (found := aliases.lookup(node)):
                    return found
            has_query = any(isinstance(part, syntax.Query) for part in node.walk())
            is_whole = is_aggregate(node) or isinstance(node, syntax.Over) or _asks_for_set(node)
            return self._grouped_part(node) if has_query or is_whole else None

        ordering = []
        for ordered in order:
            place = self._place_of(ordered.key) if has_positions else None
            key = self._after_grouping.bind(ordered.key, first) if place is None else columns[place]
            ordering.append((ordered, key))
        return ordering

    def _group(
        self, plan: Plan, order: Sequence[syntax.OrderItem]
    ) -> tuple[Plan, Callable[[Expr], Expr]]:
        """The groups, and the rewrite of an expression over the input into one over them."""
        rows = self._before_grouping.attach(plan)
        if self._sets:
            grouped = self._sets.aggregate(rows, self._aggregates)
        else:
            grouped = Aggregate(
                rows,
                tuple((column.name, key) for key, column in self._keys.items()),
                tuple((column.name, aggregate) for aggregate, column in self._aggregates.items()),
            )
        gone = names_of(plan) - names_of(grouped)

        def rewrite(expr: Expr) -> Expr:
            expr = replace_parts(expr, self._keys)
            if loose := columns_of(expr) & gone:
                raise self._not_grouped(min(loose), order)
            return expr

        return grouped, rewrite

    def _not_grouped(self, column: str, order: Sequence[syntax.OrderItem]) -> Exception:
        scope = self._source.scope
        name = next(entry.name for entry in scope.entries if column in columns_of(entry.expr))
        message = f"{name!r} is neither in GROUP BY nor inside an aggregate"
        if any(syntax.whole_number(key) is not None for key in self._select.group_by):
            message += (
                "; a number in GROUP BY is a constant unless hive.groupby.position.alias is set"
            )
        for clause in filter(None, [*self._select.items, self._select.having, *order]):
            for node in clause.walk(prune=is_aggregate):
                if isinstance(node, syntax.ColumnRef) and node.name.lower() == name.lower():
                    return node.error(message)
        return self._select.items[0].error(message)

    def _distinct(self, plan: Plan, columns: list[Column]) -> Plan:
        if not self._select.distinct:
            return plan
        return Aggregate(plan, tuple({column.name: column for column in columns}.items()), ())

    def _distribute(
        self, plan: Plan, ordering: list[tuple[syntax.OrderItem, Expr]], key_count: int
    ) -> Plan:
        """The first `key_count` of `ordering` choose the reducer, and the rest sort within it."""
        for node, expr in ordering[:key_count]:
            if not columns_of(expr) <= names_of(plan):
                raise node.error("after SELECT DISTINCT, a key to distribute by must be selected")
        plan, order = self._sort_keys(plan, ordering[key_count:])
        keys = [(self._names.column_for("key", expr), expr) for _, expr in ordering[:key_count]]
        return Distribute(extended(plan, keys), tuple(column.name for column, _ in keys), order)

    def _sort_keys(
        self, plan: Plan, ordering: list[tuple[syntax.OrderItem, Expr]]
    ) -> tuple[Plan, tuple[SortKey, ...]]:
        computed = []
        keys: dict[str, SortKey] = {}
        for node, expr in ordering:
            if not columns_of(expr) <= names_of(plan):
                raise node.error("after SELECT DISTINCT, ORDER BY can only use what is selected")
            if not has_order(expr.type):
                raise node.error(f"ORDER BY {describe_type(expr.type)} is not supported")
            if not isinstance(expr, Literal):
                column = self._names.column_for("order", expr)
                computed.append((column, expr))
                sort_key = SortKey(column.name, node.descending, node.nulls_first)
                keys.setdefault(column.name, sort_key)
        return extended(plan, computed), tuple(keys.values())


def _asks_for_set(node: syntax.Expression) -> bool:
    if isinstance(node, syntax.ColumnRef):
        return node.name.lower() == "grouping__id"
    return isinstance(node, syntax.FunctionCall) and node.name.lower() == "grouping"


def _expand_stars(select: syntax.Select, scope: Scope, has_patterns: bool) -> list[_Item]:
    items: list[_Item] = []
    for item in select.items:
        node = item.value
        if item.columns:
            raise item.columns[0].error("only a table function takes several names")
        if isinstance(node, syntax.Star):
            items += [_Item(entry.name, node, entry) for entry in scope.expand(node)]
        elif has_patterns and not item.alias and (matched := scope.matching(node)):
            items += [_Item(entry.name, node, entry) for entry in matched]
        else:
            items.append(_Item(item.alias or _default_name(node, scope) or f"_c{len(items)}", node))
    return items


def _default_name(node: syntax.Expression, scope: Scope) -> str | None:
    """A column keeps its table's spelling, and a struct's field its name."""
    if isinstance(node, syntax.ColumnRef):
        spellings = [entry.name for entry in scope.named(node.name)]
        return spellings[0] if len(set(spellings)) == 1 else node.name
    return node.name.text if isinstance(node, syntax.FieldAccess) else None
