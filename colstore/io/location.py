"""A path on the local disk or on any pyarrow filesystem."""

import os
import re
from dataclasses import dataclass, field
from typing import Any

from colstore.errors import UnsupportedError

# fsspec chains filesystems, as in simplecache::s3://bucket/key.
_URI = re.compile(r"(?:[a-z]+::)*[A-Za-z][A-Za-z0-9+.-]+://")
_CHAINED = re.compile(r"(\w+://[^\[]*?)::")
_URI_IN_TEXT = re.compile(r"(?<=://)[^\s'\"`]+")
# A password that was not percent-encoded may hold a slash or an @. Digits alone are a port.
_USER = re.compile(r"^[^/:]*:(?![0-9]+/)[^?]*@|^[^/]*@")
_OPTION = re.compile(r"(?<=[?&])([^=&]*)=([^&]*)")
CREDENTIAL_KEY = re.compile(
    r"(?:spark\.hadoop\.)?fs\.[\w.-]{0,200}(?:secret|access\.?key|account\.key|token|password)"
    r"[\w.-]{0,200}",
    re.IGNORECASE,
)
"""Hadoop's settings that hold a store's keys."""
_CREDENTIAL_IN_TEXT = re.compile(
    rf"({CREDENTIAL_KEY.pattern}['\"]?\s*=\s*['\"]?)([^\s'\";]+)", re.IGNORECASE
)
# In these schemes, a name before @ with no password is a container or an account.
_NAMED_SCHEMES = ("abfs", "abfss", "gcs", "gs", "hdfs", "viewfs")
# The options of pyarrow's URIs that say how to reach a store. Any other may be a key or a token.
_PUBLIC_OPTIONS = frozenset(
    {
        *("allow_bucket_creation", "allow_bucket_deletion", "allow_delayed_open"),
        *("endpoint_override", "region", "scheme", "smart_defaults"),
        *("tls_ca_dir_path", "tls_ca_file_path", "tls_verify_certificates"),
        *("location", "project_id", "retry_limit_seconds"),
        *("blob_storage_authority", "dfs_storage_authority", "credential_kind", "enable_tls"),
        *("client_id", "tenant_id", "background_writes"),
        *("buffer_size", "default_block_size", "kerb_ticket", "replication", "user"),
    }
)


# Never changed, but a frozen one takes three times as long to make, and each file needs several.
@dataclass(slots=True, unsafe_hash=True)
class Location:
    """Plain data, so that a task can carry it to another machine. `str()` never shows a secret."""

    path: str
    shown: str
    filesystem: Any = field(default=None, compare=False, repr=False)
    """A pyarrow filesystem, or None for the local disk."""

    def __str__(self) -> str:
        return self.shown

    def __truediv__(self, name: str) -> "Location":
        return Location(_joined(self.path, name), _joined(self.shown, name), self.filesystem)

    def extended(self, suffix: str) -> "Location":
        """What is beside it, under its name and then `suffix`."""
        return Location(self.path + suffix, self.shown + suffix, self.filesystem)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(_folder_of(self.path), _folder_of(self.shown), self.filesystem)

    @property
    def is_local(self) -> bool:
        return self.filesystem is None


# As posixpath's `join` and `dirname`, whose care for bytes and path objects takes most of the time.
def _joined(folder: str, name: str) -> str:
    if not folder or name.startswith("/"):
        return name
    return folder + name if folder.endswith("/") else f"{folder}/{name}"


def _folder_of(path: str) -> str:
    head = path[: path.rfind("/") + 1]
    return head.rstrip("/") or head


def _is_uri(text: str) -> bool:
    return "://" in text and _URI.match(text) is not None


def redact(uri: str) -> str:
    """A URI without its user, password and query; a plain path as it is."""
    if not _is_uri(uri):
        return uri
    scheme, _, rest = uri.partition("://")
    return f"{scheme}://{_USER.sub('', rest).partition('?')[0]}"


def without_secrets(uri: str) -> str:
    """A URI that is fit to store: it leads to the same place, and holds no key or token."""
    if not _is_uri(uri):
        return uri
    scheme, _, rest = uri.partition("://")
    user = found[0] if (found := _USER.match(rest)) else ""
    kept = user if scheme in _NAMED_SCHEMES and ":" not in user else ""
    place, mark, query = rest[len(user) :].partition("?")
    options = [item[0] for item in _OPTION.finditer(mark + query) if item[1] in _PUBLIC_OPTIONS]
    return f"{scheme}://{kept}{place}{'?' if options else ''}{'&'.join(options)}"


def redact_text(text: str) -> str:
    """The text with the secrets of its URIs and settings starred out. Its length stays the same."""

    def hide_option(option: re.Match[str]) -> str:
        return option[0] if option[1] in _PUBLIC_OPTIONS else f"{option[1]}={'*' * len(option[2])}"

    def hide(uri: re.Match[str]) -> str:
        rest = _USER.sub(lambda user: "*" * (len(user[0]) - 1) + "@", uri[0])
        return _OPTION.sub(hide_option, rest)

    text = _CREDENTIAL_IN_TEXT.sub(lambda setting: setting[1] + "*" * len(setting[2]), text)
    return _URI_IN_TEXT.sub(hide, text)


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

    from colstore.io import stores

    shown = redact(text).rstrip("/")
    if filesystem is None:
        filesystem, inner = stores.from_uri(text, shown)
        if (outermost := _CHAINED.match(shown)) is not None:
            shown = outermost[1]  # Its suffix tells the format, and not the archive's.
    else:
        inner = shown.partition("://")[2] if is_uri else text
    filesystem, inner = stores.unwrap(filesystem, inner)
    if filesystem is None:
        return Location(os.path.abspath(inner), shown)
    return Location(inner.rstrip("/"), shown, filesystem)
