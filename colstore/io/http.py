"""Reading one file over HTTP by range requests (RFC 9110, section 14).

A server that ignores `Range` sends the whole file, which is then kept. Every reply is checked for
its place, its length and its version, so that the bytes are never those of another range or file.
"""

import base64
import errno
import http.client
import re
import threading
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, NamedTuple, NoReturn, Self

from pyarrow import fs

from colstore.errors import UnsupportedError
from colstore.io.spool import Spool
from colstore.version import VERSION

TIMEOUT_SECONDS = 60
_CONTENT_RANGE = re.compile(r"bytes (\d+)-(\d+)/(\d+)")
_UNESCAPED = "/%:@!$&'()*+,;=?~"
_ERRNOS: dict[int, int] = {
    HTTPStatus.UNAUTHORIZED: errno.EACCES,
    HTTPStatus.FORBIDDEN: errno.EACCES,
    HTTPStatus.NOT_FOUND: errno.ENOENT,
    HTTPStatus.GONE: errno.ENOENT,
}


class HttpFileSystem:
    """As much of a pyarrow filesystem as reading one URL takes. HTTP cannot list a folder.

    The user, password and query stay in here, where no message shows them.
    """

    type_name = "http"

    def __init__(self, url: str) -> None:
        self._url, self._parts = url, urllib.parse.urlsplit(url)
        if not self._parts.hostname or self._parts.port == 0:
            raise ValueError("it names no server")
        self.path = self._parts.path.rstrip("/")
        self._file: HttpFile | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return HttpFileSystem, (self._url,)

    def get_file_info(self, path: str | fs.FileSelector) -> Any:
        if isinstance(path, fs.FileSelector):
            return []
        if path != self.path:
            return fs.FileInfo(path, fs.FileType.NotFound)
        self._file = None  # A read that starts again must see the file as it is by then.
        try:
            return fs.FileInfo(path, fs.FileType.File, size=self.open_input_file(path).size())
        except FileNotFoundError:
            return fs.FileInfo(path, fs.FileType.NotFound)

    def open_input_file(self, path: str) -> "HttpFile":
        if path != self.path:
            return self._open_beside(path)
        self._file = file = self._file or self._open(path)
        return file

    def _open(self, path: str) -> "HttpFile":
        parts, credentials = self._parts, None
        if parts.username is not None:
            credentials = urllib.parse.unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        target = (parts.path if path == self.path else path) + (parts.query and f"?{parts.query}")
        return HttpFile(origin + urllib.parse.quote(target, _UNESCAPED), credentials)

    def _open_beside(self, path: str) -> "HttpFile":
        """A text file's definition. Servers have many ways to say that there is none."""
        if not self._parts.query:  # A signature is for one path, which may not name the file.
            try:
                file = self._open(path)
            except (PermissionError, _BadRequestError):
                pass
            else:
                is_same = file.version == self.open_input_file(self.path).version
                if file.content_type != "text/html" and not is_same:
                    return file
        raise FileNotFoundError(path)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise UnsupportedError("a URL can only be read; write to a file or a store, and upload it")

    create_dir = open_output_stream = copy_file = move = _refuse


class _BadRequestError(OSError):
    """Any other status from 400 to 499."""


class _Version(NamedTuple):
    size: int
    tag: str | None
    """The ETag, or else the time of the last change."""


class HttpFile:
    """One version of a URL's content. Many threads may read it at once."""

    def __init__(self, url: str, credentials: bytes | None) -> None:
        self._url, self._credentials = url, credentials
        self._whole: Spool | None = None
        self._lock = threading.Lock()
        # HEAD would not do: a signed URL allows only GET, and many servers hide their ranges.
        with self._get(0, 1) as reply:
            self.content_type: str = reply.headers.get_content_type()
            if reply.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                self.version = _Version(0, None)
            elif reply.status == HTTPStatus.PARTIAL_CONTENT:
                self.version = _Version(_content_range(reply)[2], _tag(reply))
            else:
                self._whole, self.version = _download(reply)

    def size(self) -> int:
        return self.version.size

    def metadata(self) -> dict[str, str | None]:
        return {"ETag": self.version.tag}

    def read(self) -> bytes:
        data = b""
        while len(data) < self.size():
            data += self.read_at(self.size() - len(data), len(data))
        return data

    def read_at(self, length: int, offset: int) -> bytes:
        """Up to `length` bytes: a server may choose to send fewer."""
        if self._whole is None:
            with self._get(offset, length) as reply:
                if reply.status == HTTPStatus.PARTIAL_CONTENT:
                    return self._read_range(reply, length, offset)
                whole, version = _download(reply)
                self._check_same(version)
                self._whole = whole
        with self._lock:
            self._whole.seek(offset)
            return self._whole.read(length)

    def _read_range(self, reply: Any, length: int, offset: int) -> bytes:
        first, last, size = _content_range(reply)
        self._check_same(_Version(size, _tag(reply)))
        if first != offset or last < first:
            raise OSError(f"the server sent bytes {first:,} to {last:,}, not those at {offset:,}")
        wanted = min(last - first + 1, length)
        data: bytes = reply.read(wanted)
        if len(data) < wanted:
            raise _cut_short()
        return data

    def _check_same(self, version: _Version) -> None:
        if version != self.version:
            raise OSError("it changed on the server during the scan; read it again")

    @contextmanager
    def _get(self, offset: int, length: int) -> Iterator[Any]:
        """The reply. Errors are OSErrors that never quote the URL, whose query may be a key."""
        headers = {
            "Range": f"bytes={offset}-{offset + length - 1}",
            "User-Agent": f"colstore/{VERSION}",
        }
        request = urllib.request.Request(self._url, headers=headers)
        if self._credentials is not None:  # Not for the host that a redirect names.
            basic = base64.b64encode(self._credentials).decode()
            request.add_unredirected_header("Authorization", f"Basic {basic}")
        try:
            with _reply_to(request) as reply:
                yield reply
        except urllib.error.URLError as error:
            raise OSError(f"cannot reach the server: {error.reason}") from None
        except http.client.IncompleteRead:
            raise _cut_short() from None
        except (http.client.HTTPException, UnicodeError) as error:
            raise OSError(f"the request failed ({type(error).__name__})") from None

    def close(self) -> None:
        """Each request has a connection of its own."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


def _reply_to(request: urllib.request.Request) -> Any:
    try:
        return urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # The file is empty.
            return error
        error.close()
        message = f"HTTP {error.code} {http.client.responses.get(error.code, '')}".rstrip()
        if error.code in _ERRNOS:
            raise OSError(_ERRNOS[error.code], message) from None
        raise (_BadRequestError if 400 <= error.code < 500 else OSError)(message) from None


def _tag(reply: Any) -> str | None:
    tag: str | None = reply.headers["ETag"] or reply.headers["Last-Modified"]
    return tag and tag.removeprefix("W/")


def _content_range(reply: Any) -> tuple[int, int, int]:
    """The first and the last byte that a reply holds, and the size of the file."""
    if not (found := _CONTENT_RANGE.fullmatch(reply.headers.get("Content-Range", "").strip())):
        raise OSError("the server sent part of the file, and did not say which; download it first")
    return int(found[1]), int(found[2]), int(found[3])


def _download(reply: Any) -> tuple[Spool, _Version]:
    promised = reply.length
    whole = Spool(reply, "")
    if promised is not None and whole.tell() < promised:
        raise _cut_short()
    return whole, _Version(whole.tell(), _tag(reply))


def _cut_short() -> OSError:
    return OSError("the server's reply was cut short; read it again")
