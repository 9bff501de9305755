"""The answers to DESCRIBE and SHOW."""

import fnmatch
from collections.abc import Iterable, Iterator
from typing import assert_never

import pyarrow as pa

from colstore.sql.catalog import Catalog
from colstore.sql.ddl import comment_of, create_table_statement
from colstore.sql.parse import commands
from colstore.sql.parse.syntax import Name
from colstore.sql.partition_list import PartitionList
from colstore.sql.partitions import find_column
from colstore.sql.result import Result, lines_result
from colstore.sql.storage_clauses import spell_properties
from colstore.table.metadata.definition import Definition
from colstore.types.hive import quote_name, type_name


def answer(question: commands.Question, catalog: Catalog) -> Result:
    match question:
        case commands.ShowNames():
            return _names(question, catalog)
        case commands.DescribeDatabase(name):
            with name.blamed():
                folder, properties = catalog.warehouse.describe(name.text)
            comment, parameters = properties.pop("comment", ""), spell_properties(properties)
            return _texts(
                db_name=[name.text.lower()],
                comment=[comment],
                location=[str(folder)],
                parameters=[parameters if properties else ""],
            )
        case commands.ShowPartitions(name, spec):
            partitions = PartitionList(catalog, name)
            partitions.check_is_partitioned()
            return _texts(partition=partitions.matching(spec))
    with question.table.blamed():
        definition = catalog.definition_of(question.table.text)
    match question:
        case commands.Describe(name, spec, column, detailed):
            facts = catalog.facts(name.text)
            if spec:
                partitions = PartitionList(catalog, name)
                facts["Location"] = str(partitions.location_of(partitions.existing(spec)[0]))
            return Result(_describe(definition, column, facts if detailed else None))
        case commands.ShowColumns():
            return _texts(field=definition.schema.names)
        case commands.ShowProperties(_, key):
            shown = {k: v for k, v in sorted(definition.properties.items()) if key in (None, k)}
            return _texts(prpt_name=shown, prpt_value=shown.values())
        case commands.ShowCreateTable(name):
            return lines_result("createtab_stmt", _create_statement(name, definition, catalog))
    assert_never(question)


def _texts(**columns: Iterable[str]) -> Result:
    return Result(pa.table({name: pa.array(list(c), pa.string()) for name, c in columns.items()}))


def _names(show: commands.ShowNames, catalog: Catalog) -> Result:
    """As in Hive, `*` is any text and `|` separates alternatives."""

    def matching(names: Iterable[str]) -> list[str]:
        wanted = [each.strip() for each in show.pattern.lower().split("|")]
        return [name for name in names if any(fnmatch.fnmatchcase(name, each) for each in wanted)]

    if show.kind == "DATABASES":
        return _texts(database_name=matching(catalog.warehouse.databases()))
    database = show.database.text if show.database else catalog.database
    names = matching(catalog.names(database))
    return _texts(
        tab_name=[n for n in names if show.kind == "TABLES" or catalog.view(f"{database}.{n}")]
    )


def _create_statement(name: Name, definition: Definition, catalog: Catalog) -> str:
    if view := catalog.view(name.text):
        columns = ", ".join(map(quote_name, view.schema.names))
        return f"CREATE VIEW {name.text} ({columns}) AS {view.text}"
    with name.blamed():
        table = catalog.stored(name.text)
    location = str(table.location) if table.is_external else None
    return create_table_statement(name.text, definition, location)


def _describe(
    definition: Definition, column: Name | None, details: dict[str, str] | None
) -> pa.Table:
    """A row for each column, and then, if there are `details`, one for each other fact."""
    fields = list(definition.schema)
    if column is not None:
        fields = [definition.schema.field(find_column(column, definition.schema.names, "column"))]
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
