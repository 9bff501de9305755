"""Opening data files, with a footer cache so that each footer is parsed once."""

import os
import threading
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, cast

import pyarrow as pa

from colstore.errors import ColstoreError, add_place, located
from colstore.formats.protocols import ColumnarReader, Reader, Split
from colstore.formats.registry import infers_types
from colstore.io import Location, ScanStats, Source
from colstore.io.source import WHOLE_FILE_BYTES, HeldFile, read_whole
from colstore.table.metadata.listing import DataFile
from colstore.table.read.identify import Identifier, ReadSettings
from colstore.table.read.indexed import with_range_index
from colstore.table.read.restart import FileChangedError
from colstore.table.schema.evolution import is_positional
from colstore.table.schema.names import Names

_KEPT_OPEN = 16
# Files that are still to be read keep their readers, without a descriptor, in about this much.
_SUSPENDED_BYTES = 128 << 20
_READER_BYTES = 8 << 10

_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


class Digits(Protocol):
    """What some numbers need of their type. `|` joins two sets of them."""

    def __or__(self, other: Self) -> Self: ...

    def number_type(self) -> pa.DataType | None:
        """None where only text keeps every digit."""


class Guesser(Protocol):
    """A reader that infers types, as CSV's does. A table's other files may call for wider ones."""

    @property
    def valueless(self) -> frozenset[str]:
        """The columns that would suit any type."""

    @property
    def numbers(self) -> Mapping[tuple[str, ...], Digits]:
        """By the path of each column, field or item (named "") that has only numbers."""

    @property
    def dialect(self) -> Mapping[str, str]:
        """The properties with which a writer would lay out its rows as this file does."""

    def adopt(self, kinds: Mapping[str, pa.DataType]) -> None:
        """Give these columns in these types, where no conversion of its own would do."""


@dataclass(eq=False, slots=True)
class OpenFile:
    file: DataFile
    source: Source
    reader: Reader
    format: str
    properties: Mapping[str, str]
    columnar: ColumnarReader | None
    """The reader, if it has zone maps."""
    users: int = 0
    """How many share it. One that was taken for a single task has none."""
    is_ending: bool = False
    """Whether a scan's last task for this file has finished."""

    def splits(self) -> Sequence[Split]:
        with located(self.source.name):
            return self.reader.splits()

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


