"""Which format a file is, from its name and its bytes."""

import posixpath
import re

from colstore.codecs.hadoop import codec_of_file
from colstore.errors import CorruptFileError, UnknownDelimiterError, UnsupportedError
from colstore.formats.lacking import refuse_by_magic, refuse_by_suffix
from colstore.formats.registry import (
    DEFAULT_FORMAT,
    HIVE_TEXT,
    all_formats,
    format_names,
    format_of_suffix,
    get_format,
    is_text,
)
from colstore.io import Source

_SAMPLE_BYTES = 4 << 10
# Bytes 1 to 8 are Hive's separators, and 28 to 31 are ASCII's; 9 to 13 are white space.
_BINARY = re.compile(rb"[\x00\x0e-\x1a]")
# Spark's and Hive's own names, less those that may be a bucket's: its key could not be found.
_UNBUCKETED_NAME = re.compile(r"part-([mr]-)?[0-9]{5}|000000_0")


def known_suffixes() -> list[str]:
    return [suffix for format in all_formats() for suffix in format.suffixes]


def split_suffixes(name: str) -> tuple[str, str | None]:
    """A name's own suffix in lower case, and the codec that a further one stands for."""
    stem, dot, last = name.lower().rpartition("/")[2].rpartition(".")
    suffix = dot and dot + last
    if not suffix or format_of_suffix(suffix):
        return suffix, None
    codec = codec_of_file(name)
    return (suffix, None) if codec == "none" else (split_suffixes(stem)[0], codec)


def format_by_name(name: str) -> str | None:
    suffix, codec = split_suffixes(name)
    found = format_of_suffix(suffix) if suffix else None
    return found if codec is None or is_text(found) else None


def _format_by_end(source: Source) -> str | None:
    end = bytes(source.tail(4))
    return next((each.name for each in all_formats() if end.startswith(each.trailing_magic)), None)


def _format_by_start(start: bytes) -> str | None:
    marked = (format for format in all_formats() if format.magic)
    return next((format.name for format in marked if start.startswith(format.magic)), None)


def _start(source: Source) -> bytes:
    return bytes(source.read(0, min(source.size, _SAMPLE_BYTES)))


def format_by_magic(source: Source) -> str | None:
    """A format that marks its files. Only the likely one is asked, so only it is imported."""
    named = format_by_name(source.name)
    if named and source.tail(4).tobytes().startswith(get_format(named).trailing_magic):
        return named
    if (likely := _format_by_end(source)) and get_format(likely).sniff(source):
        return likely
    likely = _format_by_start(start := _start(source))
    if _BINARY.search(start):  # A row of text may begin with any magic bytes.
        refuse_by_magic(start)
    return likely if likely and get_format(likely).sniff(source) else None


def is_hive_text(source: Source) -> bool:
    return get_format(HIVE_TEXT).sniff(source)


def damaged_format(source: Source) -> str | None:
    """The binary format that a file resembles, if it is not text either."""
    named, start = format_by_name(source.name), _start(source)
    begins = _format_by_start(start)
    if begins and begins == named:
        return begins
    if not _BINARY.search(start):
        return None
    return begins or (None if is_text(named) else named or _format_by_end(source))


def check_is_text(source: Source) -> None:
    if resembled := damaged_format(source):
        raise CorruptFileError(f"it is not text, and looks like {resembled}; read it as that")


def guess_format(source: Source, has_schema: bool, has_delimiter: bool = False) -> str:
    """The format of a file that has neither a definition nor sound magic bytes."""
    named = format_by_name(source.name)
    if found := damaged_format(source) or (named if is_text(named) else None):
        return found
    if not source.size:
        return named or (HIVE_TEXT if has_schema else DEFAULT_FORMAT)
    if not named:
        refuse_by_suffix(split_suffixes(source.name)[0])
    if has_schema or is_hive_text(source):
        return HIVE_TEXT
    if named:
        return named  # Its reader says what is wrong.
    from colstore.formats.text.sniff import is_any_text

    is_lines = _UNBUCKETED_NAME.match(posixpath.basename(source.name)) and is_any_text(source)
    if is_lines and has_delimiter:
        return HIVE_TEXT
    raise (UnknownDelimiterError if is_lines else UnsupportedError)(
        f"not a file of any known format ({', '.join(format_names())}); "
        "for text, pass format= or schema=, or give it a suffix"
    )
