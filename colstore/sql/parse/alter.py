"""Parses ALTER TABLE and ALTER VIEW, and the PARTITION clause."""

import re

from colstore.sql import ddl, storage_clauses
from colstore.sql.parse import commands, syntax
from colstore.sql.parse.queries import QueryParser
from colstore.sql.parse.syntax import Name

_UNQUOTED_DATE = re.compile(r"\d+[-/]\d")
_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")


def read_partition(parser: QueryParser) -> commands.PartitionSpec:
    def column() -> tuple[Name, syntax.Expression | None]:
        return parser.name(), _read_value(parser) if parser.accept("=") else None

    return tuple(parser.several(column)) if parser.accept("PARTITION") else ()


def _read_value(parser: QueryParser) -> syntax.Expression:
    """A date without its quotes, as from `day=${day}`, would compute some other partition."""
    start, value = parser.token, parser.expression()
    if _UNQUOTED_DATE.match(start.statement.text, start.offset):
        raise start.error("this would be computed as a number; put a date in quotes")
    return value


def read_view_query(parser: QueryParser) -> tuple[syntax.Query, str]:
    """The query after AS, which ends the statement, and its text."""
    parser.expect("AS")
    first = parser.token
    return parser.query(), first.statement.text[first.offset :]


def read_alter(parser: QueryParser) -> commands.Change:
    if parser.accept("DATABASE") or parser.accept("SCHEMA"):
        name = parser.name()
        parser.expect("SET DBPROPERTIES")
        return commands.AlterDatabase(name, storage_clauses.read_pairs(parser))
    if not (is_view := parser.accept("VIEW")) and not parser.accept("TABLE"):
        raise parser.error(f"ALTER {parser.word} is not supported")
    table = parser.table_name()
    if is_view and parser.sees("AS"):
        return commands.CreateView(table, True, False, (), {}, *read_view_query(parser))
    partition = read_partition(parser)
    if parser.accept("CONCATENATE"):
        return commands.Concatenate(table, partition)
    if parser.accept("SET LOCATION"):
        return commands.SetLocation(table, partition, parser.string())
    if partition:
        if not parser.accept("RENAME TO"):
            raise parser.error(
                "a partition has its table's columns and format; "
                "it takes only RENAME TO, SET LOCATION and CONCATENATE"
            )
        return commands.RenamePartition(table, partition, _read_required_partition(parser))
    if parser.accept("RENAME TO"):
        return commands.Rename(table, parser.table_name())
    if parser.accept("EXCHANGE"):
        partition = _read_required_partition(parser)
        parser.expect("WITH TABLE")
        return commands.ExchangePartition(table, partition, parser.table_name())
    if parser.accept("TOUCH"):
        return commands.Touch(table, read_partition(parser))
    if parser.accept("RECOVER PARTITIONS"):
        return commands.Repair(table)
    if not parser.sees("ADD COLUMNS") and parser.accept("ADD"):
        return _read_add_partitions(parser, table)
    if parser.accept("DROP"):
        return _read_drop_partitions(parser, table)
    return commands.Alter(table, _read_alteration(parser))


def _read_required_partition(parser: QueryParser) -> commands.PartitionSpec:
    parser.refuse("CONSTRAINT")
    if not parser.sees("PARTITION"):
        raise parser.expected("PARTITION")
    return read_partition(parser)


def _read_add_partitions(parser: QueryParser, table: Name) -> commands.AddPartitions:
    if_not_exists = parser.accept("IF NOT EXISTS")
    partitions: list[tuple[commands.PartitionSpec, Name | None]] = []
    while not partitions or not parser.at_end:
        spec = _read_required_partition(parser)
        partitions.append((spec, parser.string() if parser.accept("LOCATION") else None))
    return commands.AddPartitions(table, if_not_exists, tuple(partitions))


def _read_drop_partitions(parser: QueryParser, table: Name) -> commands.DropPartitions:
    def test() -> commands.PartitionTest:
        column = parser.name()
        if parser.word not in _COMPARISONS:
            raise parser.expected("a comparison")
        return commands.PartitionTest(column, parser.advance().word, _read_value(parser))

    def partition() -> tuple[commands.PartitionTest, ...]:
        parser.expect("PARTITION")
        return tuple(parser.several(test))

    if_exists, partitions = parser.accept("IF EXISTS"), parser.separated(partition)
    parser.accept("PURGE")
    return commands.DropPartitions(table, if_exists, tuple(partitions))


def _read_alteration(parser: QueryParser) -> commands.Alteration:
    if parser.sees("ADD COLUMNS") or parser.sees("REPLACE COLUMNS") or parser.sees("CHANGE"):
        change = _read_columns(parser)
        if not parser.accept("CASCADE"):  # Partitions always have their table's columns.
            parser.accept("RESTRICT")
        return change
    if parser.accept("SET TBLPROPERTIES") or parser.accept("SET SERDEPROPERTIES"):
        return commands.SetStorage(properties=storage_clauses.read_properties(parser))
    if parser.accept("SET FILEFORMAT"):
        return commands.SetStorage((storage_clauses.read_format(parser),))
    if parser.accept("SET SERDE"):
        formats, properties = storage_clauses.read_serde(parser)
        return commands.SetStorage(tuple(formats), properties)
    if parser.accept("UNSET TBLPROPERTIES"):
        if_exists = parser.accept("IF EXISTS")
        return commands.UnsetProperties(tuple(parser.several(parser.string)), if_exists)
    if parser.accept("CLUSTERED BY"):
        return ddl.read_buckets(parser)
    if parser.accept("NOT CLUSTERED"):
        return ddl.Buckets()
    if parser.accept("NOT SORTED"):
        return commands.NotSorted()
    if parser.accept("SKEWED BY"):
        return ddl.read_skew(parser)
    if parser.accept("NOT SKEWED"):
        return ddl.Skew()
    words = f"{parser.word} {parser.peek().word}".strip()
    raise parser.error(f"ALTER TABLE ... {words} is not supported")


def _read_columns(parser: QueryParser) -> commands.AddColumns | commands.ChangeColumn:
    if not parser.accept("CHANGE"):
        replaces = parser.advance(2).word == "REPLACE"
        return commands.AddColumns(tuple(ddl.read_columns(parser, set())), replaces)
    parser.accept("COLUMN")
    old, new = parser.name(), ddl.read_column(parser, set())
    is_first = parser.accept("FIRST")
    after = parser.name() if not is_first and parser.accept("AFTER") else None
    return commands.ChangeColumn(old, new, is_first, after)
