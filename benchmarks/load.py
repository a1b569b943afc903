"""HTTP load on loopback, as fast as it is answered."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

CONNECTIONS = 32
CYCLE_REQUESTS = """
local all, sent = {}, 0
init = function(arguments)
  for line in io.lines(arguments[1]) do table.insert(all, (line:gsub("|", "\\r\\n"))) end
end
request = function() sent = sent + 1; return all[sent % #all + 1] end
"""


def post(path, body):
    text = json.dumps(body)
    head = f"POST {path} HTTP/1.1|Host: bench|Content-Type: application/json"
    return f"{head}|Content-Length: {len(text)}||{text}"


def get(path):
    return f"GET {path} HTTP/1.1|Host: bench||"


def saturate(port, requests, seconds=3, connections=CONNECTIONS):
    """Requests a second, by wrk on this process's core."""
    with tempfile.TemporaryDirectory() as folder:
        script, listing = Path(folder, "cycle.lua"), Path(folder, "requests")
        script.write_text(CYCLE_REQUESTS)
        listing.write_text("\n".join(requests))
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=10s", "-s", script]
        report = subprocess.check_output([*command, f"http://127.0.0.1:{port}", listing], text=True)
    if "Non-2xx" in report or "errors" in report:
        raise RuntimeError(report)
    return float(re.search(r"Requests/sec:\s*(\S+)", report)[1])
