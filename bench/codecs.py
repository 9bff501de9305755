"""Codecs: colstore's library beside the best of the others, on pages of `lineitem`, one core."""

import bz2
import gzip
import zlib
from collections.abc import Callable, Iterator

import cramjam
import numpy as np
import pyarrow as pa
import snappy
import zstandard

from bench import data
from bench.measure import US, Row, in_turns, speed
from colstore.codecs import Compression
from colstore.codecs.callbacks import copy_into
from colstore.codecs.hadoop import decompress_stream

PAGE_BYTES, SMALL_PAGE_BYTES = 128 << 10, 1 << 10


def _pages() -> list[bytes]:
    table = data.lineitem().slice(0, 50_000).combine_chunks()
    # A slice shares its buffers, so only their starts are taken.
    values = (column.chunk(0).buffers()[-1] for column in table.columns)
    return [bytes(each[n * PAGE_BYTES :][:PAGE_BYTES]) for each in values for n in range(3)]


def _each(function: Callable, pages: list) -> Callable[[], object]:
    return lambda: [function(page) for page in pages]


def _arrow(name: str, level: int | None = None) -> tuple[Callable, Callable]:
    codec = pa.Codec(name, level)
    return codec.compress, lambda page: codec.decompress(page, PAGE_BYTES)


def _others(out: memoryview) -> dict[str, dict[str, tuple[Callable, Callable]]]:
    """For each codec, what could do the work if its library were dropped."""
    return {
        "snappy": {
            "python-snappy": (snappy.compress, snappy.uncompress),
            "pyarrow": _arrow("snappy"),
            "cramjam": (
                cramjam.snappy.compress_raw,
                lambda page: cramjam.snappy.decompress_raw_into(page, out),
            ),
        },
        "zstd": {
            "cramjam": (
                lambda page: cramjam.zstd.compress(page, 3),
                lambda page: cramjam.zstd.decompress_into(page, out),
            ),
            "pyarrow": _arrow("zstd", 3),
            "zstandard": (zstandard.ZstdCompressor(3).compress, zstandard.decompress),
        },
        "lz4": {"pyarrow": _arrow("lz4_raw")},
        "gzip": {
            "zlib": (lambda page: gzip.compress(page, 6), gzip.decompress),
            "cramjam": (
                lambda page: cramjam.gzip.compress(page, 6),
                lambda page: cramjam.gzip.decompress_into(page, out),
            ),
        },
        "bzip2": {"bz2": (bz2.compress, bz2.decompress)},
    }


def rows(repeats: int) -> Iterator[Row]:
    pages, out = _pages(), np.empty(PAGE_BYTES, np.uint8).data
    for name, others in _others(out).items():
        ours = Compression(name)
        packed = [ours.compress(page) for page in pages]
        contenders = {US: (ours.compress, lambda page, c=ours: c.decompress_into(page, out))}
        contenders |= others
        if any(bytes(out[: contenders[US][1](a)]) != b for a, b in zip(packed, pages, strict=True)):
            raise SystemExit(f"{name}: the pages do not read back")
        for work, side, given in ("Compress", 0, pages), ("Decompress", 1, packed):
            runs = {who: _each(pair[side], given) for who, pair in contenders.items()}
            yield speed(f"{work}, {name}", in_turns(runs, 1 if name == "bzip2" else repeats), None)
    small = [page[:SMALL_PAGE_BYTES] for page in pages] * 100
    runs = {
        US: _each(lambda page: cramjam.snappy.compress_raw_into(page, out), small),
        "python-snappy": _each(lambda page: copy_into(snappy.compress(page), out), small),
    }
    yield speed("Compress, snappy, 1 KiB pages (cramjam)", in_turns(runs, repeats), None)
    packed = [Compression("zstd").compress(page) for page in pages]
    runs = {
        US: _each(lambda page: Compression("zstd").decompress_into(page, out), packed),
        "zstandard": _each(zstandard.ZstdDecompressor().decompress, packed),
    }
    yield speed("Decompress, zstd (backports.zstd)", in_turns(runs, repeats), None)
    stream = Compression("gzip").compress(b"".join(pages))
    runs = {
        US: lambda: list(decompress_stream([stream], Compression("gzip"))),
        "zlib": lambda: zlib.decompress(stream, wbits=31),
        "pyarrow": lambda: pa.CompressedInputStream(pa.BufferReader(stream), "gzip").read(),
    }
    yield speed("Decompress, a gzip stream (ISA-L)", in_turns(runs, repeats), None)
