"""What a user is told when a tool or the build is missing, and what the product may import."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("python", "compiler", "message"),
    [
        ("no-such-python", "cc", "Python 3.11 or later"),
        (sys.executable, "no-such-cc", "C compiler"),
    ],
)
def test_a_missing_tool_is_named(python, compiler, message):
    command = ["sh", ROOT / "scripts" / "check-tools.sh", python]
    done = subprocess.run(
        command, env=os.environ | {"CC": compiler}, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert message in done.stderr


def test_unbuilt_kernels_give_one_clear_error(tmp_path):
    shutil.copytree(ROOT / "colstore", tmp_path / "colstore", ignore=shutil.ignore_patterns("*.so"))
    script = "import colstore, pyarrow; colstore.write_table(pyarrow.table({'a': [1]}), 't.orc')"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert "ImportError: colstore's kernels are not compiled" in done.stderr


def test_no_other_engine_is_loaded(tmp_path):
    """import-linter cannot see what pyarrow loads for `Table.join` and the like."""
    script = """
import sys, colstore as cs, pyarrow as pa
cs.write_table(pa.table({"a": [2, 1, 2]}), "t.orc", sort_by="a")
cs.convert("t.orc", "t.parquet", filters="a > 0", verify=True)
session = cs.connect()
session.register("t", "t.parquet")
session.sql("SELECT x.a, count(DISTINCT y.a) FROM t x JOIN t y ON x.a = y.a GROUP BY x.a")
cs.skew("t.orc", "a")
engines = "pyarrow._orc pyarrow._parquet pyarrow._dataset pyarrow._acero duckdb polars".split()
print([name for name in engines if name in sys.modules])
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "[]\n"
    )
