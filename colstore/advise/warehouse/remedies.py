"""What is wrong with a table, and the best remedy that leaves it readable where it is.

A metastore records a table's format and partition columns, so no remedy changes those. That leaves
merging files and changing their codec, which `compact` does one verified partition at a time.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from colstore.advise.warehouse.facts import Facts
from colstore.codecs.hadoop import codec_of_file
from colstore.formats.detection import format_by_name
from colstore.formats.registry import is_columnar, is_text
from colstore.io import Location
from colstore.render.terminal import size
from colstore.table.compaction.estimate import Merged, estimate
from colstore.table.compaction.merge import Merger
from colstore.table.compaction.plan import DEFAULT_TARGET_BYTES
from colstore.table.read.dataset import Dataset
from colstore.table.write.spec import WriteSpec
from colstore.threads import Workers

# Merging is worth a run if it removes this many files, and this share of them.
_FEWEST_REMOVED, _LEAST_REMOVED_SHARE = 3, 0.2
# Another codec must save this share of the table, and some bytes.
_LEAST_SAVING, _LEAST_SAVED_BYTES = 0.1, 4096
_MANY_PARTITIONS, _SMALL_PARTITION_BYTES = 50, 8_000_000
_TEXT_CODEC, _SPLITTING_TEXT_CODEC = "gzip", "bzip2"
_UNSPLIT_BYTES = 128 << 20
"""HDFS's block. Hive and Spark would share a larger file among tasks, if they could."""
_RECODED_BYTES = 4 * DEFAULT_TARGET_BYTES
"""Plain text of this size would make a compressed file that ought to split."""
_HADOOP_NAME = re.compile(r"part-([mr]-)?[0-9]{5}(?![0-9])|[0-9]{6}_[0-9]")


class Problem(NamedTuple):
    kind: str
    detail: str


class Allowance(NamedTuple):
    """A table's share of the budget."""

    seconds: float
    is_hurried: bool
    """Whether so many tables wait that even the usual least sample is too much."""


class Remedy(NamedTuple):
    result: Merged
    compression: str | None
    """None keeps the table's."""


def problems(dataset: Dataset, facts: Facts) -> Iterator[Problem]:
    """All but small files, which only a plan can tell."""
    partitions, total = dataset.index.values.num_rows, dataset.stored_bytes
    if partitions >= _MANY_PARTITIONS and total / partitions < _SMALL_PARTITION_BYTES:
        detail = f"{partitions:,} of {size(total / partitions)} on average"
        yield Problem("too many partitions", f"{detail}; a coarser key needs a new table")
    if 2 * facts.codecs["none"] > facts.codecs.total():
        is_best = all(map(is_columnar, facts.formats))
        hint = "" if is_best else "; `colstore compare` tells what ORC or Parquet would save"
        if any(map(is_text, facts.formats)) and _is_read_by_glob(dataset):
            hint += "; `compact --compression gzip` adds .gz, which readers' globs must match"
        yield Problem("no compression", f"its files have no codec{hint}")
    if unsplit := _unsplit_sizes(dataset, facts):
        yield Problem("text that does not split", f"one task must read all {size(max(unsplit))}")
    if len(facts.formats) > 1:
        yield Problem("mixed formats", " and ".join(sorted(facts.formats)))
    elif len(facts.schemas) > 1:
        yield Problem("mixed schemas", f"its files have {len(facts.schemas):,} lists of columns")


def _unsplit_sizes(dataset: Dataset, facts: Facts) -> list[int]:
    if not any(map(is_text, facts.formats)):
        return []
    large = (file for file in dataset.files if file.size > _UNSPLIT_BYTES)
    return [f.size for f in large if codec_of_file(f.name) not in ("none", _SPLITTING_TEXT_CODEC)]


def best_remedy(
    dataset: Dataset, root: Location, facts: Facts, allowance: Allowance, workers: Workers
) -> tuple[Remedy | None, Problem | None]:
    """The remedy, if one is worth running, and the problem of small files if it has that."""
    count, total = len(dataset.files), dataset.stored_bytes
    # The rows have had half of the time, and two remedies share the rest.
    forecast = partial(estimate, seconds=allowance.seconds / 4, is_hurried=allowance.is_hurried)
    merger = Merger(dataset, root, WriteSpec(mode="overwrite"), workers)
    bins = merger.bins(DEFAULT_TARGET_BYTES)
    remedy = small_files = None
    removed = sum(len(each.files) - 1 for each in bins)
    if removed >= max(_FEWEST_REMOVED, _LEAST_REMOVED_SHARE * count):
        detail = (
            f"{count:,} of {size(total / count)} on average, where {count - removed:,} would do"
        )
        small_files = Problem("small files", detail)
        remedy = Remedy(forecast(merger, bins), None)
    codec = _better_codec(merger, facts)
    if codec is not None:
        merger = Merger(dataset, root, WriteSpec(compression=codec, mode="overwrite"), workers)
        if bins := merger.bins(DEFAULT_TARGET_BYTES):
            recoded, before = (
                forecast(merger, bins),
                remedy.result.bytes if remedy else total,
            )
            is_smaller = before - recoded.bytes >= max(_LEAST_SAVING * before, _LEAST_SAVED_BYTES)
            if is_smaller or _unsplit_sizes(dataset, facts):
                remedy = Remedy(recoded, codec)
    return remedy, small_files


def _better_codec(merger: Merger, facts: Facts) -> str | None:
    """The strongest quick codec that the table's readers have, unless it is the table's already."""
    format, dataset = merger.format, merger.dataset
    if format.is_text and _is_read_by_glob(dataset) and not _unsplit_sizes(dataset, facts):
        return None
    if format.is_text:
        is_large = max(file.size for file in dataset.files) > _RECODED_BYTES
        must_split = (
            is_large or _unsplit_sizes(dataset, facts) or _SPLITTING_TEXT_CODEC in facts.codecs
        )
        codec = _SPLITTING_TEXT_CODEC if must_split else _TEXT_CODEC
    elif format.is_columnar and format.default_compression in format.codecs(merger.options.compat):
        codec = format.default_compression
    else:
        codec = format.deflate_name
    is_new = facts.codecs.keys() - {codec, ""} and codec in format.codecs(merger.options.compat)
    return codec if is_new else None


def _is_read_by_glob(dataset: Dataset) -> bool:
    """Hive and Spark list a folder. Others ask for `*.csv`, and would miss a `.csv.gz`."""
    if dataset.opener.settings.schema is not None:  # A declared table is read as a folder.
        return False
    names = (file.name for file in dataset.files)
    return any(format_by_name(name) and not _HADOOP_NAME.match(name) for name in names)
