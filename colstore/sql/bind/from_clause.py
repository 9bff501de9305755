"""FROM: tables, subqueries, VALUES and their joins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

from sqlglot import exp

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
from colstore.sql.bind.scope import Context, Entry, Relation, Scope
from colstore.sql.bind.subqueries import Subqueries
from colstore.sql.parse.clauses import expect, only, unsupported
from colstore.sql.parse.parser import error_at, pointing_at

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


def bind_from(select: exp.Select, binder: QueryBinder, context: Context) -> Source:
    """The rows that a SELECT starts from: one, with no columns, if it has no FROM."""
    hinted = _read_hints(select.args.get("hint"))
    clause = _FromClause(binder, context, frozenset(hinted))
    if start := select.args.get("from_"):
        source = clause.item(expect(start, exp.From, "this").this)
        source = reduce(clause.join, select.args.get("joins") or (), source)
    elif select.args.get("joins"):
        raise error_at(select.args["joins"][0], "a join needs FROM before it")
    else:
        source = Source(Values("one row", rows_only(1)), Scope())
    for name, node in hinted.items():
        if name not in clause.aliases:
            advice = suggestion(name, sorted(clause.aliases))
            raise error_at(node, f"MAPJOIN names no table of this FROM clause; {advice}")
    return source


def renamed(relation: Relation, alias: exp.Expr | None) -> Relation:
    """The relation under the column names in `alias(a, b, ...)`, if there are any."""
    if alias is None or not (written := expect(alias, exp.TableAlias, "this", "columns").columns):
        return relation
    if len(written) != len(relation.outputs):
        raise error_at(written[0], f"{len(written)} names for {len(relation.outputs)} columns")
    names = [expect(name, exp.Identifier, "this", "quoted").name for name in written]
    columns = [column for _, column in relation.outputs]
    return Relation(relation.plan, tuple(zip(names, columns, strict=True)))


def _read_hints(hint: exp.Expr | None) -> dict[str, exp.Expr]:
    """The tables that MAPJOIN names."""
    tables = {}
    for item in hint.expressions if hint else ():
        if not isinstance(item, exp.Anonymous) or item.name.upper() != "MAPJOIN":
            shown = item.name if isinstance(item, exp.Expr) else item.strip()
            raise error_at(hint, f"the hint {shown!r} is not supported; only MAPJOIN(table) is")  # type: ignore[arg-type]
        if not item.expressions:
            raise error_at(item, "MAPJOIN needs the name of a table")
        for name in item.expressions:
            tables[expect(name, exp.Column, "this").name.lower()] = name
    return tables


class _FromClause:
    def __init__(self, binder: QueryBinder, context: Context, hinted: frozenset[str]) -> None:
        self._binder, self._context, self._hinted = binder, context, hinted
        self.aliases: set[str] = set()

    def item(self, node: exp.Expr) -> Source:
        """A table or subquery, with any joins that parentheses tie to it."""
        if isinstance(node, exp.Subquery) and _is_joined_tables(node):
            only(node, "this", "joins")
            source = self.item(node.this)
        else:
            source = self._named(node, renamed(self._relation(node), node.args.get("alias")))
        return reduce(self.join, node.args.get("joins") or (), source)

    def _relation(self, node: exp.Expr) -> Relation:
        match node:
            case exp.Table():
                only(node, "this", "db", "alias", "joins")
                return self._binder.table(node, self._context)
            case exp.Subquery():
                only(node, "this", "alias", "joins")
                return self._binder.query(node.this, self._context)
            case exp.Values():
                only(node, "expressions", "alias", "joins")
                return self._values(node)
        raise unsupported(node)

    def _values(self, node: exp.Values) -> Relation:
        rows = [expect(row, exp.Tuple, "expressions").expressions for row in node.expressions]
        if len({len(row) for row in rows}) != 1 or not rows[0]:
            raise error_at(node, "the rows of VALUES must all have the same number of values")
        outputs = []
        for place, cells in enumerate(zip(*rows, strict=True), start=1):
            kinds = dict.fromkeys(bind_constant(cell).type for cell in cells)
            with pointing_at(cells[0]):
                name = f"col{place}"
                outputs.append((name, self._binder.names.column(name, reduce(common_type, kinds))))
        table = constant_rows(rows, [column for _, column in outputs])
        return Relation(Values("VALUES", table), tuple(outputs))

    def _named(self, node: exp.Expr, relation: Relation) -> Source:
        table = (node.alias or (node.name if isinstance(node, exp.Table) else "")).lower() or None
        if table in self.aliases:
            raise error_at(node, f"two tables are called {table!r} here; give one an alias")
        if table is not None:
            self.aliases.add(table)
        return Source(relation.plan, Scope(Entry(*output, table) for output in relation.outputs))

    def join(self, left: Source, node: exp.Expr) -> Source:
        join = expect(node, exp.Join, "this", "side", "kind", "on", "using")
        words = f"{join.side} {join.kind}".strip()
        if (kind := _JOIN_KINDS.get(words)) is None:
            raise error_at(join, f"{words} JOIN is not supported")
        right = self.item(join.this)
        scope = Scope([*left.scope.entries, *right.scope.entries])
        condition: Expr | None = None
        apart = frozenset() if kind == "inner" else names_of(right.plan)
        subqueries = Subqueries(self._binder, scope, self._context, apart)
        if using := join.args.get("using"):
            condition, scope = _bind_using(using, kind, left.scope, right.scope)
        elif on := join.args.get("on"):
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


def _is_joined_tables(node: exp.Expr) -> bool:
    """Whether parentheses hold `a JOIN b` rather than a query."""
    if not isinstance(node, exp.Subquery) or node.alias:
        return False
    inner = node.this
    is_item = isinstance(inner, exp.Subquery) and bool(inner.alias or inner.args.get("joins"))
    return isinstance(inner, exp.Table) or is_item or _is_joined_tables(inner)


def _bind_using(
    names: Sequence[exp.Expr], kind: JoinKind, left: Scope, right: Scope
) -> tuple[Expr | None, Scope]:
    """The join's condition, and a scope in which each of the columns appears once, first."""
    equalities, merged, halves = [], [], set()
    for name in names:
        a, b = left.find(expect(name, exp.Identifier, "this", "quoted")), right.find(name)
        if a is None or b is None:
            raise error_at(name, f"USING needs a column {name.name!r} on both sides")
        with pointing_at(name):
            equalities.append(call("=", a.expr, b.expr))
            value = call("coalesce", a.expr, b.expr) if kind == "full" else a.expr
        merged.append(Entry(a.name, b.expr if kind == "right" else value))
        halves |= {a, b}
    both = [*left.entries, *right.entries]
    rest = [replace(entry, needs_table=True) if entry in halves else entry for entry in both]
    return conjoin(equalities), Scope([*merged, *rest])
