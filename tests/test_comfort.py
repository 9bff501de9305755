"""Results in a notebook, and the public functions' annotations."""

import datetime
import decimal
import inspect
import json
import typing

import pyarrow as pa
import pytest

import colstore as cs

DAY, PRICE = datetime.date(2024, 2, 29), decimal.Decimal("9.50")
TABLE = pa.table(
    {"<b>n": [10, 9], "day": [DAY, None], "price": [PRICE, PRICE], "s": ["<i>", "z"]},
    metadata={"owner": "Åse"},
)


@pytest.mark.parametrize("name", ["t.orc", "t.parquet", "t.seq"])
def test_inspect_gives_typed_bounds(tmp_path, name):
    cs.write_table(TABLE, tmp_path / name)
    found = cs.inspect(tmp_path / name)
    bounds = [(column.minimum, column.maximum) for column in found.columns]
    assert bounds == [(9, 10), (DAY, DAY), (PRICE, PRICE), ("<i>", "z")]
    shown = json.loads(json.dumps(found.as_dict()))["columns"]
    assert [column["maximum"] for column in shown] == [10, "2024-02-29", "9.50", "z"]


@pytest.mark.parametrize("name", ["t.orc", "t.parquet", "t.arrow"])
def test_inspect_gives_the_metadatas_values(tmp_path, name):
    cs.write_table(TABLE, tmp_path / name)
    assert cs.inspect(tmp_path / name).metadata["owner"] == "Åse"


def test_results_are_short_and_their_html_is_escaped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = [cs.write_table(TABLE, "<b>.orc"), cs.convert("<b>.orc", "u.orc", sort_by="<b>n")]
    results += [call("<b>.orc") for call in (cs.inspect, cs.verify, cs.scan)]
    results.append(cs.diff("<b>.orc", "u.orc"))
    for _ in range(2):
        cs.write_table(TABLE, "<i>", partition_by="s", mode="append")
    results += [cs.compact("<i>"), cs.recover("<b>.orc", "saved.orc")]
    for result in results:
        assert len(repr(result)) < 120
        assert "<p>" in (page := result._repr_html_()) and "<b>" not in page and "<i>" not in page


def test_a_diff_has_no_truth_value(tmp_path):
    cs.write_table(TABLE, path := tmp_path / "t.orc")
    with pytest.raises(TypeError, match=r"\.equal"):
        bool(cs.diff(path, path))


@pytest.mark.parametrize("name", cs.__all__)
def test_annotations_resolve(name):
    public = getattr(cs, name)
    members = inspect.getmembers(public, inspect.isfunction) if inspect.isclass(public) else []
    for function in [function for _, function in members] or [public]:
        assert typing.get_type_hints(function).keys() >= function.__annotations__.keys()


def test_options_are_literals():
    (options,) = typing.get_args(typing.get_type_hints(cs.write_table)["options"])
    mode, _ = typing.get_args(typing.get_type_hints(options)["mode"])
    assert typing.get_args(mode) == ("append", "overwrite", "overwrite_partitions")
