"""The table note: the part of a definition that each ORC or Parquet file carries in its footer.

It holds only what files and folders cannot show: the types of the partition columns, the buckets,
the sort order and the properties. The list of columns is always the files' own.
"""

import json
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from colstore.formats.protocols import Compat
from colstore.table.metadata.definition import (
    VERSION,
    Definition,
    from_document,
    parsing,
    to_document,
)

_DIGEST_DIGITS = 12
_DEFAULTS = to_document(Definition(pa.schema([])))


class TableNote(NamedTuple):
    definition: Definition
    """Its schema has only the bucket and partition columns."""
    digest: str
    """The same for files that have the same note and the same schema."""
    is_legacy: bool
    column_names: tuple[str, ...] = ()
    """What the rows called the columns, in a file that calls them `_col0`, `_col1` and so on."""


def encode(
    table: Definition, file_schema: pa.Schema, compat: Compat, hides_names: bool = False
) -> tuple[bytes, str]:
    """The note for files of that schema, and its digest."""
    import hashlib  # It loads OpenSSL, which no read needs.

    keys = pa.schema(map(table.schema.field, (*table.bucket_by, *table.partition_by)))
    layout = replace(table, schema=keys, format=None, location=None, is_declared=False)
    document = {key: value for key, value in to_document(layout).items() if value != _DEFAULTS[key]}
    document.pop("columns", None)
    document |= {"version": VERSION, "compat": compat}
    if hides_names:
        document["column_names"] = file_schema.names
    hashed = hashlib.sha256(_compact(document))
    hashed.update(file_schema.serialize())
    digest = hashed.hexdigest()[:_DIGEST_DIGITS]
    return _compact({**document, "digest": digest}), digest


def decode(note: bytes) -> TableNote:
    with parsing(note, "the table note in its footer") as document:
        definition = from_document(_DEFAULTS | document)
        names = tuple(map(str, document.get("column_names", ())))
        return TableNote(definition, str(document["digest"]), document["compat"] == "legacy", names)


def _compact(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":"), sort_keys=True).encode()
