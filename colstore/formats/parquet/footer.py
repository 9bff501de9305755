"""A file's footer, parsed in one pass: its row groups' records, and metadata that files share."""

from collections.abc import Sequence
from functools import cached_property

from colstore import limits
from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError, UnsupportedError, located
from colstore.formats.parquet import metadata, structs, thrift
from colstore.formats.parquet.checksums import CheckedSource
from colstore.formats.parquet.structs import ENCRYPTED_MAGIC, MAGIC, Encoding
from colstore.formats.parquet.thrift import Record
from colstore.formats.protocols import ReadOptions, Split
from colstore.io import Source
from colstore.kernels.parquet.row_groups import RowGroups

_SMALLEST_FILE = 12
_MOST_ROWS = 2**62
_DICTIONARY_ENCODINGS = frozenset({Encoding.PLAIN_DICTIONARY, Encoding.RLE_DICTIONARY})


def _ending(source: Source) -> tuple[int, bytes]:
    """The footer's length and the magic after it, which is empty if the file is too short."""
    tail = source.tail(8).tobytes()
    length = int.from_bytes(tail[:4], "little")
    return length, tail[4:] if length <= source.size - _SMALLEST_FILE else b""


def is_parquet(source: Source) -> bool:
    """Whether the file ends in the magic, after the length of a footer that it can hold."""
    return _ending(source)[1] in (MAGIC, ENCRYPTED_MAGIC)


class Footer:
    def __init__(self, source: Source, options: ReadOptions, checks_all_crcs: bool) -> None:
        """Unless it `checks_all_crcs`, our own checksums stand in for those of pages."""
        length, magic = _ending(source)
        if magic == ENCRYPTED_MAGIC:
            raise UnsupportedError(metadata.ENCRYPTED)
        if magic != MAGIC:
            raise CorruptFileError(
                "it does not end with a Parquet footer; it is truncated, damaged or not Parquet"
            )
        limits.check("the size of the footer, in bytes,", length, limits.FOOTER_BYTES)
        self.file = file = CheckedSource(source, length + 8)
        self.data = file.footer
        self.row_groups = groups = RowGroups()
        with located("footer"):
            plan, memory = structs.CHUNK_PAGES.plan, limits.usable_memory()
            schema, others, claimed_rows, self.group_rows = groups.parse(self.data, plan, memory)
        self.metadata = metadata.load(schema, others, file.has_checksums, options)
        self.columns, writer = self.metadata.columns, self.metadata.writer
        self.num_rows = sum(self.group_rows)
        self._check_rows(claimed_rows)
        groups.attach(
            len(self.columns.leaves),
            file.fetch_regions,
            file.data_end,
            source.is_remote,
            checks_all_crcs or not file.has_checksums,
            writer.carries_prefixes,
            writer.miscounts_chunks,
        )
        if writer.is_colstore and not file.has_checksums and not self._was_appended_to():
            raise CorruptFileError("colstore wrote the file, but its checksum block is damaged")
        if self.columns.ordered and (unordered := self._without_dictionaries()):
            self.metadata = metadata.load(schema, others, file.has_checksums, options, unordered)
            self.columns = self.metadata.columns
        self.splits = [
            Split(number, *groups.extent_of(number), rows)
            for number, rows in enumerate(self.group_rows)
        ]

    def _check_rows(self, claimed: int) -> None:
        # One old writer left the file's count at zero.
        if claimed not in (0, self.num_rows) or min(self.group_rows, default=0) < 0:
            raise CorruptFileError(
                f"the footer claims {claimed:,} rows, but its row groups {self.num_rows:,}"
            )
        limits.check("the number of rows", self.num_rows, _MOST_ROWS)

    def _was_appended_to(self) -> bool:
        """fastparquet writes more row groups over the old footer, and keeps its `created_by`."""
        starts = (self.row_groups.extent_of(group)[0] for group in range(len(self.group_rows)))
        return any(map(self.file.follows_checksums, starts))

    def _without_dictionaries(self) -> frozenset[str]:
        """The ordered categories that have a chunk with no dictionary."""
        return frozenset(
            leaf.path[0]
            for leaf in self.columns.ordered
            for chunk in self.column_chunks(leaf.number)
            if chunk["num_values"] > 0 and _DICTIONARY_ENCODINGS.isdisjoint(self.encodings(chunk))
        )

    def encodings(self, chunk: Record) -> list[int]:
        if chunk["encodings"] < 0:
            return []
        return list(thrift.decode_value(thrift.ListOf(thrift.I32), self.data, chunk["encodings"]))

    @cached_property
    def _chunk_starts(self) -> Vector:
        return self.row_groups.chunk_starts(len(self.columns.leaves))

    def chunks(self, group: int, leaves: Sequence[int] | slice = slice(None)) -> list[Record]:
        """The `structs.CHUNK` records, with statistics, of some leaves in one row group."""
        return structs.CHUNK.read_each(self.data, self._chunk_starts[group][leaves])

    def sorting_columns(self, group: int) -> list[thrift.Fields]:
        start = self.row_groups.start_of(group)
        fields, _ = thrift.decode(structs.ROW_GROUP_ORDER, self.data, start)
        return list(fields.get("sorting_columns", ()))

    def column_chunks(self, leaf: int) -> list[Record]:
        """The `structs.CHUNK` records of one leaf in each row group."""
        return structs.CHUNK.read_each(self.data, self._chunk_starts[:, leaf])

    def binary(self, chunk: Record, name: str) -> bytes | None:
        """The bytes of a record's binary field, if it has them."""
        start = chunk[name]
        return None if start < 0 else self.data[start : start + chunk[f"{name}_length"]].tobytes()


def chunk_range(chunk: Record) -> tuple[int, int]:
    """A chunk's offset and length. Writers disagree about the dictionary's offset."""
    data, dictionary = chunk["data_offset"], chunk["dictionary_offset"]
    starts_with_dictionary = 0 < dictionary < data or data == 0 < dictionary
    return dictionary if starts_with_dictionary else data, chunk["compressed_size"]
