"""A write's options: as the user gives them (WriteSpec), and resolved (FileWriteOptions)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias, TypedDict, cast, get_args

import pyarrow as pa

from colstore.codecs import Compression, parse_compression
from colstore.errors import SchemaError, UnsupportedError, suggestion
from colstore.formats.protocols import (
    WIDE_INTEGERS_KEY,
    Compat,
    Format,
    FormatName,
    Storage,
    WriteOptions,
)
from colstore.formats.registry import DEFAULT_FORMAT, all_formats, get_format
from colstore.io.location import redact
from colstore.options import integer, parsed, size
from colstore.render.notebook import html_facts
from colstore.table.metadata import buckets, file_names, partitions
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.properties import (
    BUCKETING_VERSION,
    check_properties,
    used_by,
)
from colstore.table.schema.names import as_list, find_column, resolve_path
from colstore.table.schema.row_notes import for_present_columns
from colstore.table.schema.sort_keys import parse_sort_keys
from colstore.types.schemas import columns_where
from colstore.types.storage import check_can_be_noted, check_schema, has_dictionary, without_order

Mode: TypeAlias = Literal["append", "overwrite", "overwrite_partitions"]
CodecName: TypeAlias = (
    Literal["none", "snappy", "zlib", "gzip", "lz4", "zstd", "brotli", "bzip2", "lzo"] | str
)
"""It may have a level, as in "zstd:9", or be a plug-in's."""
DEFAULT_TARGET_SIZE = 1 << 30
_LARGEST_COUNTED_BLOCK = 1 << 30
_CHOICES = {"mode": get_args(Mode), "compat": get_args(Compat)}


class KeptBuckets(NamedTuple):
    """Buckets that a rewrite keeps by their files' numbers, with no need of their hash."""

    hive_count: int | None
    """None for Spark's, which need no file where they have no rows."""

    def number_of(self, name: str) -> int | None:
        named = buckets.bucket_of_file if self.hive_count else file_names.spark_bucket
        return named(name)


class WriteArguments(TypedDict, total=False):
    """The keyword arguments that `write_table`, `Writer` and `convert` share."""

    format: FormatName | None
    compression: CodecName | None
    compat: Compat | None
    sort_by: str | Sequence[Any] | None
    bloom_filters: str | Sequence[str] | None
    row_group_size: int | None
    partition_by: str | Sequence[str] | None
    bucket_by: str | Sequence[str] | None
    buckets: int | None
    properties: Mapping[str, object] | None
    mode: Mode | None
    target_size: int | str | None
    time_zone: str | None
    verify: bool


