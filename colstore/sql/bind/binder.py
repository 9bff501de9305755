"""Queries to logical plans: WITH, UNION, LIMIT, and the tables that names stand for."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce

import pyarrow as pa
from sqlglot import exp

from colstore import limits
from colstore.expr.tree import CharType
from colstore.expr.typing import cast, common_type
from colstore.plan.logical import Aggregate, Limit, Plan, Project, Scan, Shared, Union, Values
from colstore.plan.rules.shapes import nodes
from colstore.sql.bind.building import Names, shared
from colstore.sql.bind.from_clause import Source, bind_from, renamed
from colstore.sql.bind.scope import CommonTable, Context, Entry, Relation, Scope
from colstore.sql.bind.select import Positions, SelectBinder
from colstore.sql.parse.clauses import expect, only, unsupported, whole_number
from colstore.sql.parse.parser import error_at, pointing_at
from colstore.table.read.dataset import Dataset
from colstore.types.hive import char_type

# A mention of a WITH query may be planned afresh, so a short text can ask for very many.
MAX_QUERIES = 10_000
_AROUND = ("with_", "order", "limit", "offset")
_OF_SELECT = ("expressions", "distinct", "hint", "from_", "joins", "where", "group", "having")


def as_plan(relation: Relation) -> Plan:
    """The plan whose columns are the user's."""
    return Project(relation.plan, relation.outputs)


class Binder:
    """Binds the queries of one statement. `open_table` raises QueryError for an unknown name."""

    def __init__(
        self, open_table: Callable[[str], Dataset | pa.Table], positions: Positions
    ) -> None:
        self.names = Names()
        self._open_table, self._positions = open_table, positions
        self._queries = 0
        self._shared: dict[CommonTable, Iterator[Relation]] = {}

    def query(self, node: exp.Expr, context: Context) -> Relation:
        self._queries += 1
        limits.check("the number of queries in a statement", self._queries, MAX_QUERIES)
        context = _with_common_tables(node.args.get("with_"), context)
        order = node.args.get("order")
        match node:
            case exp.Select():
                only(node, *_OF_SELECT, *_AROUND)
                source = bind_from(node, self, context)
                relation = SelectBinder(node, source, self, context, self._positions).bind(order)
            case exp.Union():
                relation = self._sorted(self._union(node, context), order, context)
            case exp.Subquery():
                only(node, "this", *_AROUND)
                relation = self._sorted(self.query(node.this, context), order, context)
            case exp.Query():
                raise unsupported(node)
            case _:
                raise error_at(node, "expected a query")
        return replace(relation, plan=_limited(relation.plan, node))

    def table(self, node: exp.Table, context: Context) -> Relation:
        if not isinstance(node.this, exp.Identifier):
            raise error_at(node, "table functions are not supported")
        if node.db.lower() not in ("", "default"):
            raise error_at(node, "databases are not supported: a warehouse holds only `default`")
        if not node.db and (found := context.common_tables.get(node.name.lower())):
            return self._common_table(found)
        with pointing_at(node):
            table = self._open_table(node.name)
        outputs = tuple(
            (f.name, self.names.column(f.name, f.type, char_type(f))) for f in table.schema
        )
        if isinstance(table, pa.Table):
            names = [column.name for _, column in outputs]
            return Relation(Values(node.alias_or_name, table.rename_columns(names)), outputs)
        columns = tuple((column.name, name) for name, column in outputs)
        return Relation(Scan(node.alias_or_name, table, columns), outputs)

    def _common_table(self, table: CommonTable) -> Relation:
        """Planned afresh at each mention, so that filters reach into it, unless it groups."""
        if table not in self._shared:
            node = table.definition
            relation = renamed(self.query(node.this, table.context), node.args["alias"])
            groups = any(isinstance(part, Aggregate | Shared) for part in nodes(relation.plan))
            mentions = (
                t for t in node.root().find_all(exp.Table) if t.name.lower() == node.alias.lower()
            )
            if not groups or len(list(mentions)) < 2:
                return relation
            self._shared[table] = shared(node.alias, relation, self.names)
        return next(self._shared[table])

    def _sorted(self, relation: Relation, order: exp.Expr | None, context: Context) -> Relation:
        if order is None:
            return relation
        source = Source(relation.plan, Scope(Entry(*output) for output in relation.outputs))
        everything = exp.Select(expressions=[exp.Star()])
        return SelectBinder(everything, source, self, context, self._positions).bind(order)

    def _union(self, node: exp.Union, context: Context) -> Relation:
        only(node, "this", "expression", "distinct", *_AROUND)
        operands = _operands(node)
        branches = [self.query(operand, context) for operand in operands]
        types = [column.type for _, column in branches[0].outputs]
        for operand, branch in zip(operands, branches, strict=True):
            if len(branch.outputs) != len(types):
                counts = f"{len(branch.outputs)} columns, and the first has {len(types)}"
                raise error_at(operand, f"this part of the UNION has {counts}")
            with pointing_at(operand):
                given = (column.type for _, column in branch.outputs)
                types = [reduce(common_type, pair) for pair in zip(types, given, strict=True)]
        converted = [self._converted(branch, types) for branch in branches]
        plan: Plan = Union(tuple(branch.plan for branch in converted))
        outputs = tuple(
            (name, replace(column, char_type=_common_char_type(branches, place)))
            for place, (name, column) in enumerate(converted[0].outputs)
        )
        if node.args.get("distinct"):
            plan = Aggregate(plan, tuple((column.name, column) for _, column in outputs), ())
        return Relation(plan, outputs)

    def _converted(self, relation: Relation, types: list[pa.DataType]) -> Relation:
        """Exactly the relation's columns, in order, under new names, as those types."""
        outputs, computed = [], []
        for (name, column), kind in zip(relation.outputs, types, strict=True):
            outputs.append((name, self.names.column(name, kind)))
            computed.append((outputs[-1][1].name, cast(column, kind)))
        return Relation(Project(relation.plan, tuple(computed)), tuple(outputs))


