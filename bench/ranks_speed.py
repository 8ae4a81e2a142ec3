"""Glow-TTS on two ranks of one thread each, against one such process."""

import argparse
import random
import statistics
import tempfile
from pathlib import Path

from measuring import MIB, processor, run
from noise import write_noise
from reports import steps_of

CLIPS = 32
LAUNCHERS = {1: [], 2: ["mpirun", "--allow-run-as-root", "-n", "2"]}


def step_seconds(command: list[str], out: Path) -> tuple[float, int]:
    """The median of all steps but the first, and the largest process's peak."""
    peak = run([*command, "--out", str(out)], quiet=True).peak_bytes
    return statistics.median(step["seconds"] for step in steps_of(out)[1:]), peak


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
    print(f"{processor()}\n{'':24}{'one rank':>22}{'two ranks':>22}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as scratch:
        for number, (name, lengths) in enumerate(workloads.items()):
            folder = Path(scratch) / str(number)
            train = [options.voicefit, "train", "glowtts", write_noise(folder, lengths)]
            train += ["--config", "base_blank", "--set", "train.ddi=false"]
            train += ["--device", "cpu", "--threads", "1"]
            train += ["--memory", "1G", "--no-spill", "--validation", "none"]
            results = [
                step_seconds([*launcher, *train, "--steps", options.steps], folder / f"run{ranks}")
                for ranks, launcher in LAUNCHERS.items()
            ]
            figures = "".join(f"{s:10.2f} s{peak / MIB:6.0f} MiB" for s, peak in results)
            print(f"{name:24}{figures}{results[0][0] / results[1][0]:7.2f}", flush=True)


if __name__ == "__main__":
    main()
