import itertools
import json
import os
import subprocess
import sys
import tempfile
import zlib
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

import colstore
from colstore.advise import report as reports
from colstore.advise.layouts import budget
from colstore.advise.layouts.workloads import ScanWorkload
from colstore.codecs import registry
from colstore.render.terminal import width

NASTY = "a, `b` $(touch pwned) '<script>\x1b[2J"
ROOT = Path(colstore.__file__).parents[1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty working folder, and a check that no scratch file is left."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    yield
    assert not os.listdir(scratch)


def visits(rows=5000, key="user"):
    """Shuffled rows in which two columns follow from the key, so that sorting by it pays."""
    random = np.random.default_rng(0)
    users = random.integers(0, rows // 25, rows)
    homes, ages = random.integers(0, 1 << 30, (2, rows))[:, users]
    return pa.table({key: users, "home": homes, "age": ages, "spent": random.integers(0, 9, rows)})


def run_in_shell(command):
    script = f'colstore() {{ "$PYTHON" -m colstore "$@"; }}\n{command}'
    environment = os.environ | {"PYTHON": sys.executable, "PYTHONPATH": str(ROOT)}
    subprocess.run(["bash", "-c", script], check=True, env=environment)


@pytest.fixture(scope="module")
def nasty(tmp_path_factory):
    """A comparison of a table whose names would act in a shell, a page or a terminal."""
    path = tmp_path_factory.mktemp("nasty") / "-it's <b>.csv"
    table = visits(key=NASTY).rename_columns([NASTY, f"{NASTY}2", f"{NASTY}3", "spent"])
    colstore.write_table(table, path, properties={"field.delim": "|"})
    return colstore.compare(
        path,
        codecs=["snappy", "zstd"],
        goal="size",
        bandwidth="1MB/s",
        properties={"field.delim": "|"},
    )


def test_the_printed_command_writes_the_forecast_file(nasty):
    assert nasty.changes_row_order
    printed = str(nasty)
    for command in (nasty.command, printed[printed.index("colstore convert") :]):
        run_in_shell(command)
        assert sorted(os.listdir()) == sorted(["scratch", nasty.target])
        assert os.path.getsize(nasty.target) == nasty.recommended.bytes
        os.remove(nasty.target)


def test_every_format_and_codec_is_shown_unsorted(nasty):
    plain = {each.layout.name for each in nasty.candidates if not each.layout.tuning}
    formats = ("orc", "parquet", "textfile", "sequencefile")
    assert plain >= {f"{format} {codec}" for format in formats for codec in ("snappy", "zstd")}
    unsorted = min(each.bytes for each in nasty.candidates if not each.sort_by)
    assert nasty.recommended.bytes == min(each.bytes for each in nasty.candidates) < 0.7 * unsorted
    assert set(nasty.by_column()) >= set(formats)


def test_json_and_the_table_hold_the_same_figures(nasty):
    described = json.loads(json.dumps(nasty.as_dict(), allow_nan=False))
    keys = ("format", "compression", "sort_by", "bytes", "write_seconds", "scan_seconds")
    keys += ("bytes_read", "estimated")
    baseline, *rows = nasty.to_table().to_pylist()
    assert (baseline["format"], baseline["bytes"]) == ("csv", os.path.getsize(nasty.source))
    for entry, row in zip(described["candidates"], rows, strict=True):
        assert [entry[key] for key in keys] == [row[key] for key in keys]
        assert not entry["estimated"]
        fetching = entry["bytes_read"] / 1e6
        assert entry["modelled_seconds"] == pytest.approx(entry["scan_seconds"] + fetching)
        assert entry["splittable"] == (entry["format"] != "textfile")
        assert row["recommended"] == (entry == described["recommended"])


def test_the_terminal_report_fits_and_stays_text(nasty):
    report = str(nasty).partition("CREATE TABLE")[0]
    assert all(width(line) <= 80 for line in report.split("\n"))
    assert str(nasty).replace("\n", "").isprintable()
    assert "modelled" in report
    assert "changes the order of the rows" in str(nasty)


def test_the_page_is_self_contained_and_stays_text(nasty):
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed(nasty.to_html())
    assert "svg" in tags
    assert not {"script", "link", "img", "src", "href"} & set(tags)
    assert nasty.command in texts
    assert NASTY.replace("\x1b", "\\x1b") in texts
    assert "<html" not in nasty._repr_html_()


def test_a_page_without_jinja_says_what_to_install(nasty, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    reports.templates.cache_clear()
    with pytest.raises(colstore.UnsupportedError, match=r"\[report\]"):
        nasty.to_html()
    assert nasty._repr_html_() is None


def test_filters_lead_to_an_order_and_bloom_filters_that_skip_bytes():
    colstore.write_table(visits(60_000), "visits.orc", compression="none")
    query = "SELECT sum(spent) FROM anything WHERE user = 7"
    found = colstore.compare(
        "visits.orc",
        formats=["orc"],
        codecs=["snappy"],
        columns=[["home"], ["age"]],
        filters=["user = 7"],
        queries=query,
        goal="scan",
        bandwidth=1e4,
    )
    assert found.workloads == ["home where user = 7", "age where user = 7", query]
    assert found.recommended.sort_by[0] == "user"
    assert found.recommended.bytes_read < found.baseline.bytes_read / 5
    assert any(each.layout.bloom_filters == ("user",) for each in found.candidates)


def test_text_gets_what_it_needs_and_an_impossible_pair_gets_its_reason():
    table = pa.table({"note": ["two\nlines", "back\\slash"]})
    colstore.write_table(table, "notes.orc")
    found = colstore.compare("notes.orc", formats=["orc", "textfile"], codecs=["bzip2"])
    assert "escape.delim" in dict(found.recommended.layout.properties)
    assert [(each.layout.name, "zstd" in each.reason) for each in found.refused] == [
        ("orc bzip2", True)
    ]
    run_in_shell(found.command)
    assert colstore.read_table(found.target).equals(table)
    with colstore.connect() as session:
        assert session.sql(f"{found.ddl} SELECT * FROM notes").to_table().equals(table)


def test_a_type_that_one_format_lacks_does_not_stop_the_run():
    members = [pa.array([1]), pa.array(["a"])]
    union = pa.UnionArray.from_sparse(pa.array([1], pa.int8()), members)
    colstore.write_table(pa.table({"u": union}), "union.orc")
    found = colstore.compare("union.orc", formats=["orc", "parquet"], codecs=["zstd"])
    assert found.recommended.format == "orc"
    (refusal,) = found.refused
    assert "union" in refusal.reason
    assert "scratch" not in refusal.reason


def test_a_partitioned_table_is_forecast_with_its_partitions():
    colstore.write_table(visits(500), "visits", partition_by="spent", format="textfile")
    found = colstore.compare("visits", formats=["parquet"], codecs=["snappy"], goal="size")
    run_in_shell(found.command)
    written = colstore.inspect(found.target)
    assert (written.partitions, written.size) == (9, found.recommended.bytes)
    assert "PARTITIONED BY" in found.ddl


def test_the_target_is_never_put_inside_the_source(monkeypatch):
    colstore.write_table(visits(500), "visits", partition_by="spent", format="orc")
    monkeypatch.chdir("visits/spent=1")
    found = colstore.compare("..", formats=["orc"], codecs=["none"])
    assert found.target == "../../table_orc"


def test_a_name_that_no_command_can_hold_is_no_sort_key():
    colstore.write_table(visits().select(["user"]).rename_columns(["a\0b"]), "visits.parquet")
    assert not colstore.compare("visits.parquet", codecs=["zstd"], goal="size").changes_row_order


def test_out_of_time_each_format_is_still_tried_and_so_are_named_codecs():
    colstore.write_table(visits(50), "visits.orc")
    hurried = colstore.compare("visits.orc", budget=1e-6)
    formats = ["orc", "parquet", "sequencefile", "textfile"]
    assert sorted(each.format for each in hurried.candidates) == formats
    assert "no time for" in str(hurried)
    assert len(colstore.compare("visits.orc", codecs=["none", "lz4"], budget=1e-6).candidates) == 8


def test_column_sizes_that_are_shared_out_are_marked(nasty):
    (line,) = (line for line in str(nasty).split("\n") if line.startswith("spent"))
    marked = [cell.startswith("~") for cell in line.split()[1::2]]
    assert marked == [name in ("textfile", "sequencefile") for name in nasty.by_column()]


def test_queries_read_the_source_with_its_schema():
    Path("000000_0").write_text("1\n2\n")
    query = "SELECT sum(n) FROM t"
    found = colstore.compare("000000_0", schema="n int", queries=query, codecs=["none"])
    assert found.baseline.bytes_read
    varied = colstore.compare_settings(query, {"hive.map.aggr": "true"}, "000000_0", schema="n int")
    assert varied.variants[0].rows == 1


def test_full_names_a_value_beyond_the_sample_that_no_layout_holds():
    days = np.zeros(1_500_000, np.int32)
    days[-1] = 5_000_000
    colstore.write_table(pa.table({"day": pa.array(days).view(pa.date32())}), "days.parquet")
    with pytest.raises(colstore.UnsupportedError, match="years 1 to 9999"):
        colstore.compare(
            "days.parquet", formats=["textfile"], codecs=["none"], budget=0.1, full=True
        )


def test_a_source_that_nothing_beats_is_kept():
    colstore.write_table(visits(), "visits.orc", sort_by="user")
    found = colstore.compare("visits.orc", formats=["textfile"], codecs=["none"], goal="size")
    assert found.as_dict()["keep_source"]
    assert found.reason.startswith("Keep the source")


def test_an_empty_table_is_compared():
    colstore.write_table(visits()[:0], "empty.parquet")
    found = colstore.compare("empty.parquet", codecs=["none"])
    assert found.rows == 0
    assert "Recommended" in str(found)
    assert "<svg" in found.to_html()


def test_a_sample_is_marked_and_full_measures_everything():
    colstore.write_table(visits(200_000), "visits.orc", compression="none")
    options = {"formats": ["orc"], "codecs": ["snappy"], "goal": "size", "budget": 1}
    sampled, full = (colstore.compare("visits.orc", **options, full=f) for f in (False, True))
    assert sampled.sampled_rows < sampled.rows == 200_000
    assert all(each.estimated for each in sampled.candidates)
    assert "~" in str(sampled)
    assert not any(each.estimated for each in (full.baseline, *full.candidates))
    best = full.recommended
    colstore.convert(
        "visits.orc",
        "best.orc",
        compression="snappy",
        sort_by=best.sort_by,
        properties=dict(best.layout.properties),
    )
    assert os.path.getsize("best.orc") == best.bytes


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"goal": "sise"}, "did you mean 'size'"),
        ({"codecs": ["zsdt"]}, "did you mean 'zstd'"),
        ({"bandwidth": "fast"}, "100MB/s"),
        ({"columns": ["hmoe"]}, "did you mean 'home'"),
        ({"queries": "DROP TABLE t"}, "SELECT"),
        ({"queries": "SELECT * FROM a JOIN b"}, "--table"),
    ],
)
def test_a_bad_option_is_refused(options, said):
    colstore.write_table(visits(50), "visits.orc")
    with pytest.raises(colstore.ColstoreError, match=said):
        colstore.compare("visits.orc", **options)


