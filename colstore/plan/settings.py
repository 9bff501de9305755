"""The settings, under Hive's names and with Hive's defaults. docs/settings.md has the same list."""

import difflib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from colstore import limits
from colstore.codecs import Compression, parse_compression
from colstore.codecs.hadoop import codec_of_class
from colstore.errors import ColstoreError, QueryError, is_near_miss, suggestion
from colstore.formats.registry import all_formats, get_format
from colstore.io.location import redact, redact_text
from colstore.options import boolean, choice, fraction, integer, size
from colstore.plan import other_settings
from colstore.threads import usable_cpus
from colstore.types import zones

_OUTPUT = "mapreduce.output.fileoutputformat.compress"
_DEFAULT_CODEC = "org.apache.hadoop.io.compress.DefaultCodec"
_MOST_REDUCERS = 100_000
_LEAST_MEMORY = 64 << 10


def _format(text: str) -> str:
    get_format(text)
    return text


def _codec(text: str) -> Compression:
    name, colon, level = text.partition(":")
    try:
        return parse_compression(text)
    except ColstoreError:
        return parse_compression(codec_of_class(name) + colon + level)


def _zone(text: str) -> str | None:
    """None for LOCAL, which here is UTC whatever the machine's zone."""
    if text.upper() == "LOCAL":
        return None
    zones.check_zone(text)
    return text


_compression_type = choice("NONE", "RECORD", "BLOCK")

# Each setting's default and parser. An empty default means that it is not set.
_KNOWN: dict[str, tuple[str, Callable[[str], Any]]] = {
    "colstore.insert.strict": ("true", boolean),
    "colstore.join.key.filter": ("true", boolean),
    "colstore.memory.limit": ("", size(_LEAST_MEMORY)),
    "colstore.text.malformed": ("", choice("error", "null")),
    "colstore.threads": ("", integer(1, 4096)),
    "hive.auto.convert.join": ("true", boolean),
    "hive.auto.convert.join.noconditionaltask": ("true", boolean),
    "hive.auto.convert.join.noconditionaltask.size": ("10000000", size()),
    "hive.cli.print.header": ("false", boolean),
    "hive.default.fileformat": ("TextFile", _format),
    "hive.exec.compress.intermediate": ("false", boolean),
    "hive.exec.compress.output": ("false", boolean),
    "hive.exec.drop.ignorenonexistent": ("true", boolean),
    "hive.exec.dynamic.partition": ("true", boolean),
    "hive.exec.dynamic.partition.mode": ("nonstrict", choice("strict", "nonstrict")),
    "hive.exec.reducers.bytes.per.reducer": ("256000000", size()),
    "hive.exec.reducers.max": ("1009", integer(1, _MOST_REDUCERS)),
    "hive.exec.scratchdir": ("", str),
    "hive.groupby.mapaggr.checkinterval": ("100000", integer(1)),
    "hive.groupby.orderby.position.alias": ("false", boolean),
    "hive.groupby.position.alias": ("false", boolean),
    "hive.groupby.skewindata": ("false", boolean),
    "hive.ignore.mapjoin.hint": ("false", boolean),
    "hive.intermediate.compression.codec": ("", _codec),
    "hive.intermediate.compression.type": ("", _compression_type),
    "hive.lazysimple.extended_boolean_literal": ("", boolean),
    "hive.local.time.zone": ("LOCAL", _zone),
    "hive.map.aggr": ("true", boolean),
    "hive.map.aggr.hash.force.flush.memory.threshold": ("0.9", fraction()),
    "hive.map.aggr.hash.min.reduction": ("0.5", fraction()),
    "hive.map.aggr.hash.percentmemory": ("0.5", fraction()),
    "hive.mapjoin.localtask.max.memory.usage": ("0.9", fraction()),
    "hive.mapjoin.smalltable.filesize": ("25000000", size()),
    "hive.merge.mapfiles": ("false", boolean),
    "hive.merge.mapredfiles": ("false", boolean),
    "hive.merge.size.per.task": ("256000000", size()),
    "hive.merge.smallfiles.avgsize": ("16000000", size()),
    "hive.merge.sparkfiles": ("false", boolean),
    "hive.merge.tezfiles": ("false", boolean),
    "hive.optimize.bucketmapjoin": ("false", boolean),
    "hive.optimize.countdistinct": ("true", boolean),
    "hive.optimize.groupby": ("true", boolean),
    "hive.optimize.ppd": ("true", boolean),
    "hive.optimize.skewjoin": ("false", boolean),
    "hive.optimize.skewjoin.compiletime": ("false", boolean),
    "hive.orderby.position.alias": ("true", boolean),
    "hive.sample.seednumber": ("0", integer(0)),
    "hive.skewjoin.key": ("100000", integer(0)),
    "hive.support.quoted.identifiers": ("column", choice("column", "none")),
    "hive.variable.substitute": ("true", boolean),
    "mapreduce.input.fileinputformat.split.maxsize": ("256000000", size()),
    "mapreduce.job.reduces": ("-1", integer(-1, _MOST_REDUCERS)),
    "mapreduce.map.output.compress": ("false", boolean),
    "mapreduce.map.output.compress.codec": (_DEFAULT_CODEC, _codec),
    "orc.force.positional.evolution": ("", boolean),
    _OUTPUT: ("false", boolean),
    f"{_OUTPUT}.codec": (_DEFAULT_CODEC, _codec),
    f"{_OUTPUT}.type": ("RECORD", _compression_type),
    **{name: ("", _codec) for format in all_formats() for name in format.compression_settings},
}

