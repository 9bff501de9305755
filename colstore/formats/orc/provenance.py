"""Who wrote a file, and so which of its statistics and bloom filters are known to be wrong."""

import re
from typing import NamedTuple

from colstore.formats.orc.proto import Kind, StreamKind
from colstore.formats.orc.schema import STRINGS, TIMESTAMPS, Column

SOFTWARE = "colstore"
WRITER_ID = 0x4353
"""Unassigned, and far from the registered ids."""
_JAVA, _CPP = 0, 1
_ORC_203 = 8
"""The first writer version that no release of ORC 1.5 has."""
_NAMES = ("ORC Java", "ORC C++", "Presto", "Scritchley Go", "Trino", "cuDF")


class Provenance(NamedTuple):
    writer: int
    writer_version: int
    software: str
    is_rewritten: bool = False
    """Whether another writer has replaced our footer, and left our name in it."""

    def __str__(self) -> str:
        if self.is_rewritten:
            return f"a writer that came after {self.software}"
        if self.is_ours:
            return self.software
        name = _NAMES[self.writer] if self.writer < len(_NAMES) else f"writer {self.writer}"
        return f"{name} {self.software}".strip()

    @property
    def is_ours(self) -> bool:
        names_us = self.writer == WRITER_ID or self.software.startswith(SOFTWARE)
        return names_us and not self.is_rewritten

    @property
    def is_java(self) -> bool:
        return self.writer == _JAVA and not self.is_ours

    @property
    def is_legacy(self) -> bool:
        """Whether it is from before ORC 1.6, as in Hive 2 and 3. Our legacy files say so too."""
        return self.writer == _JAVA and self.writer_version < _ORC_203

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"[0-9]{1,9}", self.software)[:3]))

    @property
    def trusts_merged_maxima(self) -> bool:
        """Those of stripes and files (HIVE-8732)."""
        return not (self.is_java and self.writer_version == 0)

    def trusts_bounds(self, column: Column) -> bool:
        if self.writer == _CPP:  # ORC-1725
            return column.kind != Kind.BYTE or self.release >= (2, 1)
        if not self.is_java:
            return True
        if column.kind in STRINGS:  # HIVE-8732
            return self.writer_version > 0
        if column.kind in TIMESTAMPS:  # ORC-135
            return self.writer_version >= 6
        if column.kind == Kind.DECIMAL:  # ORC-517
            return self.writer_version != 6 or column.precision > 18
        return True

    def trusts_bloom(self, column: Column, stream: StreamKind, bloom_encoding: int) -> bool:
        # Java leaves a boolean's filter empty.
        if bloom_encoding > 1 or column.kind == Kind.BOOLEAN:
            return False
        # C++ fills a TINYINT's from the wrong buffer, and hashes a FLOAT before it is rounded.
        if self.writer == _CPP and (
            column.kind in (Kind.BYTE, Kind.FLOAT)
            or self.release < (1, 6, 12)
            or self.release == (1, 7, 0)
        ):
            return False
        # Only these writers are known to hash a CHAR with its padding. C++ does not.
        if column.kind == Kind.CHAR and not (self.is_java or self.is_ours):
            return False
        if stream == StreamKind.BLOOM_FILTER_UTF8:
            return column.kind not in TIMESTAMPS or bloom_encoding == 1
        if column.kind in STRINGS:
            return self.writer_version >= 3
        if column.kind in TIMESTAMPS:
            return self.writer_version >= 6
        return column.kind != Kind.DECIMAL
