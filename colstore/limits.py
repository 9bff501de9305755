"""What colstore refuses to take on. docs/reliability.md has the same table."""

import functools
import os
from pathlib import Path

from colstore.errors import LimitError

FOOTER_BYTES = 512 << 20
COLUMNS = 200_000
# Arrow's C and IPC interfaces stop at 64 levels, and a map takes two of those.
NESTING = 60
# Arrow's string and binary offsets are 32 bits wide.
VALUE_BYTES = 2**31 - 2
EXPRESSION_DEPTH = 100
# A reader hands a larger stripe or row group over in several batches.
BATCH_ROWS = 1 << 21

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check(what: str, amount: int, limit: int) -> None:
    if amount > limit:
        raise LimitError(f"{what} is {amount:,}, over the limit of {limit:,}")


@functools.cache
def usable_memory() -> int:
    """The bytes that this process may use: the least of RAM, its cgroup and its rlimit."""
    import resource

    caps = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in map(Path, _CGROUP_LIMITS):
        if path.exists() and (text := path.read_text().strip()).isdigit():
            caps.append(int(text))
    for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            caps.append(cap)
    return min(caps)
