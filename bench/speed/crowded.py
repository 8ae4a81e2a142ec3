"""Times a step on two cores: alone, and beside one and two processes that keep a core busy."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean

from bench.common.noise import write_noise
from bench.common.process import processor, run
from bench.common.voicefit import steps_of
from bench.speed.results import print_cells, print_heading

CORES, CLIPS, CLIP_SECONDS = 2, 4, 2.0
MODELS = ("vits", "hifigan", "glowtts", "tacotron2", "deepvoice3")
PRESETS = [f"{model}/tiny" for model in MODELS] + ["glowtts/base", "tacotron2/default"]
MIN_STEPS = 2


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def mean_step(command: list[str], out: Path, seconds: float) -> float:
    """After the first, which also takes the memory."""

    def times() -> list[float]:
        return [step["seconds"] for step in steps_of(out)[1:]]

    shutil.rmtree(out, ignore_errors=True)
    command = [*command, "--out", str(out)]
    run(command, quiet=True, until=lambda: len(times()) >= MIN_STEPS and sum(times()) >= seconds)
    return mean(times())


def time_preset(o: argparse.Namespace, name: str, clips: str, out: Path) -> None:
    model, preset = name.split("/")
    command = [o.voicefit, "train", model, clips, "--config", preset, "--device", "cpu"]
    command += ["--batch-size", str(CLIPS), "--memory", "2G", "--validation", "none"]
    command += ["--steps", "1000000", "--allow", "little-speech"]
    seconds = []
    for count in range(CORES + 1):
        with busy_processes(count):
            seconds.append(mean_step(command, out, o.seconds))
    print_cells(name, f"{seconds[0]:.3f}", *(f"{each / seconds[0]:.2f}" for each in seconds[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.speed.crowded", description=__doc__)
    parser.add_argument("voicefit", help="the program")
    parser.add_argument("presets", nargs="*", metavar="MODEL/PRESET", default=PRESETS)
    parser.add_argument("--seconds", type=float, default=3, help="of steps, for each figure")
    o = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    print(f"{processor()}\n")
    print_heading("Preset", "Seconds alone", "Times as long beside one", "Beside two")
    with tempfile.TemporaryDirectory(dir=Path(o.voicefit).parent) as folder:
        clips = write_noise(Path(folder) / "clips", [CLIP_SECONDS] * CLIPS, is_plain=True)
        for name in o.presets:
            time_preset(o, name, clips, Path(folder) / "run")


if __name__ == "__main__":
    main()
