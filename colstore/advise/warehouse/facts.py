"""What a table is now: from every footer in ORC and Parquet, and from a sample in row formats."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa

from colstore.codecs.hadoop import codec_of_file
from colstore.formats.protocols import Inference, ReadRequest
from colstore.formats.registry import is_text
from colstore.io import Location
from colstore.io.source import REMOTE_REQUESTS, HeldFile
from colstore.table.metadata.listing import DataFile
from colstore.table.read.dataset import Dataset
from colstore.table.read.discovery import describe_table, find_files
from colstore.table.read.file_index import FileIndex
from colstore.table.read.opener import Opener, OpenFile
from colstore.table.read.sampling import spread
from colstore.threads import SERIAL, Workers
from colstore.types.timestamps import Timestamps

_SAMPLED_FILES, _FILES_AT_ONCE = 16, 256
# Readers fetch ahead of their rows, which matters little beyond this.
_LEAST_COUNTED_BYTES = 32 << 20


@dataclass
class Facts:
    rows: int = 0
    rows_estimated: bool = False
    formats: Counter[str] = field(default_factory=Counter)
    codecs: Counter[str] = field(default_factory=Counter)
    """The bytes in each, among the files that were looked at."""
    schemas: dict[bytes, DataFile] = field(default_factory=dict)
    """One file for each list of columns."""


def examine(
    location: Location,
    timestamps: Timestamps,
    deadline: float,
    workers: Workers,
    properties: Mapping[str, str],
) -> tuple[Dataset, Facts]:
    """The table is opened by one file of each schema, so that no footer is read twice."""
    inference = Inference(is_speculative=True, threads=workers.threads)
    listing, settings, keys = find_files(
        location,
        properties=properties,
        timestamps=timestamps,
        inference=inference,
        moves_rows=True,
        partitions={},
    )
    opener, facts = Opener(settings), Facts()
    ordered = [listing.files[number] for number in spread(len(listing.files))]
    for file in ordered[:_SAMPLED_FILES]:
        with opener.open(file) as opened:
            facts.codecs[_codec(opened)] += file.size
            facts.formats[opened.format] += 1
            is_columnar = opened.columnar is not None
    if ordered and is_columnar and len(facts.formats) == 1:
        _read_footers(listing.files, opener, facts)
    else:
        _count_rows(ordered, opener, facts, deadline)
    sample = {*ordered[:_SAMPLED_FILES], *facts.schemas.values()}
    described, table, stored = describe_table(
        replace(listing, files=[file for file in listing.files if file in sample]), keys, opener
    )
    listing = replace(described, files=listing.files)
    return Dataset(listing, table, FileIndex(listing, table, stored), opener), facts


def _codec(opened: OpenFile) -> str:
    if opened.columnar is not None:
        return opened.columnar.storage().compression or ""
    if is_text(opened.format):
        return codec_of_file(opened.file.name)
    return opened.reader.describe().compression


def _shape(schema: pa.Schema) -> bytes:
    return repr([(column.name.lower(), column.type) for column in schema]).encode()


def _read_footers(listed: list[DataFile], opener: Opener, facts: Facts) -> None:
    workers = Workers(REMOTE_REQUESTS) if listed[0].is_remote else SERIAL
    previous = None
    for start in range(0, len(listed), _FILES_AT_ONCE):
        group = listed[start : start + _FILES_AT_ONCE]
        footers = workers.map(partial(_footer, opener, opener.prefetch(group)), group)
        for file, (format, schema, rows) in zip(group, footers, strict=True):
            facts.rows += rows
            facts.formats[format] += 1
            if previous is None or not schema.equals(previous):
                facts.schemas.setdefault(_shape(previous := schema), file)


def _footer(
    opener: Opener, held: Mapping[DataFile, HeldFile | None], file: DataFile
) -> tuple[str, pa.Schema, int]:
    opened = opener.take(file, held.get(file))
    opened.source.close()
    return opened.format, opened.reader.schema, opened.reader.num_rows or 0


def _count_rows(ordered: list[DataFile], opener: Opener, facts: Facts, deadline: float) -> None:
    """Count until the deadline, and scale up by bytes from there."""
    done = 0
    for file in ordered:
        if facts.rows and time.perf_counter() > deadline:
            break
        with opener.open(file) as opened:
            facts.formats[opened.format] += 1
            # Types that are guesses differ between files by chance.
            schema = opened.reader.schema
            shape = repr(schema.names).encode() if opened.guesser else _shape(schema)
            facts.schemas.setdefault(shape, file)
            rows, size = _rows_of(opened, deadline)
            facts.rows, done = facts.rows + rows, done + size
    if done < (total := sum(file.size for file in ordered)):
        facts.rows, facts.rows_estimated = round(facts.rows * total / max(done, 1)), True


def _rows_of(opened: OpenFile, deadline: float) -> tuple[int, int]:
    """The rows in the file, or in as much of it as there was time for, and that many bytes."""
    if (known := opened.reader.num_rows) is not None:
        return known, opened.file.size
    rows, cost = 0, opened.source.stats
    before = cost.bytes_read
    for split in opened.splits():
        for table in opened.reader.read(split, ReadRequest(pa.schema([])), SERIAL):
            rows += table.num_rows
            read = cost.bytes_read - before
            if _LEAST_COUNTED_BYTES < read < opened.file.size and time.perf_counter() > deadline:
                return rows, read
    return rows, opened.file.size
