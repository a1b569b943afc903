"""What shading would have earned on a log, by the service's own learners and Algorithm 2."""

from bidshade.offline.replay.run import Replay, replay

__all__ = ["Replay", "replay"]
