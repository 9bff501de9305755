"""The stage that writes a table. Each task makes files of its own, so their number is set here."""

from colstore.io import Location
from colstore.plan.logical import Plan
from colstore.plan.physical.stage_builder import OpenStage, Shuffled, StageBuilder
from colstore.plan.physical.stages import Rows, Shuffle, Sink
from colstore.plan.settings import Settings
from colstore.table.metadata.definition import Definition
from colstore.table.schema.names import Names

# Table partitions are hashed into this many groups, of which a reducer takes several if small.
_PARTITION_GROUPS = 64


def plan_write(
    builder: StageBuilder, stage: OpenStage, plan: Plan, location: Location, table: Definition
) -> Rows:
    names, settings, task_bytes = Names(plan.schema), builder.settings, None

    def columns(declared: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(plan.schema.field(names.index(name)).name for name in declared)

    def shuffled(shuffle: Shuffle, partitions: int) -> OpenStage:
        return OpenStage.of(Shuffled(builder.map_inputs(stage, shuffle, plan), partitions, True))

    if table.buckets and not stage.is_one_task:
        # One task writes all of a bucket, so that it is one file.
        by_bucket = Shuffle(
            (columns(table.bucket_by),),
            "bucket",
            bucket_fields=tuple(map(table.schema.field, table.bucket_by)),
            bucketing_version=table.bucketing_version,
        )
        stage = shuffled(by_bucket, table.buckets)
    elif not stage.is_one_task and _merges_files(stage, settings):
        if table.partition_by:
            stage = shuffled(Shuffle((columns(table.partition_by),)), _PARTITION_GROUPS)
        else:
            stage = OpenStage.of(builder.run(stage, builder.intermediate(), plan))
            task_bytes = max(
                settings["hive.merge.size.per.task"], settings["hive.merge.smallfiles.avgsize"]
            )
    return builder.run(stage, Sink("table", shown=str(location), task_bytes=task_bytes), plan)


def _merges_files(stage: OpenStage, settings: Settings) -> bool:
    has_reducers = any(isinstance(branch.source, Shuffled) for branch in stage.branches)
    own = "mapredfiles" if has_reducers else "mapfiles"
    return any(settings[f"hive.merge.{kind}"] for kind in (own, "tezfiles", "sparkfiles"))
