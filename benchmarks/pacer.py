"""HTTP load on loopback, at a fixed arrival rate."""

import gc
import os
import select
import socket
import time
from collections import deque
from contextlib import ExitStack, contextmanager
from itertools import cycle

import numpy as np

from benchmarks.load import post
from bidshade.core.tickets import TICKET_LENGTH

CONNECTIONS, CROWD = 128, 1000
NOTICES_A_CALL = 100
MOST_REPORTING = 32  # connections, so that a slow store leaves the rest to bids


@contextmanager
def _priority():
    """Real-time priority, and no pause to collect garbage.

    Otherwise a learner on the same core holds up the load for a scheduler's tick at a time, and
    that is counted against the server.
    """
    gc.disable()
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        gc.enable()


class Pacer(ExitStack):
    """Times each request from when it was due, so that a stall delays all that it should."""

    def __init__(self, port, requests, rate, connections=CONNECTIONS):
        super().__init__()
        self._requests = cycle([_on_the_wire(request) for request in requests])
        self._rate, self._sockets, self._notices = rate, {}, []
        self._poller = self.enter_context(select.epoll())
        for _ in range(connections):
            connection = self.enter_context(socket.create_connection(("127.0.0.1", port)))
            self._sockets[connection.fileno()] = connection
            self._poller.register(connection, select.EPOLLIN)

    def latencies(self, seconds, notify=False):
        """With `notify`, every bid's outcome is reported too, in calls that aren't timed."""
        with _priority():
            return self._run(seconds, self._rate, notify=notify)

    def offer(self, seconds, rate):
        """As a bidder with a deadline: a request that finds no free connection is given up.

        Each one's latency is NaN if so, and infinite if it was refused.
        """
        with _priority():
            return self._run(seconds, rate, give_up=True)

    def _run(self, seconds, rate, notify=False, give_up=False):
        total, patience, connections = int(rate * seconds), seconds + 30, len(self._sockets)
        idle, busy = deque(self._sockets.values()), {}
        answered, sent, began = np.full(total, np.nan), 0, time.perf_counter()
        while sent < total or len(idle) < connections:
            elapsed = time.perf_counter() - began
            if elapsed > patience:
                raise RuntimeError("the server stopped answering")
            reporting = connections - len(idle) - len(busy)
            if len(self._notices) >= NOTICES_A_CALL and idle and reporting < MOST_REPORTING:
                some = self._notices[:NOTICES_A_CALL]
                del self._notices[:NOTICES_A_CALL]
                idle.popleft().sendall(_on_the_wire(post("/feedback", some)))
            due = min(total, int(elapsed * rate) + 1)
            while sent < due and idle:
                connection = idle.popleft()
                connection.send(next(self._requests))
                busy[connection.fileno()] = sent
                sent += 1
            if give_up:
                sent = due
            for number, _ in self._poller.poll(0):
                reply = self._sockets[number].recv(65_536)
                refused = b"use your fallback" in reply
                if reply.startswith(b"HTTP") and reply[9:12] not in (b"200", b"503"):
                    raise RuntimeError(reply)
                if not reply.endswith((b"}", b"]")):
                    continue  # only the head has come
                idle.append(self._sockets[number])
                if (index := busy.pop(number, None)) is not None:
                    answered[index] = np.inf if refused else time.perf_counter() - began
                    if notify and not refused:
                        ticket = reply.partition(b'"ticket":"')[2][:TICKET_LENGTH].decode()
                        self._notices.append({"ticket": ticket, "won": index % 3 == 0})
                elif b'"accepted"' not in reply:
                    raise RuntimeError(reply)
            time.sleep(0.0001)  # the learner shares this core
        if len(self._notices) > 10 * NOTICES_A_CALL:
            raise RuntimeError("the server did not keep up with the notices")
        return answered - np.arange(total) / rate


def _on_the_wire(request):
    return request.replace("|", "\r\n").encode()
