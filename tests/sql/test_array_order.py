"""Arrays sort element by element, with NULL least and a prefix before what it begins."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from colstore.errors import QueryError
from colstore.sql.session import connect
from tests.sql.harness import STRATEGIES, configure, rows_of

KINDS = {
    pa.list_(pa.int64()): st.lists(st.none() | st.integers(-2, 2), max_size=3),
    pa.list_(pa.list_(pa.string())): st.lists(
        st.none() | st.lists(st.none() | st.text("a\0", max_size=2), max_size=2), max_size=2
    ),
}


def key(value, null=0):
    if value is None:
        return (null,)
    return (1, [key(item, null) for item in value] if isinstance(value, list) else value)


@pytest.mark.parametrize("kind", KINDS, ids=str)
@settings(max_examples=15)
@given(data=st.data(), strategy=st.sampled_from(list(STRATEGIES)))
def test_order_by_min_and_max(kind, data, strategy):
    values = data.draw(st.lists(st.none() | KINDS[kind], max_size=12))
    known = [value for value in values if value is not None]
    with connect() as session:
        configure(session, STRATEGIES[strategy])
        session.register("t", pa.table({"a": pa.array([None, *values], kind)[1:]}))

        def column(query):
            return session.sql(query).to_table()[0].to_pylist()

        assert column("select a from t order by a") == sorted(values, key=key)
        assert (
            column("select a from t order by a desc limit 2") == sorted(values, key=key)[::-1][:2]
        )
        # To Hive's min, a NULL element is the greatest.
        least = min(known, key=lambda value: key(value, null=2), default=None)
        extremes = least, max(known, key=key, default=None)
        assert rows_of(session.sql("select min(a), max(a) from t").to_table()) == [extremes]


@pytest.mark.parametrize("query", ["select max(map(1, 2))", "select array(map(1, 2)) m order by m"])
def test_maps_have_no_order(session, query):
    with pytest.raises(QueryError, match="not supported"):
        session.sql(query)
