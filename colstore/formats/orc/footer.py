"""The end of a file, which is read first.

    file = "ORC", stripes, stripe statistics, footer, postscript, postscript length (1 byte)

Our postscript ends with a checksum of the footer and of its own earlier bytes. The footer holds
those of the stripe statistics and stripe footers, and these hold those of every chunk.
"""

import functools

from colstore import limits
from colstore.arrow.buffers import Vector
from colstore.codecs import Compression, crc32
from colstore.errors import CHECKSUM_ADVICE, CorruptFileError, UnsupportedError
from colstore.formats.orc import proto
from colstore.formats.orc.proto import MAGIC, Message
from colstore.formats.orc.provenance import Provenance
from colstore.formats.protocols import Seal
from colstore.io import Source
from colstore.kernels.orc.in_stream import StoredFile

DEFAULT_BLOCK_SIZE = 256 << 10
_LARGEST_BLOCK_SIZE = 64 << 20
_DECIMAL64_VERSION = (1, 9999)
_COMPRESSIONS = tuple(map(Compression, proto.CODECS))


def _seal(checksum: int) -> bytes:
    return bytes(proto.new("PostScript", checksum=checksum, magic=MAGIC).SerializeToString())


def write_postscript(postscript: Message, stored_footer: bytes) -> bytes:
    """The bytes that follow the footer."""
    start: bytes = postscript.SerializeToString()
    sealed = start + _seal(crc32(start, crc32(stored_footer)))
    return sealed + bytes([len(sealed)])


def seals(tail: bytearray) -> list[Seal]:
    """Of the postscript's last fields, and of the footer with the postscript's others."""
    end, length = len(tail) - 1, len(_seal(0))
    if not length < tail[end] <= end:
        return []
    try:
        postscript = proto.parse("PostScript", bytes(tail[end - tail[end] : end]))
    except CorruptFileError:
        return []
    if (start := end - tail[end] - postscript.footer_length) < 0:
        return []
    stored = postscript.checksum
    return [Seal(end - length, end, crc32(_seal(stored))), Seal(start, end - length, stored)]


def _read_postscript(source: Source) -> tuple[Message, int]:
    """The postscript and its length, if the file ends with one."""
    last = source.tail(256).tobytes()
    if last and 0 < last[-1] <= source.size - len(MAGIC) - 1:
        stored = last[-1 - last[-1] : -1]
        try:
            postscript = proto.parse("PostScript", stored)
        except CorruptFileError:
            postscript = proto.new("PostScript")
        # Hive 0.11 wrote the magic only at the start.
        if 0 < postscript.footer_length < source.size and (
            postscript.magic == MAGIC
            or (not postscript.magic and bytes(source.read(0, len(MAGIC))) == MAGIC)
        ):
            return postscript, len(stored)
    raise CorruptFileError(
        "the file does not end with an ORC postscript; it is truncated, damaged, or not ORC"
    )


def has_postscript(source: Source) -> bool:
    try:
        _read_postscript(source)
    except CorruptFileError:
        return False
    return True


