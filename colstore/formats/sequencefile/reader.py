"""Reads a SequenceFile whose values are Hive's rows. Keys are ignored, as in Hive."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from colstore.codecs.hadoop import has_checksum
from colstore.errors import CorruptFileError
from colstore.formats.description import Description, Region, Verification, metadata_text
from colstore.formats.protocols import ReadOptions, Split
from colstore.formats.sequencefile.header import read_header
from colstore.formats.sequencefile.metadata import apply_metadata, dialect_of
from colstore.formats.sequencefile.records import RecordFile
from colstore.formats.text.fields import Fields
from colstore.formats.text.rows import Block, RowReader, byte_splits
from colstore.io import Source
from colstore.threads import Workers

_BUFFERS = ("key lengths", "keys", "value lengths", "values")


class SequenceReader(RowReader):
    _row_noun = "record"

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._header, header_bytes = read_header(source)
        self._file = RecordFile(source, self._header, header_bytes)
        options = apply_metadata(options, self._header.metadata)
        super().__init__(source, options, dialect_of(options.properties))

    def splits(self) -> Sequence[Split]:
        return byte_splits(self._file.body.start, self._file.body.stop)

    def _blocks(self, split: Split, size: int) -> Iterable[Block]:
        runs = self._file.runs(split.offset, split.offset + split.length, size)
        return (functools.partial(_batches, run) for run in runs)

    def describe(self) -> Description:
        header, body = self._header, self._file.body
        details = {
            "compression type": header.kind,
            "key class": header.key_class,
            "value class": header.value_class,
            "metadata": metadata_text(header.metadata),
        }
        regions = [Region("header", 0, body.start, {"sync": header.sync[4:].hex()})]
        if header.kind == "BLOCK":
            blocks = enumerate(self._file.blocks(body))
            regions += [_block_region(number, *block) for number, block in blocks]
        elif body:
            regions.append(Region("records and syncs", body.start, len(body)))
        return self._describe("sequencefile", header.compression.name, details, regions)

    def verify(self, workers: Workers) -> Verification:
        checked = ["record lengths and sync markers"]
        unchecked = ["whether whole records are missing from the end, as there is no footer"]
        if has_checksum(codec := self._header.compression.name):
            checked.append(f"the checksums of the {codec} streams")
        else:
            unchecked.append("changed bytes that leave valid rows, as there is no checksum")
        verification = self._verify(workers, checked, unchecked)
        if self._header.kind == "BLOCK" and not verification.damage:
            try:
                for block in self._file.blocks(self._file.body):
                    self._file.check_block(*block)
            except CorruptFileError as error:
                return replace(verification, damage=[str(error)])
        return verification


def _batches(run: Callable[[], Fields], most: int) -> Iterator[Fields]:
    rows = run()
    for first in range(0, rows.size, most):
        data, starts, stops = rows.select(slice(first, first + most))
        yield Fields(data[starts[0] : stops[-1]], starts - starts[0], stops - starts[0])


def _block_region(number: int, offset: int, count: int, parts: Sequence[range]) -> Region:
    """Each buffer's region takes in the length before it, and the first the sync and count too."""
    edges = [offset, *(part.stop for part in parts)]
    buffers = [Region(name, edges[n], edges[n + 1] - edges[n]) for n, name in enumerate(_BUFFERS)]
    return Region(f"block {number}", offset, edges[-1] - offset, {"rows": count}, buffers)
