"""What every format provides, and what the columnar ones add.

A format sees one file through a `Source` or a `Sink`. Its errors name the place inside the file;
the table layer puts the file's name before them.
"""

import abc
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, TypeAlias, runtime_checkable

import pyarrow as pa

from colstore.codecs import Compression, codec_names
from colstore.codecs.hadoop import suffix_of
from colstore.expr import ranges
from colstore.expr.zones import ColumnPath, RowRanges, Zones
from colstore.formats.description import Description, Verification
from colstore.io import Sink, Source
from colstore.options import boolean, option
from colstore.threads import Workers
from colstore.types import variants
from colstore.types.schemas import columns_where
from colstore.types.storage import has_inner_types
from colstore.types.timestamps import NANOSECONDS_FIRST, Timestamps

Compat: TypeAlias = Literal["standard", "legacy", "latest"]
FormatName: TypeAlias = (
    Literal["orc", "parquet", "textfile", "sequencefile", "csv", "json", "avro", "arrow"] | str
)
"""A plug-in may add any other."""


@dataclass(frozen=True)
class Inference:
    """How a reader that infers types goes about it. By default it looks at every row first."""

    rows: int | None = None
    """No more than this many rows will be read, so only they need types."""
    columns: tuple[str, ...] = ()
    """Columns that were asked for, which a sample must not end without."""
    is_speculative: bool = False
    """A sample will do. The caller starts again if a later value raises TypeGuessError."""
    notes: set[str] | None = field(default=None, compare=False)
    """If given, readers add to it the cells that keep columns of numbers or dates as text."""
    threads: int | None = None
    """For inference, and for reading a table's footers."""


EVERY_ROW = Inference()


@dataclass(frozen=True)
class ReadOptions:
    schema: pa.Schema | None = None
    """The declared columns. A file with a schema of its own uses them only to widen its types."""
    properties: Mapping[str, str] = field(default_factory=dict)
    timestamps: Timestamps = NANOSECONDS_FIRST
    plain_types: bool = False
    """A reader may give each column as its `plain_field`, to save restoring views and the like."""
    inference: Inference = EVERY_ROW


WIDE_INTEGERS_KEY = b"colstore.wide.integers"
"""In the metadata of a column whose 16-byte binary values are 128-bit integers."""
TABLE_NOTE_KEY = b"colstore.table"
"""The footer's key for a table note, which is no part of the schema's metadata."""


@dataclass(frozen=True)
class Storage:
    """How a file is stored, for other files of its table to match. None is unknown."""

    compression: str | None = None
    compat: Compat | None = None
    forms: Mapping[tuple[str, ...], str] = field(default_factory=dict)
    """The physical form of each leaf column whose type has several, by a path that starts with the
    column's name in lower case. For a timestamp that is stored in one unit, it is that unit."""


@dataclass(frozen=True)
class WriteOptions:
    compression: Compression
    compat: Compat = "standard"
    properties: Mapping[str, str] = field(default_factory=dict)
    bloom_filters: tuple[str, ...] = ()
    sorted_by: tuple[tuple[str, bool], ...] = ()
    """(column, descending) pairs that the rows are already sorted by, with NULL as the least."""
    time_zone: str | None = None
    """Where an instant must be stored as a wall clock, that clock's zone; by default UTC."""
    stored_like: Storage | None = None
    """Given for one file of several. It takes these forms, and chooses none by its own rows."""
    table_note: bytes | None = None
    """What a columnar format keeps in its footer for the table layer."""
    has_nanoseconds: Mapping[str, bool | None] = field(default_factory=dict)
    """By column, where it is known of all the write's rows: whether microseconds would lose any.

    None says that the first rows have none, and that the writer must check the others.
    """


class Seal(NamedTuple):
    """A range of bytes, and the CRC-32 that they should have."""

    start: int
    stop: int
    crc: int


@dataclass(frozen=True)
class Split:
    """What one task reads: a stripe, a row group, or the records that begin in a byte range."""

    number: int
    offset: int
    length: int
    rows: int | None = None


@dataclass(frozen=True)
class ReadRequest:
    fields: pa.Schema
    """The reader's schema less some columns or struct fields, the columns in any order.
    With no column at all, the tables still have their rows (`rows_only`)."""
    encoded: frozenset[str] = frozenset()
    """Top-level string columns that may come back as dictionary arrays, where stored so."""
    is_streamed: bool = False
    """The consumer holds few batches at once, so small ones save it memory."""
    keep: pa.BooleanArray | None = None
    """For `read_parts`: a selection bitmap, with a bit for each row that the parts name."""


