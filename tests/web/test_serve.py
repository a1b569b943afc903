"""`bidshade serve` as an operator runs it."""

import socket
import subprocess
import sys

import httpx
import numpy as np
import pytest

from tests.support.machine import free_port, wait_for
from tests.support.redis_servers import RedisServer
from tests.support.service import run_command, serving


@pytest.fixture(params=["embedded", "redis"])
def store(request, tmp_path):
    if request.param == "embedded":
        yield {}
        return
    with RedisServer(tmp_path) as redis:
        yield {"redis_url": redis.url}


@pytest.mark.slow
def test_notices_reach_any_worker_and_a_restart_keeps_what_was_learned(tmp_path, store):
    rng, wins, settings = np.random.default_rng(0), 0, {"clock": "manual", **store}
    with serving(tmp_path, workers=2, **settings) as service:
        service.http.headers["Connection"] = "close"  # so that requests move between workers
        for _ in range(8):
            answers = service.shade([{"placement": "p", "value": 4}] * 200)
            won = [one["ticket"] for one in answers if one["bid"] >= rng.lognormal(0, 0.3)]
            for _ in range(2):
                service.feedback([{"ticket": ticket, "won": True} for ticket in won])
            wins += len(won)
            now = service.advance(900)
        assert service.counts("p") == (1600, wins, 1600 - wins, 0)
        assert service.metric("rolls_total") == 2
        learned = service.placement("p", value=4)["curve"]
        assert service.stop() == 0
    with serving(tmp_path, **settings) as service:
        assert service.placement("p", value=4)["curve"] == learned
        assert service.shade({"placement": "p", "value": 4})["source"] == "learned"
        service.feedback({"ticket": won[0], "won": True})
        assert service.advance() == now
        assert service.counts("p") == (1601, wins, 1600 - wins, 0)


def test_the_system_clock_settles_silence_and_rolls_by_itself(tmp_path):
    with serving(tmp_path, notice_window=1, period=2, learner="bayesmab") as service:
        first, _ = service.shade([{"placement": "p", "value": 4}] * 2)
        service.feedback({"ticket": first["ticket"], "won": True})
        wait_for(lambda: service.counts("p") == (2, 1, 1, 0) and service.metric("rolls_total"))
        with pytest.raises(httpx.HTTPStatusError, match="409"):
            service.advance(1)


def test_without_keys_admin_is_off_and_the_public_port_is_still_not_the_bidder(tmp_path):
    port = free_port()
    with serving(tmp_path, admin_key="", feedback_port=port, learn=False) as service:
        reply = service.http.get(
            "/admin/placement?placement=p", headers={"Authorization": "Bearer"}
        )
        assert (reply.status_code, "BIDSHADE_ADMIN_KEY" in reply.text) == (401, True)
        query = f"/feedback?ticket={service.shade({'placement': 'p', 'value': 1})['ticket']}&sent=0"
        assert service.http.get(f"http://127.0.0.1:{port}{query}").status_code == 401
        assert service.http.get(query).status_code == 200


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["--kappa", "1.5"], {}, "kappa"),
        (["--port", "http"], {}, "port"),
        (["--learner", "magic"], {}, "'adaptive' or 'bayesmab'"),
        (["--notice-window", "600", "--horizon", "60"], {}, "horizon"),
        (["--exchanges", '{"a": {"window": 5}}'], {}, "exchanges.a.window"),
        (["--host", "0.0.0.0"], {}, "BIDSHADE_API_KEY"),
        (["--redis-url", "http://:hunter2@127.0.0.1"], {}, "edis"),
        ([], {"exchanges": "{"}, "exchanges"),
        ([], {"ticket_keys": "hunter2"}, "32 characters"),
        ([], {"data_dir": "/dev/null/data"}, "/dev/null"),
    ],
)
def test_a_bad_setting_stops_start_up_with_one_line(tmp_path, arguments, settings, cause):
    settings = {"data_dir": tmp_path, "port": free_port()} | settings
    result = run_command("serve", *arguments, **settings)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert cause in line
    assert "hunter2" not in line


def test_a_taken_port_and_a_store_made_otherwise_are_refused(tmp_path):
    with serving(tmp_path, clock="manual", learn=False):
        pass
    settings = {"data_dir": tmp_path / "data", "port": free_port()}
    assert "--clock manual" in run_command("serve", shards=4, **settings).stderr
    assert "--shards 4" in run_command("serve", clock="manual", **settings).stderr
    with socket.create_server(("127.0.0.1", settings["port"])):
        assert "in use" in run_command("serve", **settings).stderr


def test_commands_that_only_ask_a_server_load_no_compiler():
    modules = "sys, bidshade.cli.commands.explain, bidshade.cli.commands.control"
    program = f"import {modules}; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
