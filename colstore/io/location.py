"""A path on the local disk or on any pyarrow filesystem."""

import os
import posixpath
import re
from dataclasses import dataclass, field
from typing import Any

from colstore.errors import UnsupportedError

_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


@dataclass(frozen=True)
class Location:
    """Plain data, so that a task can carry it to another machine. `str()` never shows a secret."""

    path: str
    shown: str
    filesystem: Any = field(default=None, compare=False, repr=False)
    """A pyarrow filesystem, or None for the local disk."""

    def __str__(self) -> str:
        return self.shown

    def __truediv__(self, name: str) -> "Location":
        return Location(
            posixpath.join(self.path, name), posixpath.join(self.shown, name), self.filesystem
        )

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> "Location":
        return Location(
            posixpath.dirname(self.path), posixpath.dirname(self.shown), self.filesystem
        )

    @property
    def is_local(self) -> bool:
        return self.filesystem is None


def _is_uri(text: str) -> bool:
    return "://" in text and _URI.match(text) is not None


def redact(uri: str) -> str:
    """A URI without its user, password and query; a plain path as it is."""
    if not _is_uri(uri):
        return uri
    scheme, _, rest = uri.partition("://")
    return f"{scheme}://{re.sub(r'^[^/]*@|^[^/:]*:[^?]*@', '', rest).partition('?')[0]}"


def locate(path: "str | os.PathLike[str] | Location", filesystem: Any = None) -> Location:
    """Resolve a path or URI. `filesystem` is one from pyarrow or fsspec."""
    if isinstance(path, Location):
        return path
    if not isinstance(path, str | os.PathLike):
        raise UnsupportedError(f"give a path or a URI, not a {type(path).__name__}")
    text = os.fspath(path)
    if not text:  # It would mean the working folder, which an unset variable must not.
        raise UnsupportedError("the path is empty")
    if "\0" in text:
        raise UnsupportedError(f"{redact(text)!r}: a path cannot hold a NUL character")
    is_uri = _is_uri(text)
    if filesystem is None and not is_uri:
        return Location(os.path.abspath(os.path.expanduser(text)), text.rstrip("/") or text)

    import pyarrow as pa
    from pyarrow import fs

    shown = redact(text).rstrip("/")
    if filesystem is None:
        try:
            filesystem, inner = fs.FileSystem.from_uri(text)
        except (pa.ArrowException, OSError) as error:
            # pyarrow's message may quote the URI, secrets and all.
            cause = "" if text.rstrip("/") != shown else f" ({error})"
            raise UnsupportedError(
                f"{shown}: cannot open this URI{cause}; check its scheme and options, "
                "and percent-encode its user and password"
            ) from None
    else:
        inner = shown.partition("://")[2] if is_uri else text
        if not isinstance(filesystem, fs.FileSystem):
            if not hasattr(filesystem, "protocol"):
                given = type(filesystem).__name__
                raise UnsupportedError(f"filesystem= takes pyarrow's or fsspec's, not a {given}")
            filesystem = fs.PyFileSystem(fs.FSSpecHandler(filesystem))
    if isinstance(filesystem, fs.LocalFileSystem):
        return Location(os.path.abspath(inner), shown)
    return Location(inner.rstrip("/"), shown, filesystem)