def _common_char_type(branches: list[Relation], place: int) -> CharType | None:
    """The longest, if a column is a char in every branch or a varchar in every branch."""
    found = [branch.outputs[place][1].char_type for branch in branches]
    known = list(filter(None, found))
    return max(known) if known == found and len({kind for kind, _ in known}) == 1 else None


def _operands(union: exp.Union) -> list[exp.Expr]:
    """The queries in a chain of unions, as far back as the last UNION covers them."""
    operands, inner = [union.expression], union.this
    while (
        isinstance(inner, exp.Union)
        and (union.args.get("distinct") or not inner.args.get("distinct"))
        and not any(map(inner.args.get, _AROUND))
    ):
        only(inner, "this", "expression", "distinct")
        operands.append(inner.expression)
        inner = inner.this
    return [inner, *reversed(operands)]


def _with_common_tables(clause: exp.Expr | None, context: Context) -> Context:
    """Each WITH query sees those before it. It is bound only where it is named."""
    defined = set()
    for node in expect(clause, exp.With, "expressions").expressions if clause else ():
        definition = expect(node, exp.CTE, "this", "alias")
        if definition.args.get("materialized") is not None:
            raise unsupported(definition, "materialized")
        if (name := definition.alias.lower()) in defined:
            raise error_at(definition, f"WITH defines {name!r} twice")
        defined.add(name)
        tables = {**context.common_tables, name: CommonTable(definition, context)}
        context = replace(context, common_tables=tables)
    return context


def _limited(plan: Plan, query: exp.Expr) -> Plan:
    limit, offset = query.args.get("limit"), query.args.get("offset")
    if limit is None:
        if offset is not None:
            raise error_at(offset, "OFFSET needs a LIMIT")
        return plan
    skipped = _row_count(expect(offset, exp.Offset, "expression")) if offset else 0
    return Limit(plan, _row_count(expect(limit, exp.Limit, "expression")), skipped)


def _row_count(clause: exp.Expr) -> int:
    if (count := whole_number(clause.expression)) is None:
        raise error_at(clause, f"{clause.key.upper()} needs a whole number")
    return count
