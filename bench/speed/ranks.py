"""Glow-TTS on two ranks of one thread each, against one such process.

Two separate processes, side by side on half a batch each, show how far the machine itself scales.
"""

import argparse
import random
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.common.noise import write_noise
from bench.common.process import processor, run
from bench.common.voicefit import steps_of

CLIPS = 32
MPIRUN = ["mpirun", "--allow-run-as-root", "-n", "2"]


def step_seconds(command: list[str], out: Path) -> float:
    """The mean of all steps but the first."""
    run([*command, "--out", str(out)], quiet=True)
    return statistics.fmean(step["seconds"] for step in steps_of(out)[1:])


def side_by_side(train: list[str], folder: Path) -> float:
    half = [*train, "--batch-size", str(CLIPS // 2), "--no-length-groups"]
    with ThreadPoolExecutor() as pool:
        return statistics.fmean(pool.map(lambda name: step_seconds(half, folder / name), "ab"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit")
    parser.add_argument("--steps", default="4")
    options = parser.parse_args()
    draw = random.Random(1)
    workloads = {
        f"{CLIPS} clips of 10 s": [10.0] * CLIPS,
        f"{CLIPS} clips of 1 to 10 s": [draw.uniform(1, 10) for _ in range(CLIPS)],
    }
    print(f"{processor()}\n{'':24}{'one rank':>12}{'two ranks':>19}{'two halves apart':>19}")
    with tempfile.TemporaryDirectory() as scratch:
        for number, (name, lengths) in enumerate(workloads.items()):
            folder = Path(scratch) / str(number)
            train = [options.voicefit, "train", "glowtts", write_noise(folder, lengths)]
            train += ["--config", "base_blank", "--set", "train.ddi=false"]
            train += ["--device", "cpu", "--threads", "1", "--memory", "1G", "--no-spill"]
            train += ["--validation", "none", "--steps", options.steps]
            one = step_seconds(train, folder / "one")
            others = step_seconds([*MPIRUN, *train], folder / "two"), side_by_side(train, folder)
            figures = "".join(f"{seconds:10.2f} s {one / seconds:5.2f}x" for seconds in others)
            print(f"{name:24}{one:10.2f} s{figures}", flush=True)


if __name__ == "__main__":
    main()
