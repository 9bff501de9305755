"""ORC, Parquet, Hive TEXTFILE and SequenceFile, and a small executor with Hive's strategies."""

import importlib
from typing import TYPE_CHECKING, Any

from colstore.errors import (
    ColstoreError,
    CorruptFileError,
    LimitError,
    QueryError,
    RowNumberError,
    SchemaError,
    UnsupportedError,
)
from colstore.version import VERSION

if TYPE_CHECKING:
    from colstore.advise.compare_settings import compare_settings
    from colstore.advise.layouts.compare import compare
    from colstore.advise.skew import skew
    from colstore.advise.warehouse.audit import audit
    from colstore.api.checking import diff, inspect, verify
    from colstore.api.reading import read_table, scan
    from colstore.api.upkeep import compact, recover
    from colstore.api.writing import Writer, convert, write_table
    from colstore.codecs import Codec, register_codec
    from colstore.formats.protocols import Format
    from colstore.formats.registry import register_format
    from colstore.io import ScanStats
    from colstore.sql.session import connect
    from colstore.table.read.scan import Scan

__version__ = VERSION
__all__ = [
    "Codec",
    "ColstoreError",
    "CorruptFileError",
    "Format",
    "LimitError",
    "QueryError",
    "RowNumberError",
    "Scan",
    "ScanStats",
    "SchemaError",
    "UnsupportedError",
    "Writer",
    "audit",
    "compact",
    "compare",
    "compare_settings",
    "connect",
    "convert",
    "diff",
    "inspect",
    "read_table",
    "recover",
    "register_codec",
    "register_format",
    "scan",
    "skew",
    "verify",
    "write_table",
]

# Each name is imported when it is first used.
_MODULES = {
    **dict.fromkeys(["diff", "inspect", "verify"], "api.checking"),
    **dict.fromkeys(["read_table", "scan"], "api.reading"),
    **dict.fromkeys(["Writer", "convert", "write_table"], "api.writing"),
    **dict.fromkeys(["compact", "recover"], "api.upkeep"),
    "Codec": "codecs",
    "Format": "formats.protocols",
    "Scan": "table.read.scan",
    "ScanStats": "io",
    "audit": "advise.warehouse.audit",
    "compare": "advise.layouts.compare",
    "compare_settings": "advise.compare_settings",
    "connect": "sql.session",
    "register_codec": "codecs",
    "register_format": "formats.registry",
    "skew": "advise.skew",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"{__name__}.{_MODULES[name]}")
    globals()[name] = found = getattr(module, name)
    return found


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
