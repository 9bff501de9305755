"""Table properties: the names that exist, and those that the table layer itself reads."""

from collections.abc import Mapping

from colstore.errors import UnsupportedError, suggestion
from colstore.formats import NAMES, get_format

COMPRESSION = {"orc": "orc.compress", "parquet": "parquet.compression"}
BUCKETING_VERSION = "bucketing_version"
BY_POSITION = "orc.force.positional.evolution"
_TRANSACTIONAL = "transactional"
_MALFORMED = "colstore.text.malformed"
_OWN = frozenset({*COMPRESSION.values(), BUCKETING_VERSION, BY_POSITION, _TRANSACTIONAL, "comment"})


def check_properties(properties: Mapping[str, object] | None) -> dict[str, str]:
    """The properties with their values as text. One that no format knows is refused."""
    if not properties:
        return {}
    if not isinstance(properties, Mapping):
        raise UnsupportedError(f"properties= takes a dict, not a {type(properties).__name__}")
    known = set(_OWN)
    for name in NAMES:
        if known.issuperset(properties):
            break
        known |= get_format(name).properties
    for key in properties:
        if key not in known:
            raise UnsupportedError(
                f"unknown property {key!r}; {suggestion(str(key), sorted(known))}"
            )
    checked = {key: _as_text(value) for key, value in properties.items()}
    check_not_transactional(checked)
    return checked


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def is_true(properties: Mapping[str, str], key: str) -> bool:
    return properties.get(key, "").lower() == "true"


def check_not_transactional(properties: Mapping[str, str]) -> None:
    if is_true(properties, _TRANSACTIONAL):
        raise UnsupportedError("Hive ACID (transactional) tables are not supported")


def used_by(format_name: str, properties: Mapping[str, str]) -> dict[str, str]:
    """The properties that a table of this format keeps. Leniency is for one read, so it is not."""
    known = get_format(format_name).properties | {"comment", COMPRESSION.get(format_name)}
    return {key: value for key, value in properties.items() if key in known and key != _MALFORMED}
