"""A real Prometheus on loopback, with the shipped config and rules and a much shorter time."""

import re
import subprocess
from contextlib import contextmanager, suppress

import httpx
import yaml

from tests.support.machine import CHECKOUT, free_port, tool, wait_for

FOLDER = CHECKOUT / "deploy/prometheus"
WINDOW = "3s"


def alert_rules():
    groups = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


def hurried(rule):
    """Every window is 3 s, every threshold of time is 3 s, and every wait is 0.5 s."""
    expr = re.sub(r"\d+ \* 60", "3", re.sub(r"\[\d+[mh]\]", f"[{WINDOW}]", rule["expr"]))
    return rule | {"expr": expr} | ({"for": "500ms"} if "for" in rule else {})


class Prometheus:
    def __init__(self, http):
        self._http = http

    def query(self, expression):
        """The value of each series, by its labels."""
        reply = self._http.get("/api/v1/query", params={"query": expression}).json()
        assert reply["status"] == "success", (expression, reply)
        return [(one["metric"], float(one["value"][1])) for one in reply["data"]["result"]]

    def firing(self):
        alerts = self._http.get("/api/v1/alerts").json()["data"]["alerts"]
        return {one["labels"]["alertname"]: one for one in alerts if one["state"] == "firing"}

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self._http.get("/-/ready").status_code == 200


@contextmanager
def prometheus(folder, replicas):
    config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "250ms"}
    targets = [replica.url.removeprefix("http://") for replica in replicas]
    config["scrape_configs"][0]["static_configs"] = [{"targets": targets}]
    rules = {"groups": [{"name": "all", "rules": [hurried(rule) for rule in alert_rules()]}]}
    for name, content in (("prometheus.yml", config), ("alerts.yml", rules)):
        (folder / name).write_text(yaml.safe_dump(content))
    address = f"127.0.0.1:{free_port()}"
    command = [tool("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
    command += [f"--web.listen-address={address}", "--log.level=warn"]
    with (
        subprocess.Popen(command, cwd=folder) as process,
        httpx.Client(base_url=f"http://{address}", timeout=60, trust_env=False) as http,
    ):
        try:
            server = Prometheus(http)
            wait_for(server.is_ready)
            yield server
        finally:
            process.kill()
