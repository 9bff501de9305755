"""A scan's schema as text, as JSON and as DDL."""

from collections.abc import Iterator
from typing import Any

from colstore.advise.naming import table_name
from colstore.formats.registry import get_format
from colstore.io import files, locate
from colstore.render import terminal
from colstore.table.metadata.definition import Definition
from colstore.table.read.scan import Scan
from colstore.types.hive import type_name


def as_dict(scan: Scan) -> dict[str, Any]:
    columns = [
        {
            "name": field.name,
            "type": type_name(field),
            "arrow_type": str(field.type),
            "nullable": field.nullable,
        }
        for field in scan.schema
    ]
    return scan.definition.as_dict() | {"columns": columns}


def lines(scan: Scan) -> Iterator[str]:
    """A table of the columns. Where that would cut a name or a type, a paragraph for each."""
    described = as_dict(scan)
    rows = [(each["name"], each["type"], each["arrow_type"]) for each in described["columns"]]
    headings = [terminal.Heading(title) for title in ("column", "type", "in Arrow")]
    table = terminal.table(headings, rows)
    if terminal.width(table[1]) <= terminal.page_width():
        yield from table
    else:
        for name, kind, _ in rows:
            yield from terminal.paragraph(f"{name}  {kind}", indent="    ")
    definition = scan.definition
    if definition.partition_by:
        yield from terminal.paragraph(", ".join(definition.partition_by), "partitioned by ")
    if definition.bucket_by:
        buckets = f"{', '.join(definition.bucket_by)} into {definition.buckets} buckets"
        yield from terminal.paragraph(buckets, "clustered by ")


def ddl(scan: Scan, source: object, name: str | None) -> str:
    """CREATE TABLE for the scan's columns. That of a table's folder is external."""
    from colstore.sql.ddl import create_table_statement

    definition, location = scan.definition, None
    is_known_to_hive = definition.format is None or get_format(definition.format).hive
    if scan.schema.names != definition.schema.names or not is_known_to_hive:
        # Some of a table's columns, or a format that Hive lacks, call for a new table.
        definition = Definition(scan.schema)
    elif isinstance(source, str) and files.kind_of(folder := locate(source)) == "folder":
        location = folder.path if folder.is_local else str(folder)
    name = name or table_name(scan.dataset.name)
    return create_table_statement(name, definition, location) + ";"
