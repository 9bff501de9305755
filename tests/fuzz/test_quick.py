import pytest

from tests.fuzz.campaign import fuzz
from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_gives_valid_rows_or_a_colstore_error(name):
    assert fuzz(name, range(50 * TARGETS[name].share)) == []
