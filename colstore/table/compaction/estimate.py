"""Forecasting a compaction's result, by merging a sample in memory.

Bins are drawn with a probability proportional to their size, so the mean of their ratios of new to
old bytes estimates the table's, however unlike the partitions are.
"""

import statistics
import time
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colstore.arrow.rows import concatenate
from colstore.codecs import Compression
from colstore.codecs.hadoop import codec_of_file, compress_block
from colstore.sort.external import sort_table
from colstore.sort.order import SortKey
from colstore.table.compaction.lines import BLOCK_BYTES, joined_lines
from colstore.table.compaction.merge import Merger
from colstore.table.compaction.plan import Bin
from colstore.table.metadata.listing import DataFile
from colstore.table.read.sampling import points, spread
from colstore.table.read.scan import Scan
from colstore.table.write.attempt import conform_rows
from colstore.table.write.file_writer import trial
from colstore.threads import SERIAL

_DRAWS, _FEWEST_DRAWS = 24, 3
# A bin's sample ends at so many bytes in memory, or files. Each second allowed buys the first.
_SAMPLE_BYTES_PER_SECOND, _LEAST_SAMPLE_BYTES, _MOST_SAMPLE_BYTES = 16 << 20, 4 << 20, 64 << 20
_SAMPLE_BYTES_PER_FILE = 32 << 10
_FEWEST_FILES = 4
_TEXT_COMPRESSION_RATIO = 4


class Merged(NamedTuple):
    """A whole table, as it would be."""

    files: int
    bytes: int


def estimate(
    merger: Merger, bins: Sequence[Bin], seconds: float, is_hurried: bool = False
) -> Merged:
    """Sample for about `seconds`, but at least a few bins; or one, if it `is_hurried`."""
    deadline = time.perf_counter() + seconds
    room = int(np.clip(seconds * _SAMPLE_BYTES_PER_SECOND, _LEAST_SAMPLE_BYTES, _MOST_SAMPLE_BYTES))
    ends = np.cumsum([each.size for each in bins])
    ratios: dict[int, float] = {}
    drawn: list[float] = []
    for number in ends.searchsorted(points(_DRAWS) * ends[-1]).tolist():
        if number not in ratios:
            if (
                len(drawn) >= (1 if is_hurried else _FEWEST_DRAWS)
                and time.perf_counter() > deadline
            ):
                break
            ratios[number] = _merged_bytes(merger, bins[number], room) / max(bins[number].size, 1)
        drawn.append(ratios[number])
    mean, dataset = statistics.fmean(drawn), merger.dataset
    change = sum(each.size * (ratios.get(number, mean) - 1) for number, each in enumerate(bins))
    fewer = sum(len(each.files) - 1 for each in bins)
    return Merged(len(dataset.files) - fewer, round(dataset.stored_bytes + change))


def _merged_bytes(merger: Merger, merged: Bin, room: int) -> float:
    merger = merger.merger_of(merged)
    order = spread(len(merged.files))[: room // _SAMPLE_BYTES_PER_FILE]
    sample = [merged.files[number] for number in order]
    if merger.joins_lines:
        return merged.size * _text_ratio(merger, sample)
    if all(map(merger.copy_key, sample[:_FEWEST_FILES])):
        return merged.size
    tables: dict[int, pa.Table] = {}
    stored = filled = 0.0
    for number, file in zip(order, sample, strict=True):
        tables[number], read = _first_rows(merger, file, room // min(len(sample), _FEWEST_FILES))
        stored, filled = stored + read, filled + tables[number].nbytes
        if filled >= room:
            break
    options, schema = merger.options, merger.dataset.schema
    rows = concatenate([tables[number] for number in sorted(tables)], schema)
    rows = conform_rows(rows, merger.plan.task.definition.schema).select(options.schema.names)
    if options.sorted_by:
        rows = sort_table(rows, [SortKey(name, down, not down) for name, down in options.sorted_by])
    fixed, whole = (len(trial(options, each, merger.workers)[0]) for each in (rows[:1], rows))
    return fixed + (whole - fixed) * merged.size / max(stored, 1)


def _first_rows(merger: Merger, file: DataFile, room: int) -> tuple[pa.Table, float]:
    """Rows from the file's start that fill about `room`, and the stored bytes that they took."""
    with merger.dataset.opener.open(file) as opened:
        rows = opened.reader.num_rows
    scan, tables, filled = Scan(merger.dataset.subset([file]), workers=SERIAL), [], 0
    with closing(scan.tables()) as stream:
        for table in stream:
            tables.append(table)
            if (filled := filled + table.nbytes) >= room:
                break
    taken = concatenate(tables, scan.schema)
    if filled < room:
        return taken, file.size
    return taken, file.size * len(taken) / rows if rows else min(scan.stats.bytes_read, file.size)


def _text_ratio(merger: Merger, sample: list[DataFile]) -> float:
    """New bytes for each old one, in one block of text."""
    sizes = np.cumsum([file.size for file in sample])
    sample = sample[: max(int(sizes.searchsorted(BLOCK_BYTES // _TEXT_COMPRESSION_RATIO)), 2)]
    with closing(joined_lines(sample, merger.dataset.opener)) as blocks:
        text, stored = next(blocks, b""), sum(file.size for file in sample)
        if next(blocks, None) is not None:  # What the block took is found by compressing it again.
            stored = len(compress_block(text, Compression(codec_of_file(sample[0].name))))
    return len(compress_block(text, merger.options.compression)) / max(stored, 1)