class Part(NamedTuple):
    """A split of an open columnar file, or only some `rows`, counted from the split's start."""

    reader: "Reader"
    split: Split
    rows: RowRanges | None = None

    @property
    def num_rows(self) -> int:
        return (self.split.rows or 0) if self.rows is None else ranges.count(self.rows)


class Reader(Protocol):
    """One open file. Many threads may call it at once."""

    @property
    def schema(self) -> pa.Schema: ...

    @property
    def num_rows(self) -> int | None:
        """None where only reading can tell."""

    def splits(self) -> Sequence[Split]: ...

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        """The split's rows in order, in batches of bounded size (`limits.BATCH_ROWS`)."""

    def describe(self) -> Description: ...

    def verify(self, workers: Workers) -> Verification:
        """Check the whole file: checksums, structure, and statistics against the data."""


@runtime_checkable
class ColumnarReader(Protocol):
    """What a Reader with statistics adds. A column of which nothing is known is left out.

    It may also have a `joined_split_zones(readers, columns)`: the `split_zones` of many files as
    if they were one, or None if the files are not alike enough for that.
    """

    def read_parts(
        self, parts: Sequence[Part], request: ReadRequest, workers: Workers
    ) -> Iterator[pa.Table]:
        """The parts' rows in order; with `request.keep`, only those whose bit is set.

        The parts' readers are of this one's class and schema, so small parts may be joined.
        """

    @property
    def table_note(self) -> bytes | None:
        """As given in `WriteOptions`."""

    def storage(self) -> Storage: ...

    def file_zones(self, columns: Sequence[ColumnPath]) -> Mapping[ColumnPath, Zones]:
        """One zone for the whole file."""

    def split_zones(self, columns: Sequence[ColumnPath]) -> Mapping[ColumnPath, Zones]:
        """One zone per split."""

    def index_zones(
        self, split: Split, columns: Sequence[ColumnPath]
    ) -> Mapping[ColumnPath, Zones]:
        """One zone per row index entry or page, with rows counted from the start of the split."""

    def decoded_bytes(self, column: str) -> int:
        """Roughly what a top-level column takes in memory, from the footer alone."""


class Writer(Protocol):
    """Encodes one file. After an error it is simply dropped, so it leaves no work running."""

    def write(self, table: pa.Table) -> None:
        """Add rows of the writer's schema, in tables of any size."""

    def close(self) -> "Sidecar | None":
        """Finish the file, and say what a reader must be told to get the same rows back."""


class Joiner(Protocol):
    """Joins files by copying their splits, without decoding them."""

    def key(self, source: Source) -> Hashable | None:
        """Equal for files that can be joined: those that any reader would treat alike."""

    def join(self, sources: Iterable[Source], sink: Sink) -> None:
        """Write one file of all the splits that have rows, with their indexes and statistics.

        Bytes that have checksums are checked. Each source is open only until the next is taken.
        The sink may still hold what it was given, so no buffer is written to twice.
        """


@dataclass(frozen=True)
class Sidecar:
    """What a file cannot say for itself; the table layer stores it in a definition file."""

    schema: pa.Schema
    properties: Mapping[str, str]


@dataclass(frozen=True)
class HiveClasses:
    """The Java classes by which Hive's DDL names a format."""

    serde: str
    input_format: str
    output_formats: tuple[str, ...]
    stored_as: tuple[str, ...] = ()
    """Words for STORED AS besides the format's own name."""


