"""Partition and bucket pruning: what each file's path says, and so which files to open."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Mask
from colstore.arrow.rows import take_rows
from colstore.arrow.vectors import array_of, mask_of
from colstore.errors import SchemaError, located
from colstore.expr import ranges
from colstore.expr.tree import Expr
from colstore.expr.walk import columns_of, conjoin, conjuncts, is_deterministic
from colstore.expr.zones import ColumnPath, Zones
from colstore.io import Location, ScanStats
from colstore.table.metadata import buckets
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import DataFile, Listing
from colstore.table.metadata.partitions import infer_type, parse_folder, parse_values
from colstore.table.schema.adapter import exact_zones
from colstore.table.schema.names import Names
from colstore.table.schema.row_notes import with_text_keys
from colstore.threads import SERIAL


class PartitionKeys(NamedTuple):
    schema: pa.Schema
    guessed: frozenset[str]
    """Those whose types nothing declares."""

    def removed_from(self, schema: pa.Schema) -> pa.Schema:
        if not len(self.schema):
            return schema
        names = Names(self.schema)
        kept = [field for field in schema if names.match(field.name, schema) is None]
        return pa.schema(kept, schema.metadata)

    def added_to(self, files: Definition) -> Definition:
        """The files' columns, then these. One that the files hold too has their type."""
        if not len(self.schema):
            return files
        names = Names(files.schema)
        fields, guessed, stored = [], [], []
        for key in self.schema:
            index = names.match(key.name, self.schema)
            if index is not None and files.schema.field(index).type != pa.null():
                key = files.schema.field(index).with_nullable(True)
                stored.append(key.name)
            elif key.name in self.guessed:
                guessed.append(key.name)
            fields.append(key)
        others = self.removed_from(files.schema)
        texts = [key.name for key in fields if key.name in guessed and key.type == pa.string()]
        return replace(
            files,
            schema=with_text_keys(pa.schema([*others, *fields], others.metadata), texts),
            partition_by=tuple(key.name for key in fields),
            guessed_keys=tuple(guessed),
            stored_keys=tuple(stored),
        )


_NO_KEYS = PartitionKeys(pa.schema([]), frozenset())
_NO_VALUES = pa.Table.from_arrays([], [])


def _folders(listing: Listing) -> dict[str, dict[str, str | None]]:
    """What each folder's path spells, by lower-case name."""
    return {
        folder: {name.lower(): text for name, text in parse_folder(folder).items()}
        for folder in dict.fromkeys(file.folder for file in listing.files)
    }


def partition_keys(
    listing: Listing, definition: Definition | None, declared: pa.Schema | None
) -> PartitionKeys:
    """The partition columns: the definition's, and any others that folders name."""
    known = {name.lower(): name for name in definition.partition_by} if definition else {}
    for folder in {file.folder: None for file in listing.files if file.folder}:
        for name in parse_folder(folder):
            known.setdefault(name.lower(), name)
    if not known:
        return _NO_KEYS
    sources = [s for s in (declared, definition.schema if definition else None) if s is not None]
    guessed = set()

    def field_for(key: str, name: str) -> pa.Field:
        for schema in sources:
            index = Names(schema).index(name)
            if index is not None and not pa.types.is_null(schema.field(index).type):
                return schema.field(index)
        guessed.add(name)
        return pa.field(name, infer_type([texts.get(key) for texts in _folders(listing).values()]))

    fields = [field_for(key, name) for key, name in known.items()]
    return PartitionKeys(pa.schema(fields), frozenset(guessed))


def _uri_of(file: DataFile) -> str:
    """As Hadoop spells it."""
    at = file.location
    name = f"file:{at.path}" if isinstance(at, Location) and at.is_local else str(file)
    return name.encode(errors="replace").decode()


