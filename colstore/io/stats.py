"""What a scan cost."""

import os
import threading
from dataclasses import asdict, dataclass

# Collecting an abandoned scan adds to its counts, which may be in the middle of another `add`.
_lock = threading.RLock()
# Else a child could inherit it from a thread that the child does not have.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


@dataclass
class ScanStats:
    """Bytes and rows that a scan read, and what it skipped at each level."""

    bytes_read: int = 0
    bytes_total: int = 0
    requests: int = 0
    rows_decoded: int = 0
    rows_returned: int = 0
    partitions_skipped: int = 0
    buckets_skipped: int = 0
    files_skipped: int = 0
    splits_skipped: int = 0
    """ORC stripes and Parquet row groups."""
    zones_skipped: int = 0
    """ORC row index entries and Parquet pages, by their statistics."""
    bloom_skipped: int = 0
    """Zones that their statistics kept and a bloom filter ruled out."""
    malformed_values: int = 0
    empty_rows_skipped: int = 0

    def add(self, **counts: int) -> None:
        """Add to the named counts, from any thread."""
        with _lock:
            for name, count in counts.items():
                setattr(self, name, getattr(self, name) + count)

    def add_request(self, size: int, count: int = 1) -> None:
        with _lock:
            self.bytes_read += size
            self.requests += count

    def take(self) -> dict[str, int]:
        """The counts that are not zero, which then start again from zero."""
        if not any(vars(self).values()):
            return {}
        with _lock:
            counts = {name: count for name, count in vars(self).items() if count}
            vars(self).update(dict.fromkeys(counts, 0))
        return counts

    def __repr__(self) -> str:
        counts = (f"{name}={count}" for name, count in vars(self).items() if count)
        return f"ScanStats({', '.join(counts)})"

    def as_dict(self) -> dict[str, int]:
        return asdict(self)
