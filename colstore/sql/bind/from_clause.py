"""FROM: tables, subqueries, VALUES and their joins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal, assert_never

from colstore.arrow.rows import rows_only
from colstore.errors import suggestion
from colstore.expr.functions import call
from colstore.expr.tree import Expr
from colstore.expr.typing import common_type
from colstore.expr.walk import conjoin
from colstore.plan.logical import Filter, Join, JoinKind, Plan, Values
from colstore.plan.rules.shapes import names_of
from colstore.sql.bind.aggregates import refuse_aggregates
from colstore.sql.bind.building import QueryBinder, bind_constant, constant_rows
from colstore.sql.bind.expressions import as_condition
from colstore.sql.bind.scope import FILE_NAME, VIRTUAL_FILE_NAME, Context, Entry, Relation, Scope
from colstore.sql.bind.subqueries import Subqueries, without_stars
from colstore.sql.bind.table_functions import generated
from colstore.sql.parse import syntax

_JOIN_KINDS: dict[str, JoinKind] = {
    "": "inner",
    "INNER": "inner",
    "CROSS": "inner",
    "LEFT": "left",
    "LEFT OUTER": "left",
    "RIGHT": "right",
    "RIGHT OUTER": "right",
    "FULL": "full",
    "FULL OUTER": "full",
    "LEFT SEMI": "semi",
    "LEFT ANTI": "anti",
}


@dataclass(frozen=True)
class Source:
    plan: Plan
    scope: Scope


def bind_from(select: syntax.Select, binder: QueryBinder, context: Context) -> Source:
    """The rows that a SELECT starts from: one, with no columns, if it has no FROM."""
    hinted = {name.text.lower(): name for name in select.map_joined}
    clause = _FromClause(binder, context, frozenset(hinted))
    if select.source:
        source = clause.bind(select.source)
    else:
        source = Source(Values("one row", rows_only(1)), Scope())
    for name, node in hinted.items():
        if name not in clause.aliases:
            advice = suggestion(name, sorted(clause.aliases))
            raise node.error(f"MAPJOIN names no table of this FROM clause; {advice}")
    return source


def renamed(relation: Relation, names: Sequence[syntax.Name]) -> Relation:
    """The relation under the column names in `alias(a, b, ...)`, if there are any."""
    if not names:
        return relation
    columns = [column for name, column in relation.outputs if name != VIRTUAL_FILE_NAME]
    if len(names) != len(columns):
        raise names[0].error(f"{len(names)} names for {len(columns)} columns")
    pairs = ((name.text, column) for name, column in zip(names, columns, strict=True))
    return Relation(relation.plan, (*pairs, *relation.outputs[len(columns) :]))


def with_lateral_view(
    source: Source, view: syntax.LateralView, binder: QueryBinder, context: Context
) -> Source:
    subqueries = Subqueries(binder, source.scope, context)
    written = without_stars(view.call, source.scope).args
    args = [subqueries.bind(arg, refuse_aggregates("a table function")) for arg in written]
    added = renamed(
        generated(subqueries.attach(source.plan), view, args, binder.names), view.columns
    )
    entries = (Entry(*output, view.name.lower() or None) for output in added.outputs)
    return Source(added.plan, Scope([*source.scope.entries, *entries]))


class _FromClause:
    def __init__(self, binder: QueryBinder, context: Context, hinted: frozenset[str]) -> None:
        self._binder, self._context, self._hinted = binder, context, hinted
        self.aliases: set[str] = set()

    def bind(self, node: syntax.Source) -> Source:
        match node:
            case syntax.Join():
                return self._join(self.bind(node.left), node)
            case syntax.Lateral():
                source = self.bind(node.source)
                self._claim(node, node.view.name)
                return with_lateral_view(source, node.view, self._binder, self._context)
            case syntax.Aliased():
                relation = renamed(self._relation(node.source, node.name), node.columns)
                return self._named(node, node.name, relation)
        name = node.name if isinstance(node, syntax.TableRef) else ""
        return self._named(node, name, self._relation(node, name))

    def _relation(
        self, node: syntax.TableRef | syntax.Query | syntax.Values, alias: str
    ) -> Relation:
        match node:
            case syntax.TableRef():
                return self._binder.table(node, alias, self._context)
            case syntax.Query():
                return self._binder.query(node, self._context)
            case syntax.Values():
                return self._values(node)
        assert_never(node)

    def _values(self, node: syntax.Values) -> Relation:
        rows = [row.values for row in node.rows]
        if len({len(row) for row in rows}) != 1:
            raise node.error("the rows of VALUES must all have the same number of values")
        outputs = []
        for place, cells in enumerate(zip(*rows, strict=True), start=1):
            kinds = dict.fromkeys(bind_constant(cell).type for cell in cells)
            with cells[0].blamed():
                name = f"col{place}"
                outputs.append((name, self._binder.names.column(name, reduce(common_type, kinds))))
        table = constant_rows(node.rows, [column for _, column in outputs])
        return Relation(Values("VALUES", table), tuple(outputs))

    def _claim(self, node: syntax.Node, alias: str) -> str | None:
        table = alias.lower() or None
        if table in self.aliases:
            raise node.error(f"two tables are called {table!r} here; give one an alias")
        if table is not None:
            self.aliases.add(table)
        return table

    def _named(self, node: syntax.Node, alias: str, relation: Relation) -> Source:
        table = self._claim(node, alias)
        entries = (
            Entry(FILE_NAME, column, table, is_virtual=True)
            if name == VIRTUAL_FILE_NAME
            else Entry(name, column, table)
            for name, column in relation.outputs
        )
        return Source(relation.plan, Scope(entries))

    def _join(self, left: Source, join: syntax.Join) -> Source:
        if (kind := _JOIN_KINDS.get(join.kind)) is None:
            raise join.error(f"{join.kind} JOIN is not supported")
        right = self.bind(join.right)
        scope = Scope([*left.scope.entries, *right.scope.entries])
        condition: Expr | None = None
        apart = None if kind == "inner" else names_of(right.plan)
        subqueries = Subqueries(self._binder, scope, self._context, apart)
        if join.using:
            condition, scope = _bind_using(join.using, kind, left.scope, right.scope)
        elif on := join.on:
            condition = as_condition(subqueries.bind(on, refuse_aggregates("ON")), on)
        hinted = self._hinted_side(left, right)
        if kind == "inner" and subqueries and condition:  # There, ON means what WHERE does.
            pairs = Join(kind, left.plan, right.plan, (), None, hinted)
            return Source(Filter(subqueries.attach(pairs), condition), scope)
        plan = Join(kind, *subqueries.attach_to_sides(left.plan, right.plan), (), condition, hinted)
        return Source(plan, left.scope if kind in ("semi", "anti") else scope)

    def _hinted_side(self, left: Source, right: Source) -> Literal["left", "right"] | None:
        def is_hinted(side: Source) -> bool:
            return bool(side.scope.tables) and side.scope.tables <= self._hinted

        return "right" if is_hinted(right) else "left" if is_hinted(left) else None


def _bind_using(
    names: Sequence[syntax.Name], kind: JoinKind, left: Scope, right: Scope
) -> tuple[Expr | None, Scope]:
    """The join's condition, and a scope in which each of the columns appears once, first."""
    equalities, merged, halves = [], [], set()
    for name in names:
        a, b = left.find(name), right.find(name)
        if a is None or b is None:
            raise name.error(f"USING needs a column {name.text!r} on both sides")
        with name.blamed():
            equalities.append(call("=", a.expr, b.expr))
            value = call("coalesce", a.expr, b.expr) if kind == "full" else a.expr
        merged.append(Entry(a.name, b.expr if kind == "right" else value))
        halves |= {a, b}
    both = [*left.entries, *right.entries]
    rest = [replace(entry, needs_table=True) if entry in halves else entry for entry in both]
    return conjoin(equalities), Scope([*merged, *rest])