class FileIndex:
    def __init__(self, listing: Listing, table: Definition, stored: Definition | None) -> None:
        """`stored` is the definition that the files were written to, if there is one."""
        self._definition = table
        self.name_keys: tuple[str, ...] = ()
        """The column that has each file's name, if there is one."""
        folders = _folders(listing) if table.partition_by else {}
        self._number = {folder: number for number, folder in enumerate(folders)}
        self._spelled = list(folders.values())
        keys = [table.schema.field(name) for name in table.partition_by]
        with located(listing.name):
            columns = [self._parse(key) for key in keys]
        self.values = pa.Table.from_arrays(columns, table.partition_by) if keys else _NO_VALUES
        """One row for each partition."""
        self.folder_keys = frozenset(
            key.name
            for key in keys
            if key.name not in table.stored_keys
            and all(key.name.lower() in texts for texts in self._spelled)
        )
        """The partition columns that only folders give. A file may hold any other itself."""
        is_complete = all(len(texts) == len(keys) for texts in self._spelled)
        if stored is not None and stored.partition_by and not is_complete:
            stray = next(f for f in listing.files if len(folders[f.folder]) < len(keys))
            raise SchemaError(
                f"{stray}: the table is partitioned by {', '.join(table.partition_by)}, "
                "but this file is not in a partition's folder; move or remove it"
            )
        self.is_bucketed = stored is not None and buckets.is_bucketed(listing, table, stored)

    def _parse(self, key: pa.Field) -> pa.Array:
        texts = [spelled.get(key.name.lower()) for spelled in self._spelled]
        try:
            return parse_values(key, texts)
        except SchemaError:
            if key.name not in self._definition.stored_keys:
                raise
        # Only a file that lacks the column needs its folder's value, and will fail to convert it.
        return parse_values(key.with_type(pa.string()), texts)

    def with_file_names(self, column: str) -> Self:
        named = copy.copy(self)
        named.name_keys = (column,)
        return named

    def partitions_of(self, files: Sequence[DataFile]) -> pa.Table:
        """A row for each file, with the values that its path gives."""
        values = self._folder_values(files)
        if not self.name_keys:
            return values
        names = pa.array(map(_uri_of, files), pa.string())
        return pa.table([*values.columns, names], [*values.column_names, *self.name_keys])

    def _folder_values(self, files: Sequence[DataFile]) -> pa.Table:
        if not self._number:
            return self.values
        numbers = np.array([self._number[file.folder] for file in files], np.int32)
        return take_rows(self.values, array_of(numbers), SERIAL)

    def bucket_of(self, file: DataFile) -> int | None:
        return buckets.bucket_of_file(file.name) if self.is_bucketed else None

    def prune(
        self, files: list[DataFile], filter: Expr | None, stats: ScanStats
    ) -> tuple[list[DataFile], Expr | None]:
        """The files that may hold a matching row, and the part of the filter still to apply."""
        if filter is not None and self._number and self.folder_keys:
            keep, filter = self._prune_partitions(filter)
            stats.add(partitions_skipped=len(keep) - int(np.count_nonzero(keep)))
            files = [file for file in files if keep[self._number[file.folder]]]
        if filter is not None and self.is_bucketed:
            wanted = buckets.wanted_buckets(filter, self._definition)
            if wanted is not None:
                stats.add(buckets_skipped=(self._definition.buckets or 0) - len(wanted))
                files = [file for file in files if self.bucket_of(file) in wanted]
        return files, filter

    def _prune_partitions(self, filter: Expr) -> tuple[Mask, Expr | None]:
        from colstore.expr.evaluate import matches
        from colstore.expr.pruning import surviving_rows

        keys, count = self.folder_keys, self.values.num_rows
        settled: list[Expr] = []
        remaining: list[Expr] = []
        for part in conjuncts(filter):
            is_settled = columns_of(part) <= keys and is_deterministic(part)
            (settled if is_settled else remaining).append(part)
        keep = np.ones(count, np.bool_)
        if (condition := conjoin(settled)) is not None:
            keep = mask_of(matches(condition, self.values))
        rest = conjoin(remaining)
        if rest is not None and (used := columns_of(rest) & keys):
            edges = np.arange(count + 1, dtype=np.int64)
            zones: dict[ColumnPath, Zones] = {
                (name,): exact_zones(self.values[name].chunk(0), edges) for name in used
            }
            keep = keep & ranges.to_mask(surviving_rows(rest, zones, count, ScanStats()), count)
        return keep, rest
