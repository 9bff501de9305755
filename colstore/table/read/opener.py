"""Opening data files, and keeping a few of them open so that a footer is parsed once."""

import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol, cast

import pyarrow as pa

from colstore.errors import located
from colstore.formats.protocols import ColumnarReader, Reader
from colstore.formats.registry import get_format, infers_types, is_columnar
from colstore.io import ScanStats, Source
from colstore.table.metadata.listing import DataFile
from colstore.table.read.identify import ReadSettings, check_whole, identify
from colstore.table.read.indexed import with_range_index
from colstore.table.read.restart import FileChangedError
from colstore.table.schema.evolution import is_positional
from colstore.table.schema.names import Names

_KEPT_OPEN = 16

_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


class Guesser(Protocol):
    """A reader that infers its types from its own values, which other files may overrule."""

    @property
    def valueless(self) -> frozenset[str]:
        """The columns that would suit any type."""

    def adopt(self, kinds: Mapping[str, pa.DataType]) -> None:
        """Give these columns in these types, where no conversion of its own would do."""


@dataclass(eq=False)
class OpenFile:
    source: Source
    reader: Reader
    format: str
    properties: Mapping[str, str]
    users: int = 0
    is_ending: bool = False
    """Whether a scan's last task for this file has finished."""
    prepared: Any = None
    """What the last scan worked out about this file."""

    @property
    def columnar(self) -> ColumnarReader | None:
        """The reader, if it has statistics."""
        return cast(ColumnarReader, self.reader) if is_columnar(self.format) else None

    @property
    def guesser(self) -> Guesser | None:
        return cast(Guesser, self.reader) if infers_types(self.format) else None

    def adopt(self, merged: pa.Schema | None) -> None:
        """Have a reader that guesses its types give the table's instead."""
        if merged is not None and self.guesser is not None:
            own, names = self.reader.schema, Names(merged)
            places = range(len(own)) if is_positional(own) else map(names.index, own.names)
            pairs = zip(own.names, places, strict=True)
            self.guesser.adopt({name: merged.field(n).type for name, n in pairs if n is not None})


def open_source(file: DataFile, stats: ScanStats) -> Source:
    """The file's bytes, provided that it is still the one that was listed."""
    source = None
    if file.staged is not None:
        with suppress(FileNotFoundError):
            source = Source(replace(file.staged, shown=str(file)), stats)
    try:
        source = source or Source(file.location, stats)
    except FileNotFoundError:
        if file.modified is None and file.staged is None:
            raise
        raise FileChangedError from None
    is_timed = file.modified is not None and not source.is_remote
    if source.size != file.size or (is_timed and source.version[1] != file.modified):
        source.close()
        raise FileChangedError
    return source


def open_file(file: DataFile, settings: ReadSettings, stats: ScanStats) -> OpenFile:
    source = open_source(file, stats)
    try:
        format_name, options = identify(file, source, settings)
        check_whole(file, source, format_name, settings)
        reader = get_format(format_name).open(source, options)
        if settings.moves_rows and get_format(format_name).is_columnar:
            reader = with_range_index(reader)
        opened = OpenFile(source, reader, format_name, options.properties)
        opened.adopt(settings.merged)
        return opened
    except BaseException:
        source.close()
        raise


class Opener:
    """Shared by a dataset and its tasks. A pickled one starts with nothing open."""

    def __init__(self, settings: ReadSettings) -> None:
        self.settings = settings
        self.cost = ScanStats()
        """What reading has cost since someone last took the counts."""
        self._open: dict[DataFile, OpenFile] = {}
        weakref.finalize(self, _close_idle, self._open, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Opener, (self.settings,)

    @contextmanager
    def open(self, file: DataFile) -> Iterator[OpenFile]:
        """The open file. A ColstoreError raised inside is given the file's name."""
        with located(str(file)):
            opened = self._share(file) or self._share(
                file, open_file(file, self.settings, self.cost)
            )
            assert opened is not None
            try:
                yield opened
            finally:
                with _lock:
                    opened.users -= 1
                    if opened.is_ending and not opened.users:
                        opened.source.drop_blocks()
                _close_idle(self._open, _KEPT_OPEN)

    def settle(self, merged: pa.Schema) -> None:
        """Have files whose types are guesses give these. Call it before any is read."""
        self.settings = replace(self.settings, merged=merged)
        for opened in self._open.values():
            opened.adopt(merged)

    def _share(self, file: DataFile, fresh: OpenFile | None = None) -> OpenFile | None:
        with _lock:
            opened = self._open.pop(file, fresh)
            if opened is not None:
                opened.users += 1
                self._open[file] = opened  # Last, as the most recently used.
        if fresh is not None and fresh is not opened:  # Another thread got there first.
            fresh.source.close()
        return opened

    def close(self) -> None:
        """Close the files that are not being read. They open again if needed."""
        _close_idle(self._open, 0)


def _close_idle(files: dict[DataFile, OpenFile], kept: int) -> None:
    if len(files) <= kept:
        return
    with _lock:
        idle = [file for file, opened in files.items() if not opened.users]
        closing = [files.pop(file) for file in idle[: len(files) - kept]]
    for opened in closing:
        opened.source.close()
