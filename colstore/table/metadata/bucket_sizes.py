"""The sizes of bucket files that cannot show a cut themselves, as the definition file records them.

A bucket's name is Hive's, with no room for a size. Hive also uses the names again when it
overwrites a partition, so a size counts only while its file has not been replaced.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterable

from colstore.io import Location, files
from colstore.io.files import Entry
from colstore.table.metadata.definition import DEFINITION_NAME
from colstore.table.metadata.state import State


def still_ours(root: Location, state: State, entries: Iterable[Entry]) -> dict[str, int]:
    """The recorded sizes of those listed files that another writer has not replaced.

    An overwrite replaces all the buckets of a folder, and so leaves each newer than the definition.
    """
    if not state.bucket_sizes:
        return {}
    present = {entry.path: entry for entry in entries}
    definition = present.get(DEFINITION_NAME) or files.entry_of(root / DEFINITION_NAME)
    recorded_at = definition and definition.modified
    writes: dict[tuple[str, str], list[str]] = defaultdict(list)
    for path in state.bucket_sizes:
        folder, name = posixpath.split(path)
        writes[folder, name.partition("_")[2]].append(path)
    sizes: dict[str, int] = {}
    for paths in writes.values():
        found = [present[path] for path in paths if path in present]
        are_newer = recorded_at and all((entry.modified or 0) > recorded_at for entry in found)
        # A lone bucket has no siblings to tell by.
        if not are_newer or (len(paths) == 1 and state.is_owned):
            sizes |= {entry.path: state.bucket_sizes[entry.path] for entry in found}
    return sizes
