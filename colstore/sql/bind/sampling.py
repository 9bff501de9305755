"""TABLESAMPLE: a filter or a limit over a table's rows."""

import math
from dataclasses import replace

from colstore.expr.functions import call
from colstore.expr.tree import literal
from colstore.plan.logical import Filter, Limit, Plan, Scan
from colstore.sql.bind.scope import Entry, Relation, Scope
from colstore.sql.parse import syntax

_SIGN_CLEARED = 0x7FFFFFFF


def sampled(
    relation: Relation, sample: syntax.BucketSample | syntax.SizeSample, alias: str, seed: int
) -> Relation:
    plan = relation.plan
    if isinstance(sample, syntax.BucketSample):
        scope = Scope(Entry(*output, alias.lower()) for output in relation.outputs)
        return replace(relation, plan=_one_bucket(plan, sample, scope))
    if sample.unit == "ROWS":
        stored = plan.dataset.definition.partition_by if isinstance(plan, Scan) else ()
        keys = frozenset(column.name for name, column in relation.outputs if name in stored)
        return replace(relation, plan=Limit(plan, int(sample.amount), partition_keys=keys))
    share = sample.amount / 100
    if sample.unit == "BYTES":
        if not isinstance(plan, Scan):
            raise sample.error("only a table of files can be sampled by size; use PERCENT")
        share = sample.amount / max(plan.dataset.stored_bytes, 1)
    is_drawn = call("<", call("rand", literal(seed)), literal(float(share)))
    return relation if share >= 1 else replace(relation, plan=Filter(plan, is_drawn))


def _one_bucket(plan: Plan, sample: syntax.BucketSample, scope: Scope) -> Plan:
    keys, version = [scope.bind(key) for key in sample.keys], 1
    if isinstance(plan, Scan):
        table = plan.dataset.definition
        own = [scope.named(name)[0].expr for name in table.bucket_by]
        keys, version = keys or own, table.bucketing_version
        if keys == own and plan.dataset.is_bucketed:
            plan = _without_other_buckets(plan, sample)
    if not keys:
        raise sample.error("this table has no buckets; name the columns to sample ON")
    with sample.blamed():
        hashed = call("murmur_hash" if version == 2 else "hash", *keys)
        bucket = call("%", call("&", hashed, literal(_SIGN_CLEARED)), literal(sample.buckets))
    return Filter(plan, call("=", bucket, literal(sample.number - 1)))


def _without_other_buckets(scan: Scan, sample: syntax.BucketSample) -> Scan:
    """Input pruning: two remainders of one hash agree modulo what their divisors share."""
    dataset = scan.dataset
    common = math.gcd(sample.buckets, dataset.definition.buckets or 1)
    wanted = (sample.number - 1) % common
    kept = [f for f in dataset.files if (dataset.index.bucket_of(f) or 0) % common == wanted]
    return replace(scan, dataset=dataset.subset(kept))
