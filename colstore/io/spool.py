"""Spooling: keeping what a stream held, so that it can be read in any order."""

import shutil
import tempfile
from typing import IO

_SPOOL_MEMORY_BYTES = 32 << 20
_COPY_BYTES = 1 << 20


class Spool(tempfile.SpooledTemporaryFile[bytes]):
    """All that a stream held, in memory or in a nameless temporary file."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        super().__init__(_SPOOL_MEMORY_BYTES)
        self._shown = name
        shutil.copyfileobj(stream, self, _COPY_BYTES)

    @property
    def name(self) -> str:
        return self._shown

    def __del__(self) -> None:
        self.close()  # It lasts as long as any scan of it, so nobody else can.
