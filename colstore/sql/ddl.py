"""CREATE TABLE, to and from a table's Definition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from colstore.errors import QueryError, SchemaError, suggestion
from colstore.formats.registry import get_format
from colstore.io.location import redact
from colstore.sql.parse import syntax
from colstore.sql.parse.cursor import Cursor
from colstore.sql.parse.queries import QueryParser
from colstore.sql.parse.script import split_statements
from colstore.sql.parse.syntax import Name
from colstore.sql.storage_clauses import (
    read_properties,
    read_storage,
    spell_properties,
    spell_storage,
)
from colstore.table.metadata.definition import Definition
from colstore.types.hive import parse_field, quote_name, quote_string, type_name

COMMENT_KEY = b"comment"
"""The metadata of a field that holds its COMMENT. A table's is a property, as in Hive."""


@dataclass(frozen=True)
class CreateTable:
    """With a `query` or `like`, the definition has no columns yet.

    A table with a LOCATION counts as external, so that DROP leaves its files.
    """

    name: Name
    definition: Definition
    external: bool
    if_not_exists: bool
    query: syntax.Query | None = None
    like: Name | None = None
    temporary: bool = False


@dataclass(frozen=True)
class Buckets:
    """CLUSTERED BY, or with no key NOT CLUSTERED."""

    key: tuple[Name, ...] = ()
    order: tuple[tuple[Name, bool], ...] = ()
    count: int | None = None

    def applied(self, table: Definition) -> Definition:
        key = tuple(data_column(name, table) for name in self.key)
        order = tuple((data_column(name, table), descending) for name, descending in self.order)
        return replace(table, bucket_by=key, buckets=self.count, sort_by=order)


@dataclass(frozen=True)
class Skew:
    """SKEWED BY, or with no key NOT SKEWED."""

    key: tuple[Name, ...] = ()
    values: tuple[tuple[str, ...], ...] = ()

    def applied(self, table: Definition) -> Definition:
        key = tuple(data_column(name, table) for name in self.key)
        return replace(table, skewed_by=key, skewed_values=self.values)


def parse_create_table(text: str) -> Definition:
    """The table that one CREATE TABLE statement defines. With no STORED AS, it has no format."""
    statements = split_statements(text)
    if len(statements) != 1:
        raise QueryError(f"expected one CREATE TABLE statement, found {len(statements)}")
    create = read_create_table(QueryParser(statements[0]))
    if create.query is not None or create.like is not None:
        raise create.name.error("this CREATE TABLE must list its columns")
    return create.definition


def read_create_table(cursor: QueryParser) -> CreateTable:
    cursor.refuse("CREATE TRANSACTIONAL")
    cursor.expect("CREATE")
    temporary, external = cursor.accept("TEMPORARY"), cursor.accept("EXTERNAL")
    if cursor.word and not cursor.sees("TABLE"):
        raise cursor.error(f"CREATE {cursor.word} is not supported")
    cursor.expect("TABLE")
    if_not_exists = cursor.accept("IF NOT EXISTS")
    name = cursor.table_name()
    like = cursor.table_name() if cursor.accept("LIKE") else None

    definition = Definition(pa.schema([])) if like else _read_layout(cursor)
    format, properties = read_storage(cursor)
    location = cursor.string() if cursor.accept("LOCATION") else None
    if location and not location.text:
        raise location.error("LOCATION is empty")
    place = cursor.here()
    if cursor.accept("TBLPROPERTIES"):
        properties |= read_properties(cursor)
    with place.blamed():
        properties = get_format(format).own_properties(properties) if format else properties
        version = pop_bucketing_version(properties, 1)
    external |= properties.pop("EXTERNAL", "").lower() == "true" or location is not None
    definition = replace(
        definition,
        format=format,
        properties={**definition.properties, **properties},
        bucketing_version=version,
        location=location.text if location else None,
    )

    query = cursor.query() if not like and cursor.accept("AS") else None
    cursor.finish()
    if query is not None and definition.schema.names:
        raise name.error("CREATE TABLE AS takes its columns from the query; create, then INSERT")
    if query is None and like is None and not definition.data_schema.names:
        raise name.error("a table needs a list of columns, or AS and a query")
    return CreateTable(name, definition, external, if_not_exists, query, like, temporary)


def pop_bucketing_version(properties: dict[str, str], default: int) -> int:
    if (version := properties.pop("bucketing_version", str(default))) not in ("1", "2"):
        raise QueryError(f"bucketing_version is 1 or 2, not {version!r}")
    return int(version)


def _read_layout(cursor: Cursor) -> Definition:
    seen: set[str] = set()
    columns = read_columns(cursor, seen) if cursor.sees("(") else []
    properties = {"comment": cursor.string().text} if cursor.accept("COMMENT") else {}
    partitions = []
    if cursor.accept("PARTITIONED BY"):
        partitions = read_columns(cursor, seen)
    definition = Definition(
        pa.schema(columns + partitions),
        properties=properties,
        partition_by=tuple(column.name for column in partitions),
    )
    if cursor.accept("CLUSTERED BY"):
        definition = read_buckets(cursor).applied(definition)
    if cursor.accept("SKEWED BY"):
        definition = read_skew(cursor).applied(definition)
    return definition


def read_columns(cursor: Cursor, seen: set[str]) -> list[pa.Field]:
    """`seen` holds the names that are taken, in lower case, and gains these."""
    found = cursor.several(lambda: _read_constraint(cursor) or read_column(cursor, seen))
    return [column for column in found if isinstance(column, pa.Field)]


