import pytest

from tests.sql.harness import SCRIPTS, STRATEGIES, run_script


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_gives_the_rows_that_hive_gave(session, script, strategy):
    run_script(session, script, STRATEGIES[strategy])
