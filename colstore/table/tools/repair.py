"""Correcting one damaged byte in a footer, which the CRC-32 that exposes it can also locate.

A CRC is linear. So the difference between the stored and the computed one is the CRC of the error
alone, and running that backwards comes to a single byte at the error's place.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from colstore.codecs import crc32
from colstore.formats.foreign import SourceFile
from colstore.formats.protocols import Format, Seal
from colstore.formats.registry import all_formats
from colstore.io import Source

# Wider damage passes for one of this many errors once in 256 times, and must then also verify.
_MOST_ERRORS = 1 << 24
_BITS = tuple(1 << bit for bit in range(8))
_CHANGES = (*_BITS, *(change for change in range(1, 256) if change not in _BITS))
_TAIL_BYTES = _MOST_ERRORS // len(_BITS)
# The lengths and CRCs that say where the seals are lie this near the end, or before the footer.
_FRAME_BYTES = 48


class Repair(NamedTuple):
    offset: int
    change: int
    """The bits to flip."""


def find_repair(source: Source) -> Repair | None:
    """The change of one byte under which all of the footer's checksums hold, if they fail now."""
    start = source.read(0, min(source.size, 8)).tobytes()
    format = next((f for f in all_formats() if f.magic and start.startswith(f.magic)), None)
    if format is None or not format.is_columnar:
        return None
    tail = bytearray(source.tail(_TAIL_BYTES).tobytes())
    if _is_sealed(format, tail):
        return None
    for at, change in _candidates(tail, format.seals(tail)):
        tail[at] ^= change
        if _is_sealed(format, tail):
            return Repair(source.size - len(tail) + at, change)
        tail[at] ^= change
    return None


def _is_sealed(format: Format, tail: bytearray) -> bool:
    seals = format.seals(tail)
    return bool(seals) and not any(_syndrome(tail, seal) for seal in seals)


def _syndrome(tail: bytearray, seal: Seal) -> int:
    return int(crc32(memoryview(tail)[seal.start : seal.stop]) ^ seal.crc)


def _candidates(tail: bytearray, seals: Sequence[Seal]) -> Iterator[tuple[int, int]]:
    for seal in seals:
        if len(found := list(_errors(_syndrome(tail, seal), seal))) == 1:
            yield from found
    ends = {len(tail), *(seal.start for seal in seals)}
    frame = sorted({at for end in ends for at in range(max(end - _FRAME_BYTES, 0), end)})
    yield from ((at, change) for change, at in itertools.product(_CHANGES, frame))


def _errors(syndrome: int, seal: Seal) -> Iterator[tuple[int, int]]:
    """Each (place, change) of one byte that has this syndrome."""
    table = [crc32(bytes([byte])) ^ crc32(b"\0") for byte in range(256)]
    by_top = {entry >> 24: (byte, entry) for byte, entry in enumerate(table)}
    is_short = (seal.stop - seal.start) * len(_CHANGES) <= _MOST_ERRORS
    for at in reversed(range(seal.start, seal.stop)) if syndrome else ():
        byte, entry = by_top[syndrome >> 24]
        syndrome = (syndrome ^ entry) << 8 | byte
        if syndrome < 256 and (is_short or syndrome in _BITS):
            yield at, syndrome


class RepairedFile(SourceFile):
    """A source as an open file, with the repair made in what is read."""

    def __init__(self, source: Source, repair: Repair) -> None:
        super().__init__(source)
        self.name, self._repair = source.name, repair

    def readinto(self, out: Any) -> int:
        at = self._repair.offset - self.tell()
        count = super().readinto(out)
        if 0 <= at < count:
            out[at] ^= self._repair.change
        return count
