"""Parses a statement into a command, by recursive descent."""

import re
from collections.abc import Callable

from colstore.formats.registry import HIVE_TEXT
from colstore.sql.ddl import CreateTable, read_create_table
from colstore.sql.parse import commands, syntax
from colstore.sql.parse.alter import read_alter, read_partition
from colstore.sql.parse.definitions import read_create, read_describe, read_drop, read_show
from colstore.sql.parse.expressions import QUERY_STARTS
from colstore.sql.parse.queries import QueryParser
from colstore.sql.parse.script import SET, Statement
from colstore.sql.storage_clauses import read_storage

_RESET = re.compile(r"reset\b(?:\s+-d\b)?(.*)", re.IGNORECASE | re.DOTALL)
_ADD_RESOURCE = re.compile(r"add\s+(jar|file|archive)s?\s.*", re.IGNORECASE | re.DOTALL)

# Statements that stay out, by how they begin, with what to do instead.
_REFUSED = {
    r"UPDATE|DELETE|MERGE": "write the rows that should remain with INSERT OVERWRITE",
    r"(CREATE|DROP)\s+(TEMPORARY\s+)?FUNCTION|RELOAD": ("there are no user-defined functions"),
    r"(CREATE|DROP|ALTER|SHOW)\s+(FORMATTED\s+)?INDEX(ES)?": (
        "ORC and Parquet files index themselves; sort them, or give them bloom filters"
    ),
    r"GRANT|REVOKE|(CREATE|DROP|SET)\s+ROLE(?!\s*[=.])|SHOW\s+(GRANT|ROLES?)": (
        "the files' own permissions decide who reads and writes"
    ),
    r"(CREATE|DROP|ALTER)\s+MATERIALIZED\s+VIEW": "use CREATE TABLE AS, or a plain view",
    r"(UN)?LOCK|START\s+TRANSACTION|COMMIT|ROLLBACK": "each statement is a commit of its own",
    r"EXPORT|IMPORT": "use INSERT OVERWRITE DIRECTORY, or CREATE EXTERNAL TABLE",
    r"DFS": "run it in the shell",
    r"SOURCE": "give that script first, with `colstore sql -i`",
}


def read_command(statement: Statement) -> commands.Command:
    # These hold raw text, which need not be made of SQL's tokens.
    for start, advice in _REFUSED.items():
        if found := re.match(rf"(?:{start})\b", statement.text, re.IGNORECASE):
            name = " ".join(found[0].upper().split())
            raise statement.error(f"{name} is not supported; {advice}")
    if statement.text.startswith("!"):
        raise statement.error("a shell command is not supported; run it in the shell")
    if found := SET.fullmatch(statement.text):
        key = found[1].strip().removeprefix("hiveconf:")
        return commands.Set("" if key == "-v" else key, found[2] and found[2].strip())
    if found := _RESET.fullmatch(statement.text):
        return commands.Reset(tuple(found[1].split()))
    if found := _ADD_RESOURCE.fullmatch(statement.text):
        return commands.AddResource(found[1].upper())
    parser = QueryParser(statement)
    command = _read_any(parser)
    parser.finish()
    return command


def _read_any(parser: QueryParser) -> commands.Command:
    if (read := _READERS.get(parser.word)) is None:
        return _read_runnable(parser)
    if not parser.sees("CREATE"):  # CREATE TABLE is also read by itself, as a schema.
        parser.advance()
    return read(parser)


def _read_explain(parser: QueryParser) -> commands.Explain:
    parser.accept("EXTENDED")
    analyze = parser.accept("ANALYZE")
    place = parser.here()
    command = _read_runnable(parser)
    if isinstance(command, CreateTable) and command.query is None:
        raise place.error("EXPLAIN needs a statement with a query in it")
    return commands.Explain(command, analyze)


