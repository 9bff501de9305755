"""Streaming rows to standard output."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

import pyarrow as pa

from colstore.advise.origin import Origin
from colstore.advise.terminal import counted, size
from colstore.cli.json_lines import json_lines
from colstore.cli.progress import Meter
from colstore.io import ScanStats
from colstore.table.restart import with_timestamp_restart
from colstore.table.scan import Scan
from colstore.threads import Workers

# Small enough that a batch's text stays in cache, and that a closed pipe is noticed at once.
_BATCH_ROWS = 8192


def write_rows(
    tables: Iterable[pa.Table],
    spell: Callable[[pa.RecordBatch], memoryview],
    workers: Workers | None = None,
) -> None:
    """Spell the rows on several threads, and write them in order."""
    sys.stdout.flush()
    for table in tables:
        with closing((workers or Workers()).stream(spell, table.to_batches(_BATCH_ROWS))) as texts:
            sys.stdout.buffer.writelines(texts)


def print_scan(
    meter: Meter, columns: Sequence[str] | None, filters: Any, threads: int | None, **source: Any
) -> ScanStats:
    """Print each row once as JSON, even if a far timestamp makes the scan start again."""
    workers, printed = Workers(threads), 0

    def unprinted(scan: Scan) -> Iterator[pa.Table]:
        nonlocal printed
        passed = 0
        for table in scan.tables():
            if passed + table.num_rows > printed:
                yield table.slice(printed - passed)
                printed = passed + table.num_rows
            passed += table.num_rows
            meter(scan.stats.bytes_read, scan.stats.bytes_total or None, counted(printed, "row"))

    def attempt(microsecond_columns: frozenset[str]) -> ScanStats:
        origin = Origin(**source, microsecond_columns=microsecond_columns)
        with origin.scan(columns, filters, workers) as scan:
            write_rows(unprinted(scan), json_lines, workers)
        return scan.stats

    return with_timestamp_restart(attempt)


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
