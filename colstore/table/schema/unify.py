"""The definition of a table that has none, from all of its files."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from colstore.errors import SchemaError
from colstore.io import Location
from colstore.io.source import REMOTE_REQUESTS
from colstore.table.metadata import databases
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import DataFile, Listing
from colstore.table.read.opener import Opener
from colstore.table.schema.evolution import ConflictError, is_positional, merge, merge_schemas
from colstore.table.schema.row_notes import geometry_meaning
from colstore.threads import Workers


class _Shape(NamedTuple):
    """What files with the same columns have in common."""

    schema: pa.Schema
    valueless: frozenset[str] | None
    """None unless the types are guesses; then the columns that would suit any type."""


def merge_files(listing: Listing, opener: Opener) -> Definition:
    files = listing.files

    def describe(file: DataFile) -> tuple[Definition, _Shape]:
        with opener.open(file) as opened:
            schema, guesser = opened.reader.schema, opened.guesser
            shape = _Shape(schema, None if guesser is None else guesser.valueless)
            return Definition(schema, opened.format, opened.properties), shape

    if len(files) == 1:
        return describe(files[0])[0]
    is_remote = isinstance(files[0].location, Location) and not files[0].location.is_local
    described = Workers(REMOTE_REQUESTS if is_remote else 1).stream(describe, files)
    distinct: dict[object, tuple[str, _Shape]] = {}
    formats, previous = set(), _Shape(pa.schema([]), frozenset())
    placed = []
    for file, (found, shape) in zip(files, described, strict=True):
        formats.add(found.format)
        is_same = shape == previous and shape.schema.equals(previous.schema, check_metadata=True)
        if not is_same:
            columns = shape.schema.remove_metadata().serialize().to_pybytes()
            key = columns, shape.valueless, geometry_meaning(shape.schema)
            distinct.setdefault(key, (str(file), shape))
        previous = shape
        placed.append((file.folder, shape.schema))
    if listing.folder is not None and len(distinct) > 1:
        databases.check_columns(listing.folder, placed)
    schema = _merge_shapes(dict(distinct.values()), opener)
    return Definition(schema, formats.pop() if len(formats) == 1 else None, found.properties)


def _merge_shapes(shapes: Mapping[str, _Shape], opener: Opener) -> pa.Schema:
    """`shapes` go by the name of a file that has each."""
    if len(shapes) == 1:
        return next(iter(shapes.values())).schema
    _check_no_prose(shapes)
    is_guessed = any(shape.valueless is not None for shape in shapes.values())
    kinds = _settle_guesses(list(shapes.values())) if is_guessed else {}
    schemas = [
        (name, schema if valueless is None else _retyped(schema, kinds))
        for name, (schema, valueless) in shapes.items()
    ]
    merged = opener.settings.timestamps.apply(merge_schemas(schemas))
    if is_guessed:
        opener.settle(merged)
    return merged


def _settle_guesses(shapes: list[_Shape]) -> dict[str, pa.DataType]:
    """By lower-case name, the type that a column would have if its files were one."""
    seen: dict[str, set[pa.DataType]] = defaultdict(set)
    for schema, valueless in shapes:
        for field in schema:
            if field.name not in (valueless or ()) and field.type != pa.null():
                seen[field.name.lower()].add(field.type)
    return {name: _common_guess(kinds) for name, kinds in seen.items()}


def _common_guess(kinds: set[pa.DataType]) -> pa.DataType:
    if any(map(pa.types.is_timestamp, kinds)):
        kinds = kinds - {pa.date32()}
    common = pa.schema([("", pa.null())])
    try:
        for kind in kinds:
            common = merge(common, pa.schema([("", kind)]), inexact=True)
    except ConflictError:
        return pa.string()
    return common.types[0]


def _retyped(schema: pa.Schema, kinds: Mapping[str, pa.DataType]) -> pa.Schema:
    fields = [field.with_type(kinds.get(field.name.lower(), field.type)) for field in schema]
    return pa.schema(fields, schema.metadata)


def _check_no_prose(shapes: Mapping[str, _Shape]) -> None:
    """Any text reads as one unnamed column, which would fill a table's first with its lines."""
    if any(len(schema) > 1 and not is_positional(schema) for schema, _ in shapes.values()):
        for name, (schema, _) in shapes.items():
            if schema.names == ["_col0"] and schema.types == [pa.string()]:
                raise SchemaError(
                    f"{name}: its lines have no fields, unlike the other files' rows; "
                    "move it away, name the others with a glob, or pass schema="
                )
