"""HTTP load on loopback: as fast as it is answered, or at a fixed arrival rate."""

import gc
import json
import re
import select
import socket
import subprocess
import tempfile
import time
from collections import deque
from pathlib import Path

import numpy as np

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


def pace(port, requests, rate, seconds):
    """Each request's latency from when it was due, so that a stall delays all that it should."""
    encoded = [request.replace("|", "\r\n").encode() for request in requests]
    idle = deque(socket.create_connection(("127.0.0.1", port)) for _ in range(4 * CONNECTIONS))
    sockets, busy = {one.fileno(): one for one in idle}, {}
    total, sent = int(rate * seconds), 0
    latencies = np.zeros(total)
    gc.disable()
    with select.epoll() as poller:
        for number in sockets:
            poller.register(number, select.EPOLLIN)
        began = time.perf_counter()
        while sent < total or busy:
            due = min(total, int((time.perf_counter() - began) * rate))
            while sent < due and idle:
                connection = idle.popleft()
                connection.send(encoded[sent % len(encoded)])
                busy[connection.fileno()] = sent
                sent += 1
            ready = poller.poll(0)
            for number, _ in ready:
                if sockets[number].recv(4096).endswith(b"}"):
                    index = busy.pop(number)
                    latencies[index] = time.perf_counter() - began - index / rate
                    idle.append(sockets[number])
            if not ready:
                time.sleep(0.0001)  # the learner shares this core
            if time.perf_counter() - began > seconds + 30:
                raise RuntimeError("the server stopped answering")
    gc.enable()
    for connection in sockets.values():
        connection.close()
    return latencies
