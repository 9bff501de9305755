"""The names of a table's data files (formats/table.md), and what a name says of its file."""

import re

from colstore.formats.detection import format_by_name
from colstore.formats.registry import is_self_describing

_OURS = re.compile(
    r"part-(?P<commit>[0-9]{6,})-[0-9]{6,}-[0-9a-f]{12}"
    r"(-d(?P<digest>[0-9a-f]+)|-(?P<size>[0-9]{1,19}))?(_[0-9]{5,})?(\..*)?"
)
_SPARK_BUCKET = re.compile(r"part-[0-9]{5,}-[0-9a-f-]+_([0-9]{5,6})(\..*)?")


def part_stem(commit: int, number: int, token: str, digest: str | None, size: int | None) -> str:
    """A name without its suffix. Names sort in the order written."""
    check = f"-d{digest}" if digest else "" if size is None else f"-{size}"
    return f"part-{commit:06}-{number:06}-{token}{check}"


def with_spark_bucket(stem: str, bucket: int) -> str:
    return f"{stem}_{bucket:05}"


def is_ours(name: str) -> bool:
    """Whether colstore named the file. A Hive bucket's name does not tell."""
    return _OURS.fullmatch(name) is not None


def commit_of(name: str) -> int:
    """The number of the commit that added one of our files; -1 for any other."""
    return int(match["commit"]) if (match := _OURS.fullmatch(name)) else -1


def digest_of(name: str) -> str | None:
    """What the name shares with those of all files that have the same schema and table note."""
    return match["digest"] if (match := _OURS.fullmatch(name)) else None


def written_size(name: str) -> int | None:
    """The size that a file had when written, in formats that cannot show a cut themselves."""
    match = _OURS.fullmatch(name)
    return int(match["size"]) if match and match["size"] else None


def must_have_bytes(name: str) -> bool:
    """Whether colstore named the file, and wrote bytes in it."""
    if not is_ours(name):
        return False
    return bool(digest_of(name) or written_size(name) or is_self_describing(format_by_name(name)))


def with_size(name: str, size: int) -> str:
    """The name for a file that has been rewritten to this size."""
    match = _OURS.fullmatch(name)
    if match is None or not match["size"]:
        return name
    return f"{name[: match.start('size')]}{size}{name[match.end('size') :]}"


def spark_bucket(name: str) -> int | None:
    return int(match[1]) if (match := _SPARK_BUCKET.fullmatch(name)) else None