def _read_runnable(parser: QueryParser) -> commands.Runnable:
    if parser.sees("CREATE"):
        return read_create_table(parser)
    if parser.word not in (*QUERY_STARTS, "INSERT", "("):
        raise parser.error(f"{parser.word or 'this'} is not supported here")
    common_tables = parser.common_tables()
    if parser.sees_ahead("INSERT") and (source := parser.from_clause()):
        inserts: list[commands.Insert | commands.InsertDirectory] = []
        while not inserts or parser.sees("INSERT"):
            inserts.append(_read_insert(parser, lambda: parser.query_over(source, common_tables)))
        return commands.MultiInsert(source, tuple(inserts)) if inserts[1:] else inserts[0]
    if parser.sees("INSERT"):
        return _read_insert(parser, lambda: parser.query(common_tables))
    return commands.Select(parser.query(common_tables))


def _read_insert(
    parser: QueryParser, query: Callable[[], syntax.Query]
) -> commands.Insert | commands.InsertDirectory:
    parser.expect("INSERT")
    if parser.sees("OVERWRITE LOCAL") or parser.sees("OVERWRITE DIRECTORY"):
        return _read_insert_directory(parser, query)
    if not (overwrite := parser.accept("OVERWRITE")):
        parser.expect("INTO")
    parser.accept("TABLE")
    table, partition = parser.table_name(), read_partition(parser)
    if_not_exists = overwrite and parser.accept("IF NOT EXISTS")
    names_columns = parser.sees("(") and not any(map(parser.sees, ("( SELECT", "( WITH", "( (")))
    columns = tuple(parser.several(parser.name)) if names_columns else ()
    source = parser.values() if parser.sees("VALUES") else query()
    return commands.Insert(table, overwrite, partition, if_not_exists, columns, source)


def _read_insert_directory(
    parser: QueryParser, query: Callable[[], syntax.Query]
) -> commands.InsertDirectory:
    parser.expect("OVERWRITE")
    local = parser.accept("LOCAL")
    parser.expect("DIRECTORY")
    path = parser.string()
    format, properties = read_storage(parser)
    return commands.InsertDirectory(path, local, format or HIVE_TEXT, properties, query())


def _read_load(parser: QueryParser) -> commands.Load:
    parser.expect("DATA")
    local = parser.accept("LOCAL")
    parser.expect("INPATH")
    path, overwrite = parser.string(), parser.accept("OVERWRITE")
    parser.expect("INTO TABLE")
    return commands.Load(path, local, overwrite, parser.table_name(), read_partition(parser))


def _read_truncate(parser: QueryParser) -> commands.Truncate:
    parser.accept("TABLE")
    command = commands.Truncate(parser.table_name(), read_partition(parser))
    parser.refuse("COLUMNS")
    return command


def _read_analyze(parser: QueryParser) -> commands.Analyze:
    parser.expect("TABLE")
    table, partition = parser.table_name(), read_partition(parser)
    parser.expect("COMPUTE STATISTICS")
    names_columns = parser.accept("FOR COLUMNS") and not parser.at_end
    columns = parser.separated(parser.name) if names_columns else []
    parser.accept("NOSCAN")
    return commands.Analyze(table, partition, tuple(columns))


def _read_msck(parser: QueryParser) -> commands.Repair:
    parser.expect("REPAIR TABLE")
    table = parser.table_name()
    if not parser.accept("ADD PARTITIONS"):
        parser.accept("SYNC PARTITIONS")
    return commands.Repair(table)


_READERS: dict[str, Callable[[QueryParser], commands.Command]] = {
    "ALTER": read_alter,
    "ANALYZE": _read_analyze,
    "CREATE": read_create,
    "DESC": read_describe,
    "DESCRIBE": read_describe,
    "DROP": read_drop,
    "EXPLAIN": _read_explain,
    "LOAD": _read_load,
    "MSCK": _read_msck,
    "SHOW": read_show,
    "TRUNCATE": _read_truncate,
    "USE": lambda parser: commands.Use(parser.name()),
}
