"""Parses a statement into a command, by recursive descent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from colstore.formats.registry import HIVE_TEXT
from colstore.sql.ddl import CreateTable, read_create_table
from colstore.sql.parse import syntax
from colstore.sql.parse.cursor import NO_DATABASES
from colstore.sql.parse.expressions import QUERY_STARTS
from colstore.sql.parse.queries import QueryParser
from colstore.sql.parse.script import SET, Statement
from colstore.sql.parse.syntax import Name
from colstore.sql.storage_clauses import read_storage

PartitionSpec: TypeAlias = tuple[tuple[Name, syntax.Expression | None], ...]
"""The columns in PARTITION (...), each with its value, or None if the rows give it."""


@dataclass(frozen=True)
class Select:
    query: syntax.Query


@dataclass(frozen=True)
class Insert:
    table: Name
    overwrite: bool
    partition: PartitionSpec
    if_not_exists: bool
    columns: tuple[Name, ...]
    source: syntax.Query | syntax.Values


@dataclass(frozen=True)
class InsertDirectory:
    path: Name
    local: bool
    format: str
    properties: dict[str, str]
    query: syntax.Query


@dataclass(frozen=True)
class MultiInsert:
    """`FROM source INSERT ... INSERT ...`. Every query's FROM is that very node."""

    source: syntax.Source
    inserts: tuple[Insert | InsertDirectory, ...]


@dataclass(frozen=True)
class Load:
    path: Name
    local: bool
    overwrite: bool
    table: Name
    partition: PartitionSpec


@dataclass(frozen=True)
class Drop:
    table: Name
    if_exists: bool


@dataclass(frozen=True)
class Describe:
    table: Name
    column: Name | None
    detailed: bool


@dataclass(frozen=True)
class ShowTables:
    pattern: str


@dataclass(frozen=True)
class ShowCreateTable:
    table: Name


@dataclass(frozen=True)
class Set:
    """With no value it shows the setting, and with no key all of them."""

    key: str
    value: str | None


Runnable: TypeAlias = Select | Insert | InsertDirectory | MultiInsert | CreateTable


@dataclass(frozen=True)
class Explain:
    command: Runnable
    analyze: bool


Command: TypeAlias = (
    Runnable | Load | Drop | Describe | ShowTables | ShowCreateTable | Set | Explain
)


def read_command(statement: Statement) -> Command:
    # A setting's value is raw text, which need not be made of SQL's tokens.
    if found := SET.fullmatch(statement.text):
        key = found[1].strip().removeprefix("hiveconf:")
        return Set("" if key == "-v" else key, found[2] and found[2].strip())
    parser = QueryParser(statement)
    command = _read_any(parser)
    parser.finish()
    return command


def _read_any(parser: QueryParser) -> Command:
    if parser.accept("EXPLAIN"):
        analyze = parser.accept("ANALYZE")
        place = parser.here()
        command = _read_runnable(parser)
        if isinstance(command, CreateTable) and command.query is None:
            raise place.error("EXPLAIN needs a statement with a query in it")
        return Explain(command, analyze)
    if parser.accept("LOAD"):
        return _read_load(parser)
    if parser.accept("DROP"):
        return _read_drop(parser)
    if parser.accept("DESCRIBE") or parser.accept("DESC"):
        detailed = parser.accept("FORMATTED") or parser.accept("EXTENDED")
        table = parser.table_name()
        parser.refuse("PARTITION")
        return Describe(table, None if parser.at_end else parser.name(), detailed)
    if parser.accept("SHOW"):
        return _read_show(parser)
    return _read_runnable(parser)


def _read_runnable(parser: QueryParser) -> Runnable:
    if parser.sees("CREATE"):
        return read_create_table(parser)
    if parser.word not in (*QUERY_STARTS, "INSERT", "("):
        raise parser.error(f"{parser.word or 'this'} is not supported here")
    common_tables = parser.common_tables()
    if parser.sees_ahead("INSERT") and (source := parser.from_clause()):
        inserts: list[Insert | InsertDirectory] = []
        while not inserts or parser.sees("INSERT"):
            inserts.append(_read_insert(parser, lambda: parser.query_over(source, common_tables)))
        return MultiInsert(source, tuple(inserts)) if inserts[1:] else inserts[0]
    if parser.sees("INSERT"):
        return _read_insert(parser, lambda: parser.query(common_tables))
    return Select(parser.query(common_tables))


def _read_insert(
    parser: QueryParser, query: Callable[[], syntax.Query]
) -> Insert | InsertDirectory:
    parser.expect("INSERT")
    if parser.sees("OVERWRITE LOCAL") or parser.sees("OVERWRITE DIRECTORY"):
        return _read_insert_directory(parser, query)
    if not (overwrite := parser.accept("OVERWRITE")):
        parser.expect("INTO")
    parser.accept("TABLE")
    table, partition = parser.table_name(), _read_partition(parser)
    if_not_exists = overwrite and parser.accept("IF NOT EXISTS")
    names_columns = parser.sees("(") and not any(map(parser.sees, ("( SELECT", "( WITH", "( (")))
    columns = tuple(parser.several(parser.name)) if names_columns else ()
    source = parser.values() if parser.sees("VALUES") else query()
    return Insert(table, overwrite, partition, if_not_exists, columns, source)


def _read_insert_directory(
    parser: QueryParser, query: Callable[[], syntax.Query]
) -> InsertDirectory:
    parser.expect("OVERWRITE")
    local = parser.accept("LOCAL")
    parser.expect("DIRECTORY")
    path = parser.string()
    format, properties = read_storage(parser)
    return InsertDirectory(path, local, format or HIVE_TEXT, properties, query())


def _read_partition(parser: QueryParser) -> PartitionSpec:
    def column() -> tuple[Name, syntax.Expression | None]:
        return parser.name(), parser.expression() if parser.accept("=") else None

    return tuple(parser.several(column)) if parser.accept("PARTITION") else ()


def _read_load(parser: QueryParser) -> Load:
    parser.expect("DATA")
    local = parser.accept("LOCAL")
    parser.expect("INPATH")
    path, overwrite = parser.string(), parser.accept("OVERWRITE")
    parser.expect("INTO TABLE")
    return Load(path, local, overwrite, parser.table_name(), _read_partition(parser))


def _read_drop(parser: QueryParser) -> Drop:
    if not parser.accept("TABLE"):
        raise parser.error(f"DROP {parser.word} is not supported; only DROP TABLE is")
    if_exists = parser.accept("IF EXISTS")
    table = parser.table_name()
    parser.accept("PURGE")  # There is no trash to skip.
    return Drop(table, if_exists)


def _read_show(parser: QueryParser) -> ShowTables | ShowCreateTable:
    if parser.accept("CREATE TABLE"):
        return ShowCreateTable(parser.table_name())
    if not parser.accept("TABLES"):
        raise parser.error(f"SHOW {parser.word} is not supported")
    if (parser.accept("IN") or parser.accept("FROM")) and not parser.accept("DEFAULT"):
        raise parser.error(NO_DATABASES)
    return ShowTables(parser.string().text if parser.accept("LIKE") or not parser.at_end else "*")
