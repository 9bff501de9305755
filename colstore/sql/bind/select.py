"""One SELECT: FROM, WHERE, GROUP BY, HAVING, the select list, DISTINCT, then ORDER BY.

The select list, HAVING and ORDER BY are bound over the input's columns, with each aggregate as a
column of its own. If the query turns out to group, they are then rewritten over the groups' keys.
"""

from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import exp

from colstore.expr.tree import Column, Expr, Literal
from colstore.expr.walk import columns_of, describe_type
from colstore.plan.logical import Aggregate, AggregateCall, Filter, Plan, Sort
from colstore.plan.rules.shapes import names_of
from colstore.sort.order import SortKey, has_order
from colstore.sql.bind.aggregates import bind_aggregate, is_aggregate, refuse_aggregates
from colstore.sql.bind.building import QueryBinder, extended, replace_parts
from colstore.sql.bind.expressions import Resolver, char_type_of
from colstore.sql.bind.from_clause import Source
from colstore.sql.bind.scope import Context, Entry, Relation, Scope
from colstore.sql.bind.subqueries import Subqueries
from colstore.sql.parse.clauses import expect, only, whole_number
from colstore.sql.parse.parser import error_at


@dataclass(frozen=True)
class Positions:
    """Where a bare number means a place in the select list; elsewhere it is a constant."""

    in_group_by: bool = False
    in_order_by: bool = True


@dataclass(frozen=True)
class _Item:
    """One column of the select list."""

    name: str
    node: exp.Expr
    entry: Entry | None = None
    """What a star stood for."""


