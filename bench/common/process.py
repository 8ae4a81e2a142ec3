"""Runs a command, and measures it as the kernel does."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
POLL_SECONDS = 0.1

# Freed memory stays in the heap, and weights lie in huge pages, as voicefit's do.
TUNING = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.hugetlb=1:"
    f"glibc.malloc.trim_threshold={1 << 40}"
}


class BenchmarkError(SystemExit):
    """Ends the benchmark with its message, unless the caller has more to do."""


@dataclass(frozen=True)
class ProcessResult:
    seconds: float
    peak_bytes: int
    output: str
    cpu_seconds: float


def is_running(pid: int) -> bool:
    """Leaves an ended process to be waited for, since that gives its peak."""
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None


def run(
    command: list[str], quiet: bool = False, until: Callable[[], bool] | None = None
) -> ProcessResult:
    """Raises BenchmarkError if the command fails. Once `until` holds, kills it without error."""
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output if quiet else None)
        has_done_enough = False
        while until and not has_done_enough and is_running(process.pid):
            time.sleep(POLL_SECONDS)
            has_done_enough = until()
        if has_done_enough:
            os.kill(process.pid, signal.SIGKILL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode != 0 and not has_done_enough:
        raise BenchmarkError(
            f"{text}{' '.join(command[:2])} ended with status {process.returncode}"
        )
    return ProcessResult(seconds, usage.ru_maxrss * 1024, text, usage.ru_utime + usage.ru_stime)


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, os.uname().machine)


def tune_allocator() -> None:
    """Starts this program again with TUNING, which the C library reads only then."""
    if not TUNING.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | TUNING)


def untuned() -> dict[str, str]:
    """The environment for voicefit."""
    return {name: value for name, value in os.environ.items() if name not in TUNING}
