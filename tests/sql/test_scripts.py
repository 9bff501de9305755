import pytest

from tests.sql.harness import SCRIPTS, STRATEGIES, run_script

# The scripts that the settings bear on most run under all of them in the quick suite too.
ALWAYS = ("joins", "aggregates", "tables")
CASES = [
    pytest.param(
        script,
        strategy,
        id=f"{script.stem}-{strategy}",
        marks=() if script.stem in ALWAYS or strategy == "defaults" else pytest.mark.slow,
    )
    for script in SCRIPTS
    for strategy in STRATEGIES
]


@pytest.mark.parametrize(("script", "strategy"), CASES)
def test_gives_the_rows_that_hive_gave(session, script, strategy):
    run_script(session, script, STRATEGIES[strategy])
