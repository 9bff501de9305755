"""The rows of DESCRIBE and SHOW TABLES."""

import fnmatch
from collections.abc import Iterable, Iterator

import pyarrow as pa

from colstore.errors import suggestion
from colstore.sql.ddl import comment_of
from colstore.sql.parse.syntax import Name
from colstore.table.metadata.definition import Definition
from colstore.types.hive import type_name


def matching_tables(names: Iterable[str], pattern: str) -> pa.Table:
    """As in Hive, `*` is any text and `|` separates alternatives."""
    wanted = pattern.lower().split("|")
    found = [n for n in names if any(fnmatch.fnmatchcase(n, each.strip()) for each in wanted)]
    return pa.table({"tab_name": pa.array(found, pa.string())})


def describe(
    definition: Definition, column: Name | None, details: dict[str, str] | None
) -> pa.Table:
    """A row for each column, and then, if there are `details`, one for each other fact."""
    fields = list(definition.schema)
    if column is not None:
        fields = [field for field in fields if field.name.lower() == column.text.lower()]
        if not fields:
            advice = suggestion(column.text, definition.schema.names)
            raise column.error(f"unknown column {column.text!r}; {advice}")
    rows = [(field.name, type_name(field), comment_of(field)) for field in fields]
    if details is not None:
        facts = [*details.items(), *_facts(definition)]
        rows += [(f"# {name}", value, "") for name, value in facts if value]
    columns = [pa.array([row[place] for row in rows], pa.string()) for place in range(3)]
    return pa.table(columns, ["col_name", "data_type", "comment"])


def _facts(definition: Definition) -> Iterator[tuple[str, str]]:
    yield "Format", definition.format or ""
    yield "Partitioned by", ", ".join(definition.partition_by)
    if definition.bucket_by:
        yield "Clustered by", ", ".join(definition.bucket_by)
        yield "Buckets", str(definition.buckets)
        yield "Bucketing version", str(definition.bucketing_version)
    yield "Sorted by", ", ".join(name + " DESC" * down for name, down in definition.sort_by)
    yield "Skewed by", ", ".join(definition.skewed_by)
    yield "Skewed values", ", ".join(f"({', '.join(value)})" for value in definition.skewed_values)
    yield from definition.properties.items()
