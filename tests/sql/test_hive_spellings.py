"""Where Hive reads a query otherwise than standard SQL would."""

from datetime import date, timedelta

import pytest

from colstore.errors import QueryError
from tests.sql.harness import rows_of


def row_of(session, query):
    (row,) = rows_of(session.sql(query).to_table())
    return tuple(row)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT array(*) FROM p", [1, 2]),
        ("SELECT array(p.*, k) FROM p", [1, 2, 9]),
        ("SELECT array(*) FROM p x JOIN p y ON x.k = y.k", [1, 2, 1, 2]),
        ("SELECT array(*) FROM p LATERAL VIEW explode(array(7)) e AS z", [1, 2, 7]),
        ("SELECT array(*) FROM (SELECT * FROM p) x", [1, 2]),
        ("SELECT array(*) FROM (SELECT a, b, k FROM p) x", [1, 2, 9]),
        ("SELECT array(*) FROM (SELECT DISTINCT * FROM p) x", [1, 2, 9]),
        ("SELECT array(*) FROM (SELECT * FROM p UNION SELECT * FROM p) x", [1, 2, 9]),
        ("SELECT array(*) FROM (SELECT * FROM p UNION ALL SELECT * FROM v) x LIMIT 1", [1, 2]),
        ("SELECT array(*) FROM (SELECT * FROM v UNION ALL SELECT * FROM p) x LIMIT 1", [1, 2, 9]),
        ("SELECT array(*) FROM v", [1, 2, 9]),
    ],
)
def test_a_star_in_a_call_skips_partition_columns(session, query, expected):
    session.sql(
        "CREATE TABLE p (a int, b int) PARTITIONED BY (k int);"
        "INSERT INTO p PARTITION (k=9) VALUES (1, 2); CREATE VIEW v AS SELECT * FROM p"
    )
    assert list(row_of(session, query)[0]) == expected


def test_a_constant_before_a_unit_is_an_interval(session):
    query = "SELECT 2 days, (1) hour, '3' minute, -2 seconds, interval 1 day > 23 hours"
    assert [column[0].as_py() for column in session.sql(query).to_table().columns] == [
        timedelta(days=2),
        timedelta(hours=1),
        timedelta(minutes=3),
        timedelta(seconds=-2),
        True,
    ]


def test_a_unit_after_anything_else_is_an_alias(session):
    query = "SELECT 2 AS days, 120 / 60 minutes, NULL year, date '2024-01-02' day"
    assert session.sql(query).to_table().to_pylist() == [
        {"days": 2, "minutes": 2.0, "year": None, "day": date(2024, 1, 2)}
    ]


@pytest.mark.parametrize("text", ["'95-2-02'", "x"])
def test_date_functions_take_a_short_year(session, text):
    query = (
        f"SELECT months_between({text}, '95-01-2'), datediff({text}, '95-01-31'), last_day({text}),"
        f" cast({text} AS date) FROM (SELECT explode(array('95-2-02')) AS x) t"
    )
    assert row_of(session, query) == (1.0, 2, "0095-02-28", None)


def test_a_decimal_literal_is_never_a_double(session):
    with pytest.raises(QueryError, match="38 digits that BD gives"):
        session.sql("SELECT 1E99BD")
