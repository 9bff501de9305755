"""The shape of optimised plans. That they keep the rows is tested against Hive and DuckDB."""

from contextlib import ExitStack

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from colstore.expr.walk import conjuncts, to_sql
from colstore.plan.logical import Filter, Join, Scan, Values, _Unary
from colstore.plan.physical.explain import explain
from colstore.plan.rules.columns import prune_columns
from colstore.plan.rules.fields import prune_fields
from colstore.plan.rules.shapes import children, nodes
from colstore.plan.settings import Settings
from colstore.sql.catalog import Catalog
from colstore.sql.parse.script import split_statements
from colstore.sql.parse.statements import read_command
from colstore.sql.planner import Planner
from colstore.types.timestamps import Timestamps


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    catalog = Catalog(folder, None)
    for name, rows in {"sale": 60_000, "buyer": 8000, "seller": 4000, "shop": 10}.items():
        ids = np.arange(rows)
        columns = {"id": ids, "buyer": ids % 8000, "seller": ids % 4000, "x": ids % 100}
        columns |= {"zone": ids % 5, "land": (ids % 5).astype(str)}
        parquet.write_table(pa.table(columns), folder / f"{name}.parquet")
        catalog.register(name, folder / f"{name}.parquet", {})

    def plan(query, settings=Settings()):  # noqa: B008
        with ExitStack() as cleanup:
            command = read_command(split_statements(query)[0])
            return Planner(catalog, settings, Timestamps(), cleanup).plan(command)[0].plan

    return plan


def shape(plan):
    if isinstance(plan, Join):
        return f"({shape(plan.left)} {plan.kind if plan.keys else 'cross'} {shape(plan.right)})"
    return plan.name if isinstance(plan, Scan) else " ".join(map(shape, children(plan)))


def scan_filters(plan):
    scans = [node for node in nodes(plan) if isinstance(node, Scan) and node.filter]
    return {s.name: [to_sql(part).replace("`", "") for part in conjuncts(s.filter)] for s in scans}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("shop a, sale s where a.id = s.x", "(s inner a)"),
        ("shop a left join sale s on a.id = s.x", "(s right a)"),
        ("shop a left join sale s on a.id = s.x where s.zone > 1", "(s inner a)"),
        ("sale s full join shop a on a.id = s.x where s.zone > 1", "(s left a)"),
        ("buyer b, sale s where s.id = 7 and s.buyer = b.id", "(b inner s)"),
        (
            "sale s, shop a where (s.x = a.id and a.x = 1) or (s.x = a.id and s.id = 2)",
            "(s inner a)",
        ),
        (
            "buyer b, seller r, sale s where s.buyer = b.id and s.seller = r.id and b.x = 1",
            "(r inner (s inner b))",
        ),
        (
            "sale s, buyer b where s.buyer = b.id and b.x in (select id from shop a)",
            "(s inner (b semi a))",
        ),
    ],
)
def test_join_order(planned, source, expected):
    assert shape(planned(f"select count(*) from {source}")) == expected


@pytest.mark.parametrize("few_values", ["zone", "land"])
def test_never_joins_many_to_many_where_keys_offer_a_way(planned, few_values):
    plan = planned(f"""
        select count(*) from buyer b join seller r on b.{few_values} = r.{few_values}
        join sale s on s.buyer = b.id and s.seller = r.id""")
    assert shape(plan) in ("((s inner b) inner r)", "((s inner r) inner b)")


def test_many_tables_need_no_cross_join(planned):
    tables = ", ".join(f"shop t{n * 7 % 30}" for n in range(30))
    chain = " and ".join(f"t{n}.id = t{n + 1}.x" for n in range(29))
    assert shape(planned(f"select count(*) from {tables} where {chain}")).count("inner") == 29


def test_a_hinted_table_is_the_hashed_side(planned):
    plan = planned("select /*+ MAPJOIN(s) */ count(*) from sale s, shop a where s.x = a.id")
    assert shape(plan) == "(a inner s)"
    assert [node.hinted for node in nodes(plan) if isinstance(node, Join)] == ["right"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("sale s join shop a on s.x = a.id where a.id < 3", {"s": ["x < 3"], "a": ["id < 3"]}),
        (
            "sale s left join shop a on s.x = a.id and s.zone = 1 and a.zone = 2",
            {"a": ["zone = 2"]},
        ),
        ("sale s left join shop a on s.x = a.id where a.zone is null", {}),
        ("sale s full join shop a on s.x = a.id and a.zone = 2", {}),
        (
            "sale s join shop a on s.x = a.id where (s.zone = 1 and a.zone = 2) or s.zone = 3",
            {"s": ["(zone = 1) OR (zone = 3)"]},
        ),
        (
            "(select x k, count(*) n from sale s group by x) g where k = 1 and n > 2",
            {"s": ["x = 1"]},
        ),
        (
            "(select x from sale s union all select id from shop a) u where x = 1",
            {"s": ["x = 1"], "a": ["id = 1"]},
        ),
        ("(select x from sale s limit 5) l where x = 1", {}),
        ("sale s where rand() < 0.5 and x = 1", {"s": ["x = 1"]}),
    ],
)
def test_filters_in_scans(planned, source, expected):
    assert scan_filters(planned(f"select count(*) from {source}")) == expected


def test_pruning_can_be_switched_off(planned):
    plan = planned(
        "select id from sale where x = 1", Settings().with_value("hive.optimize.ppd", "false")
    )
    assert scan_filters(plan) == {}
    assert any(isinstance(node, Filter) for node in nodes(plan))


def test_scans_read_only_what_is_needed(planned):
    plan = planned(
        "select s.id from (select * from sale where zone = 1) s join shop a on s.x = a.id"
    )
    scans = [node for node in nodes(plan) if isinstance(node, Scan)]
    assert {s.name: [stored for _, stored in s.columns] for s in scans} == {
        "sale": ["id", "x"],
        "a": ["id"],
    }


def test_an_unknown_node_is_refused_and_not_taken_for_another():
    class Window(_Unary):
        pass

    plan = Window(Values("rows", pa.table({"a": [1]})))
    for step in (prune_columns, prune_fields, lambda plan: explain([(plan, None)], Settings())):
        with pytest.raises(AssertionError, match="unreachable"):
            step(plan)
