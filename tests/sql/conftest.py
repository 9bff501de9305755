import pytest

from colstore.sql.session import connect


@pytest.fixture
def warehouse(tmp_path):
    return tmp_path / "warehouse"


@pytest.fixture
def session(warehouse):
    with connect(warehouse) as opened:
        yield opened