_ALIASES = {
    "hive.smalltable.filesize": "hive.mapjoin.smalltable.filesize",
    "mapred.max.split.size": "mapreduce.input.fileinputformat.split.maxsize",
    "mapred.reduce.tasks": "mapreduce.job.reduces",
    "mapred.compress.map.output": "mapreduce.map.output.compress",
    "mapred.map.output.compression.codec": "mapreduce.map.output.compress.codec",
    "mapred.output.compress": _OUTPUT,
    "mapred.output.compression.codec": f"{_OUTPUT}.codec",
    "mapred.output.compression.type": f"{_OUTPUT}.type",
}

_MERGES = tuple(f"hive.merge.{kind}files" for kind in ("map", "mapred", "tez", "spark"))

# A setting, and the switches of which one must be on for it to matter.
_NEEDS = {
    "hive.auto.convert.join.noconditionaltask": ("hive.auto.convert.join",),
    "hive.auto.convert.join.noconditionaltask.size": ("hive.auto.convert.join.noconditionaltask",),
    "hive.groupby.mapaggr.checkinterval": ("hive.map.aggr",),
    "hive.intermediate.compression.codec": ("hive.exec.compress.intermediate",),
    "hive.intermediate.compression.type": ("hive.exec.compress.intermediate",),
    "hive.map.aggr.hash.force.flush.memory.threshold": ("hive.map.aggr",),
    "hive.map.aggr.hash.min.reduction": ("hive.map.aggr",),
    "hive.map.aggr.hash.percentmemory": ("hive.map.aggr",),
    "hive.merge.size.per.task": _MERGES,
    "hive.merge.smallfiles.avgsize": _MERGES,
    "hive.skewjoin.key": ("hive.optimize.skewjoin",),
    "mapreduce.map.output.compress.codec": ("mapreduce.map.output.compress",),
    f"{_OUTPUT}.codec": ("hive.exec.compress.output", "hive.exec.compress.intermediate"),
    f"{_OUTPUT}.type": ("hive.exec.compress.output", "hive.exec.compress.intermediate"),
}


_OURS = (*_KNOWN, *_ALIASES)


def _canonical(key: str) -> str:
    """Our name for a setting. One that we do not act on keeps its own, unless it looks misspelt."""
    name = _ALIASES.get(key.strip().lower(), key.strip().lower())
    if name in _KNOWN or name in other_settings.LISTED:
        return name
    is_others = other_settings.NAMESPACE.match(name) and not name.startswith("colstore.")
    if not is_others or any(is_near_miss(name, ours) for ours in _OURS):
        raise QueryError(f"unknown setting {key!r}; {suggestion(name, _OURS)}")
    return key.strip()