class Tail:
    """A file's postscript and footer, checked against each other and the file's size."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.postscript, self.postscript_length = _read_postscript(source)
        length = self.postscript.footer_length
        self.footer_offset = source.size - 1 - self.postscript_length - length
        self.metadata_offset = self.footer_offset - self.postscript.metadata_length
        if self.metadata_offset < len(MAGIC):
            raise CorruptFileError("the footer is longer than the file; it is truncated or damaged")
        limits.check("the size of the footer", length, limits.FOOTER_BYTES)
        stored = source.tail(source.size - self.footer_offset)
        self.is_sealed: bool = self.postscript.HasField("checksum")
        if self.is_sealed:
            self._check_seal(stored[:-1])
        self.compression, self.block_size = self._read_framing()
        self.file = StoredFile(source, self.compression, self.block_size, self.is_sealed)
        message = self.file.expand(b"the footer", stored[:length])
        self.footer = proto.parse("Footer", message)
        shared = proto.parse("SharedFooter", message)
        self.types_key: tuple[bytes, ...] = tuple(shared.types)
        """Equal in files that have the same types."""
        self.metadata_key: tuple[bytes, ...] = tuple(shared.metadata)
        software = self.footer.software_version.decode(errors="replace")
        self.provenance = Provenance(self.footer.writer, self.postscript.writer_version, software)
        if self.provenance.is_ours and not self.is_sealed:
            # A writer that adds stripes gives them no checksums. Damage leaves the footer's alone.
            stripes = (stripe.HasField("footer_checksum") for stripe in self.footer.stripes)
            if self.footer.HasField("metadata_checksum") and all(stripes):
                raise CorruptFileError("the postscript has lost its checksum; the file is damaged")
            self.provenance = self.provenance._replace(is_rewritten=True)
        self.version = tuple(self.postscript.version) or (0, 11)
        self._check_supported()
        self.rows = self._check_stripes()

    @property
    def has_decimal64(self) -> bool:
        """Whether decimals of up to 18 digits are stored as integers."""
        return self.version == _DECIMAL64_VERSION

    @functools.cached_property
    def stripe_statistics(self) -> list[Message]:
        """One for each stripe, or none."""
        message = self.read_message(
            "the stripe statistics",
            self.metadata_offset,
            self.postscript.metadata_length,
            self.footer.metadata_checksum,
        )
        found = proto.parse("Metadata", message).stripe_stats
        return list(found) if len(found) == len(self.footer.stripes) else []

    def read_message(self, name: str, offset: int, length: int, checksum: int) -> bytes:
        """Metadata outside the footer, which has `checksum` if the file is ours."""
        limits.check(f"the size of {name}", length, limits.FOOTER_BYTES)
        stored = self.source.read(offset, length)
        if self.is_sealed and crc32(stored) != checksum:
            raise CorruptFileError(f"the checksum of {name} fails; {CHECKSUM_ADVICE}")
        return self.file.expand(name.encode(), stored)

    def _check_seal(self, stored: Vector) -> None:
        length = len(_seal(0))
        if bytes(stored[-length:]) != _seal(crc32(stored[:-length])):
            raise CorruptFileError(f"the checksum of the footer fails; {CHECKSUM_ADVICE}")

    def _read_framing(self) -> tuple[Compression, int]:
        kind = self.postscript.compression
        block_size = self.postscript.compression_block_size or DEFAULT_BLOCK_SIZE
        if kind >= len(proto.CODECS):
            raise UnsupportedError(f"the file is compressed with the unknown ORC codec {kind}")
        if not kind:
            return _COMPRESSIONS[kind], DEFAULT_BLOCK_SIZE
        limits.check("the compression block size", block_size, _LARGEST_BLOCK_SIZE)
        return _COMPRESSIONS[kind], block_size

    def _check_supported(self) -> None:
        if not self.types_key:
            raise CorruptFileError("the footer lists no types; the file is truncated or damaged")
        if self.footer.encryption.variants:
            raise UnsupportedError(
                "the file has encrypted columns; decrypt it with ORC's Java tools or Spark first"
            )
        if self.footer.stripes and self.version not in ((0, 11), (0, 12), _DECIMAL64_VERSION):
            version = ".".join(map(str, self.version[:4]))
            raise UnsupportedError(f"ORC format {version} is newer than this colstore reads")

    def _check_stripes(self) -> int:
        """Stripes may be padded apart, but neither overlap nor leave the file's body."""
        end, rows = len(MAGIC), 0
        for number, stripe in enumerate(self.footer.stripes):
            length = stripe.index_length + stripe.data_length + stripe.footer_length
            if length:
                if not end <= stripe.offset <= self.metadata_offset - length:
                    raise CorruptFileError(f"stripe {number} is out of place; the file is damaged")
                end = stripe.offset + length
            rows += stripe.number_of_rows
        if rows >= 1 << 62 or proto.optional(self.footer, "number_of_rows") not in (None, rows):
            raise CorruptFileError(
                f"the footer counts {self.footer.number_of_rows:,} rows and its stripes {rows:,}; "
                "the file is damaged"
            )
        return rows
