"""A file's footer. Column chunks are only located when it is opened, and parsed on demand."""

import re
from collections.abc import Sequence

import numpy as np

from colstore import limits
from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError, UnsupportedError, located
from colstore.formats.parquet import schema, structs, thrift
from colstore.formats.parquet.checksums import CheckedSource
from colstore.formats.parquet.structs import ENCRYPTED_MAGIC, MAGIC
from colstore.formats.parquet.thrift import Record
from colstore.io import Source

_SMALLEST_FILE = 12
_WRITER = re.compile(r"(\S+) version (\d{1,6})\.(\d{1,6})\.(\d{1,6})")
_ENCRYPTED = "the file is encrypted, and colstore does not read encrypted Parquet"


def is_parquet(source: Source) -> bool:
    """Whether the file ends in the magic, after the length of a footer that it can hold."""
    tail = source.tail(8).tobytes()
    fits = int.from_bytes(tail[:4], "little") <= source.size - _SMALLEST_FILE
    return fits and tail[4:] in (MAGIC, ENCRYPTED_MAGIC)


class Footer:
    def __init__(self, source: Source) -> None:
        if not is_parquet(source):
            raise CorruptFileError(
                "it does not end with a Parquet footer; it is truncated, damaged or not Parquet"
            )
        tail = source.tail(8).tobytes()
        if tail[4:] == ENCRYPTED_MAGIC:
            raise UnsupportedError(_ENCRYPTED)
        length = int.from_bytes(tail[:4], "little")
        limits.check("the size of the footer, in bytes,", length, limits.FOOTER_BYTES)
        self.file = CheckedSource(source, length + 8)
        self.data = source.tail(length + 8)[:length]
        with located("footer"):
            fields, _ = thrift.decode(
                structs.FILE_META_DATA, self.data, columns=structs.CHUNK_PLACE
            )
            if "encryption_algorithm" in fields:
                raise UnsupportedError(_ENCRYPTED)
            self.nodes = schema.parse(fields["schema"])
        self.leaves = [leaf for node in self.nodes for leaf in node.leaves]
        self.version: int | None = fields.get("version")
        self.root_name: bytes = fields["schema"][0]["name"]
        self.created_by: str = fields.get("created_by", b"").decode(errors="replace")
        self.column_orders: list[thrift.Fields] = fields.get("column_orders", [])
        self.key_values: dict[bytes, bytes] = {
            pair["key"]: pair.get("value", b"") for pair in fields.get("key_value_metadata", ())
        }
        self.groups: list[thrift.Fields] = fields["row_groups"]
        self.group_rows: list[int] = [group["num_rows"] for group in self.groups]
        self.num_rows = sum(self.group_rows)
        match = _WRITER.match(self.created_by[:200])
        self._writer = match[1] if match else self.created_by.partition(" ")[0]
        self._writer_version = tuple(map(int, match.groups()[1:])) if match else ()
        self.miscounts_chunks = self.is_older("parquet-mr", 1, 2, 9)
        """PARQUET-816: a chunk's length may leave out its dictionary page's header."""
        self.carries_prefixes = self.is_older("parquet-mr", 1, 8, 0)
        """PARQUET-246: a DELTA_BYTE_ARRAY page may need the last value of the page before."""
        self.cuts_page_bounds = self._writer == "github.com/segmentio/parquet-go"
        """A page's maximum was cut to 16 bytes, and not rounded up."""
        self.is_ours = (
            self._writer.removeprefix("parquet-mr-") == "colstore" or self.file.has_checksums
        )
        starts = [structs.CHUNK_PLACE.records(g.pop("columns"))["start"] for g in self.groups]
        self._check(fields["num_rows"], starts)
        self._chunk_starts = np.array(starts, np.int64).reshape(len(starts), len(self.leaves))
        if self.is_ours and not self.file.has_checksums and not self._was_appended_to():
            raise CorruptFileError("colstore wrote the file, but its checksum block is damaged")

    def _was_appended_to(self) -> bool:
        """fastparquet writes more row groups over the old footer, and keeps its `created_by`."""
        starts = (chunk_range(chunk)[0] for chunk in self.column_chunks(0)) if self.leaves else ()
        return any(map(self.file.follows_checksums, starts))

    def _check(self, claimed_rows: int, chunk_starts: list[Vector]) -> None:
        # One old writer left the file's count at zero.
        if claimed_rows not in (0, self.num_rows) or min(self.group_rows, default=0) < 0:
            raise CorruptFileError(
                f"the footer claims {claimed_rows:,} rows, but its row groups {self.num_rows:,}"
            )
        limits.check("the number of rows", self.num_rows, 2**62)
        for number, starts in enumerate(chunk_starts):
            if len(starts) != len(self.leaves):
                raise CorruptFileError(
                    f"row group {number} has {len(starts):,} columns, "
                    f"but the schema has {len(self.leaves):,}"
                )

    def is_older(self, writer: str, *version: int) -> bool:
        """Whether `writer` wrote the file before `version`. An unnamed writer may have."""
        return self._writer in (writer, "") and self._writer_version < version

    def is_older_arrow(self, *version: int) -> bool:
        """Whether Arrow's C++ wrote it before `version`. Its early files give no Arrow version."""
        is_older = self._writer == "parquet-cpp-arrow" and self._writer_version < version
        return is_older or self._writer == "parquet-cpp"

    def chunks(
        self,
        group: int,
        leaves: Sequence[int] | slice = slice(None),
        layout: thrift.Layout = structs.CHUNK,
    ) -> list[Record]:
        """The records of some leaves in one row group."""
        return layout.read_each(self.data, self._chunk_starts[group][leaves])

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
