"""Schema merging: the definition of a table that has none, from all of its files' footers."""

import functools
import operator
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from typing import NamedTuple

import pyarrow as pa

from colstore.errors import SchemaError
from colstore.io.source import REMOTE_REQUESTS, HeldFile
from colstore.table.metadata import databases
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import DataFile, Listing
from colstore.table.read.opener import Digits, Opener
from colstore.table.schema.defaults import noted_defaults, with_defaults
from colstore.table.schema.evolution import ConflictError, is_positional, merge, merge_schemas
from colstore.table.schema.row_notes import geometry_meaning
from colstore.threads import SERIAL, Workers
from colstore.types.schemas import is_same
from colstore.types.storage import children, with_children

# A thread waits some milliseconds for the GIL after each group, so it must be well ahead.
_FILES_AT_ONCE, _GROUPS_AHEAD = 128, 8


class _Shape(NamedTuple):
    """What files with the same columns have in common."""

    schema: pa.Schema
    valueless: frozenset[str] | None
    """None unless the types are guesses; then the columns that would suit any type."""


class _Description(NamedTuple):
    shape: _Shape
    format: str
    properties: Mapping[str, str]
    numbers: Mapping[tuple[str, ...], Digits]


def merge_files(listing: Listing, opener: Opener) -> Definition:
    files = listing.files

    if len(files) == 1:
        with opener.open(files[0]) as opened:
            return Definition(opened.reader.schema, opened.format, opened.properties)
    described = _describe(files, opener)
    distinct: dict[object, tuple[DataFile, _Shape]] = {}
    previous = _Shape(pa.schema([]), frozenset())
    for file, (shape, *_) in zip(files, described, strict=True):
        if shape != previous or not is_same(shape.schema, previous.schema):
            columns = shape.schema.remove_metadata().serialize().to_pybytes()
            key = columns, shape.valueless, geometry_meaning(shape.schema)
            distinct.setdefault(key, (file, shape))
            opener.defaults |= noted_defaults(shape.schema)
        previous = shape
    opener.unlike_files = [file for file, _ in distinct.values()] if len(distinct) > 1 else []
    if listing.folder is not None and len(distinct) > 1:
        placed = ((f.folder, d.shape.schema) for f, d in zip(files, described, strict=True))
        databases.check_columns(listing.folder, placed)
    schema = _merge_shapes({str(f): shape for f, shape in distinct.values()}, described, opener)
    schema = with_defaults(schema, opener.defaults)
    formats = {each.format for each in described}
    format = formats.pop() if len(formats) == 1 else None
    return Definition(schema, format, described[-1].properties)


def _describe(files: list[DataFile], opener: Opener) -> list[_Description]:
    """Read every footer, and keep it for the scan."""

    def describe(file: DataFile, held: HeldFile | None = None) -> _Description:
        opened = opener.take(file, held)
        guesser = None if opened.columnar else opened.guesser
        shape = _Shape(opened.reader.schema, None if guesser is None else guesser.valueless)
        opener.suspend(opened)
        return _Description(
            shape, opened.format, opened.properties, guesser.numbers if guesser else {}
        )

    if files[0].is_remote:
        return Workers(REMOTE_REQUESTS).map(describe, files)
    workers = Workers(opener.settings.inference.threads)
    described: dict[DataFile, _Description] = {}
    # Other threads fetch the small files, and this one parses them, since that holds the GIL.
    groups = [files[at : at + _FILES_AT_ONCE] for at in range(0, len(files), _FILES_AT_ONCE)]
    fetched = (workers if len(groups) > 1 else SERIAL).stream(
        opener.prefetch, groups, _GROUPS_AHEAD
    )
    with closing(fetched):
        for group in fetched:
            described |= {file: describe(file, held) for file, held in group.items()}
    larger = [file for file in files if file not in described]
    described |= zip(larger, workers.map(describe, larger), strict=True)
    return [described[file] for file in files]


def _merge_shapes(
    shapes: Mapping[str, _Shape], files: list[_Description], opener: Opener
) -> pa.Schema:
    """`shapes` go by the name of a file that has each."""
    if len(shapes) == 1:
        return next(iter(shapes.values())).schema
    _check_no_prose(shapes)
    is_guessed = any(shape.valueless is not None for shape in shapes.values())
    numbers = _number_types(files)
    widened = [_with_numbers(shape, numbers) for shape in shapes.values()]
    kinds = _settle_guesses(widened) | _number_columns(files, numbers) if is_guessed else {}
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


def _number_types(files: list[_Description]) -> dict[tuple[str, ...], pa.DataType]:
    """By lower-case path, the type that the digits of all the files' numbers there call for."""
    seen: dict[tuple[str, ...], list[Digits]] = defaultdict(list)
    for file in files:
        for path, digits in file.numbers.items():
            seen[tuple(map(str.lower, path))].append(digits)
    return {
        path: functools.reduce(operator.or_, found).number_type() or pa.string()
        for path, found in seen.items()
        if len(set(map(type, found))) == 1  # Each format has its own rules.
    }


def _number_columns(
    files: list[_Description], kinds: Mapping[tuple[str, ...], pa.DataType]
) -> dict[str, pa.DataType]:
    """Those with only numbers in every file, though a CSV file of only NaN guesses text."""
    others = {
        name.lower()
        for (schema, valueless), _, _, numbers in files
        for name in schema.names
        if name not in (valueless or ()) and (name,) not in numbers
    }
    return {path[0]: kind for path, kind in kinds.items() if not (path[1:] or path[0] in others)}


def _with_numbers(shape: _Shape, kinds: Mapping[tuple[str, ...], pa.DataType]) -> _Shape:
    """The shape with these types wherever it guessed a number."""

    def retyped(field: pa.Field, path: tuple[str, ...]) -> pa.Field:
        kind = field.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            return field.with_type(kinds.get(path, kind))
        if not pa.types.is_nested(kind):
            return field
        is_struct = pa.types.is_struct(kind)
        members = [retyped(m, (*path, m.name.lower() if is_struct else "")) for m in children(kind)]
        return field.with_type(with_children(kind, members))

    if shape.valueless is None:
        return shape
    return shape._replace(schema=pa.schema(retyped(f, (f.name.lower(),)) for f in shape.schema))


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
