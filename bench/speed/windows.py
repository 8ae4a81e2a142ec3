"""A step of voicefit.exe under Wine, against the same step on Linux. Run it within scripts/wine.sh.

The two take turns, and each figure is the fastest step after the first.
"""

import argparse
import os
import tempfile
from pathlib import Path

from bench.common.noise import write_noise
from bench.common.process import processor, run
from bench.common.voicefit import steps_of

# Full-size models, on small batches of clips of two seconds.
WORKLOADS = {
    "hifigan": ["--batch-size", "1"],
    "glowtts": ["--batch-size", "4", "--config", "base_blank", "--set", "train.ddi=false"],
    "tacotron2": ["--batch-size", "4"],
    "vits": ["--batch-size", "2"],
}


def step_seconds(command: list[str], out: Path, steps: int) -> float:
    """Kills the run rather than wait for it to save."""
    run([*command, "--out", str(out)], quiet=True, until=lambda: len(steps_of(out)) >= steps)
    return float(min(step["seconds"] for step in steps_of(out)[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit", help="the program for Linux")
    parser.add_argument("models", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--turns", type=int, default=2)
    options = parser.parse_args()
    programs = options.voicefit, os.environ["VOICEFIT_PROGRAM"]
    print(f"{processor()}\n{'':12}{'Linux':>10}{'Wine':>10}")
    with tempfile.TemporaryDirectory() as scratch:
        data = write_noise(Path(scratch) / "data", [2.0] * 8, is_plain=True)
        for model in options.models:
            train = ["train", model, data, *WORKLOADS[model], "--device", "cpu", "--memory", "3G"]
            train += ["--validation", "none", "--steps", "1000", "--allow", "little-speech"]
            times = [
                step_seconds([program, *train], Path(tempfile.mkdtemp(dir=scratch)), options.steps)
                for program in programs * options.turns
            ]
            linux, wine = min(times[0::2]), min(times[1::2])
            print(f"{model:12}{linux:8.3f} s{wine:8.3f} s {wine / linux:5.2f}x", flush=True)


if __name__ == "__main__":
    main()
