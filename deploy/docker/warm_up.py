"""Runs each learner through bids, notices and rolls, so that the image holds its compiled code."""

import random
from importlib import import_module
from typing import get_args

from bidshade.core.options import LearnerName
from bidshade.core.schemas import Impression, Notice
from bidshade.local import LocalService

# Importing leaves bytecode, which a read-only container could never write for itself.
SERVING_MODULES = ("cli.serve", "cli.learn", "web.server", "store.redis")


def play(service: LocalService, rng: random.Random) -> None:
    for _ in range(4):
        values = [rng.lognormvariate(1, 0.5) for _ in range(3000)]
        asks = [Impression(int(rng.paretovariate(1)), value, floor=0.1) for value in values]
        notices = []
        for answer in service.shade(asks):
            if answer.bid and answer.ticket:
                price = rng.choice((1.0, rng.lognormvariate(0, 0.5)))
                told = rng.choice((price, None))
                notices.append(Notice(answer.ticket, won=answer.bid >= price, min_to_win=told))
        service.feedback(notices)
        service.advance(service.settings.period)


if __name__ == "__main__":
    for module in SERVING_MODULES:
        import_module(f"bidshade.{module}")
    for learner in get_args(LearnerName):
        with LocalService(learner=learner) as service:
            play(service, random.Random(0))
