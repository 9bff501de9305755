"""The binder (semantic analysis): queries to logical plans. WITH, UNION and LIMIT are here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import assert_never

import pyarrow as pa

from colstore import limits
from colstore.errors import QueryError
from colstore.expr.tree import Column
from colstore.expr.typing import cast, common_type
from colstore.expr.walk import substitute
from colstore.plan.logical import (
    Aggregate,
    Distribute,
    Limit,
    Plan,
    Project,
    Scan,
    Shared,
    Sort,
    Union,
    Values,
)
from colstore.plan.physical.sizes import table_of
from colstore.plan.rules.shapes import children, passed_through
from colstore.plan.settings import Settings
from colstore.sql.bind.building import Names, extended, shared
from colstore.sql.bind.from_clause import Source, bind_from, renamed, with_lateral_view
from colstore.sql.bind.local_time import converted, read_column
from colstore.sql.bind.sampling import sampled
from colstore.sql.bind.scope import (
    FILE_NAME,
    VIRTUAL_FILE_NAME,
    CommonTable,
    Context,
    Entry,
    Relation,
    Scope,
    View,
)
from colstore.sql.bind.select import SelectBinder, Spelling
from colstore.sql.bind.set_operations import intersect_or_except
from colstore.sql.bind.table_functions import is_table_function
from colstore.sql.parse import syntax
from colstore.table.read.dataset import Dataset
from colstore.types.hive import char_type

# A mention of a view or WITH query may be planned afresh, so a short text can ask for very many.
MAX_QUERIES = 10_000
# Likewise, a chain of WITH queries may double its rows at each link.
MAX_REPEATS = 1 << 24
_SELECTED = "#selected"


class Binder:
    """Binds the queries of one statement.

    `open_table` takes `table` or `database.table`, and raises QueryError for an unknown name.
    """

    def __init__(
        self, open_table: Callable[[str], Dataset | pa.Table | View], settings: Settings
    ) -> None:
        self.names = Names()
        self._open_table, self._settings = open_table, settings
        both = settings["hive.groupby.orderby.position.alias"]
        self._spelling = Spelling(
            both or settings["hive.groupby.position.alias"],
            both or settings["hive.orderby.position.alias"],
            settings["hive.support.quoted.identifiers"] == "none",
        )
        self._open_views: set[View] = set()
        self._common_from: syntax.Source | None = None
        self._common_sources: Iterator[Source] | None = None
        self._queries = 0
        self._repeats: dict[Plan, int] = {}
        self._shared: dict[CommonTable, Iterator[Relation]] = {}

    def scan_once(self, source: syntax.Source) -> None:
        """Have every SELECT whose FROM is this very node read the same rows, made once."""
        self._common_from = source

    def query(self, node: syntax.Query, context: Context) -> Relation:
        context = _with_common_tables(node, context)
        relation = self._body(node.body, context, node.order_by, node.distribution)
        if node.limit is None:
            return relation
        if isinstance(plan := relation.plan, Distribute):
            # Hive merges each reducer's first rows in one more, which sorts them again.
            plan = Sort(plan.child, plan.order) if plan.order else plan.child
        return replace(relation, plan=Limit(plan, node.limit, node.offset))

    def _body(
        self,
        node: syntax.QueryBody,
        context: Context,
        order: Sequence[syntax.OrderItem] = (),
        distribution: syntax.Distribution | None = None,
    ) -> Relation:
        match node:
            case syntax.Select():
                self._queries += 1
                limits.check("the number of queries in a statement", self._queries, MAX_QUERIES)
                source = self._from(node, context)
                for view in node.lateral_views:
                    source = with_lateral_view(source, view, self, context)
                if len(node.items) == 1 and is_table_function(node.items[0].value):
                    node, source = self._selected_function(node, source, context)
                select = SelectBinder(node, source, self, context, self._spelling)
                return select.bind(order, distribution)
            case syntax.SetOperation():
                return self._sorted(
                    self._set_operation(node, context), context, order, distribution
                )
            case syntax.Query():
                return self._sorted(self.query(node, context), context, order, distribution)
        assert_never(node)

    def _selected_function(
        self, select: syntax.Select, source: Source, context: Context
    ) -> tuple[syntax.Select, Source]:
        """`SELECT explode(a)` is a LATERAL VIEW, whose columns only the select list sees."""
        (item,) = select.items
        assert isinstance(item.value, syntax.FunctionCall)
        if select.group_by:
            raise item.error("a table function is not supported with GROUP BY; use a subquery")
        columns = (syntax.Name(item.token, item.alias),) if item.alias else item.columns
        view = syntax.LateralView(item.token, item.value, False, _SELECTED, columns)
        source = with_lateral_view(source, view, self, context)
        entries = (
            replace(e, needs_table=True) if e.table == _SELECTED else e
            for e in source.scope.entries
        )
        star = syntax.SelectItem(item.token, syntax.Star(item.token, _SELECTED))
        return replace(select, items=(star,)), Source(source.plan, Scope(entries))

    def _from(self, select: syntax.Select, context: Context) -> Source:
        if select.source is None or select.source is not self._common_from:
            return bind_from(select, self, context)
        if self._common_sources is None:
            self._common_sources = _shared_source(bind_from(select, self, context), self.names)
        return next(self._common_sources)

    def table(self, node: syntax.TableRef, alias: str, context: Context) -> Relation:
        relation = self._whole_table(node, alias, context)
        scan = relation.plan
        if node.sample is not None:
            relation = sampled(
                relation, node.sample, alias, self._settings["hive.sample.seednumber"]
            )
        if not (self._settings["hive.local.time.zone"] and isinstance(scan, Scan)):
            return relation
        stored = {name: scan.dataset.schema.field(own) for name, own in scan.columns}
        read = [(name, read_column(c, stored[c.name])) for name, c in relation.outputs]
        outputs = tuple((name, self.names.column_for(name, expr)) for name, expr in read)
        computed = ((column, expr) for (_, column), (_, expr) in zip(outputs, read, strict=True))
        return Relation(extended(relation.plan, computed), outputs)

    def _whole_table(self, node: syntax.TableRef, alias: str, context: Context) -> Relation:
        if not node.database and (found := context.common_tables.get(node.name.lower())):
            return self._common_table(found)
        database = node.database or context.database
        with node.blamed():
            table = self._open_table(f"{database}.{node.name}" if database else node.name)
        if isinstance(table, View):
            return self._view(node, table)
        may_name_files = FILE_NAME in node.token.statement.text.upper()
        if may_name_files and isinstance(table, Dataset):
            is_stored = FILE_NAME in map(str.upper, table.schema.names)
            table = table if is_stored else table.with_file_names(VIRTUAL_FILE_NAME)
        outputs = tuple(
            (f.name, self.names.column(f.name, f.type, char_type(f))) for f in table.schema
        )
        if isinstance(table, pa.Table):
            names = [column.name for _, column in outputs]
            return Relation(Values(alias, table.rename_columns(names)), outputs)
        guessed, keys = table.guessed_values, table.definition.partition_by
        outputs = tuple(
            (name, replace(column, guessed_from=guessed.get(name), is_partition=name in keys))
            for name, column in outputs
        )
        columns = tuple((column.name, name) for name, column in outputs)
        return Relation(Scan(alias, table, columns), outputs)

    def _view(self, node: syntax.TableRef, view: View) -> Relation:
        if view in self._open_views:
            raise node.error(f"the view {node.name!r} reads itself")
        self._open_views.add(view)
        try:
            relation = self.query(view.query, Context(database=view.database))
        except QueryError as error:
            raise node.error(f"in the view {node.name!r}: {error}") from None
        self._open_views.remove(view)
        # A `*` stands for the columns that there were when the view was made.
        unclaimed, outputs = list(relation.outputs), []
        for name, own in view.columns:
            found = next((each for each in unclaimed if each[0].lower() == own.lower()), None)
            if found is None:
                raise node.error(f"the view {node.name!r} reads a column {own!r} that is gone")
            unclaimed.remove(found)
            outputs.append((name, replace(found[1], is_partition=False)))
        return Relation(relation.plan, tuple(outputs))

    def _common_table(self, table: CommonTable) -> Relation:
        """Planned afresh at each mention, so that filters reach into it, if it only scans."""
        if table not in self._shared:
            node = table.definition
            assert isinstance(node.source, syntax.Query)
            relation = renamed(self.query(node.source, table.context), node.columns)
            if table_of(relation.plan) or _mentions(node.name, table.owner) < 2:
                return relation
            self._shared[table] = shared(node.name, relation, self.names)
        relation = next(self._shared[table])
        assert isinstance(relation.plan, Shared)
        if (source := relation.plan.source) not in self._repeats:
            self._repeats[source] = count = self._count_repeats(source)
            limits.check("the number of times that UNION ALL repeats a row", count, MAX_REPEATS)
        return relation

    def _count_repeats(self, plan: Plan) -> int:
        if isinstance(plan, Project | Union):
            return sum(map(self._count_repeats, children(plan)))
        return self._repeats.get(plan.source, 1) if isinstance(plan, Shared) else 1

    def _sorted(
        self,
        relation: Relation,
        context: Context,
        order: Sequence[syntax.OrderItem],
        distribution: syntax.Distribution | None,
    ) -> Relation:
        if not order and not distribution:
            return relation
        source = Source(relation.plan, Scope(Entry(*output) for output in relation.outputs))
        token = (distribution or order[0]).token
        everything = syntax.Select(token, (syntax.SelectItem(token, syntax.Star(token)),))
        return SelectBinder(everything, source, self, context, self._spelling).bind(
            order, distribution
        )

    def _set_operation(self, node: syntax.SetOperation, context: Context) -> Relation:
        branches = [self._body(operand, context) for operand in node.operands]
        types = [column.type for _, column in branches[0].outputs]
        for operand, branch in zip(node.operands, branches, strict=True):
            if len(branch.outputs) != len(types):
                counts = f"{len(branch.outputs)} columns, and the first has {len(types)}"
                raise operand.error(f"this part of the {node.operator} has {counts}")
            with operand.blamed():
                given = (column.type for _, column in branch.outputs)
                types = list(map(common_type, types, given))
        converted = [self._converted(branch, types) for branch in branches]
        outputs = tuple(
            (name, _united(column, [branch.outputs[place][1] for branch in branches]))
            for place, (name, column) in enumerate(converted[0].outputs)
        )
        plans = tuple(branch.plan for branch in converted)
        if node.operator != "UNION":
            with node.blamed():
                plan = intersect_or_except(
                    node.operator, node.distinct, plans[0], plans[1], self.names
                )
            return Relation(plan, outputs)
        plan = Union(plans)
        if node.distinct:
            plan = Aggregate(plan, tuple((column.name, column) for _, column in outputs), ())
        else:
            outputs = tuple(
                (name, replace(column, is_partition=first.is_partition))
                for (name, column), (_, first) in zip(outputs, branches[0].outputs, strict=True)
            )
        return Relation(plan, outputs)

    def _converted(self, relation: Relation, types: list[pa.DataType]) -> Relation:
        """Exactly the relation's columns, in order, under new names, as those types."""
        outputs, computed = [], []
        for (name, column), kind in zip(relation.outputs, types, strict=True):
            outputs.append((name, self.names.column(name, kind)))
            zone = self._settings["hive.local.time.zone"]
            value = converted(column, pa.field(name, kind), zone) if zone else column
            computed.append((outputs[-1][1].name, cast(value, kind)))
        return Relation(Project(relation.plan, tuple(computed)), tuple(outputs))


def _shared_source(source: Source, names: Names) -> Iterator[Source]:
    """A FROM clause's rows again and again, under new names."""
    entries = source.scope.entries
    known = {entry.expr.name: entry.expr for entry in entries if isinstance(entry.expr, Column)}
    outputs = tuple((name, known.get(name, column)) for name, column in passed_through(source.plan))
    for copy in shared("FROM", Relation(source.plan, outputs), names):
        fresh = dict(copy.outputs)
        yield Source(copy.plan, Scope(replace(e, expr=substitute(e.expr, fresh)) for e in entries))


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