def timed_by(monkeypatch, seconds_of):
    """Have each scan report `seconds_of(path)` as its time."""

    def run(workload, origin, workers, run=ScanWorkload.run):
        return run(workload, origin, workers)._replace(seconds=seconds_of(str(origin.source)))

    monkeypatch.setattr(ScanWorkload, "run", run)


@pytest.mark.parametrize("goal", ["scan", "balanced"])
def test_only_a_lasting_and_large_difference_in_time_changes_the_advice(goal, monkeypatch):
    colstore.write_table(visits(), "visits.orc", compression="none")
    options = {"formats": ["orc", "parquet"], "codecs": ["snappy"], "filters": "user = 7"}

    def advice(seconds_of):
        with monkeypatch.context() as patch:
            timed_by(patch, seconds_of)
            return colstore.compare("visits.orc", goal=goal, **options).recommended.layout

    usual, scans = advice(lambda path: 0.01), Counter()

    def after_a_busy_spell(path):
        scans[path] += 1
        return 0.05 if usual.format in path and scans[path] <= 7 else 0.01

    assert advice(lambda path: 0.013 if usual.format in path else 0.01) == usual
    assert advice(after_a_busy_spell) == usual
    assert advice(lambda path: 0.05 if usual.format in path else 0.01).format != usual.format


