"""Finding, checking and decompressing the pages of a column chunk."""

from contextlib import suppress

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.codecs import crc32
from colstore.errors import CorruptFileError
from colstore.formats.parquet.compression import PageCodec
from colstore.formats.parquet.structs import PAGE
from colstore.kernels.parquet.pages import Pages

_SMALL_PAGE_BYTES = 48 << 10


def walk(data: Vector) -> Pages:
    """The whole pages at the start of `data`."""
    most = 4 + len(data) // 16_384
    while len(found := Pages(data, PAGE.read_words(data, 0, most, "compressed_size"))) == most:
        most *= 8
    return found


def records(pages: Pages) -> Vector:
    """A view of the pages by the names in `structs.PAGE`."""
    return PAGE.records(pages.words)


def check_crcs(pages: Pages) -> None:
    for start, stop, crc in pages.checksummed_bodies():
        if crc32(pages.data.data[start:stop]) != crc:
            raise CorruptFileError("a page fails its CRC; the file is damaged")


def decompress(pages: Pages, codec: PageCodec, is_kept: bool) -> None:
    """Replace the pages' stored bytes with their bodies: in scratch memory, unless `is_kept`."""
    packed, expanded, size = pages.lay_out(codec.name != "none")
    if size < 0 or expanded > packed * codec.greatest_ratio:
        raise CorruptFileError("pages claim to expand to more than their stored bytes can")
    out = buffers.empty(size) if is_kept else buffers.scratch("parquet.pages", size)
    # Frames in a row are one zstd stream. For small pages, one call costs far less than one each.
    if len(pages) > 1 and codec.name == "zstd" and 0 < packed < len(pages) * _SMALL_PAGE_BYTES:
        frames = buffers.scratch("parquet.frames", packed)
        pages.gather(out, frames)
        with suppress(CorruptFileError):
            if codec.decompress(frames.data, out.data[:expanded]) == expanded:
                pages.data = out
                return
    if size > expanded:
        pages.gather(out, out[:0])
    if sizes := pages.expand(codec.decompress, out):
        raise CorruptFileError(f"a page gives {sizes[0]:,} bytes where it claims {sizes[1]:,}")
    pages.data = out