class Opener:
    """Shared by a dataset and its tasks. A pickled one starts with nothing open.

    The files used last stay open. Others that are still to be read are suspended: they keep
    their parsed footers, and are opened again when they are needed.
    """

    def __init__(self, settings: ReadSettings) -> None:
        self.settings = settings
        self._identifier = Identifier(settings)
        self.cost = ScanStats()
        """What reading has cost since someone last took the counts."""
        self.unlike_files: list[DataFile] = []
        """A file of each schema, once the schemas have been merged and were found to differ."""
        self.defaults: dict[str, str] = {}
        """The `noted_defaults` of the files that were merged."""
        self._open: dict[DataFile, OpenFile] = {}
        self._suspended: dict[DataFile, tuple[OpenFile, int]] = {}
        self._suspended_bytes = 0
        weakref.finalize(self, _close_idle, self._open)

    @property
    def has_several_schemas(self) -> bool:
        return bool(self.unlike_files)

    def __reduce__(self) -> tuple[Any, ...]:
        return Opener, (self.settings,)

    def open(self, file: DataFile) -> "_Opening":
        """For `with`: the open file. A ColstoreError raised inside is given the file's name."""
        return _Opening(self, file)

    def acquire(self, file: DataFile) -> OpenFile:
        """The open file, shared with whoever else reads it. Always `release` it."""
        if (opened := self._share(file)) is None:
            opened = self._share(file, self.take(file, self.prefetch([file]).get(file)))
        assert opened is not None
        return opened

    def prefetch(self, files: Sequence[DataFile]) -> dict[DataFile, HeldFile | None]:
        """For `take`: the bytes of the small local files, all read in one call.

        A file by itself is read only where it is needed, unless that is everywhere.
        """
        listed = {
            file: (file.location.path, file.size, file.modified)
            for file in (files if len(files) > 1 or self.settings.wants_all else ())
            if file not in self._suspended
            and file.size <= WHOLE_FILE_BYTES
            and file.modified is not None
            and isinstance(file.location, Location)
            and file.location.is_local
        }
        if not listed:
            return {}
        self.cost.add(requests=len(listed), bytes_read=sum(file.size for file in listed))
        return dict(zip(listed, read_whole(list(listed.values())), strict=True))

    def take(self, file: DataFile, held: HeldFile | None = None) -> OpenFile:
        """The open file, for the caller alone. Always `release` or `suspend` it."""
        with _lock:
            opened, size = self._suspended.pop(file, (None, 0))
            self._suspended_bytes -= size
        with located(file):
            if opened is None:
                return self.open_anew(file, held)
            if not opened.source.is_held and not opened.source.resume(open_source(file, self.cost)):
                raise FileChangedError
            return opened

    def open_anew(self, file: DataFile, held: HeldFile | None = None) -> OpenFile:
        """The open file, past the cache. Errors do not name it, and the caller closes it."""
        cost = self.cost
        source = open_source(file, cost) if held is None else Source(file.location, cost, held)
        try:
            format, options = self._identifier.identify(file, source)
            reader = format.open(source, options)
            if self.settings.moves_rows and format.is_self_describing:
                reader = with_range_index(reader, format.is_columnar)
            columnar = cast(ColumnarReader, reader) if format.is_columnar else None
            opened = OpenFile(file, source, reader, format.name, options.properties, columnar)
            opened.adopt(self.settings.merged)
            return opened
        except BaseException:
            source.close()
            raise

    def suspend(self, opened: OpenFile) -> None:
        """Close a file that was taken, but keep its reader if there is room."""
        source = opened.source
        source.close()
        # A row format's reader may hold what it decoded to infer its types.
        size = _READER_BYTES + (source.size if opened.columnar is None else source.held_bytes)
        with _lock:
            if self._suspended_bytes + size <= _SUSPENDED_BYTES:
                self._suspended[opened.file] = opened, size
                self._suspended_bytes += size

    def release(self, files: Iterable[OpenFile]) -> None:
        for opened in files:
            if not opened.users:
                opened.source.close()
                continue
            with _lock:
                opened.users -= 1
                if opened.is_ending and not opened.users:
                    opened.source.drop_blocks()
        for opened in _pop_idle(self._open, _KEPT_OPEN):
            if opened.is_ending:
                opened.source.close()
            else:
                self.suspend(opened)

    def settle(self, merged: pa.Schema) -> None:
        """Have files whose types are guesses give these. Call it before any is read."""
        self.settings = replace(self.settings, merged=merged)
        for opened in [*self._open.values(), *(each for each, _ in self._suspended.values())]:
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
        """Close and forget the files that are not being read. They open again if needed."""
        with _lock:
            self._suspended, self._suspended_bytes = {}, 0
        _close_idle(self._open)


class _Opening:
    def __init__(self, opener: Opener, file: DataFile) -> None:
        self._opener, self._file = opener, file

    def __enter__(self) -> OpenFile:
        self._opened = self._opener.acquire(self._file)
        return self._opened

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ColstoreError):
            add_place(error, self._file)
        self._opener.release([self._opened])


def _pop_idle(files: dict[DataFile, OpenFile], kept: int) -> list[OpenFile]:
    """Remove the least recently used files that nobody reads, until only `kept` are left."""
    if len(files) <= kept:
        return []
    with _lock:
        idle = [file for file, opened in files.items() if not opened.users]
        return [files.pop(file) for file in idle[: max(len(files) - kept, 0)]]


def _close_idle(files: dict[DataFile, OpenFile]) -> None:
    for opened in _pop_idle(files, 0):
        opened.source.close()
