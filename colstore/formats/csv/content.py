"""A CSV file's text as UTF-8, whatever its codec and encoding."""

import codecs
from collections.abc import Iterator

from colstore.codecs import Compression
from colstore.codecs.hadoop import codec_of_file, decompress_stream
from colstore.errors import CorruptFileError
from colstore.formats.csv.options import ENCODING
from colstore.io import Source

_PIECE_BYTES = 2 << 20
_LIKELY = ("utf-8", "utf-8-sig", "utf-16", "gb18030", "big5hkscs", "cp932", "cp949", "cp874",
           *(f"cp{page}" for page in range(1250, 1258)))  # fmt: skip
# A few accents among figures fit many encodings about equally, and this is the commonest by far.
_WEIGHTS: dict[str | None, int] = {"Windows-1252": 2}


class Content:
    """Can be iterated over many times."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        self._source = source
        self.compression = Compression(codec_of_file(source.name))
        self.encoding = encoding
        """None while all the text so far is ASCII."""

    def __iter__(self) -> Iterator[bytes]:
        size = self._source.size
        stored = (
            self._source.read(offset, min(_PIECE_BYTES, size - offset))
            for offset in range(0, size, _PIECE_BYTES)
        )
        decoder, position = None, 0
        try:
            for piece in map(bytes, decompress_stream(stored, self.compression)):
                if self.encoding is None and not piece.isascii():
                    self.encoding = _detect(piece)
                if self.encoding is None:
                    yield piece
                else:
                    decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                    text = decoder.decode(piece)
                    yield (text if position else text.removeprefix("\ufeff")).encode()
                position += len(piece)
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise CorruptFileError(
                f"the text near byte {position + getattr(error, 'start', 0):,} is not "
                f"{self.encoding}; name the encoding with --encoding ({ENCODING})"
            ) from None


def _detect(piece: bytes) -> str:
    import chardet

    # The library judges by the start of what it is given, and ASCII tells it nothing.
    first = len(piece) - len(piece.lstrip(bytes(range(128))))
    sample = piece[max(first - 64, 0) :]
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_LIKELY)
    best = max(guesses, key=lambda guess: guess["confidence"] * _WEIGHTS.get(guess["encoding"], 1))
    return best["encoding"] or "utf-8"
