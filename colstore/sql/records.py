"""What a metastore would hold and a table's definition does not: views, and partitions' places."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from colstore.io import Location, files, locks
from colstore.sql.warehouse import write_document
from colstore.table.metadata.definition import PARTITIONS_NAME, parsing
from colstore.table.metadata.located import read_partition_records
from colstore.types.storage import decode_schema, encode_schema

VIEW_NAME = "_colstore.view"
BELOW_TABLE = "./"
"""Starts a partition's place that is relative to its table's, whose store and keys it shares."""
_PARTITIONS_LOCK = "_colstore.altering"


@dataclass(frozen=True)
class StoredView:
    text: str
    database: str
    """Where the query's unqualified names are looked for."""
    schema: pa.Schema
    query_columns: tuple[str, ...]
    """The query's own name for each column."""
    properties: Mapping[str, str]


def read_view(folder: Location) -> StoredView | None:
    if (data := files.read_bytes(folder / VIEW_NAME)) is None:
        return None
    with parsing(data, folder / VIEW_NAME) as document:
        schema = decode_schema(document["arrow_schema"].encode())
        names = tuple(map(str, document["query_columns"]))
        if schema is None or len(schema) != len(names):
            raise ValueError("its arrow_schema cannot be read")
        text, database = str(document["query"]), str(document["database"])
        return StoredView(text, database, schema, names, dict(document["properties"]))


def write_view(folder: Location, view: StoredView) -> None:
    document = {
        "query": view.text,
        "database": view.database,
        "query_columns": view.query_columns,
        "properties": dict(view.properties),
        "arrow_schema": encode_schema(view.schema).decode(),
    }
    write_document(folder / VIEW_NAME, document)


@contextmanager
def changing_partition_records(folder: Location) -> Iterator[dict[str, str | None]]:
    """The records, which are stored again on leaving. No other session changes them meanwhile."""
    with locks.exclusive(folder / _PARTITIONS_LOCK):
        before = read_partition_records(folder)
        yield (records := dict(before))
        if not records:
            files.remove_file(folder / PARTITIONS_NAME)
        elif records != before:
            write_document(folder / PARTITIONS_NAME, {"partitions": records})
