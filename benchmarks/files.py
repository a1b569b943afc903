"""The commands that read and write files."""

import subprocess
import time
from contextlib import suppress

import numpy as np

from benchmarks.rig import Traffic, megabytes, show, timed
from tests.support.service import BIDSHADE, environment


def run(*arguments, **settings):
    """Seconds and peak megabytes of a command."""
    began, peak = time.perf_counter(), 0
    with subprocess.Popen(arguments, env=environment(**settings), stdout=subprocess.DEVNULL) as job:
        # Polled, because getrusage would count what this process held when it forked.
        while job.poll() is None:
            with suppress(OSError, ValueError):  # it has just ended
                peak = megabytes(job.pid)
            time.sleep(0.005)
    if job.returncode:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - began, peak


def export(rig):
    file, copy = rig.folder / "export", rig.folder / "copy"
    seconds, memory = run(*BIDSHADE, "export", file, **rig.settings)
    plain = timed(
        lambda: run("dd", f"if={file}", f"of={copy}", "bs=1M", "conv=fsync", "status=none")
    )
    show(f"export of {file.stat().st_size / 1e6:,.0f} MB", seconds, "s", plain, "copying the file")
    show("export, peak", memory, "MB")
    seconds, _ = run(*BIDSHADE, "restore", file, data_dir=rig.folder / "restored")
    show("restore, into the embedded store", seconds, "s", plain, "copying the file")


def replay(folder, rows):
    log, traffic = folder / f"log-{rows}.csv", Traffic(1000)
    with log.open("w") as file:
        file.write("placement,value,price\n")
        for size in np.diff([*range(0, rows, 100_000), rows]):
            file.writelines(
                f"{n},{value:.4f},{price:.4f}\n" for n, value, price in traffic.draw(size)
            )
    reading = f"import csv; sum(float(r['value']) for r in csv.DictReader(open({str(log)!r})))"
    plain, _ = run(BIDSHADE[0], "-c", reading)
    seconds, memory = run(*BIDSHADE, "replay", log, "--learner", "adaptive", "--json")
    show(f"replay of {rows:,} rows", seconds, "s", plain, "reading them with csv.DictReader")
    show("replay, peak", memory, "MB")
    log.unlink()
