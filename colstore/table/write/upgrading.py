"""Moving a format version 1 table's definition from `_colstore.json` into footers."""

import posixpath
from collections.abc import Collection

from colstore.formats.registry import get_format
from colstore.io import Location, files
from colstore.table.metadata import file_names
from colstore.table.metadata.definition import EXTERNAL_MARK, Definition
from colstore.table.write.conventions import describe_file


def can_drop_definition(root: Location, table: Definition, old_files: Collection[str]) -> bool:
    """Whether the old files, which have no table notes, read the same without the definition."""
    if table.skewed_by or files.kind_of(root / EXTERNAL_MARK):
        return False
    if old_files and (table.bucket_by or _goes_by_position(table)):
        return False
    return all(_has_the_tables_types(root / path, table) for path in old_files)


def _goes_by_position(table: Definition) -> bool:
    return get_format(str(table.format)).matches_by_position(table.properties)


def _has_the_tables_types(file: Location, table: Definition) -> bool:
    schema = describe_file(file).schema
    declared = dict(zip(table.schema.names, table.schema.types, strict=True))
    # A column that another writer added is one that the definition has been hiding.
    may_add = not file_names.is_ours(posixpath.basename(file.path))
    known = [field for field in schema if field.name in declared]
    is_related = bool(known) and (may_add or len(known) == len(schema))
    return is_related and all(field.type == declared[field.name] for field in known)
