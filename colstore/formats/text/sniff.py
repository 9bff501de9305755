"""Telling Hive text from other bytes."""

import re

from colstore.formats.text.encoding import as_utf8, decompressed
from colstore.io import Source

_SAMPLE_BYTES = 32 << 10


def is_hive_text(source: Source) -> bool:
    """There are no magic bytes, but Hive's column separator is in no other text."""
    start = _start(source)
    return b"\x01" in start and _looks_like_text(start)


def is_any_text(source: Source) -> bool:
    return _looks_like_text(_start(source))


def _start(source: Source) -> bytes:
    start = b""
    for chunk in as_utf8(decompressed(source)):
        start += bytes(chunk[:_SAMPLE_BYTES])
        if len(start) >= _SAMPLE_BYTES:
            break
    return start


def _looks_like_text(start: bytes) -> bool:
    """Text may have a few stray bytes, but compressed or packed data is full of them."""
    strays = re.findall("[\x00\x0e-\x1f\ufffd]", start.decode(errors="replace"))
    return len(strays) <= len(start) // 50 + (b"\0" not in start)
