import subprocess
import sys
from pathlib import Path

from tests.fuzz.targets import TARGETS


def test_every_seed_is_accepted_and_damage_gives_valid_rows_or_a_colstore_error():
    # In a process of its own, since it turns the checksums off.
    command = [sys.executable, "-m", "tests.fuzz.worker", "smoke"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.stdout.split() == list(TARGETS), done.stderr


def test_the_targets_share_all_the_inputs():
    assert sum(target.share for target in TARGETS.values()) == 1000
