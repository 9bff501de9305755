"""The statements, and the words that they are read from."""

import re
from dataclasses import dataclass
from typing import TypeAlias

from sqlglot import exp

from colstore.formats.registry import HIVE_TEXT
from colstore.sql.ddl import CreateTable, read_create_table
from colstore.sql.parse.cursor import Cursor, Name
from colstore.sql.parse.parser import Statement
from colstore.sql.storage_clauses import read_storage

PartitionSpec: TypeAlias = tuple[tuple[Name, exp.Expr | None], ...]
"""The columns in PARTITION (...), each with its value, or None if the rows give it."""


@dataclass(frozen=True)
class Select:
    query: exp.Expr


@dataclass(frozen=True)
class Insert:
    table: Name
    overwrite: bool
    partition: PartitionSpec
    if_not_exists: bool
    columns: tuple[Name, ...]
    source: exp.Expr | list[list[exp.Expr]]
    """A query, or the rows after VALUES."""


@dataclass(frozen=True)
class InsertDirectory:
    path: Name
    local: bool
    format: str
    properties: dict[str, str]
    query: exp.Expr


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


Runnable: TypeAlias = Select | Insert | InsertDirectory | CreateTable


@dataclass(frozen=True)
class Explain:
    command: Runnable
    analyze: bool


Command: TypeAlias = (
    Runnable | Load | Drop | Describe | ShowTables | ShowCreateTable | Set | Explain
)


def read_command(statement: Statement) -> Command:
    # A setting's value is raw text, which need not be made of SQL's tokens.
    if found := re.fullmatch(r"set\b([^=]*)(?:=(.*))?", statement.text, re.IGNORECASE | re.DOTALL):
        key = found[1].strip().removeprefix("hiveconf:")
        return Set("" if key == "-v" else key, found[2] and found[2].strip())
    cursor = Cursor(statement)
    command = _read_any(cursor)
    cursor.finish()
    return command


def _read_any(cursor: Cursor) -> Command:
    if cursor.accept("EXPLAIN"):
        analyze = cursor.accept("ANALYZE")
        place = cursor.here()
        command = _read_runnable(cursor)
        if isinstance(command, CreateTable) and command.query is None:
            raise place.error("EXPLAIN needs a statement with a query in it")
        return Explain(command, analyze)
    if cursor.accept("LOAD"):
        return _read_load(cursor)
    if cursor.accept("DROP"):
        return _read_drop(cursor)
    if cursor.accept("DESCRIBE") or cursor.accept("DESC"):
        detailed = cursor.accept("FORMATTED") or cursor.accept("EXTENDED")
        table = cursor.table_name()
        cursor.refuse("PARTITION")
        return Describe(table, None if cursor.at_end else cursor.name(), detailed)
    if cursor.accept("SHOW"):
        return _read_show(cursor)
    return _read_runnable(cursor)


def _read_runnable(cursor: Cursor) -> Runnable:
    if cursor.sees("CREATE"):
        return read_create_table(cursor)
    if cursor.word not in ("SELECT", "WITH", "FROM", "INSERT", "("):
        raise cursor.error(f"{cursor.word or 'this'} is not supported here")
    first = cursor.here()
    if (common_tables := cursor.skip_to("INSERT")) is None:
        return Select(cursor.query())
    if first.text not in ("INSERT", "WITH"):
        raise first.error("FROM ... INSERT is not supported; write INSERT ... SELECT ... FROM")
    cursor.expect("INSERT")
    if cursor.sees("OVERWRITE LOCAL") or cursor.sees("OVERWRITE DIRECTORY"):
        return _read_insert_directory(cursor, common_tables)
    return _read_insert(cursor, common_tables)


def _read_insert(cursor: Cursor, common_tables: range) -> Insert:
    if not (overwrite := cursor.accept("OVERWRITE")):
        cursor.expect("INTO")
    cursor.accept("TABLE")
    table, partition = cursor.table_name(), _read_partition(cursor)
    if_not_exists = overwrite and cursor.accept("IF NOT EXISTS")
    names_columns = cursor.sees("(") and not any(map(cursor.sees, ("( SELECT", "( WITH", "( (")))
    columns = tuple(cursor.several(cursor.name)) if names_columns else ()
    if common_tables or not cursor.accept("VALUES"):
        query = cursor.query(common_tables)
        return Insert(table, overwrite, partition, if_not_exists, columns, query)
    rows = [cursor.several(cursor.expression)]
    while cursor.accept(","):
        rows.append(cursor.several(cursor.expression))
    return Insert(table, overwrite, partition, if_not_exists, columns, rows)


def _read_insert_directory(cursor: Cursor, common_tables: range) -> InsertDirectory:
    cursor.expect("OVERWRITE")
    local = cursor.accept("LOCAL")
    cursor.expect("DIRECTORY")
    path = cursor.string()
    format, properties = read_storage(cursor)
    return InsertDirectory(
        path, local, format or HIVE_TEXT, properties, cursor.query(common_tables)
    )


def _read_partition(cursor: Cursor) -> PartitionSpec:
    def column() -> tuple[Name, exp.Expr | None]:
        return cursor.name(), cursor.expression() if cursor.accept("=") else None

    return tuple(cursor.several(column)) if cursor.accept("PARTITION") else ()


def _read_load(cursor: Cursor) -> Load:
    cursor.expect("DATA")
    local = cursor.accept("LOCAL")
    cursor.expect("INPATH")
    path, overwrite = cursor.string(), cursor.accept("OVERWRITE")
    cursor.expect("INTO TABLE")
    return Load(path, local, overwrite, cursor.table_name(), _read_partition(cursor))


def _read_drop(cursor: Cursor) -> Drop:
    if not cursor.accept("TABLE"):
        raise cursor.error(f"DROP {cursor.word} is not supported; only DROP TABLE is")
    if_exists = cursor.accept("IF EXISTS")
    table = cursor.table_name()
    cursor.accept("PURGE")  # There is no trash to skip.
    return Drop(table, if_exists)


def _read_show(cursor: Cursor) -> ShowTables | ShowCreateTable:
    if cursor.accept("CREATE TABLE"):
        return ShowCreateTable(cursor.table_name())
    if not cursor.accept("TABLES"):
        raise cursor.error(f"SHOW {cursor.word} is not supported")
    if (cursor.accept("IN") or cursor.accept("FROM")) and not cursor.accept("DEFAULT"):
        raise cursor.error("databases are not supported: a warehouse holds only `default`")
    return ShowTables(cursor.string().text if cursor.accept("LIKE") or not cursor.at_end else "*")
