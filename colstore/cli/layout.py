"""The two views of `inspect`: by column, and by region of the file."""

import dataclasses
import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeGuard

from colstore.errors import SchemaError, suggestion
from colstore.formats.description import ColumnSummary, Region
from colstore.render import terminal
from colstore.render.terminal import Heading, counted, paragraph, size
from colstore.render.values import to_text
from colstore.table.tools.inspect import Inspection

_SHOWN_VALUE = 500


def only_columns(found: Inspection, names: Sequence[str] | None) -> Inspection:
    if names is None:
        return found
    known = {column.name.lower(): column for column in found.columns}
    for name in names:
        if name.lower() not in known:
            raise SchemaError(f"{found.path}: no column {name!r}; {suggestion(name, known)}")
    return dataclasses.replace(found, columns=[known[name.lower()] for name in names])


def column_view(found: Inspection) -> Iterator[str]:
    yield from _title(found)
    if not found.is_table and found.files:
        details = {k: v for k, v in found.files[0][1].details.items() if k != "metadata"}
        yield from paragraph(_details(details), "  ")
    columns = sorted(found.columns, key=lambda column: -column.stored_bytes)
    yield ""
    yield from _space(columns, found.size)
    yield ""
    yield from _contents(columns)
    if metadata := found.metadata:
        headings = [Heading("metadata", shrinks=True), Heading("value", shrinks=True)]
        yield ""
        yield from terminal.table(headings, [(k, v[:_SHOWN_VALUE]) for k, v in metadata.items()])


def _title(found: Inspection) -> list[str]:
    facts = list(dict.fromkeys(f"{file.format} {file.compression}" for _, file in found.files))
    facts.append(size(found.size))
    if found.rows is not None:
        facts.append(counted(found.rows, "row"))
    if found.is_table:
        facts.append(counted(found.file_count, "file"))
    if found.partitions:
        facts.append(counted(found.partitions, "partition"))
    return paragraph(f"{found.path}: {', '.join(facts)}", indent="  ")


def _space(columns: Sequence[ColumnSummary], total: int) -> list[str]:
    largest = max((column.stored_bytes for column in columns), default=0) or 1
    headings = [
        Heading("column", shrinks=True),
        Heading("type", shrinks=True),
        Heading("raw", right=True),
        Heading("stored", right=True),
        Heading("share", right=True),
        Heading(""),
    ]
    rows = [
        (
            column.name,
            column.type,
            size(column.raw_bytes),
            size(column.stored_bytes),
            f"{column.stored_bytes / (total or 1):.1%}",
            terminal.bar(column.stored_bytes / largest, 14),
        )
        for column in columns
    ]
    return terminal.table(headings, rows)


def _contents(columns: Sequence[ColumnSummary]) -> list[str]:
    headings = [
        Heading("column", shrinks=True),
        Heading("encoding", shrinks=True),
        Heading("nulls", right=True),
        Heading("min", shrinks=True),
        Heading("max", shrinks=True),
    ]
    rows = [
        (
            column.name,
            ", ".join(column.encodings),
            "-" if column.nulls is None else f"{column.nulls:,}",
            "-" if column.lower is None else to_text(column.lower),
            "-" if column.upper is None else to_text(column.upper),
        )
        for column in columns
    ]
    return terminal.table(headings, rows)


def region_view(found: Inspection, depth: int | None) -> Iterator[str]:
    yield from _title(found)
    for name, file in found.files:
        digits = max(len(f"{file.size:,}"), len("offset"))
        yield ""
        if found.is_table:
            yield from paragraph(name)
        yield f"{'offset':>{digits}}  {'bytes':>{digits}}  region"
        for region in file.regions:
            yield from _region_lines(region, digits, 0, depth or math.inf)
        yield f"{'':{digits}}  {sum(r.length for r in file.regions):{digits},}  in all"
    if found.file_count > len(found.files):
        yield f"\n{counted(found.file_count - len(found.files), 'more file')} not shown"


def _region_lines(region: Region, digits: int, level: int, depth: float) -> Iterator[str]:
    """The region and those inside it. A list of records, such as index entries, is a level too."""
    lists = {key: value for key, value in region.details.items() if _is_records(value)}
    facts = _details({key: value for key, value in region.details.items() if key not in lists})
    lead = f"{region.offset:{digits},}  {region.length:{digits},}  " + "  " * level
    margin = " " * len(lead)
    yield from paragraph(f"{region.name}: {facts}" if facts else region.name, lead, margin + "    ")
    if level + 1 < depth:
        for record in itertools.chain.from_iterable(lists.values()):
            yield from paragraph(_details(record), margin + "  - ")
        for child in region.children:
            yield from _region_lines(child, digits, level + 1, depth)


def _is_records(value: object) -> TypeGuard[list[Mapping[str, object]]]:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _details(details: Mapping[str, object]) -> str:
    return " ".join(f"{key}={terminal.cut(_spell(value), 200)}" for key, value in details.items())


def _spell(value: object) -> str:
    if isinstance(value, str) and " " not in value:
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
