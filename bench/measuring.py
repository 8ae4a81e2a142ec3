"""Runs a command, and measures it as the kernel does."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20


@dataclass(frozen=True)
class Outcome:
    seconds: float
    peak_bytes: int
    printed: str
    processor_seconds: float


def run(command: list[str], quiet: bool = False) -> Outcome:
    """Ends the benchmark if the command fails."""
    with tempfile.TemporaryFile("w+") as printed:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=printed, stderr=printed if quiet else None)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        printed.seek(0)
        text = printed.read()
    if process.returncode != 0:
        sys.exit(f"{text}{' '.join(command[:2])} ended with status {process.returncode}")
    return Outcome(seconds, usage.ru_maxrss * 1024, text, usage.ru_utime + usage.ru_stime)


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, os.uname().machine)