@dataclass(frozen=True)
class WriteSpec:
    """The options of `write_table`, as the user gave them. None leaves a choice to the target."""

    format: str | None = None
    compression: str | Compression | None = None
    compat: str | None = None
    sort_by: str | Sequence[Any] | None = None
    bloom_filters: str | Sequence[str] | None = None
    row_group_size: int | None = None
    partition_by: str | Sequence[str] | None = None
    bucket_by: str | Sequence[str] | None = None
    buckets: int | None = None
    properties: Mapping[str, object] | None = None
    mode: str | None = None
    target_size: int | str | None = None
    time_zone: str | None = None
    verify: bool = False
    """Read each file back and compare it with its rows before publishing it."""
    as_folder: bool = False
    definition: Definition | None = None
    """The table that a statement declared; it takes the place of the layout options."""
    static_partition: Mapping[str, pa.Scalar] = field(default_factory=dict)
    """A partition that `overwrite_partitions` clears even if no rows go there."""
    files_read: Mapping[str, tuple[int, int | None]] | None = None
    """Where the rows come from the target itself: `Dataset.files_in` it."""
    stored_like: Storage | None = None
    """How the files that are there are stored."""
    guessed_keys: tuple[str, ...] = ()
    """The source's partition columns whose types are guesses."""
    wall_clock_columns: frozenset[str] = frozenset()
    """Those that name the zone in which they were read, and are to be stored with none."""
    row_zones: Mapping[str, str] = field(default_factory=dict)
    """A statement's columns that show instants as wall clocks, and the zone of each."""
    row_annotations: Mapping[str, bytes] = field(default_factory=dict)
    """Those of the columns that a statement selects unchanged."""
    takes_first_pass: bool = False
    """Whether the source itself has only wall clocks, so that a repeated hour is no error."""
    is_guessed: bool = False
    """Whether to leave no definition: the columns are a guess, or are declared elsewhere."""
    is_export: bool = False
    """Whether the folder is INSERT OVERWRITE DIRECTORY's, whose files are meant to be joined."""
    has_empty_value: bool = False
    """Whether the source has a partition such as `k=`."""
    is_by_folder: bool = False
    """Whether the rows are the target's own, and each stays in the folder that it is in."""
    is_partial: bool = False
    """Whether the rewrite leaves some of a folder's files as they are."""
    kept_buckets: KeptBuckets | None = None
    nanosecond_columns: frozenset[str] = frozenset()
    """Those that an earlier try of this write found to have nanoseconds."""

    @classmethod
    def of(cls, path: object, arguments: WriteArguments) -> Self:
        known = WriteArguments.__annotations__
        for name in arguments.keys() - known.keys():
            raise TypeError(f"unexpected keyword argument {name!r}; {suggestion(name, known)}")
        as_folder = isinstance(path, str) and redact(path).endswith("/")
        return cls(**arguments, as_folder=as_folder)

    @classmethod
    def for_table(cls, definition: Definition, mode: str, **options: Any) -> Self:
        """A write into a declared table. Any `properties` join the table's for this write."""
        return cls(definition.format, mode=mode, as_folder=True, definition=definition, **options)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in (None, *choices):
                advice = suggestion(str(given), choices)
                raise UnsupportedError(f"unknown {name} {given!r}; {advice}")

    def with_defaults(self, table: Definition) -> Self:
        """These options, with the table's own wherever they are silent."""
        version = {BUCKETING_VERSION: table.bucketing_version} if table.bucket_by else {}
        properties = used_by(table.format, table.properties) if table.format else {}
        return replace(
            self,
            format=self.format or table.format,
            partition_by=table.partition_by if self.partition_by is None else self.partition_by,
            bucket_by=table.bucket_by if self.bucket_by is None else self.bucket_by,
            buckets=self.buckets or table.buckets,
            sort_by=table.sort_by if self.sort_by is None else self.sort_by,
            properties={**properties, **version, **(self.properties or {})},
        )

    def with_buckets_of(self, table: Definition) -> Self:
        properties = {BUCKETING_VERSION: table.bucketing_version, **(self.properties or {})}
        return replace(
            self, bucket_by=table.bucket_by, buckets=table.buckets, properties=properties
        )

    @property
    def keeps_rows(self) -> bool:
        """Whether the new rows join those that are there."""
        return self.mode in ("append", "overwrite_partitions")

    @property
    def target_bytes(self) -> int:
        if self.target_size is None:
            return DEFAULT_TARGET_SIZE
        return parsed("target_size", self.target_size, size(1, kilo=1000))


@dataclass(frozen=True)
class WriteResult:
    """What a write stored."""

    format: str
    compression: str
    rows: int
    files: int
    stored_bytes: int
    time_zone: str | None = None
    """Whose wall clocks instants became, if the files could not hold them."""

    def _repr_html_(self) -> str:
        return html_facts("Written", vars(self))


