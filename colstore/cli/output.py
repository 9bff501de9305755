"""What the commands write, and where."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from colstore.render.terminal import printable

if TYPE_CHECKING:
    from colstore.advise.report import Report

# Python's options, as the library's messages name them. Each has a flag of the same name.
_OPTION = re.compile(r"\b(format|schema|timestamp_unit|time_zone)=(?:\"[^\"]*\"|(?![\w/]))")


def show(lines: Iterable[str]) -> None:
    """Print lines that are already `printable`."""
    sys.stdout.writelines(line + "\n" for line in lines)


def show_text(text: str) -> None:
    """Print text of several lines."""
    show(map(printable, text.split("\n")))


def show_report(report: "Report", as_json: bool, html: str | None) -> None:
    if html is not None:
        Path(html).write_text(report.to_html(), encoding="utf-8", errors="backslashreplace")
    show_result(report.as_dict, report.lines(), as_json)


def show_result(as_dict: Callable[[], object], lines: Iterable[str], as_json: bool) -> None:
    if as_json:
        show_json(as_dict())
    else:
        show(lines)


def show_json(report: object) -> None:
    """Print a report of mappings and lists as one JSON document, in ASCII."""
    print(json.dumps(_jsonable(report), indent=2, allow_nan=False))


def _jsonable(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value


def remark(*lines: str) -> None:
    """Tell the user something that is not the command's result."""
    sys.stdout.flush()
    sys.stderr.writelines(printable(line) + "\n" for line in lines)


def complain(message: str) -> None:
    print("colstore:", printable(" ".join(message.split("\n"))), file=sys.stderr)


def describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return _OPTION.sub(lambda found: f"{found[0]} (--{found[1].replace('_', '-')})", str(error))
