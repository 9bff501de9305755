"""Window functions: a shuffle on the partition keys, a sort, and one pass over each partition."""

from colstore.plan import logical
from colstore.plan.physical.group_by import STATES, over_columns
from colstore.plan.physical.operators import Analytic, OrderBy, Window
from colstore.plan.physical.stage_builder import OpenStage, StageBuilder
from colstore.plan.physical.stages import Shuffle
from colstore.sort.order import SortKey


def plan_window(builder: StageBuilder, node: logical.Window, stage: OpenStage) -> OpenStage:
    if not stage.is_one_task and not _is_partitioned(node):
        inputs = builder.map_inputs(stage, Shuffle((node.keys,)), node.child)
        stage = builder.shuffled(inputs, builder.sizes.bytes(node.child) if node.keys else None)
    if order := (*map(SortKey, node.keys), *node.order):
        stage = stage.then(OrderBy(order))
    functions = tuple(_analytic(node, name, call) for name, call in node.calls)
    return stage.then(Window(node.keys, node.order, functions))


def _is_partitioned(node: logical.Window) -> bool:
    """Whether the shuffle of a window below has already brought each partition together."""
    below = node.child
    while isinstance(below, logical.Project):
        below = below.child
    return isinstance(below, logical.Window) and set(below.keys) == set(node.keys)


def _analytic(node: logical.Window, name: str, call: logical.WindowCall) -> Analytic:
    if call.function not in STATES:
        return Analytic(name, call, None)
    aggregate = logical.AggregateCall(call.function, call.args, call.type, False, call.constants)
    _, grouping = over_columns(logical.Aggregate(node.child, (), ((name, aggregate),)))
    return Analytic(name, call, grouping)
