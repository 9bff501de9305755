"""Joining Parquet files by copying their row groups.

Pages, bloom filters and column indexes hold no offsets, and are copied as they are. The offset
indexes and the footer are written anew. The file keeps its `created_by`, since readers judge the
pages and their statistics by it.
"""

from bisect import bisect_right
from collections.abc import Hashable, Iterable
from itertools import accumulate, pairwise

from colstore.arrow.buffers import Bytes
from colstore.codecs import crc32
from colstore.errors import located
from colstore.formats.parquet import bloom, checksums, structs, thrift
from colstore.formats.parquet.footer import Footer, chunk_range
from colstore.formats.parquet.structs import MAGIC
from colstore.formats.parquet.thrift import Fields
from colstore.formats.protocols import ReadOptions
from colstore.io import Sink, Source

_SHARED = structs.FILE_META_DATA.only(
    "version", "schema", "key_value_metadata", "created_by", "column_orders"
)
_MOST_ORDINALS = 2**15


class ParquetJoiner:
    def key(self, source: Source) -> Hashable | None:
        footer = Footer(source, ReadOptions(), checks_all_crcs=False)
        writer, has_checksums = footer.metadata.writer, footer.file.has_checksums
        shared, _ = thrift.decode(_SHARED, footer.data)
        chunks = (c for group in range(len(footer.group_rows)) for c in footer.chunks(group))
        if (
            writer.miscounts_chunks
            or writer.is_colstore != has_checksums
            or not all(shared.get("column_orders", ()))  # One of a kind that we do not know.
            or any(footer.binary(chunk, "file_path") for chunk in chunks)
        ):
            return None
        return thrift.encode(_SHARED, shared)

    def join(self, sources: Iterable[Source], sink: Sink) -> None:
        output = _Output(sink)
        output.add(MAGIC)
        groups: list[Fields] = []
        indexes: list[tuple[Fields, str, bytes]] = []
        for source in sources:
            with located(source.name):
                footer = Footer(source, ReadOptions(), checks_all_crcs=False)
                fields, _ = thrift.decode(structs.FILE_META_DATA, footer.data)
                output.has_checksums = footer.file.has_checksums
                copier = _Copier(footer, output, indexes)
                groups += [
                    copier.copy(group) for group in fields["row_groups"] if group["num_rows"]
                ]
        _add_indexes(indexes, output)
        for number, group in enumerate(groups):
            group["ordinal"] = number if "ordinal" in group and number < _MOST_ORDINALS else None
        fields |= {"row_groups": groups, "num_rows": sum(group["num_rows"] for group in groups)}
        encoded = thrift.encode(structs.FILE_META_DATA, fields)
        if output.has_checksums:
            sink.write(checksums.ending(b"".join(output.entries), encoded))
        else:
            sink.write(encoded + len(encoded).to_bytes(4, "little") + MAGIC)


class _Output:
    """The new file's regions, and the entries of its table of checksums."""

    def __init__(self, sink: Sink) -> None:
        self._sink, self._crc = sink, 0
        self.has_checksums = True
        self.entries: list[bytes] = []

    def add(self, data: Bytes, cuts: Iterable[int] = ()) -> int:
        """Write one region, or several with `cuts` between them. Returns the offset."""
        offset, view = self._sink.tell(), memoryview(data)
        for start, stop in pairwise([0, *cuts, len(view)]) if self.has_checksums else ():
            self._crc = crc32(view[start:stop], self._crc)
            self.entries.append(checksums.entry(stop - start, self._crc))
        self._sink.write(data)
        return offset


def _add_indexes(indexes: list[tuple[Fields, str, bytes]], output: _Output) -> None:
    """Readers fetch all the column indexes, or all the offset indexes, in one request."""
    if not indexes:
        return
    indexes.sort(key=lambda index: index[1])
    starts = [0, *accumulate(len(data) for _, _, data in indexes)][:-1]
    offset = output.add(b"".join(data for _, _, data in indexes), starts[1:])
    for (chunk, name, data), start in zip(indexes, starts, strict=True):
        chunk[f"{name}_offset"], chunk[f"{name}_length"] = offset + start, len(data)


class _Copier:
    """Copies one file's row groups. Their page indexes wait in `indexes`, for the file's end."""

    def __init__(
        self, footer: Footer, output: _Output, indexes: list[tuple[Fields, str, bytes]]
    ) -> None:
        self._file, self._output, self._indexes = footer.file, output, indexes
        self._ends = footer.file.region_ends()

    def copy(self, group: Fields) -> Fields:
        starts = [self._copy_chunk(chunk) for chunk in group["columns"]]
        for chunk in group["columns"]:
            self._copy_bloom_filter(chunk["meta_data"])
        return group | {"file_offset": min(starts, default=None)}

    def _copy_range(self, offset: int, length: int) -> int:
        ends = self._ends
        inside = ends[bisect_right(ends, offset) : bisect_right(ends, offset + length - 1)]
        [data] = self._file.fetch([(offset, length)])
        return self._output.add(data, (end - offset for end in inside))

    def _copy_chunk(self, chunk: Fields) -> int:
        meta = chunk["meta_data"]
        offset, length = chunk_range(
            {
                "data_offset": meta["data_page_offset"],
                "dictionary_offset": meta.get("dictionary_page_offset", 0),
                "compressed_size": meta["total_compressed_size"],
            }
        )
        shift = self._copy_range(offset, length) - offset
        for owner, name in (
            (meta, "data_page_offset"),
            (meta, "dictionary_page_offset"),
            (chunk, "file_offset"),
        ):
            if name in owner:
                is_inside = offset <= owner[name] < offset + length
                owner[name] = owner[name] + shift if is_inside else 0
        for name in ("column_index", "offset_index"):
            place = chunk.pop(f"{name}_offset", 0), chunk.pop(f"{name}_length", 0)
            if all(place):
                [data] = self._file.fetch([place])
                if name == "offset_index":
                    index, _ = thrift.decode(structs.OFFSET_INDEX, data)
                    for page in index["page_locations"]:
                        page["offset"] += shift
                    self._indexes.append((chunk, name, thrift.encode(structs.OFFSET_INDEX, index)))
                else:
                    self._indexes.append((chunk, name, data.tobytes()))
        return offset + shift

    def _copy_bloom_filter(self, meta: Fields) -> None:
        if offset := meta.get("bloom_filter_offset"):
            length = bloom.stored_length(self._file, offset, meta.get("bloom_filter_length", 0))
            meta["bloom_filter_offset"] = self._copy_range(offset, length)
