"""Glow-TTS under a fixed budget: whatever the language, and however long a clip is."""

import argparse
import tempfile
from pathlib import Path

from bench.common.process import MIB, processor, run
from bench.common.prompts import prompts_of, write_list
from bench.common.voicefit import plan_for, steps_of

LANGUAGES = ("en", "es", "ru")


def train(voicefit: str, name: str, data: str, out: Path, flags: list[str]) -> None:
    arguments = ["glowtts", data, "--device", "cpu", *flags]
    minimum = plan_for(voicefit, arguments)["minimum"]
    peak = run([voicefit, "train", *arguments, "--out", str(out)], quiet=True).peak_bytes
    steps = steps_of(out)
    later = [step["rss"] / MIB for step in steps[len(steps) // 4 :]]
    print(
        f"{name:28}{max(step['longest'] for step in steps):9.1f}{minimum / MIB:8.0f}"
        f"{peak / MIB:8.0f}{min(later):9.1f} to {max(later):.1f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit")
    voicefit = parser.parse_args().voicefit
    print(f"{processor()}\n{'MiB':28}{'longest':>9}{'minimum':>8}{'peak':>8}  after a quarter")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for language in LANGUAGES:
            data = write_list(prompts_of(language), folder / f"{language}.txt")
            flags = ["--config", "tiny", "--language", language, "--memory", "128M"]
            flags += ["--steps", "280", "--validate-every", "50"]
            train(voicefit, f"tiny, {language}, 128M", data, folder / language, flags)
        longest = sorted(prompts_of("en"), key=lambda prompt: -prompt.seconds)
        data = write_list(longest[:32], folder / "longest.txt")
        flags = ["--config", "base_blank", "--memory", "1G", "--no-spill", "--steps", "2"]
        flags += ["--validation", write_list(longest[32:34], folder / "validation.txt")]
        train(voicefit, "base_blank, batch 32, 1G", data, folder / "longest", flags)


if __name__ == "__main__":
    main()
