"""Workloads that a layout is judged by: scans of some columns and rows, and SQL queries."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from colstore.advise.layouts.costs import Demand
from colstore.advise.layouts.table_sample import Matches, TableSample
from colstore.errors import QueryError
from colstore.expr.pruning import equality_values
from colstore.expr.tree import Expr
from colstore.expr.walk import columns_of, conjuncts, to_sql
from colstore.sql.bind.conditions import bind_filter
from colstore.sql.origin import Origin
from colstore.sql.parse import commands, statements, syntax
from colstore.sql.parse.script import split_statements
from colstore.table.read.dataset import Dataset
from colstore.table.read.scan import Scan
from colstore.table.schema.names import Names
from colstore.threads import Workers


class Run(NamedTuple):
    seconds: float
    bytes_read: int
    rows: int
    rows_decoded: int = 0


class Filtered(NamedTuple):
    """A column that a workload filters on."""

    column: str
    by_equality: bool


@dataclass(frozen=True)
class ScanWorkload:
    name: str
    columns: Sequence[str] | None
    filter: Expr | None

    def filtered(self) -> Iterator[Filtered]:
        for condition in conjuncts(self.filter):
            for column in sorted(columns_of(condition)):
                yield Filtered(column, equality_values(condition, column) is not None)

    @property
    def tested(self) -> list[str]:
        """The columns that the filter reads."""
        return [] if self.filter is None else sorted(columns_of(self.filter))

    def run(self, origin: Origin, workers: Workers) -> Run:
        """Open the table and read it, as a new process would."""
        started = time.perf_counter()
        with Scan(origin.open_on(workers), self.columns, self.filter, workers=workers) as scan:
            rows = sum(table.num_rows for table in scan.tables())
        return Run(
            time.perf_counter() - started, scan.stats.bytes_read, rows, scan.stats.rows_decoded
        )


@dataclass(frozen=True)
class QueryWorkload:
    name: str
    table: str
    """What the query calls the table that is being compared."""
    others: Mapping[str, Any]
    conditions: Sequence[Filtered]

    def filtered(self) -> Iterator[Filtered]:
        return iter(self.conditions)

    def run(self, origin: Origin, workers: Workers) -> Run:
        from colstore.sql.session import connect  # The executor is slow to load.

        with connect() as session:
            session.settings = session.settings.with_value("colstore.threads", str(workers.threads))
            for name, source in self.others.items():
                session.register(name, source)
            started = time.perf_counter()
            session.register(self.table, origin.source, **origin.options)
            result = session.sql(self.name)
            rows = result.to_table().num_rows
            return Run(time.perf_counter() - started, result.counters["bytes_read"], rows)


Workload: TypeAlias = ScanWorkload | QueryWorkload


def demands(work: Sequence[Workload], sample: TableSample) -> list[Demand]:
    def demand(workload: Workload, matches: Matches) -> Demand:
        if not isinstance(workload, ScanWorkload):
            return Demand(0, is_selective=True)
        kept = 1 if workload.filter is None else matches.rows / max(sample.rows, 1)
        return Demand(kept * sample.share_of(workload.columns), workload.filter is not None)

    return list(map(demand, work, sample.matches))


def workloads(
    dataset: Dataset, columns: Any, filters: Any, queries: Any, tables: Mapping[str, Any]
) -> list[Workload]:
    """A scan for each column list with each filter, and the queries. By default, a full scan."""
    texts = [queries] if isinstance(queries, str) else list(queries or ())
    found: list[Workload] = []
    if columns or filters or not texts:
        for names, condition in itertools.product(_column_lists(columns), _filters(filters)):
            found.append(_scan(dataset, names, condition))
    return found + [_query(dataset, text, tables) for text in texts]


def _column_lists(columns: Any) -> list[Sequence[str] | None]:
    if not columns:
        return [None]
    if isinstance(columns, str):
        return [[columns]]
    return [columns] if isinstance(columns[0], str) else list(columns)


def _filters(filters: Any) -> list[Any]:
    """Several conditions are a list of strings; pyarrow's lists of tuples are one condition."""
    if not filters:
        return [None]
    return (
        list(filters) if not isinstance(filters, str) and isinstance(filters[0], str) else [filters]
    )


def _scan(dataset: Dataset, columns: Sequence[str] | None, condition: Any) -> ScanWorkload:
    dataset.select(columns)  # An unknown column is refused before any work is done.
    name = "all columns" if columns is None else ", ".join(columns)
    if condition is None:
        return ScanWorkload(name, columns, None)
    bound = bind_filter(condition, dataset.schema, dataset.guessed_values)
    spelled = condition if isinstance(condition, str) else to_sql(bound)
    return ScanWorkload(f"{name} where {spelled}", columns, bound)


def _query(dataset: Dataset, text: str, others: Mapping[str, Any]) -> QueryWorkload:
    tree = parse_query(text)
    if tree is None:
        raise QueryError(f"a layout is judged by one SELECT at a time, which {text!r} is not")
    return QueryWorkload(text, unknown_table(tree, others), others, list(_where(tree, dataset)))


def parse_query(text: str) -> syntax.Query | None:
    """The tree of `text`, if that is one query and nothing else."""
    match list(map(statements.read_command, split_statements(text))):
        case [commands.Select(query)]:
            return query
    return None


def unknown_table(tree: syntax.Query, known: Mapping[str, Any]) -> str:
    """The one table that the query reads and nothing else defines: it stands for the source."""
    queries = (node for node in tree.walk() if isinstance(node, syntax.Query))
    defined = [*known, *(table.name for query in queries for table in query.common_tables)]
    read = {node.name.lower() for node in tree.walk() if isinstance(node, syntax.TableRef)}
    names = sorted(read - {name.lower() for name in defined})
    if len(names) != 1:
        raise QueryError(
            "the query must read the source as one table, under any name, and it reads "
            f"{', '.join(names) or 'none'}; give the others with --table NAME=PATH (tables=)"
        )
    return names[0]


def _where(tree: syntax.Query, dataset: Dataset) -> Iterator[Filtered]:
    names = Names(dataset.schema)
    for select in tree.walk():
        if isinstance(select, syntax.Select) and select.where:
            for column, by_equality in _tested_columns(select.where):
                if (index := names.index(column)) is not None:
                    yield Filtered(dataset.schema.names[index], by_equality)


def _tested_columns(node: syntax.Node, by_equality: bool = False) -> Iterator[Filtered]:
    if isinstance(node, syntax.ColumnRef):
        yield Filtered(node.name, by_equality)
    is_equality = isinstance(node, syntax.Operator) and node.name in ("=", "in")
    with_constants = is_equality and sum(isinstance(n, syntax.ColumnRef) for n in node.walk()) == 1
    for child in node.children():
        yield from _tested_columns(child, with_constants)
