"""Times the steps of several processes on one card.

Starting up takes far longer than the timed steps, so all do that at once. Each is suspended after
its first step, and then they have the machine one at a time.
"""

import shlex
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.common.voicefit import Record, steps_in
from bench.speed.measurement import Measurement

POLL_SECONDS = 0.02
TURN_SECONDS = 0.5  # at least, so that the card's clock has risen


@dataclass(frozen=True)
class Job:
    """The command takes steps until it is killed, and writes a JSON line for each to `steps`."""

    command: list[str]
    log: Path
    steps: Path

    def start(self) -> subprocess.Popen[bytes]:
        with self.log.open("w") as log:
            return subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def steps_so_far(self) -> list[Record]:
        return steps_in(self.steps.read_text()) if self.steps.exists() else []


Running = dict[int, subprocess.Popen[bytes]]


def warm_up(jobs: list[Job], running: Running, seconds: float) -> Running:
    """Returns those that have taken a step in time, and kills the others."""
    deadline, waiting = time.monotonic() + seconds, dict(running)
    warm: Running = {}
    while waiting and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        for i, process in list(waiting.items()):
            if process.poll() is not None:
                del waiting[i]
            elif jobs[i].steps_so_far():
                process.send_signal(signal.SIGSTOP)
                warm[i] = waiting.pop(i)
    for process in waiting.values():
        process.kill()
        process.wait()
    return warm


def take_turn(job: Job, process: subprocess.Popen[bytes], count: int) -> Measurement | None:
    """The median step. One that was suspended does not count, nor does the next, for which a loader
    had time to work ahead."""
    first, end = len(job.steps_so_far()) + 2, time.monotonic() + TURN_SECONDS
    process.send_signal(signal.SIGCONT)
    while len(steps := job.steps_so_far()[first:]) < count or time.monotonic() < end:
        if process.poll() is not None:
            return None
        time.sleep(POLL_SECONDS)
    process.kill()
    process.wait()
    if any(step.get("skipped") for step in steps):
        return None
    peak_bytes = max(step.get("device_bytes", 0) for step in steps)
    seconds = median(step["seconds"] for step in steps)
    return Measurement(seconds, peak_bytes, shlex.join(job.command))


def measure_in_turns(
    jobs: list[Job], steps: int, warm_up_seconds: float
) -> list[Measurement | None]:
    """None for a job that failed, left out an update, or took too long over its first step."""
    running = {i: job.start() for i, job in enumerate(jobs)}
    try:
        warm = warm_up(jobs, running, warm_up_seconds)
        return [take_turn(job, warm[i], steps) if i in warm else None for i, job in enumerate(jobs)]
    finally:
        for process in running.values():
            process.kill()
