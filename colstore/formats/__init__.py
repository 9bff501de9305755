"""The file formats, each behind the protocols in `protocols`, and loaded on first use."""

import functools
import importlib

from colstore.errors import UnsupportedError, suggestion
from colstore.formats.protocols import Format

_PACKAGES = {
    "orc": "orc",
    "parquet": "parquet",
    "textfile": "text",
    "sequencefile": "sequencefile",
    "csv": "csv",
}
NAMES = tuple(_PACKAGES)


@functools.cache
def get_format(name: str) -> Format:
    if name.lower() not in _PACKAGES:
        raise UnsupportedError(f"unknown format {name!r}; {suggestion(name, NAMES)}")
    found: Format = importlib.import_module(f"{__name__}.{_PACKAGES[name.lower()]}").FORMAT
    return found
