"""Long admin work stops now and then, so that the thread that answers bids has the interpreter."""

import time

PAGE = 256  # records that are read between pauses
SLICE = 500  # items in memory between them


def pause() -> None:
    time.sleep(0.0001)


def pause_after_page() -> None:
    time.sleep(0.0005)