class SelectBinder:
    """Binds the clauses of one SELECT, or the ORDER BY after a UNION, over its source."""

    def __init__(
        self,
        select: exp.Select,
        source: Source,
        binder: QueryBinder,
        context: Context,
        positions: Positions,
    ) -> None:
        self._select, self._source, self._positions = select, source, positions
        self._names = binder.names
        self._where, self._before_grouping, self._after_grouping = (
            Subqueries(binder, source.scope, context) for _ in range(3)
        )
        self._items = _expand_stars(select, source.scope)
        self._keys: dict[Expr, Column] = {}
        self._written_keys: dict[exp.Expr, Column] = {}
        self._aggregates: dict[AggregateCall, Column] = {}

    def bind(self, order: exp.Expr | None) -> Relation:
        plan = self._filtered_source()
        self._bind_keys()
        selected = [self._bind_item(item, self._grouped_part) for item in self._items]
        columns = [
            self._names.column_for(item.name, expr, char_type_of(item.node, expr))
            for item, expr in zip(self._items, selected, strict=True)
        ]
        having = self._bind_having(selected)
        ordering = self._bind_order(order, columns)

        rewrite: Callable[[Expr], Expr] = lambda expr: expr  # noqa: E731
        if self._keys or self._aggregates or having:
            plan, rewrite = self._group(plan)
        plan = self._after_grouping.attach(plan, rewrite)
        if having:
            plan = Filter(plan, rewrite(having))
        computed = list(zip(columns, map(rewrite, selected), strict=True))
        plan = self._distinct(extended(plan, computed), columns)
        held = {expr: column for column, expr in computed}
        plan = self._sort(plan, [(n, replace_parts(rewrite(e), held)) for n, e in ordering])
        return Relation(plan, tuple(zip((item.name for item in self._items), columns, strict=True)))

    def _filtered_source(self) -> Plan:
        if (where := self._select.args.get("where")) is None:
            return self._source.plan
        node = expect(where, exp.Where, "this").this
        condition = self._where.bind_filter(node, refuse_aggregates("WHERE"))
        return Filter(self._where.attach(self._source.plan), condition)

    def _bind_item(self, item: _Item, first: Resolver) -> Expr:
        return item.entry.expr if item.entry else self._after_grouping.bind(item.node, first)

    def _place_of(self, node: exp.Expr) -> int | None:
        """The index in the select list that a bare number means."""
        if (number := whole_number(node)) is not None and not 1 <= number <= len(self._items):
            raise error_at(node, f"the select list has no column {number}")
        return None if number is None else number - 1

    def _bind_keys(self) -> None:
        if (group := self._select.args.get("group")) is None:
            return
        if not expect(group, exp.Group, "expressions").expressions:
            raise error_at(group, "GROUP BY needs at least one expression")
        for node in group.expressions:
            if isinstance(node, exp.Rollup | exp.Cube | exp.GroupingSets):
                expect(node, exp.Column)
            place = self._place_of(node) if self._positions.in_group_by else None
            item = _Item("key", node) if place is None else self._items[place]
            if item.entry:
                key = item.entry.expr
            else:
                key = self._before_grouping.bind(item.node, self._key_part)
            if key not in self._keys:
                self._keys[key] = self._names.column_for("key", key)
            if not item.entry and not isinstance(key, Literal):
                self._written_keys[item.node] = self._keys[key]

    def _key_part(self, node: exp.Expr) -> None:
        refuse_aggregates("GROUP BY")(node)
        if (
            isinstance(node, exp.Column)
            and not node.table
            and self._source.scope.find(node.this) is None
            and any(item.name.lower() == node.name.lower() for item in self._items)
        ):
            raise error_at(node, f"GROUP BY takes no alias; repeat the expression of {node.name!r}")

    def _grouped_part(self, node: exp.Expr) -> Expr | None:
        """An aggregate or a key. Keys match as written too, for those with a subquery in them."""
        if not is_aggregate(node):
            return self._written_keys.get(node) if self._written_keys else None
        inside = refuse_aggregates("another aggregate")
        aggregate = bind_aggregate(node, lambda arg: self._before_grouping.bind(arg, inside))
        if aggregate not in self._aggregates:
            picks = aggregate.function in ("min", "max")
            kept = char_type_of(node.expressions[0], aggregate.args[0]) if picks else None
            column = self._names.column(aggregate.function, aggregate.type, kept)
            self._aggregates[aggregate] = column
        return self._aggregates[aggregate]

    def _aliases(self, exprs: list[Expr] | list[Column]) -> Scope:
        return Scope(Entry(item.name, e) for item, e in zip(self._items, exprs, strict=True))

    def _bind_having(self, selected: list[Expr]) -> Expr | None:
        """An alias counts where the name is not that of a key."""
        if (having := self._select.args.get("having")) is None:
            return None
        aliases = self._aliases(selected)

        def first(node: exp.Expr) -> Expr | None:
            if isinstance(node, exp.Column) and not node.table and aliases.named(node.name):
                entries = self._source.scope.named(node.name)
                if not any(entry.expr in self._keys for entry in entries):
                    return aliases.lookup(node)
            return self._grouped_part(node)

        return self._after_grouping.bind_filter(expect(having, exp.Having, "this").this, first)

    def _bind_order(
        self, order: exp.Expr | None, columns: list[Column]
    ) -> list[tuple[exp.Ordered, Expr]]:
        """An alias counts before a column of the input."""
        if order is None:
            return []
        aliases = self._aliases(columns)

        def first(node: exp.Expr) -> Expr | None:
            if isinstance(node, exp.Column):
                is_table = node.table and node.parts[0].name.lower() in self._source.scope.tables
                return None if is_table else aliases.lookup(node)
            return self._grouped_part(node) if is_aggregate(node) or node.find(exp.Select) else None

        ordering = []
        for node in expect(order, exp.Order, "expressions").expressions:
            ordered = expect(node, exp.Ordered, "this", "desc", "nulls_first")
            place = self._place_of(ordered.this) if self._positions.in_order_by else None
            key = (
                self._after_grouping.bind(ordered.this, first) if place is None else columns[place]
            )
            ordering.append((ordered, key))
        return ordering

    def _group(self, plan: Plan) -> tuple[Plan, Callable[[Expr], Expr]]:
        """The groups, and the rewrite of an expression over the input into one over them."""
        grouped = Aggregate(
            self._before_grouping.attach(plan),
            tuple((column.name, key) for key, column in self._keys.items()),
            tuple((column.name, aggregate) for aggregate, column in self._aggregates.items()),
        )
        gone = names_of(plan) - names_of(grouped)

        def rewrite(expr: Expr) -> Expr:
            expr = replace_parts(expr, self._keys)
            if loose := columns_of(expr) & gone:
                raise self._not_grouped(min(loose))
            return expr

        return grouped, rewrite

    def _not_grouped(self, column: str) -> Exception:
        scope = self._source.scope
        name = next(entry.name for entry in scope.entries if column in columns_of(entry.expr))
        message = f"{name!r} is neither in GROUP BY nor inside an aggregate"
        group = self._select.args.get("group")
        if group and any(whole_number(key) is not None for key in group.expressions):
            message += (
                "; a number in GROUP BY is a constant unless hive.groupby.position.alias is set"
            )
        clauses = [*self._select.expressions, *map(self._select.args.get, ("having", "order"))]
        for clause in filter(None, clauses):
            for node in clause.walk(prune=is_aggregate):
                if isinstance(node, exp.Column) and node.name.lower() == name.lower():
                    return error_at(node, message)
        return error_at(self._select.expressions[0], message)

    def _distinct(self, plan: Plan, columns: list[Column]) -> Plan:
        if (distinct := self._select.args.get("distinct")) is None:
            return plan
        if distinct.args.get("on"):
            raise error_at(distinct, "DISTINCT ON is not supported")
        only(distinct)
        return Aggregate(plan, tuple({column.name: column for column in columns}.items()), ())

    def _sort(self, plan: Plan, ordering: list[tuple[exp.Ordered, Expr]]) -> Plan:
        computed = []
        keys: dict[str, SortKey] = {}
        for node, expr in ordering:
            if not columns_of(expr) <= names_of(plan):
                raise error_at(
                    node, "after SELECT DISTINCT, ORDER BY can only use what is selected"
                )
            if not has_order(expr.type):
                raise error_at(node, f"ORDER BY {describe_type(expr.type)} is not supported")
            if not isinstance(expr, Literal):
                column = self._names.column_for("order", expr)
                computed.append((column, expr))
                direction = bool(node.args.get("desc")), bool(node.args.get("nulls_first"))
                keys.setdefault(column.name, SortKey(column.name, *direction))
        return Sort(extended(plan, computed), tuple(keys.values())) if keys else plan


def _expand_stars(select: exp.Select, scope: Scope) -> list[_Item]:
    if not select.expressions:
        raise error_at(select, "SELECT needs at least one expression")
    items: list[_Item] = []
    for node in select.expressions:
        if (entries := scope.expand(node)) is not None:
            items += [_Item(entry.name, node, entry) for entry in entries]
        elif isinstance(node, exp.Alias):
            only(node, "this", "alias")
            items.append(_Item(node.alias, node.this))
        else:
            items.append(_Item(_default_name(node, scope) or f"_c{len(items)}", node))
    return items


def _default_name(node: exp.Expr, scope: Scope) -> str | None:
    """A column keeps its table's spelling, and a struct's field its name."""
    node = node.unnest() if isinstance(node, exp.Paren) else node
    if isinstance(node, exp.Column):
        spellings = [entry.name for entry in scope.named(node.name)]
        return spellings[0] if len(set(spellings)) == 1 else node.name
    return node.name if isinstance(node, exp.Dot) else None
