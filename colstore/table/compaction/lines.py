"""Joining text files line by line.

Another tool's text has no schema but our guess, under which `1.50` would be written back as `1.5`.
Its lines are therefore copied as they are, and only a repeated header is dropped.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Generator, Iterable, Iterator

from colstore.errors import UnsupportedError
from colstore.formats.text.encoding import UTF16_MARKS, decompressed
from colstore.table.metadata.listing import DataFile
from colstore.table.read.opener import Opener

BLOCK_BYTES = 4 << 20
_START_BYTES, _LINE_BYTES = 64 << 10, 200
_LINE_END = re.compile(rb"\r\n?|\n")
_NUMBER = re.compile(rb"\b[0-9]")
_ADVICE = "rewrite the table with `colstore convert`, which takes its schema and properties"


def joined_lines(files: Iterable[DataFile], opener: Opener) -> Generator[bytes, None, None]:
    """The text of one file that has the rows of all, in blocks of about `BLOCK_BYTES`."""
    block = bytearray()
    for part in _parts(files, opener):
        block += part
        if len(block) >= BLOCK_BYTES:
            yield bytes(block)
            block.clear()
    if block:
        yield bytes(block)


def _parts(files: Iterable[DataFile], opener: Opener) -> Iterator[bytes]:
    layout, first_lines, is_enclosed, end = None, [], False, b"\n"
    for file in files:
        with opener.open(file) as opened:
            chunks = map(bytes, decompressed(opened.source))
            start = _start(chunks)
            if start.startswith(UTF16_MARKS):
                raise UnsupportedError(f"UTF-16 text cannot be joined; {_ADVICE}")
            is_enclosed |= getattr(opened.reader, "is_enclosed", False)
            if is_enclosed and layout is not None:
                raise UnsupportedError(f"files that are each one array cannot be joined; {_ADVICE}")
            header_lines = getattr(opened.reader, "header_lines", 0)
            found = _LINE_END.search(start)
            end = found[0] if found else end  # DuckDB refuses a file that has two kinds.
            if not found and start.removeprefix(BOM_UTF8) and len(start) < _START_BYTES:
                start += end
            if hasattr(opened.reader, "header_lines") and (not found or end == b"\r"):
                # That attribute counts only line feeds.
                header_lines = opened.reader.describe().details["lines before the data"]
            *header, rows = start.removeprefix(BOM_UTF8).split(end[-1:], header_lines)
            header += [end] * bool(header)
            if layout not in (None, (opened.format, header)):
                raise UnsupportedError(
                    f"its header differs from the other files', in its text or its line end; "
                    f"{_ADVICE}"
                )
            yield (last := start if layout is None else rows)
            layout = opened.format, header
            first_lines.append(b"" if header else rows.partition(end[-1:])[0][:_LINE_BYTES])
            for chunk in filter(None, chunks):
                yield (last := chunk)
            if last and not last.endswith((b"\n", end)):
                yield end
    is_repeated = len(first_lines) > 1 and len(set(first_lines)) == 1 and first_lines[0]
    if is_repeated and (opener.settings.properties or _may_be_header(first_lines[0])):
        raise UnsupportedError(
            f"{file}: all the files begin with the same line, which may be a header; {_ADVICE}"
        )


def _start(chunks: Iterator[bytes]) -> bytes:
    start = b""
    while len(start) < _START_BYTES and (chunk := next(chunks, None)) is not None:
        start += chunk
    return start


def _may_be_header(line: bytes) -> bool:
    return not line.startswith(b"{") and not _NUMBER.search(line)
