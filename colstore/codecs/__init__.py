"""Compression algorithms, their registry, and Hadoop's stream framings."""

from isal.isal_zlib import crc32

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
