"""The binder (semantic analysis): queries to logical plans. WITH, UNION and LIMIT are here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import assert_never

import pyarrow as pa

from colstore import limits
from colstore.expr.tree import Column
from colstore.expr.typing import cast, common_type
from colstore.plan.logical import Aggregate, Limit, Plan, Project, Scan, Shared, Union, Values
from colstore.plan.rules.shapes import nodes
from colstore.sql.bind.building import Names, shared
from colstore.sql.bind.from_clause import Source, bind_from, renamed
from colstore.sql.bind.scope import CommonTable, Context, Entry, Relation, Scope
from colstore.sql.bind.select import Positions, SelectBinder
from colstore.sql.parse import syntax
from colstore.sql.parse.cursor import NO_DATABASES
from colstore.table.read.dataset import Dataset
from colstore.types.hive import char_type

# A mention of a WITH query may be planned afresh, so a short text can ask for very many.
MAX_QUERIES = 10_000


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

    def query(self, node: syntax.Query, context: Context) -> Relation:
        context = _with_common_tables(node, context)
        relation = self._body(node.body, node.order_by, context)
        if node.limit is None:
            return relation
        return replace(relation, plan=Limit(relation.plan, node.limit, node.offset))

    def _body(
        self, node: syntax.QueryBody, order: Sequence[syntax.OrderItem], context: Context
    ) -> Relation:
        match node:
            case syntax.Select():
                self._queries += 1
                limits.check("the number of queries in a statement", self._queries, MAX_QUERIES)
                source = bind_from(node, self, context)
                return SelectBinder(node, source, self, context, self._positions).bind(order)
            case syntax.SetOperation():
                return self._sorted(self._union(node, context), order, context)
            case syntax.Query():
                return self._sorted(self.query(node, context), order, context)
        assert_never(node)

    def table(self, node: syntax.TableRef, alias: str, context: Context) -> Relation:
        if node.database and node.database.lower() != "default":
            raise node.error(NO_DATABASES)
        if not node.database and (found := context.common_tables.get(node.name.lower())):
            return self._common_table(found)
        with node.blamed():
            table = self._open_table(node.name)
        outputs = tuple(
            (f.name, self.names.column(f.name, f.type, char_type(f))) for f in table.schema
        )
        if isinstance(table, pa.Table):
            names = [column.name for _, column in outputs]
            return Relation(Values(alias, table.rename_columns(names)), outputs)
        guessed = table.guessed_values
        outputs = tuple((n, replace(column, guessed_from=guessed.get(n))) for n, column in outputs)
        columns = tuple((column.name, name) for name, column in outputs)
        return Relation(Scan(alias, table, columns), outputs)

    def _common_table(self, table: CommonTable) -> Relation:
        """Planned afresh at each mention, so that filters reach into it, unless it groups."""
        if table not in self._shared:
            node = table.definition
            assert isinstance(node.source, syntax.Query)
            relation = renamed(self.query(node.source, table.context), node.columns)
            groups = any(isinstance(part, Aggregate | Shared) for part in nodes(relation.plan))
            if not groups or _mentions(node.name, table.owner) < 2:
                return relation
            self._shared[table] = shared(node.name, relation, self.names)
        return next(self._shared[table])

    def _sorted(
        self, relation: Relation, order: Sequence[syntax.OrderItem], context: Context
    ) -> Relation:
        if not order:
            return relation
        source = Source(relation.plan, Scope(Entry(*output) for output in relation.outputs))
        token = order[0].token
        everything = syntax.Select(token, (syntax.SelectItem(token, syntax.Star(token)),))
        return SelectBinder(everything, source, self, context, self._positions).bind(order)

    def _union(self, node: syntax.SetOperation, context: Context) -> Relation:
        if node.operator != "UNION":
            raise node.error(f"{node.operator} is not supported")
        branches = [self._body(operand, (), context) for operand in node.operands]
        types = [column.type for _, column in branches[0].outputs]
        for operand, branch in zip(node.operands, branches, strict=True):
            if len(branch.outputs) != len(types):
                counts = f"{len(branch.outputs)} columns, and the first has {len(types)}"
                raise operand.error(f"this part of the UNION has {counts}")
            with operand.blamed():
                given = (column.type for _, column in branch.outputs)
                types = [reduce(common_type, pair) for pair in zip(types, given, strict=True)]
        converted = [self._converted(branch, types) for branch in branches]
        plan: Plan = Union(tuple(branch.plan for branch in converted))
        outputs = tuple(
            (name, _united(column, [branch.outputs[place][1] for branch in branches]))
            for place, (name, column) in enumerate(converted[0].outputs)
        )
        if node.distinct:
            plan = Aggregate(plan, tuple((column.name, column) for _, column in outputs), ())
        return Relation(plan, outputs)

    def _converted(self, relation: Relation, types: list[pa.DataType]) -> Relation:
        """Exactly the relation's columns, in order, under new names, as those types."""
        outputs, computed = [], []
        for (name, column), kind in zip(relation.outputs, types, strict=True):
            outputs.append((name, self.names.column(name, kind)))
            computed.append((outputs[-1][1].name, cast(column, kind)))
        return Relation(Project(relation.plan, tuple(computed)), tuple(outputs))


def _united(column: Column, parts: list[Column]) -> Column:
    """A union's column, with what binding knows of its parts.

    It is the longest char or varchar, if all are the one or all the other.
    """
    sized = [part.char_type for part in parts if part.char_type]
    if len(sized) == len(parts) and len({kind for kind, _ in sized}) == 1:
        column = replace(column, char_type=max(sized))
    guesses = [p.guessed_from for p in parts if p.guessed_from and p.type == column.type]
    return replace(column, guessed_from=pa.concat_arrays(guesses)) if guesses else column


def _mentions(table: str, query: syntax.Query) -> int:
    tables = (node for node in query.walk() if isinstance(node, syntax.TableRef))
    return sum(node.name.lower() == table.lower() for node in tables)


def _with_common_tables(query: syntax.Query, context: Context) -> Context:
    """Each WITH query sees those before it. It is bound only where it is named."""
    defined = set()
    for definition in query.common_tables:
        if (name := definition.name.lower()) in defined:
            raise definition.error(f"WITH defines {name!r} twice")
        defined.add(name)
        tables = {**context.common_tables, name: CommonTable(definition, query, context)}
        context = replace(context, common_tables=tables)
    return context
