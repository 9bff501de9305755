"""Compression algorithms, their registry, and Hadoop's stream framings."""

from deflate import crc32  # It keeps the GIL: handing that over takes longer than a page's CRC.

from colstore.codecs.protocol import Codec
from colstore.codecs.registry import (
    Compression,
    codec_names,
    parse_compression,
    register_codec,
    registered_codecs,
)

__all__ = [
    "Codec",
    "Compression",
    "codec_names",
    "crc32",
    "parse_compression",
    "register_codec",
    "registered_codecs",
]
