"""Decides which requests for bids to refuse, when more come than can be answered in time.

Requests wait in the kernel, where their age can't be seen. But each turn of the event loop reads
all that came during the last one and replies at its end, so a request waits for up to two turns.
Past capacity, then, a turn answers as many as fit in half of the longest wait.
"""

import asyncio
import math
from time import perf_counter

LEAST_BACKLOG = 64  # requests at a time, however large: fewer are a caller's choice
PATIENCE_SECONDS = 0.1  # of late turns before any refusal, so a burst or a stall is worked off
REFUSING_SECONDS = 0.3  # after the last refusal, for which the next needs no such patience
MEMORY_SECONDS = 0.1  # of turns, for the time of an answer, so that one stall hardly counts
TURN_SHARE = 0.4  # of the longest wait
MOST_REFUSING_SHARE, MOST_EXCESS_SECONDS = 0.2, 0.03  # of the time, and beyond that share
HOLD_SECONDS, HOLDING_SECONDS = 0.25, 1.0  # for one refusal, and until they are next sent at once


class Backlog:
    def __init__(self, longest_wait: float) -> None:
        self._longest_wait, self._turn_seconds = longest_wait, TURN_SHARE * longest_wait
        self._began = self._ended = self._refused_at = 0.0
        self._answered = self._refused = self._queued = 0  # in this turn
        self._room = math.inf  # for answers in a turn
        self._recent_answers = self._recent_seconds = 0.0
        self._late_seconds = self._excess_seconds = 0.0
        self._refusing_until = self._holding_until = 0.0

    def admits(self, now: float, queued: int = 0) -> bool:
        """`queued` is how many more have been read, and wait for later turns."""
        if not self._began:
            self._began = now
            asyncio.get_running_loop().call_soon(self._end_turn)
            if now > self._refusing_until:
                self._room = math.inf
        self._queued = queued
        if self._answered + queued < self._room:
            self._answered += 1
            return True
        self._count_refusal(now)
        return False

    def is_holding(self, now: float) -> bool:
        """Whether refusals should wait for `HOLD_SECONDS`, which keeps their connections quiet.

        Refusing a small request costs most of what answering it does, so callers who asked again
        at once could leave no time for answers.
        """
        return now < self._holding_until

    def _count_refusal(self, now: float) -> None:
        elapsed = now - self._refused_at
        spent = elapsed if self._refused else 0.0  # a turn's refusals follow one another
        self._excess_seconds = max(self._excess_seconds + spent - MOST_REFUSING_SHARE * elapsed, 0)
        if self._excess_seconds > MOST_EXCESS_SECONDS:
            self._excess_seconds, self._holding_until = 0.0, now + HOLDING_SECONDS
        self._refused += 1
        self._refused_at, self._refusing_until = now, now + REFUSING_SECONDS

    def _end_turn(self) -> None:
        now = perf_counter()
        seconds, taken = now - self._began, self._answered + self._refused
        waiting = taken + self._queued
        if waiting > LEAST_BACKLOG and seconds * waiting / taken > self._longest_wait:
            idle = self._began - self._ended
            self._late_seconds = max(self._late_seconds - idle, 0.0) + seconds
            if self._late_seconds > PATIENCE_SECONDS:
                self._refusing_until = now + REFUSING_SECONDS
        else:
            self._late_seconds = 0.0
        if now < self._refusing_until:
            kept = math.exp(-seconds / MEMORY_SECONDS)
            self._recent_answers = self._recent_answers * kept + self._answered
            self._recent_seconds = self._recent_seconds * kept + seconds
            self._room = max(self._turn_seconds * self._recent_answers / self._recent_seconds, 1)
        self._began, self._ended, self._answered, self._refused = 0.0, now, 0, 0
