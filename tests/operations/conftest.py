import numpy as np
import pytest

from tests.support.operated import AWKWARD, HALVES, Operated, group
from tests.support.service import serving


@pytest.fixture
def service():
    with Operated(shards=2) as service:
        yield service


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """A served process with two ended tests, shadow bids and an awkward name in every field."""
    rng = np.random.default_rng(0)

    def play(placement, count, **fields):
        values = rng.lognormal(1.4, 0.2, count) + 1
        asks = [{"placement": placement, "value": value, **fields} for value in values]
        answers = service.shade(asks)
        service.feedback(
            [{"ticket": a["ticket"], "won": a["bid"] > rng.lognormal(0.5, 0.4)} for a in answers]
        )

    with serving(tmp_path_factory.mktemp("busy"), clock="manual", learner="bayesmab") as service:
        tests = {AWKWARD: [HALVES[0], group(AWKWARD, ratio=0.7)], "halves": HALVES}
        for name, groups in tests.items():
            service.admin("POST", "/experiments", json={"name": name, "groups": groups})
            for _ in range(2):
                play("news/top", 800)
                play(AWKWARD, 50, exchange=AWKWARD)
                play("shadowed", 100, own_bid=1)
                service.advance(3600)
            service.admin("POST", "/experiments/stop")
            service.advance(1)
        yield service
