"""Reading several splits of columnar files in one call, with a selection bitmap."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from colstore.arrow.rows import filter_rows
from colstore.expr import ranges
from colstore.formats.protocols import Part, ReadRequest
from colstore.threads import Workers

# Decoding so many unwanted rows costs about as much as seeking past them.
_SEEK_ROWS = 4096


def read_parts(parts: Sequence[Part], request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
    """The parts' rows in order; with `request.keep`, only those whose bit is set.

    The parts' readers are of one format and have equal schemas. One that has a `read_parts` of
    its own joins small parts into large batches, and decodes only the values that are kept.
    """
    if (joined := getattr(parts[0].reader, "read_parts", None)) is not None:
        yield from joined(parts, request, workers)
        return
    start = 0
    for part in parts:
        if request.keep is None:
            yield from part.reader.read(part.split, replace(request, rows=part.rows), workers)
        elif (keep := request.keep.slice(start, part.num_rows)).true_count:
            yield from _read_kept(part, keep, request, workers)
        start += part.num_rows


def _read_kept(
    part: Part, keep: pa.BooleanArray, request: ReadRequest, workers: Workers
) -> Iterator[pa.Table]:
    """Decode the kept rows with the short gaps between them, and then drop the gaps."""
    spans, rows = ranges.around(keep, _SEEK_ROWS), part.rows
    unread = len(keep) - ranges.count(spans)
    if len(spans) > 1 or unread >= min(2 * _SEEK_ROWS, len(keep) // 8):
        rows = spans if rows is None else ranges.among(rows, spans)
        keep = pa.concat_arrays([keep[first:last] for first, last in spans.tolist()])
    for table in part.reader.read(part.split, replace(request, rows=rows, keep=None), workers):
        yield filter_rows(table, keep[: table.num_rows], workers)
        keep = keep[table.num_rows :]
