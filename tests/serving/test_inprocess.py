import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from bidshade.core.schemas import BadInput, Impression
from bidshade.inprocess import InProcessShader, Particulars
from tests.support.machine import wait_for
from tests.support.service import serving


def test_it_shares_tables_and_tickets_with_the_service(tmp_path):
    with (
        serving(tmp_path, learner="bayesmab") as service,
        InProcessShader(data_dir=tmp_path / "data", shards=4, learner="bayesmab") as shader,
    ):
        with ThreadPoolExecutor(4) as threads:
            answers = list(threads.map(lambda n: shader.shade("p", 3 + n / 1000), range(2000)))
        notices = [{"ticket": answer.ticket, "won": answer.bid > 1.5} for answer in answers]
        service.feedback(notices[:1000])
        shader.feedback(notices[1000:])
        wins = sum(notice["won"] for notice in notices)
        wait_for(lambda: service.counts("p") == (2000, wins, 2000 - wins, 0))
        ask = {"placement": "p", "value": 4, "floor": 0.3, "tick": 0.01}
        wait_for(lambda: shader.shade(**ask).source == "learned")
        wait_for(lambda: shader.shade(**ask).bid == service.shade(ask)["bid"])


def test_it_checks_input_as_the_service_does(tmp_path):
    assert {"placement", "value", *Particulars.__annotations__} == {*Impression.__struct_fields__}
    with InProcessShader(data_dir=tmp_path) as shader:
        with pytest.raises(BadInput, match="value"):
            shader.shade("p", float("nan"))
        with pytest.raises(BadInput, match="flor"):
            shader.shade("p", 1, flor=2)
    with pytest.raises(RuntimeError, match="closed"):
        shader.shade("p", 1)


def test_a_forked_copy_refuses_to_bid(tmp_path):
    program = """if True:
        import os, sys
        from bidshade.inprocess import InProcessShader
        shader = InProcessShader(data_dir=sys.argv[1])
        if os.fork():
            os.wait()
        print(shader.shade("p", 1).source)
    """
    result = subprocess.run(
        [sys.executable, "-c", program, tmp_path], capture_output=True, text=True
    )
    assert result.stdout == "prior\n"
    assert "before a fork" in result.stderr
