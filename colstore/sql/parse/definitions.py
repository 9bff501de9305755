"""Parses CREATE, DROP, DESCRIBE and SHOW."""

from dataclasses import replace

from colstore.sql.ddl import CreateTable, read_create_table
from colstore.sql.parse import commands
from colstore.sql.parse.alter import read_partition, read_view_query
from colstore.sql.parse.queries import QueryParser
from colstore.sql.parse.syntax import Name
from colstore.sql.storage_clauses import read_pairs


def _accept_database(parser: QueryParser) -> bool:
    return parser.accept("DATABASE") or parser.accept("SCHEMA")


def _read_comment(parser: QueryParser) -> dict[str, str]:
    return {"comment": parser.string().text} if parser.accept("COMMENT") else {}


def read_create(parser: QueryParser) -> CreateTable | commands.Change:
    if parser.accept("CREATE TEMPORARY MACRO"):
        return _read_macro(parser)
    if parser.accept("CREATE DATABASE") or parser.accept("CREATE SCHEMA"):
        if_not_exists, name = parser.accept("IF NOT EXISTS"), parser.name()
        properties = _read_comment(parser)
        location = parser.string().text if parser.accept("LOCATION") else None
        properties |= read_pairs(parser) if parser.accept("WITH DBPROPERTIES") else {}
        return commands.CreateDatabase(name, if_not_exists, location, properties)
    replaces = parser.accept("CREATE OR REPLACE VIEW")
    if replaces or parser.accept("CREATE VIEW"):
        return _read_view(parser, replaces)
    return read_create_table(parser)


def _read_macro(parser: QueryParser) -> commands.CreateMacro:
    parameters: dict[str, str] = {}

    def parameter() -> None:
        if (name := parser.name()).text.lower() in parameters:
            raise name.error(f"there are two parameters named {name.text!r}")
        parameters[name.text.lower()] = parser.type_text().text.lower()

    name = parser.name()
    if not parser.accept("( )"):
        parser.several(parameter)
    text = parser.token.statement.text[parser.token.offset :]
    return commands.CreateMacro(name, parameters, parser.expression(), text)


def _read_view(parser: QueryParser, replaces: bool) -> commands.CreateView:
    def column() -> tuple[Name, str]:
        return parser.name(), _read_comment(parser).get("comment", "")

    if_not_exists, name = parser.accept("IF NOT EXISTS"), parser.table_name()
    columns = tuple(parser.several(column)) if parser.sees("(") else ()
    properties = _read_comment(parser)
    parser.refuse("PARTITIONED ON")
    properties |= read_pairs(parser) if parser.accept("TBLPROPERTIES") else {}
    query, text = read_view_query(parser)
    return commands.CreateView(name, replaces, if_not_exists, columns, properties, query, text)


def read_drop(parser: QueryParser) -> commands.Drop | commands.DropDatabase | commands.DropMacro:
    if parser.accept("TEMPORARY MACRO"):
        parser.accept("IF EXISTS")  # As in Hive, a missing one is no error anyway.
        return commands.DropMacro(parser.name())
    if _accept_database(parser):
        if_exists, name = parser.accept("IF EXISTS"), parser.name()
        cascade = not parser.accept("RESTRICT") and parser.accept("CASCADE")
        return commands.DropDatabase(name, if_exists, cascade)
    if not (is_view := parser.accept("VIEW")) and not parser.accept("TABLE"):
        raise parser.expected("TABLE, VIEW or DATABASE")
    if_exists, table = parser.accept("IF EXISTS"), parser.table_name()
    parser.accept("PURGE")  # There is no trash to skip.
    return commands.Drop(table, if_exists, is_view)


def read_describe(parser: QueryParser) -> commands.Describe | commands.DescribeDatabase:
    if parser.peek().kind != "end":
        parser.refuse("FUNCTION")
        if _accept_database(parser):
            parser.accept("EXTENDED")
            return commands.DescribeDatabase(parser.name())
    detailed = parser.accept("FORMATTED") or parser.accept("EXTENDED")
    table, partition = parser.table_name(), read_partition(parser)
    return commands.Describe(table, partition, None if parser.at_end else parser.name(), detailed)


def read_show(parser: QueryParser) -> commands.Question:
    def database() -> Name | None:
        return parser.name() if parser.accept("IN") or parser.accept("FROM") else None

    if parser.accept("CREATE TABLE"):
        return commands.ShowCreateTable(parser.table_name())
    if parser.accept("PARTITIONS"):
        return commands.ShowPartitions(parser.table_name(), read_partition(parser))
    if parser.accept("TBLPROPERTIES"):
        table = parser.table_name()
        key = parser.several(parser.string)[0].text if parser.sees("(") else None
        return commands.ShowProperties(table, key)
    if parser.accept("COLUMNS IN") or parser.accept("COLUMNS FROM"):
        table, within = parser.table_name(), database()
        qualified = replace(table, text=f"{within.text}.{table.text}") if within else table
        return commands.ShowColumns(qualified)
    if parser.word not in ("DATABASES", "SCHEMAS", "TABLES", "VIEWS"):
        raise parser.error(f"SHOW {parser.word} is not supported")
    kind, within = parser.advance().word.replace("SCHEMAS", "DATABASES"), database()
    pattern = parser.string().text if parser.accept("LIKE") or not parser.at_end else "*"
    return commands.ShowNames(kind, within, pattern)
