"""Merging a bin's files into one staged file, which is verified: by copying, or by decoding."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import pyarrow as pa

from colstore.codecs.hadoop import codec_of_file, compress_block, suffix_of
from colstore.errors import CorruptFileError, UnsupportedError, located
from colstore.expr.tree import Expr
from colstore.formats.protocols import ReadOptions
from colstore.formats.registry import get_format
from colstore.io import Location, Source, files, locks
from colstore.table.compaction.lines import joined_lines
from colstore.table.compaction.plan import Bin, pack
from colstore.table.compaction.sink import CheckedSink
from colstore.table.metadata import buckets, file_names
from colstore.table.metadata.listing import DataFile
from colstore.table.metadata.state import staged_name
from colstore.table.read.dataset import Dataset
from colstore.table.read.scan import Scan
from colstore.table.schema.evolution import is_positional
from colstore.table.schema.names import Names
from colstore.table.tools import convert, rewrite
from colstore.table.tools.diff import diff_tables
from colstore.table.tools.source_zones import with_instants
from colstore.table.write.attempt import Attempt, StagedFile, WriteTask
from colstore.table.write.conventions import own_suffix
from colstore.table.write.file_writer import SORT_MEMORY_BYTES
from colstore.table.write.job import WritePlan
from colstore.table.write.overwriting import check_one_table
from colstore.table.write.spec import WriteSpec
from colstore.threads import Workers

# A stripe or row group is worth keeping with this many rows or bytes. Smaller files are not asked.
_GOOD_ROWS, _GOOD_BYTES, _LEAST_COPIED_BYTES = 100_000, 8 << 20, 256 << 10


class Merger:
    """Plans and merges the files of one table. It writes only to the staging folder it is given."""

    def __init__(self, dataset: Dataset, root: Location, spec: WriteSpec, workers: Workers) -> None:
        self._given = dataset, spec
        self._stand_ins: dict[DataFile, Merger] = {}
        """For the files that must go on lacking some columns."""
        spec = replace(spec, verify=True, is_partial=True)
        spec = convert.conversion_spec(dataset, None, root, spec)
        dataset = rewrite.with_stored_keys(dataset)
        spec = rewrite.by_folder(dataset, dataset.schema.names, spec)
        is_defined = dataset.opener.settings.schema is not None
        if dataset.definition.format is None and not is_defined:
            raise UnsupportedError(
                f"{root}: its files are of several formats; `colstore convert` gives them one"
            )
        self.dataset = with_instants(dataset, None, None).dataset
        self.root, self.workers, self._spec = root, workers, spec
        self.plan = WritePlan(root, self.dataset.schema, spec, workers.threads)
        self.options = self.plan.task.options
        self.format = get_format(self.options.format)
        self.joins_lines = self.format.is_text and not is_defined

    def bins(self, target: int, partitions: Expr | None = None) -> list[Bin]:
        """What there is to do, in the partitions that pass the filter."""
        listed = self.dataset.files
        if partitions is not None:
            from colstore.expr.evaluate import matches

            keep = matches(partitions, self.dataset.index.partitions_of(listed))
            listed = list(itertools.compress(listed, keep.to_pylist()))
        recodes = self._spec.compression is not None
        bins = []
        for lacked, alike in self._by_lacked_columns(listed).items():
            own = pack(alike, target, self._bucket_of, lambda f: recodes and not self._has_codec(f))
            if own and lacked:
                self._stand_ins |= dict.fromkeys(alike, self._narrowed(alike, lacked))
            bins += own
        self._check_one_table(bins)
        rewrite.check_nothing_is_lost(self.dataset.subset([f for b in bins for f in b.files]))
        return bins

    def _by_lacked_columns(self, listed: list[DataFile]) -> dict[tuple[str, ...], list[DataFile]]:
        """Where a file lacks a column, Spark shows a DEFAULT that only its metastore knows."""
        opener = self.dataset.opener
        if not (
            opener.has_several_schemas and self.format.is_self_describing and self._is_sparks()
        ):
            return {(): listed}
        groups, columns = defaultdict(list), self.options.schema.names
        columns = [name for name in columns if name not in self.dataset.definition.partition_by]
        for file in listed:
            with opener.open(file) as opened:
                stored = opened.reader.schema
            held = Names(stored)
            lacked = () if is_positional(stored) else (n for n in columns if held.index(n) is None)
            groups[tuple(lacked)].append(file)
        return groups

    def _narrowed(self, alike: list[DataFile], lacked: tuple[str, ...]) -> "Merger":
        dataset, spec = self._given
        kept = [field for field in dataset.schema if field.name not in lacked]
        part = dataset.subset(alike).with_schema(pa.schema(kept, dataset.schema.metadata))
        return Merger(part, self.root, spec, self.workers)

    def merger_of(self, merged: Bin) -> "Merger":
        """Itself, unless the bin's files must go on lacking some columns."""
        return self._stand_ins.get(merged.files[0], self)

    def _is_sparks(self) -> bool:
        """A footer's notes go once its file is merged, and the marker may be turned off."""
        is_noted = any(b"apache.spark" in key for key in self.dataset.schema.metadata or ())
        is_noted |= bool(self.dataset.opener.defaults)
        return is_noted or any(entry.path == "_SUCCESS" for entry in self.plan.target.entries)

    def _bucket_of(self, name: str) -> int | None:
        if kept := self._spec.kept_buckets:
            return kept.number_of(name)
        return buckets.bucket_of_file(name) if self.plan.task.definition.bucket_by else None

    def _has_codec(self, file: DataFile) -> bool:
        if self.format.is_text:
            return codec_of_file(file.name) == self.options.compression.name
        with self.dataset.opener.open(file) as opened:
            stored = opened.columnar.storage() if opened.columnar else opened.reader.describe()
        names = stored.compression, self.options.compression.name
        return names[0] in (None, names[1]) or set(names) == {"zlib", "gzip"}

    def _check_one_table(self, bins: Sequence[Bin]) -> None:
        """Files can be unrelated only if one of them lacks some of the table's columns."""
        listed = [file for each in bins for file in each.files]
        if listed and self.dataset.opener.settings.schema is None:
            with self.dataset.opener.open(listed[0]) as opened:
                is_narrower = len(opened.reader.schema) < len(self.options.schema)
            if is_narrower:
                with located(str(self.root)):
                    check_one_table(self.root, [file.path for file in listed], None)

    def stage(
        self, merged: Bin, staging: Location, is_alone: bool, memory: int | None
    ) -> list[StagedFile]:
        """One file, unless rows prove to be in the wrong bucket.

        `is_alone` says that no other bin is merged meanwhile. `memory` bounds the rows that wait
        to be sorted or verified.
        """
        if (stand_in := self.merger_of(merged)) is not self:
            made, digest = stand_in.stage(merged, staging, is_alone, memory), stand_in.plan.digest
            return [file if file.is_copy else file._replace(digest=digest) for file in made]
        held = self.options.held_copy_bytes
        if is_alone and not (self.options.sorted_by or self.plan.task.definition.bucket_by):
            # Nothing is sorted or routed, so that memory can spare verification a spill.
            held = SORT_MEMORY_BYTES
        options = replace(self.options, held_copy_bytes=min(held, memory // 2) if memory else held)
        task = replace(self.plan.task, staging=staging, target_size=None, options=options)
        if self.joins_lines:
            return [self._join_lines(merged, task)]
        return self._join_splits(merged, task, memory) or self._encode(merged, task, memory)

    def _encode(self, merged: Bin, task: WriteTask, memory: int | None) -> list[StagedFile]:
        scan = Scan(self.dataset.subset(merged.files), workers=self.workers)
        with (
            closing(Attempt(task, "", self.workers, memory, group=merged.group)) as attempt,
            closing(scan.tables()) as tables,
        ):
            for table in tables:
                attempt.write(table)
                del table  # Or it would stay in memory while the next is read.
            manifest = attempt.finish()
            # A file of no rows still holds the schema, and a bucket's place.
            return manifest.files or attempt.finish_empty([merged.group]).files

    def _join_lines(self, merged: Bin, task: WriteTask) -> StagedFile:
        compression, first = self.options.compression, merged.files[0]
        kind = own_suffix(first.name)
        suffix = kind * (kind[1:].isalnum()) + suffix_of(compression.name)
        location = replace(_new_file(task), shown=f"{self.root}/part-00000{suffix}")
        blocks = joined_lines(merged.files, self.dataset.opener)
        compress = partial(compress_block, compression=compression)
        with closing(CheckedSink(location)) as sink:
            for block in self.workers.stream(compress, blocks):
                sink.write(block)
            if not sink.tell():
                sink.write(compress(b""))
            sink.finish()
        joined = DataFile(location, sink.tell(), folder=first.folder)
        a, b = (
            Scan(self.dataset.subset(side), workers=self.workers)
            for side in (merged.files, [joined])
        )
        with closing(a.tables()) as old, closing(b.tables()) as new:
            found = diff_tables(a.schema, old, b.schema, new, 1, self.workers)
        if not found.equal:
            raise CorruptFileError(f"{first}: its lines read differently once joined ({found})")
        return StagedFile(location.name, merged.group, suffix, found.rows_b, joined.size)

    def copy_key(self, file: DataFile) -> Hashable | None:
        """What it shares with files that it can be joined to, if its splits are worth keeping."""
        joiner = self.format.joiner()
        if joiner is None or file.size < _LEAST_COPIED_BYTES or self.options.sorted_by:
            return None
        with self.dataset.opener.open(file) as opened:
            count, rows = len(opened.splits()), opened.reader.num_rows or 0
            is_good = rows >= count * _GOOD_ROWS or file.size >= count * _GOOD_BYTES
            if not is_good or not self._has_codec(file):
                return None
            # A pandas RangeIndex is a column that only the file's row count gives.
            stored = self.format.open(opened.source, ReadOptions()).schema
            return joiner.key(opened.source) if stored.names == opened.reader.schema.names else None

    def _join_splits(self, merged: Bin, task: WriteTask, memory: int | None) -> list[StagedFile]:
        """Copy the good splits, between the other files' rows encoded anew. Empty if it cannot."""
        keys = {file: self.copy_key(file) for file in merged.files}
        joiner, wanted = self.format.joiner(), set(keys.values()) - {None}
        if joiner is None or len(wanted) != 1:
            return []
        parts: list[DataFile] = []
        encoded: list[Location] = []
        try:
            for key, run in itertools.groupby(merged.files, keys.get):
                if key is not None:
                    parts += run
                    continue
                for made in self._encode(Bin(merged.group, list(run)), task, memory):
                    encoded.append(task.staging / made.name)
                    with Source(encoded[-1]) as source:
                        if made.group != merged.group or joiner.key(source) not in wanted:
                            return []
                    parts.append(DataFile(encoded[-1], made.size))
            rows: list[int | None] = []
            with closing(CheckedSink(_new_file(task))) as sink:
                joiner.join(self._sources(parts, rows), sink)
                sink.finish()
        finally:
            for location in encoded:
                files.remove_file(location)
        with Source(sink.location) as source:
            reader = self.format.open(source, ReadOptions())
            if [split.rows for split in reader.splits()] != rows:
                raise CorruptFileError(f"{self.root}: the joined file lacks some of its rows")
        # Equal keys mean equal table notes, so the name's digest is any of the copied files'.
        digest = file_names.digest_of(next(file.name for file in merged.files if keys[file]))
        count, name = reader.num_rows or 0, sink.location.name
        return [StagedFile(name, merged.group, task.suffix, count, sink.tell(), True, digest)]

    def _sources(self, parts: Iterable[DataFile], rows: list[int | None]) -> Iterator[Source]:
        """Each file, open while it is copied. Its splits' row counts are added to `rows`."""
        for file in parts:
            with self.dataset.opener.open(file) as opened:
                rows += [split.rows for split in opened.splits() if split.rows]
                yield opened.source


def _new_file(task: WriteTask) -> Location:
    return task.staging / staged_name(f"{locks.new_token()}-joined")