def _read_constraint(cursor: Cursor) -> bool:
    """Pass a key, if one comes next. As in Hive, it must say that it is never enforced."""
    if cursor.accept("CONSTRAINT"):
        cursor.name()
    elif not (cursor.sees("PRIMARY KEY") or cursor.sees("FOREIGN KEY")):
        return False
    is_foreign = cursor.accept("FOREIGN KEY")
    if not is_foreign:
        cursor.expect("PRIMARY KEY")
    cursor.several(cursor.name)
    if is_foreign:
        cursor.expect("REFERENCES")
        cursor.table_name()
        cursor.several(cursor.name)
    if not cursor.accept("DISABLE"):
        raise cursor.error("a key is never enforced; follow it with DISABLE NOVALIDATE")
    cursor.accept("NOVALIDATE")
    if not cursor.accept("RELY"):
        cursor.accept("NORELY")
    return True


def read_column(cursor: Cursor, seen: set[str]) -> pa.Field:
    name = cursor.name()
    if name.text.lower() in seen:
        raise name.error(f"there are two columns named {name.text!r}")
    seen.add(name.text.lower())
    written = cursor.type_text()
    try:
        column = parse_field(name.text, written.text)
    except SchemaError as error:
        raise written.error(f"the type of {name.text!r}: {error}") from None
    if not cursor.accept("COMMENT"):
        return column
    return column.with_metadata({**(column.metadata or {}), COMMENT_KEY: cursor.string().text})


def data_column(name: Name, definition: Definition) -> str:
    """The table's spelling of a column that its files hold."""
    known = definition.data_schema.names
    for column in known:
        if column.lower() == name.text.lower():
            return str(column)
    raise name.error(
        f"the table's files have no column {name.text!r}; {suggestion(name.text, known)}"
    )


def read_buckets(cursor: Cursor) -> Buckets:
    def sort_key() -> tuple[Name, bool]:
        return cursor.name(), not cursor.accept("ASC") and cursor.accept("DESC")

    key = cursor.several(cursor.name)
    order = cursor.several(sort_key) if cursor.accept("SORTED BY") else []
    cursor.expect("INTO")
    place = cursor.here()
    if (buckets := cursor.integer()) < 1:
        raise place.error("a table needs at least one bucket")
    cursor.expect("BUCKETS")
    return Buckets(tuple(key), tuple(order), buckets)


def read_skew(cursor: Cursor) -> Skew:
    def value() -> tuple[str, ...]:
        place = cursor.here()
        parts = cursor.several(cursor.constant) if cursor.sees("(") else [cursor.constant()]
        if len(parts) != len(key):
            raise place.error(f"each skewed value needs {len(key)} parts, one for each column")
        return tuple(parts)

    key = cursor.several(cursor.name)
    cursor.expect("ON")
    values = cursor.several(value)
    cursor.accept("STORED AS DIRECTORIES")  # It only lets Hive skip files, as zone maps do here.
    return Skew(tuple(key), tuple(values))


def create_table_statement(
    name: str, definition: Definition, location: str | None = None, zoned: bool = False
) -> str:
    """The statement that declares the table to Hive. With a location, the table is external.

    Hive has no words for the order of a table without buckets, so that is left out. With `zoned`,
    instants have the type that only Hive 3 and later know.
    """
    location = definition.location if location is None else location
    columns = ",\n".join(f"  {_spell_column(column, zoned)}" for column in definition.data_schema)
    external = "" if location is None else "EXTERNAL "
    qualified = ".".join(map(quote_name, name.split(".")))
    lines = [f"CREATE {external}TABLE {qualified} (\n{columns}\n)"]
    if definition.partition_by:
        partitions = (_spell_column(definition.schema.field(n)) for n in definition.partition_by)
        lines.append(f"PARTITIONED BY ({', '.join(partitions)})")
    if definition.bucket_by:
        lines.append(_spell_buckets(definition))
    if definition.skewed_by:
        lines.append(_spell_skew(definition))
    storage, properties = spell_storage(definition.format, definition.properties)
    lines += storage
    if location is not None:
        lines.append(f"LOCATION {quote_string(redact(location))}")
    if definition.bucket_by:
        properties["bucketing_version"] = str(definition.bucketing_version)
    if properties:
        lines.append(f"TBLPROPERTIES {spell_properties(properties)}")
    return "\n".join(lines)


def comment_of(column: pa.Field) -> str:
    return str((column.metadata or {}).get(COMMENT_KEY, b"").decode(errors="replace"))


def _spell_column(column: pa.Field, zoned: bool = False) -> str:
    kind = type_name(column, zoned=zoned, quoted=True)
    comment = f" COMMENT {quote_string(text)}" if (text := comment_of(column)) else ""
    return f"{quote_name(column.name)} {kind}{comment}"


def _spell_names(names: Sequence[str]) -> str:
    return f"({', '.join(map(quote_name, names))})"


def _spell_buckets(definition: Definition) -> str:
    order = [f"{quote_name(name)} {'DESC' if down else 'ASC'}" for name, down in definition.sort_by]
    sorting = f" SORTED BY ({', '.join(order)})" if order else ""
    key = _spell_names(definition.bucket_by)
    return f"CLUSTERED BY {key}{sorting} INTO {definition.buckets} BUCKETS"


def _spell_skew(definition: Definition) -> str:
    values = [", ".join(map(quote_string, value)) for value in definition.skewed_values]
    if len(definition.skewed_by) > 1:
        values = [f"({value})" for value in values]
    return f"SKEWED BY {_spell_names(definition.skewed_by)} ON ({', '.join(values)})"
