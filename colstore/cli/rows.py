"""Streaming rows to standard output."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, TypeVar

import pyarrow as pa

from colstore.cli.progress import Meter
from colstore.io import ScanStats
from colstore.render.terminal import counted, size
from colstore.sql.origin import Origin
from colstore.table.read.restart import ExactlyOnce, with_timestamp_restart
from colstore.table.read.scan import Scan
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps

# Small enough that a batch's text stays in cache, and that a closed pipe is noticed at once.
_BATCH_ROWS = 8192

Result = TypeVar("Result")


def write_rows(
    table: pa.Table, spell: Callable[[pa.RecordBatch], memoryview], workers: Workers
) -> None:
    """Spell the rows on several threads, and write them in order."""
    sys.stdout.flush()
    with closing(workers.stream(spell, table.to_batches(_BATCH_ROWS))) as texts:
        sys.stdout.buffer.writelines(texts)


def _scanning(
    work: Callable[[Scan], Result],
    columns: Sequence[str] | None,
    filters: Any,
    threads: int | None,
    timestamp_unit: str | None = None,
    **source: Any,
) -> tuple[Result, ScanStats]:
    """Do the work on a scan, and again if a far timestamp needs another unit."""

    def attempt(timestamps: Timestamps) -> tuple[Result, ScanStats]:
        origin = Origin(**source, timestamps=timestamps)
        with origin.scan(columns, filters, Workers(threads)) as scan:
            return work(scan), scan.stats

    return with_timestamp_restart(attempt, timestamp_unit)


def count_rows(**reading: Any) -> tuple[int, ScanStats]:
    return _scanning(Scan.count_rows, **reading)


def print_scan(meter: Meter, **reading: Any) -> ScanStats:
    """Print each row once as JSON, even if a far timestamp makes the scan start again."""
    from colstore.render.json_lines import json_lines  # `count` needs none of what this loads.

    workers, once = Workers(reading["threads"]), ExactlyOnce()

    def show(scan: Scan) -> None:
        take = once.from_the_start(lambda table: write_rows(table, json_lines, workers))
        for table in scan.tables():
            take(table)
            meter(scan.stats.bytes_read, scan.stats.bytes_total or None, counted(once.sent, "row"))

    return _scanning(show, **reading)[1]


def stats_lines(stats: ScanStats) -> Iterator[str]:
    """The bytes and rows, and every other count that is not zero."""
    share = stats.bytes_read / max(stats.bytes_total, 1)
    remarks = {
        "bytes_read": f"{size(stats.bytes_read)}, {share:.1%}",
        "bytes_total": size(stats.bytes_total),
        "splits_skipped": "stripes or row groups",
        "zones_skipped": "index entries or pages, by their statistics",
        "bloom_skipped": "by a bloom filter",
    }
    for name, count in stats.as_dict().items():
        if count or name.startswith(("bytes", "rows")):
            yield f"{name:<18} {count:>14,}  {remarks.get(name, '')}".rstrip()
