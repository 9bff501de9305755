"""What TEXTFILE and SequenceFile readers share: all but finding the rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from typing import TypeAlias, TypeVar

import pyarrow as pa

from colstore import limits
from colstore.errors import CorruptFileError, SchemaError, TimestampRangeError
from colstore.formats.description import Description, Region, Verification
from colstore.formats.protocols import ReadOptions, ReadRequest, Split
from colstore.formats.text.decode import Decoded, RowDecoder, RowError, widest_row
from colstore.formats.text.dialect import Dialect
from colstore.formats.text.fields import Fields
from colstore.formats.text.profile import TableProfile
from colstore.io import Source
from colstore.threads import Workers
from colstore.types.storage import plain_field
from colstore.types.timestamps import Timestamps

Block: TypeAlias = Callable[[int], Iterator[Fields]]
"""Fetches some rows, on any thread, and gives them in batches of at most so many."""

Result = TypeVar("Result")

SPLIT_BYTES = 16 << 20
# Enough to outweigh the Python calls that each column costs.
_BLOCK_BYTES = 4 << 20
_BLOCK_BYTES_PER_COLUMN = 8 << 10
_SAMPLE_BYTES = 1 << 20
# Missing fields take no bytes, so rows are also limited by the values that they make.
_BATCH_VALUES = 8 << 20


class RowReader(ABC):
    """A `Reader` of rows in Hive's text spelling."""

    num_rows = None
    _row_noun: str
    _decoder: Callable[[pa.Schema, pa.Schema, Dialect, str | None], RowDecoder] = RowDecoder

    def __init__(self, source: Source, options: ReadOptions, dialect: Dialect) -> None:
        self._source, self._options, self._dialect = source, options, dialect
        self._declared = self._guess_schema() if options.schema is None else options.schema
        dialect.separators_for(self._declared)
        if options.plain_types:
            self._declared = pa.schema(map(plain_field, self._declared), self._declared.metadata)
        self.schema = options.timestamps.apply(self._declared)

    @abstractmethod
    def splits(self) -> Sequence[Split]: ...

    @abstractmethod
    def _blocks(self, split: Split, size: int) -> Iterable[Block]:
        """The split's rows, in blocks of about `size` bytes."""

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        floor_unit = self._options.timestamps.unit
        decoder = self._decoder(self.schema, request.fields, self._dialect, floor_unit)
        for table, malformed in self._scan(split, decoder.decode, workers):
            if malformed:
                self._source.stats.add(malformed_values=malformed)
            yield table

    def _scan(
        self, split: Split, work: Callable[[Fields], Result], workers: Workers
    ) -> Iterator[Result]:
        width = len(self.schema)
        size = min(max(_BLOCK_BYTES, width * _BLOCK_BYTES_PER_COLUMN), SPLIT_BYTES)
        size = SPLIT_BYTES // 2 if self._source.is_remote else size
        most = min(max(_BATCH_VALUES, size) // width + 1, limits.BATCH_ROWS)

        def start(block: Block) -> Iterator[tuple[int, Result]]:
            # A block is nearly always one batch. Any others wait, to keep memory bounded.
            results = ((rows.size, work(rows)) for rows in block(most))
            return chain(list(islice(results, 1)), results)

        blocks, done = iter(self._blocks(split, size)), 0
        # Nothing is read ahead of the file's first rows, which may be all that is wanted.
        first = map(start, islice(blocks, split.number == 0))
        try:
            with closing(workers.stream(start, blocks, workers.threads + 1)) as rest:
                for count, result in chain.from_iterable(chain(first, rest)):
                    done += count
                    yield result
        except RowError as fault:
            number = self._dialect.header_lines + self._rows_before(split) + done + fault.row + 1
            fault.error.args = (f"{self._row_noun} {number}, {fault.error}", *fault.error.args[1:])
            raise fault.error from None

    def _batches(self, splits: Iterable[Split]) -> Iterator[Fields]:
        for split in splits:
            for block in self._blocks(split, _BLOCK_BYTES):
                yield from block(limits.BATCH_ROWS)

    def _rows_before(self, split: Split) -> int:
        """Counted only for an error's sake, by reading them."""
        earlier = [Split(0, 0, split.offset)] if split.offset else []
        return sum(rows.size for rows in self._batches(earlier))

    def _guess_schema(self) -> pa.Schema:
        width, sampled = 1, 0
        for rows in self._batches(self.splits()[:1]):
            width, sampled = max(width, widest_row(rows, self._dialect)), sampled + len(rows.data)
            if sampled >= _SAMPLE_BYTES:
                break
        limits.check("the number of columns", width, limits.COLUMNS)
        return pa.schema([(f"_col{number}", pa.string()) for number in range(width)])

    def _decoder_of_all(self, unit: str | None, dialect: Dialect) -> RowDecoder:
        """A decoder of every column, which floors nanoseconds to `unit` if that is given."""
        schema = Timestamps(unit).apply(self._declared)
        return self._decoder(schema, schema, dialect, unit)

    def _profile(self, unit: str | None) -> TableProfile:
        decoder = self._decoder_of_all(unit, replace(self._dialect, lenient=True))
        profile, workers = TableProfile(self.schema), Workers(self._options.inference.threads)

        def measure(rows: Fields) -> tuple[Decoded, list[int]]:
            return decoder.decode(rows), decoder.column_bytes(rows)

        for split in self.splits():
            for part in self._scan(split, measure, workers):
                profile.add(*part)
        return profile

    def _describe(
        self, name: str, compression: str, details: Mapping[str, object], regions: Sequence[Region]
    ) -> Description:
        """Nothing is recorded about the columns, so this reads every row."""
        try:
            profile = self._profile(self._options.timestamps.unit)
        except TimestampRangeError:
            profile = self._profile("us")
        dialect = self._dialect
        details = {
            **details,
            "separators": list(dialect.separators_for(self.schema)),
            "null marker": dialect.null.decode(),
            "escape": None if dialect.escape is None else chr(dialect.escape),
            "malformed values": profile.malformed,
        }
        stored_bytes = None
        if compression != "none":
            stored_bytes = sum(split.length for split in self.splits())
            details["stored sizes"] = "shared out by raw size, as columns are compressed together"
        columns = profile.columns(stored_bytes)
        size = self._source.size
        return Description(name, compression, profile.rows, size, details, columns, regions)

    def _verify(
        self, workers: Workers, checked: Sequence[str], unchecked: Sequence[str]
    ) -> Verification:
        # Microseconds reach every year, so no timestamp that Hive can hold counts as damage.
        decoder = self._decoder_of_all("us", self._dialect)
        try:
            for split in self.splits():
                for _ in self._scan(split, decoder.decode, workers):
                    pass
        except (CorruptFileError, SchemaError) as error:
            return Verification([], [*unchecked, "whatever follows the damage"], [str(error)])
        if self._dialect.lenient:
            return Verification(checked, [*unchecked, "values, as malformed ones are allowed"], [])
        return Verification([*checked, "every value against its column's type"], unchecked, [])


def byte_splits(start: int, stop: int) -> list[Split]:
    """Splits of equal size. Each takes the rows that begin in it."""
    count = -(-(stop - start) // SPLIT_BYTES)
    edges = [start + (stop - start) * number // count for number in range(count)] + [stop]
    return [Split(n, edges[n], edges[n + 1] - edges[n]) for n in range(count)]
