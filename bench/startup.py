"""`colstore head` on 2M rows of lineitem, as a whole process."""

import compileall
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import colstore as cs
from bench import data
from bench.measure import US, Row, in_turns, slowdown


def rows(repeats: int) -> Iterator[Row]:
    # An install leaves bytecode, as pyarrow's has; a checkout may have none.
    compileall.compile_dir(cs.__path__[0], quiet=1)
    run = partial(subprocess.run, check=True, capture_output=True)
    for name in ("ORC", "Parquet"):
        path = data.scratch(f"ours.{name.lower()}")
        cs.write_table(data.lineitem(), path)
        contenders = {
            US: partial(run, [data.BIN / "colstore", "head", path]),
            "import": partial(run, [sys.executable, "-c", "import pyarrow.orc"]),
        }
        seconds = in_turns(contenders, repeats)
        yield slowdown(f"head, {name}", seconds[US], "`import pyarrow.orc`", seconds["import"], 2)
