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

CONNECTIONS = 128
NOTICES_A_CALL = 100
MOST_REPORTING = 4  # connections, so that a slow store leaves the rest to bids


@contextmanager
def _priority():
    """Real-time priority.

    Otherwise a learner on the same core holds up the load for a scheduler's tick at a time, and
    that is counted against the server.
    """
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


class Pacer(ExitStack):
    """Times each request from when it was due, so that a stall delays all that it should."""

    def __init__(self, port, requests, rate):
        super().__init__()
        self._requests = cycle([_on_the_wire(request) for request in requests])
        self._rate, self._sockets, self._notices = rate, {}, []
        self._poller = self.enter_context(select.epoll())
        for _ in range(CONNECTIONS):
            connection = self.enter_context(socket.create_connection(("127.0.0.1", port)))
            self._sockets[connection.fileno()] = connection
            self._poller.register(connection, select.EPOLLIN)

    def latencies(self, seconds, notify=False):
        """With `notify`, every bid's outcome is reported too, in calls that aren't timed."""
        gc.disable()
        try:
            with _priority():
                return self._run(int(self._rate * seconds), seconds + 30, notify)
        finally:
            gc.enable()

    def _run(self, total, patience, notify):
        idle, busy = deque(self._sockets.values()), {}
        answered, sent, began = np.full(total, np.nan), 0, time.perf_counter()
        while sent < total or len(idle) < CONNECTIONS:
            elapsed = time.perf_counter() - began
            if elapsed > patience:
                raise RuntimeError("the server stopped answering")
            reporting = CONNECTIONS - len(idle) - len(busy)
            if len(self._notices) >= NOTICES_A_CALL and idle and reporting < MOST_REPORTING:
                some = self._notices[:NOTICES_A_CALL]
                del self._notices[:NOTICES_A_CALL]
                idle.popleft().sendall(_on_the_wire(post("/feedback", some)))
            due = min(total, int(elapsed * self._rate) + 1)
            while sent < due and idle:
                connection = idle.popleft()
                connection.send(next(self._requests))
                busy[connection.fileno()] = sent
                sent += 1
            for number, _ in self._poller.poll(0):
                reply = self._sockets[number].recv(4096)
                if reply.startswith(b"HTTP") and not reply.startswith(b"HTTP/1.1 200"):
                    raise RuntimeError(reply)
                if not reply.endswith(b"}"):
                    continue  # only the head has come
                idle.append(self._sockets[number])
                if (index := busy.pop(number, None)) is not None:
                    answered[index] = time.perf_counter() - began
                    if notify:
                        ticket = reply.partition(b'"ticket":"')[2][:TICKET_LENGTH].decode()
                        self._notices.append({"ticket": ticket, "won": index % 3 == 0})
            time.sleep(0.0001)  # the learner shares this core
        return answered - np.arange(total) / self._rate


def _on_the_wire(request):
    return request.replace("|", "\r\n").encode()
