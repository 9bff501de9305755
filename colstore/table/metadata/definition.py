"""A table's definition, and the JSON that stores it (formats/table.md)."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from colstore.errors import CorruptFileError, UnsupportedError
from colstore.io import Location
from colstore.io.location import redact, without_secrets
from colstore.types.storage import check_schema, decode_schema, encode_schema

DEFINITION_NAME = "_colstore.json"
EXPORT_DEFINITION_NAME = ".colstore.json"
"""Takes its place in text that is exported to a disk, where `cat folder/*` must give only rows."""
EXTERNAL_MARK = "_colstore.external"
"""Marks a warehouse's folder whose files are not the warehouse's to delete. It outlasts DROP."""
PARTITIONS_NAME = "_colstore.partitions"
"""Records the partitions that SQL has dropped while their files stay, or has given a LOCATION."""
VERSION = 2
_MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True)
class Definition:
    """What Hive's metastore knows of a table."""

    schema: pa.Schema
    """With the partition columns last."""
    format: str | None = None
    """None leaves each file's format to be found from its content."""
    properties: Mapping[str, str] = field(default_factory=dict)
    partition_by: tuple[str, ...] = ()
    bucket_by: tuple[str, ...] = ()
    buckets: int | None = None
    bucketing_version: int = 1
    sort_by: tuple[tuple[str, bool], ...] = ()
    """(column, descending) pairs: the order of the rows within each file."""
    skewed_by: tuple[str, ...] = ()
    skewed_values: tuple[tuple[str, ...], ...] = ()
    location: str | None = field(default=None, repr=False)
    """Where an external table's files are."""
    guessed_keys: tuple[str, ...] = ()
    """The partition columns whose types come from the folders' names. A guess is never stored."""
    stored_keys: tuple[str, ...] = ()
    """The partition columns that the files hold too."""
    is_declared: bool | None = False
    """Whether CREATE TABLE gave it. Format version 1 did not record that, and leaves it None."""

    @property
    def data_schema(self) -> pa.Schema:
        """The columns that the files hold."""
        if not self.partition_by:
            return self.schema
        stored = [column for column in self.schema if column.name not in self.partition_by]
        return pa.schema(stored, self.schema.metadata)

    def check_is_in(self, folder: Location) -> None:
        """Refuse to take a folder that only declares an external table for the table."""
        place = redact(self.location or "").rstrip("/")
        if place and place != folder.shown and place.rpartition("://")[2] != folder.path:
            raise UnsupportedError(
                f"{folder}: it only declares an external table; the rows are at {place}"
            )

    def as_dict(self) -> dict[str, Any]:
        """Values that JSON can hold, for a report: without a URI's secrets."""
        return {
            "columns": [{"name": column.name, "type": str(column.type)} for column in self.schema],
            **{name: value for name, value in vars(self).items() if name != "schema"},
            "properties": dict(self.properties),
            "location": self.location and redact(self.location),
        }


def to_document(definition: Definition) -> dict[str, Any]:
    """A guessed partition column is stored with the type null, so that it is guessed again."""
    schema = definition.schema
    for at in map(schema.get_field_index, definition.guessed_keys):
        schema = schema.set(at, pa.field(schema.field(at).name, pa.null()))
    document = replace(definition, schema=schema).as_dict()
    del document["guessed_keys"], document["stored_keys"]
    location = definition.location and without_secrets(definition.location)
    return {**document, "location": location, "arrow_schema": encode_schema(schema).decode()}


def from_document(document: Mapping[str, Any]) -> Definition:
    """Undo `to_document`. Call it inside `parsing`."""
    schema = decode_schema(document["arrow_schema"].encode())
    if schema is None:
        raise ValueError("its arrow_schema cannot be read")
    check_schema(schema)
    definition = Definition(
        schema,
        document["format"] and str(document["format"]),
        {key: str(value) for key, value in document["properties"].items()},
        tuple(document["partition_by"]),
        tuple(document["bucket_by"]),
        document["buckets"] and int(document["buckets"]),
        int(document["bucketing_version"]),
        tuple((name, bool(descending)) for name, descending in document["sort_by"]),
        tuple(document["skewed_by"]),
        tuple(map(tuple, document["skewed_values"])),
        document["location"] and str(document["location"]),
        is_declared=document.get("is_declared", True if document["location"] else None),
    )
    if not {*definition.partition_by, *definition.bucket_by} <= set(schema.names):
        raise ValueError("it names a column that its schema lacks")
    if definition.bucket_by and (definition.buckets or 0) < 1:
        raise ValueError("it has a bucket key but no buckets")
    guessed = (key for key in definition.partition_by if schema.field(key).type == pa.null())
    return replace(definition, guessed_keys=tuple(guessed))


def dump(document: Mapping[str, Any]) -> bytes:
    return json.dumps({"version": VERSION, **document}, indent=1).encode() + b"\n"


@contextmanager
def parsing(data: bytes, location: Location | str) -> Iterator[dict[str, Any]]:
    """The JSON that `dump` made. Any missing or misshapen part of it is a CorruptFileError."""
    try:
        document = json.loads(data)
        if document["version"] > VERSION:
            raise UnsupportedError(
                f"{location}: version {document['version']} is newer than this colstore reads "
                f"({VERSION}); upgrade colstore"
            )
        yield document
    except _MISSHAPEN as error:
        raise CorruptFileError(f"{location}: damaged ({error!r}); restore or remove it") from None
