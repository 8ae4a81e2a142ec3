"""Glow-TTS under a fixed budget: whatever the language, and however long a clip is."""

import argparse
import json
import tempfile
from pathlib import Path

from measuring import MIB, processor, run
from prompts import prompts_of, write_list

LANGUAGES = ("en", "es", "ru")


def train(voicefit: str, name: str, data: str, out: Path, flags: list[str]) -> None:
    plan = [voicefit, "plan", "glowtts", data, "--device", "cpu", *flags]
    printed = run([*plan, "--json"], quiet=True).printed
    least = json.loads(printed[printed.index("\n{") :])["minimum"]
    peak = run([voicefit, "train", *plan[2:], "--out", str(out)], quiet=True).peak_bytes
    lines = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    steps = [line for line in lines if "losses" in line]
    later = [step["rss"] / MIB for step in steps[len(steps) // 4 :]]
    print(
        f"{name:28}{max(step['longest'] for step in steps):9.1f}{least / MIB:8.0f}"
        f"{peak / MIB:8.0f}{min(later):9.1f} to {max(later):.1f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit")
    voicefit = parser.parse_args().voicefit
    print(f"{processor()}\n{'MiB':28}{'longest':>9}{'least':>8}{'peak':>8}  after a quarter")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for language in LANGUAGES:
            data = write_list(prompts_of(language), folder / f"{language}.txt")
            flags = ["--config", "tiny", "--language", language, "--memory", "128M"]
            flags += ["--steps", "280", "--validate-every", "50"]
            train(voicefit, f"tiny, {language}, 128M", data, folder / language, flags)
        longest = sorted(prompts_of("en"), key=lambda prompt: -prompt.seconds)[:32]
        data = write_list(longest, folder / "longest.txt")
        flags = ["--config", "base_blank", "--memory", "1G", "--no-spill", "--steps", "2"]
        flags += ["--validation", data]
        train(voicefit, "base_blank, batch 32, 1G", data, folder / "longest", flags)


if __name__ == "__main__":
    main()