class Format(abc.ABC):
    """A file format: what the rest of colstore needs to know of it, and how to open and create one.

    Every format is loaded to tell files apart, so import readers and writers inside the methods.
    """

    name: str
    suffixes: tuple[str, ...] = ()
    """In lower case and with the dot. New files get the first."""
    magic: bytes = b""
    """The bytes that every file begins with."""
    trailing_magic: tuple[bytes, ...] = ()
    """What the last four bytes may begin with, in a format that is read from its footer."""
    is_text = False
    """No magic bytes; the file's name gives its codec, and a definition file its schema."""
    is_self_describing = True
    """Every file holds its columns' names and types."""
    is_columnar = False
    """Its readers are ColumnarReaders: they have zone maps, and read some columns or rows alone."""
    infers_types = False
    """Its readers guess types from the values, and the table's other files may overrule them."""
    holds_instants = True
    """Its writers keep a timestamp's zone, or else follow `WriteOptions.time_zone` themselves."""
    legacy_holds_instants = True
    """False where `compat="legacy"` stores them as the wall clock in that zone."""
    holds_variants = False
    """Its writers take VARIANT columns. Any other format is given their JSON text."""
    needs_same_columns = False
    """Other engines fail, by default, on a folder whose files differ in their columns."""
    prefers_microseconds = False
    """Its writers use `WriteOptions.has_nanoseconds`, which is worth a look at the rows first."""
    is_compared = False
    """`compare` tries it without being asked to."""
    nanoseconds_to_read, nanoseconds_to_write = 1.5, 5.0
    """For each byte of rows in memory, with no codec. `compare` plans and ranks by them."""
    hive: HiveClasses | None = None
    """None where Hive has no such format."""
    text_serdes: tuple[str, ...] = ()
    """The SerDe classes with which Hive reads such files when they are STORED AS TEXTFILE."""

    default_compression = "none"
    legacy_compression = "none"
    """The default under a `compat` that lacks the usual one."""
    compression_settings: tuple[str, ...] = ()
    """The table property that names the codec, then any other settings that do."""
    codec_spellings: Mapping[str, str] = {}
    """Hive's name for a codec in that property, where it is not ours."""
    deflate_name = "gzip"
    """Which of "zlib" and "gzip" the format's users call the one algorithm."""
    block_size_property: str | None = None
    block_rows_property: str | None = None
    """The most rows in a stripe or row group."""
    search_property: str | None = None
    """A property that, if true, has the writer try every encoding for the smallest file."""
    bloom_filter_scope: Literal["zone", "split"] | None = None
    """What each bloom filter covers, in a format that has them."""
    bloom_filter_property: str | None = None
    zone_rows = 10_000
    """The usual number of rows under one entry of a columnar format's index."""
    by_position_property: str | None = None
    """A property that makes a file's columns match the table's by position."""
    suffix_properties: Mapping[str, Mapping[str, str]] = {}
    """Properties that a file's suffix implies."""

    @property
    def properties(self) -> Collection[str]:
        """The table properties that it understands. The table layer refuses those of no format."""
        return ()

    @property
    def reading_properties(self) -> Collection[str]:
        """Those that describe only files that other tools wrote."""
        return ()

    @property
    def holds_categories(self) -> bool:
        """Whether a file keeps a dictionary's entries, and so can keep their order."""
        return self.is_self_describing

    def storable(self, schema: pa.Schema) -> pa.Schema:
        """The schema with strings for any VARIANT columns that the format cannot hold."""
        if self.holds_variants or not columns_where(schema, has_inner_types):
            return schema
        return pa.schema(map(variants.as_text, schema), schema.metadata)

    def sniff(self, source: Source) -> bool:
        """Whether a file that has the magic bytes, if there are any, is truly of this format."""
        return bool(self.magic)

    def codecs(self, compat: Compat) -> Sequence[str]:
        """The names of the codecs that it can write."""
        return codec_names() if self.is_text else ("none",)

    @abc.abstractmethod
    def open(self, source: Source, options: ReadOptions) -> Reader:
        """Read the footer or header. The caller closes `source`."""

    @abc.abstractmethod
    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        """Refuse what the format cannot store, before writing anything."""

    def seals(self, tail: bytearray) -> Sequence[Seal]:
        """What covers the footer in a file's last bytes, which may be damaged. `recover` asks."""
        return ()

    def joiner(self) -> Joiner | None:
        """None where compaction must decode the rows."""
        return None

    @property
    def is_delimited(self) -> bool:
        """Whether Hive's ROW FORMAT DELIMITED applies to it."""
        return not self.is_self_describing and "field.delim" in self.properties

    def from_serde_properties(self, given: Mapping[str, str]) -> dict[str, str]:
        """Our properties for the SERDEPROPERTIES of one of `text_serdes`."""
        return dict(given)

    def own_properties(self, given: Mapping[str, str]) -> dict[str, str]:
        """The same properties, under our names. Hive hands its SerDe the TBLPROPERTIES too."""
        return dict(given)

    def to_serde_properties(self, properties: dict[str, str]) -> dict[str, str] | None:
        """Take SERDEPROPERTIES out of `properties`. None if no SerDe would read the files alike."""
        return {} if self.text_serdes else None

    def file_suffix(self, codec: str) -> str:
        return "".join(self.suffixes[:1]) + (suffix_of(codec) if self.is_text else "")

    def matches_by_position(self, properties: Mapping[str, str]) -> bool:
        return option(properties, self.by_position_property or "", boolean, False)
