"""Times `plan` for every preset, at several budgets, on clips of 1 to 10 s like LJ Speech's."""

import argparse
import json
import random
import re
import tempfile
from pathlib import Path

from bench.common.noise import write_noise
from bench.common.process import processor, run
from bench.common.tortoise import tortoise_files
from bench.common.voicefit import plan_in

CLIPS = 300  # a step of XTTS takes 252
BUDGETS = {
    "8G": "--device cpu --memory 8G",
    "1G": "--device cpu --memory 1G",
    "min": "--device cpu --memory min",
    "no-spill": "--device cpu --memory min --no-spill",
    "cuda-8G": "--device cuda --memory 8G",
    "cuda-min": "--device cuda --memory min",
}


def presets_of(voicefit: str) -> list[str]:
    """As MODEL/PRESET."""
    usage = run([voicefit, "plan", "--help"]).output
    models = re.findall(r"^  (\w+) .*:\n +(.*)$", usage.split("\n\n  --")[0], re.MULTILINE)
    return [f"{model}/{preset}" for model, presets in models for preset in presets.split(", ")]


def arguments_for(name: str, clips: str, folder: Path) -> list[str]:
    model, preset = name.split("/")
    arguments = [model, clips, "--config", preset, "--allow", "wear"]
    if model in {"tortoise", "xtts"}:
        arguments += [*tortoise_files(folder, has_dvae=False), "--allow", "random-weights"]
    return arguments


def time_plans(options: argparse.Namespace, folder: Path) -> None:
    lengths = random.Random(0)
    seconds = [lengths.triangular(1.1, 10.1, 9) for _ in range(CLIPS)]
    clips = write_noise(folder / "clips", seconds, is_plain=True)
    print(f"\n`plan` on {processor()}, in seconds of the clock and of the CPU\n")
    print(f"{'':22}" + "".join(f"{budget:>14}" for budget in options.budgets))
    for name in presets_of(options.voicefit):
        if not re.search(options.presets, name):
            continue
        command = [options.voicefit, "plan", *arguments_for(name, clips, folder), "--json"]
        print(f"{name:22}", end="")
        for budget in options.budgets:
            result = run([*command, *BUDGETS[budget].split()], quiet=True)
            print(f"{result.seconds:8.2f}{result.cpu_seconds:6.2f}", end="", flush=True)
            if options.plans:
                path = options.plans / f"{name.replace('/', '-')}-{budget}.json"
                path.write_text(json.dumps(plan_in(result.output), indent=1))
        print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit", help="the program")
    parser.add_argument("--presets", default="", help="a pattern, such as vits/ or /tiny")
    parser.add_argument("--budgets", nargs="+", choices=BUDGETS, default=list(BUDGETS))
    parser.add_argument("--plans", type=Path, help="a folder for the plans, to compare builds")
    options = parser.parse_args()
    if options.plans:
        options.plans.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=Path(options.voicefit).parent) as folder:
        time_plans(options, Path(folder))


if __name__ == "__main__":
    main()
