"""What `compare_settings` found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from colstore.advise.report import Report
from colstore.render import terminal
from colstore.render.terminal import Heading, counted, duration, paragraph, size


@dataclass(frozen=True)
class Variant:
    """The query under one combination of settings."""

    settings: Mapping[str, str]
    seconds: float
    noise_seconds: float
    shuffle_bytes: int
    intermediate_bytes: int
    output_bytes: int
    busiest_reducer_rows: int
    imbalance: float | None
    """That reducer's rows over the mean of its stage; None where nothing is shuffled."""
    rows: int
    rows_agree: bool
    """With those of the first combination."""
    notices: Sequence[str]
    plan: str


@dataclass(frozen=True, repr=False)
class SettingsComparison(Report):
    """What each combination of settings did to one query."""

    _template = "settings.html"

    query: str
    variants: Sequence[Variant]

    @property
    def rows_agree(self) -> bool:
        return all(variant.rows_agree for variant in self.variants)

    @property
    def fastest(self) -> list[Variant]:
        """The fastest combination, and those within the noise of it."""
        best = min(self.variants, key=lambda each: each.seconds)
        limit = best.seconds + best.noise_seconds
        return [each for each in self.variants if each.seconds - each.noise_seconds <= limit]

    @property
    def verdict(self) -> str:
        if not self.rows_agree:
            return "The rows DIFFER where marked. LIMIT without a full ORDER BY can do that."
        ties = len(self.fastest)
        speed = f"The {ties} marked tie for fastest." if ties > 1 else "The fastest is marked."
        return f"Every combination gives the same {counted(self.variants[0].rows, 'row')}. {speed}"

    @property
    def notices(self) -> list[str]:
        """The settings that had no effect in some combination."""
        return list(dict.fromkeys(text for each in self.variants for text in each.notices))

    def as_dict(self) -> dict[str, Any]:
        variants = [asdict(each) | {"fastest": each in self.fastest} for each in self.variants]
        return {"query": self.query, "rows_agree": self.rows_agree, "variants": variants}

    def to_table(self) -> pa.Table:
        """One row for each combination, with a column for each setting."""
        rows = self.as_dict()["variants"]
        return pa.Table.from_pylist([row.pop("settings") | row for row in rows])

    def lines(self) -> Iterator[str]:
        keys = list(self.variants[0].settings)
        for number, key in enumerate(keys, 1):
            yield from paragraph(key, f"({number}) ")
        yield ""
        titles = ("time", "shuffle", "between", "output", "busiest reducer")
        headings = [Heading(f"({number})", shrinks=True) for number in range(1, len(keys) + 1)]
        headings = [Heading(""), *headings, *(Heading(title, right=True) for title in titles)]
        rows = [self._cells(each) for each in self.variants]
        slowest = max(each.seconds for each in self.variants)
        shares = [each.seconds / slowest for each in self.variants]
        yield from terminal.table_with_bars(headings, rows, len(keys) + 2, shares)
        yield ""
        yield from paragraph(self.verdict)
        for notice in self.notices:
            yield from paragraph(notice, "* ")

    def _cells(self, each: Variant) -> list[str]:
        marked = each in self.fastest if self.rows_agree else not each.rows_agree
        load = f"{each.busiest_reducer_rows:,} {each.imbalance:.1f}x" if each.imbalance else "-"
        return [
            (">" if self.rows_agree else "!") * marked,
            *each.settings.values(),
            duration(each.seconds),
            *map(size, (each.shuffle_bytes, each.intermediate_bytes, each.output_bytes)),
            load,
        ]