@dataclass(frozen=True, kw_only=True)
class FileWriteOptions(WriteOptions):
    """How each file of a write is encoded. The format's writer gets this same object."""

    format: str
    schema: pa.Schema
    verify: bool
    hides_names: bool = False
    """Whether the file is to call its columns `_col0`, `_col1` and so on."""
    takes_first_pass: bool = False
    held_copy_bytes: int = 64 << 20
    """The rows that a file is verified against stay in memory up to this, and then go to disk."""

    def as_stored(self) -> Self:
        """The options, with each column under the name that it has in the file."""
        if not self.hides_names:
            return self
        stored = {name.lower(): f"_col{at}" for at, name in enumerate(self.schema.names)}

        def renamed(path: str) -> str:
            column, dot, rest = path.strip().partition(".")
            return stored.get(path.lower()) or stored.get(column.lower(), column) + dot + rest

        return replace(
            self,
            schema=pa.schema(each.with_name(f"_col{at}") for at, each in enumerate(self.schema)),
            sorted_by=tuple((renamed(name), descending) for name, descending in self.sorted_by),
            bloom_filters=tuple(map(renamed, self.bloom_filters)),
            has_nanoseconds={renamed(name): has for name, has in self.has_nanoseconds.items()},
            properties={
                key: ",".join(map(renamed, value.split(","))) if key.endswith(".columns") else value
                for key, value in self.properties.items()
            },
            hides_names=False,
        )


def define(schema: pa.Schema, spec: WriteSpec, format_name: str) -> Definition:
    """The table that the options describe."""
    check_schema(schema)
    check_can_be_noted(schema)
    check_no_wide_integers(schema)
    properties = check_properties(spec.properties)
    keys = _columns(schema, spec.partition_by, "to partition by")
    schema = for_present_columns(_with_true_orders(schema, keys, format_name))
    if keys:
        if not (stored := [column for column in schema if column.name not in keys]):
            raise SchemaError("there is no column to store but the partitions'")
        schema = pa.schema([*stored, *map(schema.field, keys)], schema.metadata)
    version = properties.get(BUCKETING_VERSION, "1")
    if version not in ("1", "2"):
        raise UnsupportedError(f"{BUCKETING_VERSION} must be 1 or 2, not {version!r}")
    order = parse_sort_keys(spec.sort_by, schema)
    definition = Definition(
        schema,
        format_name,
        properties,
        partition_by=keys,
        bucket_by=_columns(schema, spec.bucket_by, "to bucket by"),
        buckets=spec.buckets,
        bucketing_version=int(version),
        sort_by=tuple((key.column, key.descending) for key in order if key.column not in keys),
    )
    check_layout(definition)
    return definition


def check_no_wide_integers(schema: pa.Schema) -> None:
    for at in columns_where(schema, _has_wide_integers):
        raise SchemaError(
            f"column {schema.field(at).name!r} holds Polars' 128-bit integers, which Arrow lacks "
            "and which would become binary; cast it to Decimal(38, 0) in Polars, or leave it out"
        )


def _has_wide_integers(field: pa.Field) -> bool:
    return WIDE_INTEGERS_KEY in (field.metadata or {})


def _with_true_orders(schema: pa.Schema, keys: Sequence[str], format_name: str) -> pa.Schema:
    """Folders and some formats hold no dictionary's entries, so they cannot keep their order."""
    loses_order = keys if get_format(format_name).holds_categories else schema.names
    if not loses_order or not any(map(has_dictionary, schema.types)):
        return schema
    fields = (f.with_type(without_order(f.type)) if f.name in loses_order else f for f in schema)
    return pa.schema(fields, schema.metadata)


def _columns(schema: pa.Schema, names: str | Sequence[str] | None, purpose: str) -> tuple[str, ...]:
    found = tuple(find_column(schema, name, purpose).name for name in as_list(names))
    if len({name.lower() for name in found}) < len(found):
        raise SchemaError(f"the columns {purpose} repeat a name: {', '.join(found)}")
    return found


