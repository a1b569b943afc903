"""A bidder and two exchanges that keep their own tally, to hold the service's counts against.

The exchange STATED sends a notice for every bid. Its window is too long to pass, so a lost loss
notice can't hide as a silent loss. The exchange QUIET sends wins only, and has a placement for each
serving process, so that any missing silent bids can be traced to one.
"""

import json
import random
import time
from collections import Counter, defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx

from tests.support.machine import wait_for

STATED, QUIET = "stated", "quiet"
TIMINGS = json.dumps({STATED: {"notice_window": 7200}, QUIET: {"notice_window": 1}})
NOTICES = {"wins": {"won": True}, "losses": {"loss_reason": 102}, "voided": {"loss_reason": 203}}
REPEATED = 0.1  # of notices


class Traffic:
    """Bids and notices go to any serving replica. A notice is sent until it is acknowledged."""

    def __init__(self, replicas, placements=8, batch=40, bids_a_second=1500, seed=0):
        self._targets = {replica.process.pid: replica.url for replica in replicas}
        self._placements = [f"site-{number}" for number in range(placements)]
        self._batch, self._pause = batch, batch / bids_a_second
        self._rng = random.Random(seed)
        self._unsent = deque()
        self._stop, self._abandon = Event(), Event()
        self.tally = defaultdict(Counter)  # by (exchange, placement)
        self.silent_times = defaultdict(list)  # of QUIET's silent bids, by process id
        self.killed = {}  # when, by process id
        self.failed_shades = Counter()  # by process id
        self.notices = self.repeats = self.acknowledged = self.refusals = self.answers = 0

    def __enter__(self):
        self._threads = ThreadPoolExecutor(2)
        self._jobs = [self._threads.submit(job) for job in (self._bid, self._notify)]
        return self

    def __exit__(self, failure, *_):
        self._stop.set()
        try:
            if not failure:
                self.wait_for(lambda: self._jobs[0].done() and not self._unsent, seconds=300)
        finally:
            self._abandon.set()
            self._threads.shutdown()

    def wait_for(self, condition, seconds=90):
        """Like the plain one, but it raises what the senders raised."""

        def holds():
            for job in self._jobs:
                if job.done():
                    job.result()
            return condition()

        wait_for(holds, seconds)

    def go_on(self, counter="acknowledged", more=300):
        goal = getattr(self, counter) + more
        self.wait_for(lambda: getattr(self, counter) >= goal)

    def kill(self, replica):
        """`kill -9` a replica in whatever it is doing. Only then does it stop getting requests."""
        self.killed[replica.process.pid] = time.monotonic()
        replica.kill()
        self.remove(replica)

    def remove(self, replica):
        self._targets = {pid: url for pid, url in self._targets.items() if url != replica.url}

    def add(self, replica):
        self._targets = self._targets | {replica.process.pid: replica.url}

    def failed_by_survivors(self):
        return sum(count for pid, count in self.failed_shades.items() if pid not in self.killed)

    def differences(self, service):
        """Where the service's counts are not yet the tally's. They end empty if all is well."""
        found = {}
        for (exchange, placement), own in self.tally.items():
            bids, wins, losses, voided = counts = service.counts(placement, exchange=exchange)
            if exchange == STATED:
                right = (wins, losses, voided) == (own["wins"], own["losses"], own["voided"])
            else:
                right = (wins, losses, voided) == (own["wins"], bids - wins, 0)
            # A killed process may have stored bids that it never gave, or lost silent ones.
            fewest = own["wins"] if exchange == QUIET and placement in self.killed else own["bids"]
            if not (right and fewest <= bids <= own["bids"] + own["unanswered"]):
                found[exchange, placement] = counts, dict(own)
        return found

    def assert_counted_once(self, service):
        assert self.notices
        assert self.failed_by_survivors() == 0
        try:
            wait_for(lambda: not self.differences(service), seconds=60)
        except AssertionError:
            raise AssertionError(f"counted, and sent: {self.differences(service)}") from None

    def _bid(self):
        with httpx.Client(timeout=60, trust_env=False) as http:
            due = time.monotonic()
            while not self._stop.wait(due - time.monotonic()):
                due = max(due + self._pause, time.monotonic() - self._pause)
                if targets := list(self._targets.items()):
                    self._bid_once(http, *self._rng.choice(targets))

    def _bid_once(self, http, pid, url):
        places = [
            (QUIET, pid) if at % 8 == 0 else (STATED, self._rng.choice(self._placements))
            for at in range(self._batch)
        ]
        asks = [{"exchange": name, "placement": place, "value": 4.0} for name, place in places]
        asked = time.monotonic()
        try:
            answers = http.post(f"{url}/shade", json=asks).raise_for_status().json()
        except httpx.HTTPError:
            self.failed_shades[pid] += 1
            for place in places:
                self.tally[place]["unanswered"] += 1
            return
        notices = []
        for place, answer in zip(places, answers, strict=True):
            outcome = "wins" if answer["bid"] > self._rng.lognormvariate(0.5, 0.4) else "losses"
            if place[0] == STATED and self._rng.random() < 0.05:
                outcome = "voided"
            self.tally[place]["bids"] += 1
            self.tally[place][outcome] += 1
            if place[0] == STATED or outcome == "wins":
                notices.append({"ticket": answer["ticket"], **NOTICES[outcome]})
            else:
                self.silent_times[pid].append(asked)
        repeats = [notice for notice in notices if self._rng.random() < REPEATED]
        self._unsent.extend(filter(None, [notices, repeats]))
        self.answers += len(answers)
        self.notices += len(notices)
        self.repeats += len(repeats)

    def _notify(self):
        rng = random.Random(1)
        with httpx.Client(timeout=60, trust_env=False) as http:
            while not self._abandon.is_set():
                urls = list(self._targets.values())
                if not (urls and self._unsent and self._deliver(http, rng.choice(urls))):
                    time.sleep(0.01)

    def _deliver(self, http, url):
        notices = self._unsent[0]
        try:
            reply = http.post(f"{url}/feedback", json=notices)
        except httpx.TransportError:
            return False
        if reply.status_code == 503:
            assert "Retry-After" in reply.headers
            self.refusals += 1
            return False
        assert reply.json() == {"accepted": len(notices), "rejected": []}, reply.text[:500]
        self.acknowledged += len(self._unsent.popleft())
        return True
