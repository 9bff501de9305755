"""A way to store a table, and what it was found to cost."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from colstore.formats.registry import is_columnar

Goal: TypeAlias = Literal["size", "scan", "balanced"]


@dataclass(frozen=True)
class TableLayout:
    """The options of `convert` that decide a table's bytes."""

    format: str
    compression: str
    sort_by: tuple[str, ...] = ()
    bloom_filters: tuple[str, ...] = ()
    properties: tuple[tuple[str, str], ...] = ()

    @property
    def name(self) -> str:
        return f"{self.format} {self.compression}"

    @property
    def tuning(self) -> list[str]:
        """A phrase for each choice beyond the format and the codec."""
        phrases = []
        if self.sort_by:
            phrases.append("sorted by " + ", ".join(self.sort_by))
        if self.bloom_filters:
            phrases.append("bloom filters on " + ", ".join(self.bloom_filters))
        if self.properties:
            phrases.append(", ".join(f"{key}={value}" for key, value in self.properties))
        return phrases

    def __str__(self) -> str:
        return f"{self.name} ({'; '.join(self.tuning)})" if self.tuning else self.name

    def as_dict(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "compression": self.compression,
            "sort_by": list(self.sort_by),
            "bloom_filters": list(self.bloom_filters),
            "properties": dict(self.properties),
        }


@dataclass(frozen=True)
class ScanCost:
    """One scan or query over the whole table. `seconds` is the least of its runs."""

    seconds: float
    noise_seconds: float
    bytes_read: int


@dataclass(frozen=True)
class Candidate:
    """A layout and its costs for the whole table. The scan figures are sums over the workloads."""

    layout: TableLayout
    bytes: int
    write_seconds: float | None
    """None for the source, which is already written."""
    scans: tuple[ScanCost, ...]
    """One for each workload; none where the source is too large to run a query on."""
    splittable: bool
    estimated: bool
    """Whether the figures are scaled up from a sample."""
    costs: tuple[float, float]
    """The cost model's seconds for the scans, and for the write."""
    bandwidth: float | None = None
    column_bytes: Mapping[str, int] = field(default_factory=dict)
    needs_library: bool = False
    """Hive and Spark do not ship its codec and nobody asked for it, so it is not recommended."""

    @property
    def format(self) -> str:
        return self.layout.format

    @property
    def compression(self) -> str:
        return self.layout.compression

    @property
    def sort_by(self) -> list[str]:
        return list(self.layout.sort_by)

    @property
    def is_columnar(self) -> bool:
        return is_columnar(self.format)

    @property
    def columns_estimated(self) -> bool:
        """Compressed rows give no column a size of its own, so theirs is shared out."""
        return self.estimated or (not self.is_columnar and self.compression != "none")

    @property
    def scan_seconds(self) -> float:
        return sum(scan.seconds for scan in self.scans)

    @property
    def noise_seconds(self) -> float:
        return sum(scan.noise_seconds for scan in self.scans)

    @property
    def bytes_read(self) -> int:
        return sum(scan.bytes_read for scan in self.scans)

    @property
    def modelled_seconds(self) -> float | None:
        """The scan time plus the time to fetch its bytes, where a bandwidth was given."""
        return self.scan_seconds + self.bytes_read / self.bandwidth if self.bandwidth else None

    @property
    def seconds(self) -> float:
        """The scan time that counts: the modelled one if there is one."""
        return self.modelled_seconds or self.scan_seconds

    def as_dict(self) -> dict[str, Any]:
        timed = ("scan_seconds", "noise_seconds", "modelled_seconds", "bytes_read")
        return {
            **self.layout.as_dict(),
            "bytes": self.bytes,
            "write_seconds": self.write_seconds,
            **{name: getattr(self, name) if self.scans else None for name in timed},
            "splittable": self.splittable,
            "estimated": self.estimated,
            "needs_library": self.needs_library,
            "scans": [asdict(scan) for scan in self.scans],
            "column_bytes": dict(self.column_bytes),
        }


@dataclass(frozen=True)
class Refusal:
    """A layout that cannot hold the table."""

    layout: TableLayout
    reason: str
