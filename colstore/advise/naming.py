"""A name for a table, from its path."""

import re


def table_name(path: str) -> str:
    """The file's or folder's stem, in the characters that Hive allows."""
    stem = path.rstrip("/").rpartition("/")[2].partition(".")[0]
    name = re.sub(r"[^a-z0-9]+", "_", stem.lower()).strip("_")[:100]
    return name if name[:1].isalpha() else f"table_{name}".rstrip("_")
