import pytest

from tests.support.fleet import Fleet


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as fleet:
        yield fleet


@pytest.fixture(params=["sqlite", "redis"])
def either_fleet(request, fleet):
    if request.param == "redis":
        fleet.use_redis()
    return fleet
