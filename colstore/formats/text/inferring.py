"""What the CSV and JSON Lines readers share: parallel parsing, and type inference from a sample.

One thread cuts the text into blocks of whole records, and all threads parse them. Types come from
a first pass, over as much of the file as `Inference` asks for. Where that was only a sample, the
reader checks each later value against its guess, and raises TypeGuessError before yielding it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Bytes, Vector
from colstore.codecs.hadoop import codec_of_file
from colstore.errors import (
    CorruptFileError,
    SchemaError,
    TimestampRangeError,
    TypeGuessError,
)
from colstore.formats.description import (
    Description,
    Region,
    Verification,
    shared_out,
)
from colstore.formats.foreign import verify_by_reading
from colstore.formats.protocols import ReadOptions, ReadRequest, Split
from colstore.formats.text.dialect import MALFORMED
from colstore.formats.text.encoding import as_utf8, decompressed, first_invalid_line, not_encoded_as
from colstore.formats.text.lines import longest_row
from colstore.io import Source
from colstore.kernels.text import split
from colstore.threads import Workers
from colstore.types.hive import type_name

BATCH_VALUES = 8 << 20
"""Missing values take no bytes, so a batch is also limited by its rows times its columns."""
_BLOCK_BYTES = 1 << 20
# Enough to outweigh the Python calls that each column costs.
_BLOCK_BYTES_PER_COLUMN, _LARGEST_BLOCK_BYTES = 16 << 10, 16 << 20
_HEAD_BYTES, _SAMPLE_BYTES = 16 << 10, 128 << 10
# How far a sample grows in search of a value for a column that has had none.
_LONGEST_SAMPLE_BYTES = 8 << 20
_LINE_FEED = buffers.view(b"\n")


class Block(NamedTuple):
    """Whole records, the last with its line end."""

    data: Vector
    first_line: int
    line_count: int
    end: int
    """The bytes of text up to its end."""
    is_last: bool


class Batch(Protocol):
    @property
    def block(self) -> Block: ...

    @property
    def size(self) -> int:
        """The number of rows."""

    @property
    def ends_block(self) -> bool: ...


Rows = TypeVar("Rows", bound=Batch)
Result = TypeVar("Result")


def cut_blocks(
    chunks: Iterable[Bytes], last_end: Callable[[Vector], int], line: int, first: int, most: int
) -> Iterator[Block]:
    """Regroup text that begins on `line`, in blocks that grow from `first` to `most` bytes."""
    held: list[Vector] = []
    done, size, wanted = 0, 0, first
    for chunk in chunks:
        held.append(buffers.view(chunk))
        size += len(held[-1])
        if size < wanted:
            continue
        data = buffers.joined(held)
        if end := last_end(data):
            block = Block(data[:end], line, split.count_lines(data[:end]), done + end, False)
            yield block
            line, wanted = line + block.line_count, min(8 * wanted, most)
        else:  # A long record is searched again only once the text has doubled.
            what = f"the row on line {line:,}, in bytes (is a quote or bracket left open?),"
            limits.check(what, size, longest_row() // 2)
            wanted = 2 * size
        held, done, size = [data[end:]], done + end, size - end
    if size:
        data = buffers.joined([*held, _LINE_FEED])
        data = data[:-1] if data[-2] == ord("\n") else data
        yield Block(data, line, split.count_lines(data), done + size, True)


def wrong_guess(block: Block, column: str) -> TypeGuessError:
    return TypeGuessError(
        f"column {column!r}: a value on or after line {block.first_line:,} does not fit the type "
        "of the first rows"
    )


def misfit_error(place: str, field: pa.Field, column: str, fits_microseconds: bool) -> SchemaError:
    """For a value, which `place` locates and shows, that is not of its declared type."""
    if fits_microseconds:
        advice = 'use timestamp_unit="us"'
        return TimestampRangeError(f"{place} is outside the range of nanoseconds; {advice}", column)
    advice = f"mend it, change the schema, or set {MALFORMED}=null"
    return SchemaError(f"{place} is not a {type_name(field)}; {advice}")


class InferringReader(ABC, Generic[Rows]):
    schema: pa.Schema
    _encoding: str
    _checks: str
    """What `verify` checks."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source, self._inference = source, options.inference
        self._width = 1
        self.num_rows: int | None = None
        self._sample_end: int | None = None
        """The bytes that type inference saw, unless it saw all that it needs."""

    @abstractmethod
    def _blocks(self, first: int, most: int) -> Iterator[Block]: ...

    @abstractmethod
    def _batches(self, block: Block) -> Iterator[Rows]:
        """Tokenize a block, on any thread."""

    @abstractmethod
    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]: ...

    @abstractmethod
    def describe(self) -> Description: ...

    def splits(self) -> Sequence[Split]:
        # A line end may be inside a record, so the file cannot be entered in the middle.
        return [Split(0, 0, self._source.size, self.num_rows)]

    def _text(self) -> Iterator[Bytes]:
        return as_utf8(decompressed(self._source), self._encoding)

    def _scan(
        self, work: Callable[[Rows], Result], workers: Workers, is_sample: bool = False
    ) -> Generator[tuple[Rows, Result], None, None]:
        def start(block: Block) -> Iterator[tuple[Rows, Result]]:
            if (invalid := first_invalid_line(block.data)) is not None:
                line = block.first_line + invalid
                raise CorruptFileError(f"line {line:,} {not_encoded_as('utf-8')}")
            # A block is nearly always one batch. Any others wait, to keep memory bounded.
            results = ((batch, work(batch)) for batch in self._batches(block))
            return chain(list(islice(results, 1)), results)

        most = min(max(_BLOCK_BYTES, self._width * _BLOCK_BYTES_PER_COLUMN), _LARGEST_BLOCK_BYTES)
        if self._inference.rows is not None:  # Both passes must cut the same blocks.
            first, most = _HEAD_BYTES, _BLOCK_BYTES
        else:
            first = _SAMPLE_BYTES if is_sample else most
        blocks = self._blocks(first, most)
        # Nothing is read ahead of the first block where that may be all that is wanted.
        alone = map(start, islice(blocks, first < most))
        with closing(workers.stream(start, blocks, 2 * workers.threads)) as rest:
            yield from chain.from_iterable(chain(alone, rest))

    def _sample(self, observe: Callable[[Rows], Result]) -> Iterator[tuple[Rows, Result]]:
        """The first pass. Between batches it asks whether the types are known well enough."""
        rows = 0
        with closing(self._scan(observe, Workers(self._inference.threads), True)) as results:
            for batch, found in results:
                yield batch, found
                rows, block = rows + batch.size, batch.block
                if batch.ends_block and not block.is_last and self._has_enough(rows, block.end):
                    self._sample_end = block.end
                    return
        self.num_rows = rows

    def _has_enough(self, rows: int, size: int) -> bool:
        if self._inference.rows is not None:
            return rows >= max(self._inference.rows, 1) and self._has_types()
        if not self._inference.is_speculative:
            return False
        return self._is_settled(needs_values=size < _LONGEST_SAMPLE_BYTES)

    def _is_unseen(self, block: Block) -> bool:
        """Whether a block's values may not fit the inferred types."""
        return self._sample_end is not None and block.end > self._sample_end

    @abstractmethod
    def _has_types(self) -> bool:
        """Whether the rows so far can be typed at all."""

    @abstractmethod
    def _is_settled(self, needs_values: bool) -> bool:
        """Whether the types so far are a fair guess, which `read` can tell if it is wrong."""

    def _describe(
        self, name: str, details: Mapping[str, object], measure: Callable[[Rows], Vector]
    ) -> Description:
        """`measure` gives each column's bytes of text and its NULLs, in a batch."""
        size, rows, totals = self._source.size, 0, np.zeros((len(self.schema), 2), np.int64)
        for batch, found in self._scan(measure, Workers(self._inference.threads)):
            rows, totals = rows + batch.size, totals + found
        raw, nulls = totals.T.tolist()
        columns = shared_out(self.schema, ["TEXT"], raw, nulls, min(size, sum(raw)))
        compression, regions = codec_of_file(self._source.name), [Region("rows", 0, size)]
        return Description(name, compression, rows, size, details, columns, regions)

    def verify(self, workers: Workers) -> Verification:
        return verify_by_reading(self, workers, self._checks)
