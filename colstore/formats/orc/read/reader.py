"""The `Reader` of an ORC file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from colstore.formats.description import Description, Verification
from colstore.formats.orc.read.batch_reader import read_parts
from colstore.formats.orc.read.file import OrcFile
from colstore.formats.protocols import Reader, ReadOptions, ReadRequest, Split
from colstore.io import Source
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps


def open_reader(source: Source, options: ReadOptions) -> Reader:
    return OrcReader(source, options) if source.size else EmptyReader(options)


class OrcReader(OrcFile):
    read_parts = staticmethod(read_parts)

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        return read_parts([self.part(split)], request, workers)

    def describe(self) -> Description:
        from colstore.formats.orc.read.describe import describe

        return describe(self)

    def verify(self, workers: Workers) -> Verification:
        from colstore.formats.orc.read.verify import verify

        # No sound file fails to read in this unit.
        options = replace(self.options, timestamps=Timestamps("us"), plain_types=True)
        return verify(OrcFile(self.tail.source, options), workers)


class EmptyReader:
    """A file of no bytes, which Hive leaves for an empty bucket."""

    num_rows = 0

    def __init__(self, options: ReadOptions) -> None:
        self.schema = pa.schema([]) if options.schema is None else options.schema

    def splits(self) -> Sequence[Split]:
        return []

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        return iter([])

    def describe(self) -> Description:
        return Description("orc", "none", 0, 0, {}, [], [])

    def verify(self, workers: Workers) -> Verification:
        return Verification([], ["whether the file was always empty"], [])
