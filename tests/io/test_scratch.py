"""A killed process's scratch folder is removed by the next, and a live one's is not."""

import os
import subprocess
import sys

from colstore.io import locate
from colstore.io.scratch import ScratchFolder

KILLED = """
import os, sys
from colstore.io import locate
from colstore.io.scratch import ScratchFolder
open(ScratchFolder(locate(sys.argv[1])).location.path + "/rows", "w")
os.kill(os.getpid(), 9)
"""


def test_only_abandoned_folders_are_removed(tmp_path):
    (tmp_path / "_scratch-of-another-program").mkdir()
    live = ScratchFolder(locate(tmp_path))
    subprocess.run([sys.executable, "-c", KILLED, tmp_path])
    (rows,) = tmp_path.glob("*/rows")
    later = ScratchFolder(locate(tmp_path))
    assert not rows.parent.exists()
    assert os.stat(live.location.path).st_mode & 0o777 == 0o700
    live.remove()
    later.remove()
    assert os.listdir(tmp_path) == ["_scratch-of-another-program"]
