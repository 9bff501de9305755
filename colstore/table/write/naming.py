"""Giving staged files their names in the table, and the permissions of the files beside them."""

import itertools
import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from colstore.io import Location, access
from colstore.table.metadata import buckets, file_names
from colstore.table.metadata.state import Addition
from colstore.table.write.attempt import StagedFile


@dataclass(frozen=True)
class Naming:
    staging: Location
    token: str
    digest: str | None
    """Of the table note that the files carry."""
    records_size: bool
    has_spark_buckets: bool

    def additions(
        self, staged: Sequence[StagedFile], commit: int, staying: Collection[str]
    ) -> list[Addition]:
        """`staying` are the paths that the commit does not remove."""
        # A store's listing cannot tell a file from an older one of the same name and size.
        first_copy = 0 if self.staging.is_local else commit
        free: dict[str, int] = {}
        for folder, name in map(posixpath.split, staying):
            if (copy := buckets.copy_of_file(name)) is not None:
                free[folder] = max(free.get(folder, first_copy), copy + 1)
        copies = {
            file.group: itertools.count(free.get(file.group.folder, first_copy)) for file in staged
        }
        additions = []
        for number, file in enumerate(staged):
            folder, bucket = file.group
            digest = file.digest if file.is_copy else file.digest or self.digest
            size = file.size if self.records_size else None
            stem = file_names.part_stem(commit, number, self.token, digest, size)
            if bucket is not None and self.has_spark_buckets:
                stem = file_names.with_spark_bucket(stem, bucket)
            elif bucket is not None:
                stem = buckets.file_name(bucket, next(copies[file.group]))
            path = posixpath.join(folder, stem + file.suffix)
            additions.append(Addition(f"{self.staging.name}/{file.name}", path, file.size))
        return additions


def inherit_access(root: Location, additions: Sequence[Addition], present: Sequence[str]) -> None:
    """Give each new file the mode and group of one in its folder, or else of one in the table."""
    if not present or not root.is_local:
        return
    models = {posixpath.dirname(path): path for path in reversed(present)}
    for addition in additions:
        model = models.get(posixpath.dirname(addition.path), present[0])
        access.copy_access(root / model, root / addition.staged)