@dataclass(frozen=True)
class Settings:
    """What SET has changed. `settings[key]` is the parsed value, or None for one not set."""

    changed: Mapping[str, str] = field(default_factory=dict, repr=False)

    @staticmethod
    def names() -> list[str]:
        return list(_KNOWN)

    @staticmethod
    def is_users_own(key: str) -> bool:
        """Whether a name is one that a script made up, and not a setting's, even misspelt."""
        name = key.lower()
        if not re.fullmatch(r"[\w.-]+", name) or other_settings.NAMESPACE.match(name):
            return False
        return not difflib.get_close_matches(name, [*_OURS, *other_settings.LISTED], cutoff=0.85)

    def texts(self) -> dict[str, str]:
        """Each setting that has a value, under all its names, with no secret hidden."""
        texts = {name: default for name, (default, _) in _KNOWN.items() if default}
        texts |= self.changed
        return texts | {alias: texts[name] for alias, name in _ALIASES.items()}

    def with_value(self, key: str, text: str) -> "Settings":
        """A copy with one more change. `notice` says whether it has any effect."""
        name, text = _canonical(key), text.strip()
        if (only := other_settings.ONLY_VALUE.get(name, text)).lower() != text.lower():
            raise QueryError(f"{name} can only be {only}; another value would change the rows")
        default, parse = _KNOWN.get(name, ("", str))
        try:
            if text or default:
                parse(text)
        except ValueError as expected:
            raise QueryError(f"{name} cannot be {text!r}: use {expected}") from None
        except ColstoreError as error:
            raise QueryError(f"{name} cannot be {text!r}: {error}") from None
        return Settings({**self.changed, name: text})

    def without(self, key: str) -> "Settings":
        """A copy with the setting at its default."""
        name = _canonical(key)
        return Settings({each: text for each, text in self.changed.items() if each != name})

    def value(self, key: str) -> str:
        """The setting as SET shows it."""
        name = _canonical(key)
        text = self.changed.get(name, _KNOWN[name][0] if name in _KNOWN else "")
        if name == "colstore.memory.limit":
            return text or str(self.memory_limit)
        if name == "hive.exec.scratchdir" and "://" in text:
            return redact(text)
        if name not in _KNOWN and text and other_settings.may_be_secret(name):
            return "..."
        return redact_text(text)

    def __getitem__(self, name: str) -> Any:
        default, parse = _KNOWN[name]
        text = self.changed.get(name, default)
        return parse(text) if text else None

    def notice(self, key: str) -> str | None:
        """Why the setting has no effect as things stand, or None if it has one."""
        name = _canonical(key)
        if name not in _KNOWN or name in other_settings.LISTED:
            alike = difflib.get_close_matches(name, _OURS, 1, 0.8)
            why = "colstore has no such setting" + "".join(f"; it has {each}" for each in alike)
            return f"{name} has no effect: {other_settings.why_without_effect(name) or why}"
        if name in _NEEDS and not any(self[switch] for switch in _NEEDS[name]):
            return f"{name} has no effect while {_NEEDS[name][0]} is false"
        if name == "hive.exec.compress.intermediate" and self[name]:
            kind = self._intermediate("type")
            return f"{name} has no effect while {kind} is NONE" if self[kind] == "NONE" else None
        return None

    def notices(self) -> list[str]:
        """The notice of every changed setting that has one."""
        return [notice for name in self.changed if (notice := self.notice(name))]

    @property
    def threads(self) -> int:
        return int(self["colstore.threads"] or usable_cpus())

    @property
    def memory_limit(self) -> int:
        return self["colstore.memory.limit"] or limits.usable_memory() // 2

    @property
    def hash_table_room(self) -> float:
        """The bytes that the hash tables of map joins may take together."""
        return float(self["hive.mapjoin.localtask.max.memory.usage"] * self.memory_limit)

    @property
    def shuffle_compression(self) -> Compression | None:
        return self._codec_if(
            "mapreduce.map.output.compress", "mapreduce.map.output.compress.codec"
        )

    @property
    def intermediate_compression(self) -> Compression | None:
        if self[self._intermediate("type")] == "NONE":
            return None
        return self._codec_if("hive.exec.compress.intermediate", self._intermediate("codec"))

    def _intermediate(self, part: str) -> str:
        """As in Hive, the output's codec and type serve unless the intermediate ones are set."""
        own = f"hive.intermediate.compression.{part}"
        return own if self[own] else f"{_OUTPUT}.{part}"

    def _codec_if(self, switch: str, name: str) -> Compression | None:
        return self[name] if self[switch] and self[name].name != "none" else None
