"""Streaming rows to standard output."""

import sys
from collections.abc import Callable, Iterable

import pyarrow as pa

from colstore.threads import Workers

# Small enough that a batch's text stays in cache, and that a closed pipe is noticed at once.
_BATCH_ROWS = 8192


def write_rows(
    tables: Iterable[pa.Table],
    spell: Callable[[pa.RecordBatch], memoryview],
    threads: int | None = None,
) -> None:
    """Spell the rows on several threads, and write them in order."""
    sys.stdout.flush()
    batches = (batch for table in tables for batch in table.to_batches(_BATCH_ROWS))
    for text in Workers(threads).stream(spell, batches):
        sys.stdout.buffer.write(text)
