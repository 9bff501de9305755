"""Bin packing: which of a table's files are merged with which.

A file is small below half of the target size. So any two small files fit one bin, every full bin
holds a file's worth that is no longer small, and compaction ends with nothing left to do.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from colstore.table.metadata import buckets
from colstore.table.metadata.listing import DataFile
from colstore.table.write.overwriting import partition_of
from colstore.table.write.routing import PartitionBucket

DEFAULT_TARGET_BYTES = 256_000_000
"""Hive's `hive.merge.size.per.task`."""


class Bin(NamedTuple):
    """Files that become one."""

    group: PartitionBucket
    files: list[DataFile]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def is_small(size: int, target: int) -> bool:
    return 2 * size < target


def folder_of(file: DataFile) -> str:
    """Where its rows go. Only Tez's files leave a numbered folder, which may else be a date."""
    is_hives = buckets.bucket_of_file(file.name) is not None
    return partition_of(file.folder) if is_hives else file.folder


def pack(
    files: Iterable[DataFile],
    target: int,
    bucket_of: Callable[[str], int | None],
    must_rewrite: Callable[[DataFile], bool],
) -> list[Bin]:
    """Neighbours share a bin, so that rows keep their order and zone maps stay narrow."""
    groups: dict[PartitionBucket, list[DataFile]] = defaultdict(list)
    for file in files:
        groups[PartitionBucket(folder_of(file), bucket_of(file.name))].append(file)
    return [
        Bin(group, members)
        for group, listed in groups.items()
        for members in _next_fit(listed, target)
        if len(members) > 1 or must_rewrite(members[0])
    ]


def _next_fit(files: list[DataFile], target: int) -> Iterator[list[DataFile]]:
    members: list[DataFile] = []
    filled = 0
    for file in files:
        if not is_small(file.size, target):
            yield [file]
            continue
        if filled + file.size > target:
            yield members
            members, filled = [], 0
        members.append(file)
        filled += file.size
    if members:
        yield members
