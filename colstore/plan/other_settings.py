"""The settings of Hive and Hadoop that colstore does not act on. Scripts are full of them."""

import re

_OUTPUT = "mapreduce.output.fileoutputformat.compress"

NAMESPACE = re.compile(
    r"(colstore|hive|mapred|mapreduce|io|fs|dfs|yarn|tez|spark|orc|parquet|hadoop)\.|metaconf:"
)

# Why each changes nothing here. Some are listed only because they look like one of ours, misspelt.
_REASONS = {
    _OUTPUT: "as in Hive, the switch is hive.exec.compress.output",
    "io.seqfile.compression.type": f"as in Hive, the setting is {_OUTPUT}.type",
    "hive.map.groupby.sorted": "hive.optimize.groupby alone finishes a group-by in the mappers",
    "hive.enforce.bucketing": "buckets are always enforced",
    "hive.enforce.sorting": "SORTED BY is always enforced",
    "hive.exec.max.dynamic.partitions": "there is no limit on partitions",
    "hive.exec.max.dynamic.partitions.pernode": "there is no limit on partitions",
    "hive.exec.parallel": "stages run one after another",
    "hive.execution.engine": "there is one engine",
    "hive.cbo.enable": "joins are always reordered",
    "hive.mapred.mode": "no query is refused for its size",
    "hive.metastore.warehouse.dir": "the warehouse is chosen when the session opens",
    "hive.stats.autogather": "statistics come from the files",
    "hive.vectorized.execution.enabled": "execution is always vectorised",
    "mapred.min.split.size": "small splits are always combined",
    "mapreduce.input.fileinputformat.split.minsize": "small splits are always combined",
}
_REASONS_BY_PATTERN = {
    r"(hive\.exec\.)?(orc|parquet)\.": "files are written as the table's TBLPROPERTIES say",
    r"fs\.": "a store's options come from its URI and the environment",
    r".*(memory\.mb|java\.opts|container\.size)$": "memory is set by colstore.memory.limit",
}

# Any other value of these would give other rows in Hive, so it cannot be ignored.
ONLY_VALUE = {
    "hive.compat": "0.12",
    "hive.decode.partition.name": "false",
    "hive.default.fileformat.managed": "none",
    "hive.default.nulls.last": "false",
    "hive.default.serde": "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
    "hive.exec.default.partition.name": "__HIVE_DEFAULT_PARTITION__",
    "hive.int.timestamp.conversion.in.seconds": "false",
    "hive.outerjoin.supports.filters": "true",
    "hive.test.mode": "false",
    "parquet.column.index.access": "false",
    "textinputformat.record.delimiter": "\\n",
}

LISTED = frozenset({*_REASONS, *ONLY_VALUE})


def why_without_effect(name: str) -> str | None:
    """The reason, where there is more to say than that colstore has no such setting."""
    if name in ONLY_VALUE:
        return f"it is always {ONLY_VALUE[name]}"
    patterns = (why for pattern, why in _REASONS_BY_PATTERN.items() if re.match(pattern, name))
    return _REASONS.get(name) or next(patterns, None)


def may_be_secret(name: str) -> bool:
    return re.search(r"secret|password|token|credential|\.key\b|sas\b", name.lower()) is not None
