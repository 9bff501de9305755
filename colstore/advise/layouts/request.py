"""What `compare` was asked for, checked before any work is done."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from colstore.advise.layouts.candidates import Goal, Refusal, TableLayout
from colstore.codecs import codec_names, parse_compression
from colstore.errors import UnsupportedError, suggestion
from colstore.formats.protocols import Compat
from colstore.formats.registry import all_formats, get_format
from colstore.options import size
from colstore.table.schema.names import as_list

_SHIPPED_WITH_HADOOP_2 = frozenset({"none", "snappy", "zlib", "gzip", "lz4", "bzip2"})


@dataclass(frozen=True)
class Request:
    layouts: Sequence[TableLayout]
    """Each format with each codec."""
    refused: Sequence[Refusal]
    """The pairs that were asked for and cannot be."""
    unrecommended: frozenset[str]
    """Codecs that are shown only for comparison, since other engines may lack them."""
    names_codecs: bool
    goal: Goal
    bandwidth: float | None
    full: bool
    keep_order: bool
    compat: Compat


def read_request(
    formats: Sequence[str] | None,
    codecs: Sequence[str] | None,
    goal: Goal,
    bandwidth: float | str | None,
    full: bool,
    keep_order: bool,
    compat: Compat,
) -> Request:
    _check_choice("goal", goal, get_args(Goal))
    _check_choice("compat", compat, get_args(Compat))
    usual = [format.name for format in all_formats() if format.is_compared]
    layouts, refused = _plain_layouts(as_list(formats) or usual, as_list(codecs), compat)
    if not layouts:
        raise UnsupportedError(f"{refused[0].layout}: {refused[0].reason}")
    shipped = _SHIPPED_WITH_HADOOP_2 | (set() if compat == "legacy" else {"zstd"})
    unrecommended = frozenset(() if codecs else codec_names()) - shipped
    rate = None if bandwidth is None else _bytes_per_second(bandwidth)
    return Request(
        layouts, refused, unrecommended, bool(codecs), goal, rate, full, keep_order, compat
    )


def _check_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UnsupportedError(f"unknown {option} {value!r}; {suggestion(str(value), choices)}")


def _plain_layouts(
    formats: Sequence[str], codecs: Sequence[str], compat: Compat
) -> tuple[list[TableLayout], list[Refusal]]:
    layouts, refused = [], []
    for format in dict.fromkeys(map(get_format, formats)):
        known = format.codecs(compat)
        unusual = {"zlib", "gzip"} - {format.deflate_name}
        usual = [name for name in known if name not in unusual]
        for codec in dict.fromkeys(map(parse_compression, codecs or usual)):
            layout = TableLayout(format.name, str(codec))
            if codec.name in known:
                layouts.append(layout)
            else:
                refused.append(Refusal(layout, f"it takes only {', '.join(known)}"))
    return layouts, refused


def _bytes_per_second(bandwidth: float | str) -> float:
    if not isinstance(bandwidth, str) and 0 < bandwidth < math.inf:
        return bandwidth
    amount = str(bandwidth).strip().lower().removesuffix("/s")
    in_bytes = re.sub("(bit|bps)$", "", amount)
    try:
        return size(1, kilo=1000)(in_bytes) / (1 if in_bytes == amount else 8)
    except ValueError:
        raise UnsupportedError(
            f"bandwidth {bandwidth!r} is not a rate such as 100MB/s or 1Gbit/s"
        ) from None
