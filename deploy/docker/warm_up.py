"""Leaves bytecode and compiled code in the image, which a read-only container can't write."""

from importlib import import_module
from typing import get_args

from bidshade.core.options import LearnerName
from bidshade.learner.warm_up import warm_up
from bidshade.models import make_learner
from bidshade.serving.compiled_decision import compiled_decide

for module in ("cli.commands.serve", "cli.commands.learn", "web.server", "store.redis"):
    import_module(f"bidshade.{module}")
for learner in get_args(LearnerName):
    warm_up(make_learner(learner))
compiled_decide()
