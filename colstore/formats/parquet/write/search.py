"""Choosing each column's encoding and page size by trial, for the smallest file.

A strong codec is too slow to try everything with. So every way is first tried on the whole batch
with a quick one, which shows what a dictionary saves over all the rows. The best few are then tried
on a sample with both codecs, and each one's ratio corrects its first figure.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from colstore.codecs import Compression
from colstore.errors import ColstoreError
from colstore.formats.parquet import compression
from colstore.formats.parquet.leaves import LeafPlan
from colstore.formats.parquet.options import Settings
from colstore.formats.parquet.structs import Encoding, Type
from colstore.formats.parquet.write.plan import BY_SAMPLE, Plan
from colstore.kernels.common.batches import Batches
from colstore.kernels.parquet_writer.chunks import Chunks
from colstore.threads import Workers

_QUICK_LEVELS = {"zstd": 1, "gzip": 1, "brotli": 1}
_FINALISTS, _FINALIST_MARGIN = 3, 1.25
_SAMPLE_ROWS, _SAMPLE_BYTES = 1 << 16, 256 << 10
_LARGE_PAGES = {"page_rows": 1 << 19, "page_size": 8 << 20}
_DICTIONARY_BYTES = 16 << 20
# A lookup decodes a whole page, so a large one must save this much.
_WORTH_LARGE_PAGES = 1.005


class Way(NamedTuple):
    """Fields of the struct `Options` in kernels/parquet_writer/records.pxd."""

    encoding: int = BY_SAMPLE
    is_aligned: bool = False
    by_frequency: bool = False


def _ways(leaf: LeafPlan, settings: Settings) -> Iterator[Way]:
    """All that the chosen readers know; see `choice._try_direct` for their limits."""
    physical, is_latest = leaf["physical"], settings.compat == "latest"
    if leaf["is_category"] or physical == Type.BOOLEAN:
        yield Way()
        return
    if settings.use_dictionary:
        for by_frequency in (False, True):
            yield from (Way(Encoding.RLE_DICTIONARY, a, by_frequency) for a in (False, True))
        if leaf["is_text"] and leaf["max_repetition"] and not is_latest:
            return
    yield Way(Encoding.PLAIN)
    if is_latest and physical in (Type.INT32, Type.INT64):
        yield Way(Encoding.DELTA_BINARY_PACKED)
        yield from [] if leaf["is_narrow"] else [Way(Encoding.DELTA_BINARY_PACKED, True)]
    if is_latest and physical in (Type.INT32, Type.INT64, Type.FLOAT, Type.DOUBLE):
        yield Way(Encoding.BYTE_STREAM_SPLIT)
    if is_latest and physical == Type.BYTE_ARRAY:
        yield from map(Way, (Encoding.DELTA_LENGTH_BYTE_ARRAY, Encoding.DELTA_BYTE_ARRAY))


def search(
    plan: Plan, settings: Settings, table: pa.Table, workers: Workers
) -> list[Mapping[str, object]]:
    """The kernels' options for each leaf. `table` is in the kernels' types."""
    name, defaults = settings.compression.name, Settings(settings.compression, settings.compat)
    quick = (
        Compression(name, _QUICK_LEVELS[name]) if name in _QUICK_LEVELS else settings.compression
    )
    quickly = dict.fromkeys(("codec", "fast_codec"), compression.compressor(quick))
    # A size that the caller has set stays as it is.
    larger = {**_LARGE_PAGES, "dictionary_size": _DICTIONARY_BYTES}
    larger = {k: v for k, v in larger.items() if getattr(settings, k) == getattr(defaults, k)}
    usual_pages = {key: getattr(settings, key) for key in _LARGE_PAGES}
    whole = Batches(table)

    def size(leaf: int, batches: Batches, options: Mapping[str, object]) -> int:
        chunks = Chunks(plan.leaves, options)
        chunks.encode(batches, range(leaf, leaf + 1), True)
        return chunks.size_of(leaf)

    def best(leaf: int) -> Mapping[str, object]:
        ways = _ways(plan.leaf_plans[leaf], settings)
        tried = [{**plan.kernel_options, **larger, **way._asdict()} for way in ways]
        first = [size(leaf, whole, options | quickly) for options in tried]
        finalists = _finalists(first)
        if len(finalists) > 1:
            sample = _sample(table, whole.leaf_sizes[leaf])
            for at in finalists:
                ratio = size(leaf, sample, tried[at]) / size(leaf, sample, tried[at] | quickly)
                finalists[at] *= ratio
        winner = min(finalists, key=finalists.__getitem__)
        paged = tried[winner] | usual_pages
        is_close = size(leaf, whole, paged | quickly) <= first[winner] * _WORTH_LARGE_PAGES
        if is_close:
            sample = _sample(table, whole.leaf_sizes[leaf])
            is_close = (
                size(leaf, sample, paged) <= size(leaf, sample, tried[winner]) * _WORTH_LARGE_PAGES
            )
        return paged if is_close else tried[winner]

    def best_or_usual(leaf: int) -> Mapping[str, object]:
        try:
            return best(leaf)
        except ColstoreError:  # The write itself will meet the bad value, and name its column.
            return plan.kernel_options

    return workers.map(best_or_usual, range(len(plan.leaf_plans)))


def _finalists(sizes: Sequence[int]) -> dict[int, float]:
    """The best few by their places. Ways of equal size are taken to be the same."""
    kept = [size for size in sorted(set(sizes)) if size <= min(sizes) * _FINALIST_MARGIN]
    return {sizes.index(size): size for size in kept[:_FINALISTS]}


def _sample(table: pa.Table, leaf_bytes: int) -> Batches:
    """A run of rows from the middle."""
    rows = max(1, min(_SAMPLE_ROWS, len(table) * _SAMPLE_BYTES // max(leaf_bytes, 1)))
    return Batches(table.slice(max(len(table) - rows, 0) // 2, rows))