def check_layout(definition: Definition) -> None:
    for name in definition.partition_by:
        partitions.check_key(definition.schema.field(name))
        if sum(other.lower() == name.lower() for other in definition.schema.names) > 1:
            raise SchemaError(f"cannot partition by {name!r}: another column differs only in case")
        if name in definition.bucket_by:
            raise SchemaError(f"{name!r} cannot be both a partition column and a bucket key")
    count = definition.buckets
    if bool(definition.bucket_by) != (count is not None):
        raise UnsupportedError("bucket_by and buckets go together: give both or neither")
    if count is not None:
        if not isinstance(count, int) or not 1 <= count <= buckets.MOST_BUCKETS:
            raise UnsupportedError(
                f"buckets must be from 1 to {buckets.MOST_BUCKETS:,}, not {count!r}"
            )
        buckets.check_key(definition)


def file_options(definition: Definition, spec: WriteSpec) -> FileWriteOptions:
    format, like = get_format(definition.format or DEFAULT_FORMAT), spec.stored_like
    compat = cast(Compat, spec.compat or (like and like.compat) or "standard")
    schema = definition.data_schema
    properties = {**definition.properties, **check_properties(spec.properties)}
    if spec.row_group_size is not None:
        properties |= _block_rows(format, spec)
    asked = spec.compression or properties.get(next(iter(format.compression_settings), ""))
    if asked is None and like and like.compression in format.codecs(compat):
        asked = like.compression
    elif asked and not spec.compat and _codec(asked) not in format.codecs(compat):
        compat = "standard"  # A codec that old readers lack says that they no longer matter.
    return FileWriteOptions(
        _compression(format, asked, compat),
        compat,
        properties,
        _bloom_filters(format.name, schema, spec),
        definition.sort_by,
        time_zone=spec.time_zone,
        has_nanoseconds=dict.fromkeys(spec.nanosecond_columns, True),
        stored_like=like,
        format=format.name,
        schema=schema,
        verify=spec.verify,
        takes_first_pass=spec.takes_first_pass,
    )


def _block_rows(format: Format, spec: WriteSpec) -> dict[str, str]:
    """The properties for `row_group_size`. Only a size in bytes that is given too cuts it short."""
    rows_key, bytes_key = format.block_rows_property, format.block_size_property
    if rows_key is None or bytes_key is None:
        others = " and ".join(each.name for each in all_formats() if each.block_rows_property)
        raise UnsupportedError(f"{format.name} has no row groups; row_group_size is for {others}")
    rows = parsed("row_group_size", spec.row_group_size, integer(1, 2**31 - 1))
    most_bytes = check_properties(spec.properties).get(bytes_key, str(_LARGEST_COUNTED_BLOCK))
    return {rows_key: str(rows), bytes_key: most_bytes}


def _codec(compression: str | Compression) -> str:
    return parse_compression(str(compression)).name


def _compression(format: Format, asked: str | Compression | None, compat: Compat) -> Compression:
    allowed = format.codecs(compat)
    if asked is None:
        default = parse_compression(format.default_compression)
        return default if default.name in allowed else Compression(format.legacy_compression)
    compression = parse_compression(str(asked))
    if compression.name not in allowed:
        others = [each.name for each in all_formats() if compression.name in each.codecs(compat)]
        under = "" if compat == "standard" else f" under compat={compat!r}"
        raise UnsupportedError(
            f"{format.name} cannot be written with {compression.name}{under}; it takes "
            + ", ".join(allowed)
            + (f", and {compression.name} goes with {', '.join(others)}" if others else "")
        )
    return compression


def _bloom_filters(format_name: str, schema: pa.Schema, spec: WriteSpec) -> tuple[str, ...]:
    names = as_list(spec.bloom_filters)
    if names and not get_format(format_name).bloom_filter_scope:
        others = " and ".join(each.name for each in all_formats() if each.bloom_filter_scope)
        raise UnsupportedError(f"{format_name} has no bloom filters; {others} do")
    return tuple(".".join(resolve_path(schema, name)) for name in names)
