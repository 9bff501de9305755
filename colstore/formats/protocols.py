"""What every format provides, and what the columnar ones add.

A format sees one file through a `Source` or a `Sink`. Its errors name the place inside the file;
the table layer puts the file's name before them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, TypeAlias, runtime_checkable

import pyarrow as pa

from colstore.codecs import Compression
from colstore.expr.zones import ColumnPath, RowRanges, Zones
from colstore.formats.description import Description, Verification
from colstore.io import Sink, Source
from colstore.threads import Workers

Compat: TypeAlias = Literal["standard", "legacy", "latest"]


@dataclass(frozen=True)
class ReadOptions:
    schema: pa.Schema | None = None
    """The declared columns, for a file that holds no schema. A file that does ignores it."""
    properties: Mapping[str, str] = field(default_factory=dict)
    timestamp_unit: str | None = None
    """The unit for timestamps that have no stored Arrow unit; finer values are floored."""
    microsecond_columns: frozenset[str] = frozenset()
    """Top-level columns that raised TimestampRangeError: read as microseconds, never floored."""
    plain_types: bool = False
    """A reader may give each column as its `plain_field`, to save restoring views and the like."""


@dataclass(frozen=True)
class WriteOptions:
    compression: Compression
    compat: Compat = "standard"
    properties: Mapping[str, str] = field(default_factory=dict)
    bloom_filters: tuple[str, ...] = ()
    sorted_by: tuple[tuple[str, bool], ...] = ()
    """(column, descending) pairs that the rows are already sorted by, with NULL as the least."""
    all_rows: pa.Table | None = field(default=None, compare=False, repr=False)
    """Every row that will be written, where the caller has them in memory."""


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
    rows: RowRanges | None = None
    """Columnar formats only: exactly these rows, counted from the start of the split."""
    encoded: frozenset[str] = frozenset()
    """Top-level string columns that may come back as dictionary arrays, where stored so."""
    is_streamed: bool = False
    """The consumer holds few pieces at once, so small ones save it memory."""


class Reader(Protocol):
    """One open file. Many threads may call it at once."""

    @property
    def schema(self) -> pa.Schema: ...

    @property
    def num_rows(self) -> int | None:
        """None where only reading can tell."""

    def splits(self) -> Sequence[Split]: ...

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        """The split's rows in order, in pieces of bounded size (`limits.PIECE_ROWS`)."""

    def describe(self) -> Description: ...

    def verify(self, workers: Workers) -> Verification:
        """Check the whole file: checksums, structure, and statistics against the data."""


@runtime_checkable
class ColumnarReader(Protocol):
    """What a Reader with statistics adds. A column of which nothing is known is left out."""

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


@dataclass(frozen=True)
class Sidecar:
    """What a file cannot say for itself; the table layer stores it in a definition file."""

    schema: pa.Schema
    properties: Mapping[str, str]


class Format(Protocol):
    """Each format's package has one, named FORMAT."""

    name: str
    default_compression: str
    properties: frozenset[str]
    """The table properties that it understands. The table layer refuses those of no format."""

    def sniff(self, source: Source) -> bool:
        """Whether the file's magic bytes are this format's."""

    def codecs(self, compat: Compat) -> Sequence[str]:
        """The names of the codecs that it can write."""

    def open(self, source: Source, options: ReadOptions) -> Reader:
        """Read the footer or header. The caller closes `source`."""

    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        """Refuse what the format cannot store, before writing anything."""
