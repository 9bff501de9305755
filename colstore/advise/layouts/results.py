"""What `compare` found."""

import math
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from colstore.advise.layouts import recommend
from colstore.advise.layouts.candidates import Candidate, Goal, Refusal
from colstore.advise.report import Report
from colstore.formats.protocols import Compat
from colstore.render import shell, terminal
from colstore.render.terminal import Heading, counted, duration, paragraph, size
from colstore.table.compaction.estimate import Merged

_TERMINAL_COLUMNS, _TERMINAL_LAYOUTS = 8, 10
_TABLE = pa.schema(
    {
        "format": pa.string(),
        "compression": pa.string(),
        "sort_by": pa.list_(pa.string()),
        "bloom_filters": pa.list_(pa.string()),
        "properties": pa.map_(pa.string(), pa.string()),
        "bytes": pa.int64(),
        "ratio": pa.float64(),
        "write_seconds": pa.float64(),
        "scan_seconds": pa.float64(),
        "modelled_seconds": pa.float64(),
        "bytes_read": pa.int64(),
        "splittable": pa.bool_(),
        "estimated": pa.bool_(),
        "baseline": pa.bool_(),
        "recommended": pa.bool_(),
    }
)


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    """Every layout that was tried, beside the source as it is stored now, and the one to use."""

    _template = "compare.html"

    source: str
    rows: int
    files: int
    merged: Merged | None
    """The source with only its small files merged; None if it has none."""
    sampled_rows: int
    """How many rows the estimated candidates were scaled up from, at most."""
    goal: Goal
    workloads: Sequence[str]
    baseline: Candidate
    candidates: Sequence[Candidate]
    """Smallest first."""
    refused: Sequence[Refusal]
    recommended: Candidate
    ties: Sequence[Candidate]
    target: str
    """What `command` writes."""
    phrases: Sequence[Sequence[str]]
    """The words of `command`, with each flag beside its value."""
    ddl: str
    compat: Compat
    notes: Sequence[str]
    seconds: float
    shows_all: bool = False
    """Whether the text has every layout, and not only the best."""

    @property
    def command(self) -> str:
        """The shell command that writes the recommended layout."""
        return shell.command_lines(self.phrases, math.inf)[0]

    @property
    def reason(self) -> str:
        """Why the recommended layout was chosen, in a sentence."""
        return recommend.reason(self.recommended, self.ties, self.baseline, self.goal)

    @property
    def hive(self) -> str:
        """Which Hive reads the recommended layout, and so can be given `ddl`."""
        if self.compat == "legacy":
            return "Hive 2 and later"
        return "Hive 4 (--compat legacy is for 2 and 3)"

    @property
    def gains(self) -> str | None:
        """How much of the saving is due to merging files, and how much to the layout."""
        if self.merged is None:
            return None
        merging = self.baseline.bytes - self.merged.bytes
        layout = self.merged.bytes - self.recommended.bytes
        return (
            f"Merging the {self.files:,} files into {self.merged.files:,}, as `colstore compact` "
            f"does in place, {_saves(merging)}. "
            f"The format, codec and order then {_saves(layout, '')}."
        )

    @property
    def changes_row_order(self) -> bool:
        """Whether `command` would put the rows in another order."""
        return bool(self.recommended.sort_by)

    @property
    def trade_offs(self) -> list[Candidate]:
        """The candidates that no other beats on both size and scan time."""
        return recommend.trade_offs([each for each in self.candidates if not each.needs_library])

    @property
    def sampling(self) -> str:
        """What the estimated figures rest on."""
        rows = "some of the" if self.sampled_rows == self.rows else f"at most {self.sampled_rows:,}"
        return f"sizes and times estimated from {rows} rows; --full measures all"

    def ratio(self, candidate: Candidate) -> float:
        """The source's size over the candidate's."""
        return self.baseline.bytes / max(candidate.bytes, 1)

    def by_column(self) -> dict[str, Candidate]:
        """Whose columns are shown: one unsorted candidate of each format, and the recommended."""
        shown: dict[str, Candidate] = {}
        for each in self.candidates:
            if each.column_bytes and not each.sort_by and not each.needs_library:
                shown.setdefault(each.format, each)
        if (
            self.recommended.column_bytes
            and shown.get(self.recommended.format) is not self.recommended
        ):
            shown = {"recommended": self.recommended, **shown}
        return shown

    def largest_columns(self) -> list[str]:
        """The columns' names, by their size in the first of `by_column`."""
        sizes = next((each.column_bytes for each in self.by_column().values()), {})
        return sorted(sizes, key=lambda name: -sizes[name])

    def as_dict(self) -> dict[str, Any]:
        advice = {"reason": self.reason, "command": self.command, "ddl": self.ddl}
        return {
            "source": self.source,
            "rows": self.rows,
            "files": self.files,
            "merged": self.merged and self.merged._asdict(),
            "sampled_rows": self.sampled_rows,
            "goal": self.goal,
            "workloads": list(self.workloads),
            "bandwidth": self.baseline.bandwidth,
            "baseline": self._entry(self.baseline),
            "candidates": [self._entry(each) for each in self.candidates],
            "refused": [{**each.layout.as_dict(), "reason": each.reason} for each in self.refused],
            "recommended": self._entry(self.recommended),
            "ties": [each.layout.as_dict() for each in self.ties],
            "keep_source": recommend.source_suffices(self.baseline, self.recommended, self.goal),
            "changes_row_order": self.changes_row_order,
            **advice,
            "target": self.target,
            "notes": list(self.notes),
            "seconds": self.seconds,
        }

    def to_table(self) -> pa.Table:
        """One row for the source, and then one for each candidate."""
        rows = [
            self._entry(each)
            | {"baseline": each is self.baseline, "recommended": each is self.recommended}
            for each in (self.baseline, *self.candidates)
        ]
        return pa.Table.from_pylist(rows, _TABLE)

    def _entry(self, candidate: Candidate) -> dict[str, Any]:
        return candidate.as_dict() | {"ratio": self.ratio(candidate)}

    def lines(self) -> Iterator[str]:
        title = f"{self.source}: {counted(self.rows, 'row')}, {size(self.baseline.bytes)}"
        title += f" in {counted(self.files, 'file')}"
        yield from paragraph(title, indent="  ")
        for workload in self.workloads:
            yield from paragraph(workload, "scan: ")
        for section in (
            self._layout_lines,
            self._column_lines,
            self._ddl_lines,
            self._advice_lines,
        ):
            if found := list(section()):
                yield from ("", *found)

    def _best(self) -> list[Candidate]:
        """The best few, and the best of each format."""
        ranked = sorted(
            self.candidates,
            key=lambda each: (each is not self.recommended, recommend.score(each, self.goal)),
        )
        leaders = {each.format: each for each in reversed(ranked)}.values()
        best = list(dict.fromkeys(each.layout for each in [*leaders, *ranked]))[:_TERMINAL_LAYOUTS]
        return [each for each in self.candidates if each.layout in best]

    def _layout_lines(self) -> Iterator[str]:
        shown = self.candidates if self.shows_all else self._best()
        everything = (self.baseline, *shown)
        phrases = dict.fromkeys(phrase for each in everything for phrase in _remarks(each))
        letters = dict(zip(phrases, string.ascii_letters, strict=False))
        modelled = self.baseline.bandwidth is not None
        titles = ("size", "modelled" if modelled else "ratio", "write", "scan", "read")
        headings = [Heading("  layout", shrinks=True), *(Heading(t, right=True) for t in titles)]
        rows = [self._cells(each, letters) for each in everything]
        # Uncompressed text would leave the other bars too short to tell apart.
        longest = min(max(each.bytes for each in everything), 4 * self.candidates[0].bytes) or 1
        yield from terminal.table_with_bars(
            headings, rows, 2, [e.bytes / longest for e in everything]
        )
        if hidden := len(self.candidates) - len(shown):
            yield f"  and {hidden:,} more, which --all shows"
        yield ""
        yield "> recommended" + "   = a tie with it" * bool(self.ties)
        for phrase, letter in letters.items():
            yield from paragraph(phrase, f"{letter} ")
        if any(each.estimated for each in everything):
            yield from paragraph(self.sampling, "~ ")
        for refusal in self.refused:
            yield from paragraph(f"{refusal.layout}: {refusal.reason}", "! ")
        for note in self.notes:
            yield from paragraph(note, "* ")

    def _cells(self, each: Candidate, letters: dict[str, str]) -> list[str]:
        tied = any(each is tie for tie in self.ties)
        mark = ">" if each is self.recommended else "=" if tied else " "
        name = f"source, {each.format}" if each is self.baseline else each.layout.name
        remarks = ",".join(letters.get(phrase, "") for phrase in _remarks(each))
        timed = [duration(each.seconds), duration(each.scan_seconds), size(each.bytes_read)]
        modelled, scan, read = timed if each.scans else ["-"] * 3
        return [
            f"{mark} {name} {remarks}".rstrip(),
            "~" * (each.estimated and each is not self.baseline) + size(each.bytes),
            modelled if each.bandwidth else f"{self.ratio(each):.1f}x",
            duration(each.write_seconds),
            "~" * (each.estimated and each is self.baseline) + scan,
            read,
        ]

    def _column_lines(self) -> Iterator[str]:
        shown, names = self.by_column(), self.largest_columns()
        if not names:
            return
        groups = [(name, [name]) for name in names[:_TERMINAL_COLUMNS]]
        if rest := names[_TERMINAL_COLUMNS:]:
            groups.append((f"{len(rest):,} more" if len(rest) > 1 else rest[0], rest))
        rows = [
            [label, *(_column_size(each, group) for each in shown.values())]
            for label, group in groups
        ]
        codecs = ["", *(each.compression for each in shown.values())]
        headings = [Heading("column", shrinks=True), *(Heading(n, right=True) for n in shown)]
        title, rule, codec_line, *body = terminal.table(headings, [codecs, *rows])
        yield from (title, codec_line, rule, *body)

    def _ddl_lines(self) -> Iterator[str]:
        """The DDL, with as many columns on each line as fit."""
        lines = [f"-- The recommended layout, in {self.hive}:"]
        for line in map(terminal.printable, self.ddl.split("\n")):
            joined = f"{lines[-1]} {line.lstrip()}"
            if lines[-1].endswith(",") and terminal.width(joined) <= terminal.page_width():
                lines[-1] = joined
            else:
                lines.append(line)
        return iter(lines)

    def _advice_lines(self) -> Iterator[str]:
        yield from paragraph(f"Recommended for {self.goal}: {self.recommended.layout}", indent="  ")
        yield from paragraph(self.reason)
        yield from paragraph(self.gains or "")
        if self.changes_row_order:
            yield "The command below changes the order of the rows; nothing has been changed yet."
        yield ""
        yield from shell.command_lines(self.phrases, terminal.page_width())


def _saves(count: int, ending: str = "s") -> str:
    return f"{'save' if count >= 0 else 'cost'}{ending} about {size(abs(count))}"


def _column_size(candidate: Candidate, names: Sequence[str]) -> str:
    total = sum(candidate.column_bytes.get(name, 0) for name in names)
    return "~" * candidate.columns_estimated + size(total)


def _remarks(candidate: Candidate) -> list[str]:
    library = "Hive and Spark need an extra library for it; name it in --codecs to allow it"
    remarks = {"does not split": not candidate.splittable, library: candidate.needs_library}
    return candidate.layout.tuning + [text for text, applies in remarks.items() if applies]
