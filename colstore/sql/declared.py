"""What a `schema=` argument declares."""

import re
from typing import Any

import pyarrow as pa

from colstore.errors import SchemaError
from colstore.types.hive import parse_schema
from colstore.types.storage import check_schema

_CREATE_TABLE = re.compile(r"(\s|--.*\n)*create\s+(\w+\s+){0,2}table\b", re.IGNORECASE)


def declared(schema: pa.Schema | str | None) -> dict[str, Any]:
    """The options of `open_dataset` for a schema, a list of columns or a CREATE TABLE statement."""
    if schema is None:
        return {}
    if isinstance(schema, str):
        if not _CREATE_TABLE.match(schema):
            return {"schema": parse_schema(schema)}
        from colstore.sql.ddl import parse_create_table

        return {"definition": parse_create_table(schema)}
    if not isinstance(schema, pa.Schema):
        raise SchemaError(f"schema= takes a pyarrow schema or text, not a {type(schema).__name__}")
    check_schema(schema)
    return {"schema": schema}