def test_a_quick_plug_in_codec_can_win(monkeypatch):
    class Plugged:
        name = "plugged"

        def compress(self, data, level):
            return zlib.compress(data)

        def decompress_into(self, data, out):
            raw = zlib.decompress(data)
            out[: len(raw)] = raw
            return len(raw)

    monkeypatch.setattr(registry, "_registered", {})
    colstore.register_codec(Plugged())
    colstore.write_table(visits(50_000), "visits.orc")
    timed_by(monkeypatch, lambda path: 0.01)
    options = {"formats": ["sequencefile"], "codecs": ["snappy", "plugged"], "keep_order": True}
    found = colstore.compare("visits.orc", goal="scan", **options)
    assert found.recommended.compression == "plugged"


def test_a_search_far_slower_than_its_plan_is_cut_short(monkeypatch):
    colstore.write_table(visits(), "visits.orc")
    ticks = itertools.count(step=10)
    monkeypatch.setattr(budget, "time", SimpleNamespace(perf_counter=lambda: next(ticks)))
    found = colstore.compare("visits.orc")
    assert len(found.candidates) < 10
    assert "another run may advise otherwise" in found.notes[0]


@pytest.mark.parametrize("slowness", [1, 3, 10])
def test_a_slow_machine_keeps_to_the_budget(slowness, monkeypatch):
    clock = SimpleNamespace(now=0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(budget, "time", clock)
    allowed = budget.Budget(30)
    allowed.start_phases(0, is_full=False)
    for share in 0.03, 0.06, 0.1, 0.15, 0.2, 0.45, 0.62, 0.78:
        cost = allowed.fit(max(allowed.left(share), 0) * 0.7)
        allowed.charge(cost)
        clock.now += cost * slowness
    assert 10 < clock.now < 30
    assert allowed.was_overrun == (slowness > 1)


def test_one_quiet_moment_does_not_change_the_advice(monkeypatch):
    colstore.write_table(visits(), "visits.csv")
    run, quiet = ScanWorkload.run, []

    def on_a_busy_machine(workload, origin, workers):
        is_quiet = ".orc" in repr(origin) and quiet and quiet.pop()
        return run(workload, origin, workers)._replace(seconds=0.05 if is_quiet else 0.2)

    def advice():
        options = {"formats": ["orc", "parquet"], "codecs": ["zstd"], "keep_order": True}
        return colstore.compare("visits.csv", **options).recommended.format

    monkeypatch.setattr(ScanWorkload, "run", on_a_busy_machine)
    assert advice() == "parquet"
    quiet += [True] * 2
    assert advice() == "parquet" and not quiet
