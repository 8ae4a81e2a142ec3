"""Do bf16 and 8-bit moments learn as float32 does? Trains small models on the English prompts."""

import argparse
import json
import statistics
import sys
from pathlib import Path

from measuring import processor, run
from prompts import RATE, prompts_of, write_list

STEPS = 500
WINDOW_STEPS = 50
MOST_GAP = 0.03
SHORTEST_SECONDS, LONGEST_SECONDS = 0.7, 2.0

OPTIONS = {
    "bf16": ["--precision", "bf16"],
    "8-bit": ["--optimizer-bits", "8"],
    "both": ["--precision", "bf16", "--optimizer-bits", "8"],
}

# Each model's loss, and what fits its preset `tiny` to the prompts' 8 kHz.
MODELS = {
    "glowtts": (
        "total",
        "data.sampling_rate=8000 data.filter_length=512 data.win_length=384 data.hop_length=128 "
        "data.n_mel_channels=48 data.mel_fmax=4000",
    ),
    "tacotron2": (
        "total",
        "sampling_rate=8000 filter_length=512 win_length=512 hop_length=256 n_mel_channels=48 "
        "mel_fmax=4000",
    ),
    "deepvoice3": ("total", "sample_rate=8000 fft_size=256 hop_size=128 num_mels=40 fmax=3800"),
    "hifigan": (
        "gen_total",
        "sampling_rate=8000 fmax=4000 segment_size=1024 upsample_initial_channel=64",
    ),
}


def train(voicefit: str, model: str, listed: str, out: Path, flags: list[str]) -> list[float]:
    """The mean loss of each window of steps."""
    loss, settings = MODELS[model]
    command = [voicefit, "train", model, listed, "--config", "tiny", "--out", str(out)]
    command += ["--steps", str(STEPS), "--batch-size", "4", "--validation", "none"]
    command += ["--device", "cpu", "--threads", "1", "--memory", "512M"]
    for setting in settings.split():
        command += ["--set", setting]
    run([*command, *flags], quiet=True)
    lines = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    losses = [line["losses"][loss] for line in lines if "losses" in line]
    return [statistics.mean(losses[at : at + WINDOW_STEPS]) for at in range(0, STEPS, WINDOW_STEPS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit")
    parser.add_argument("folder", type=Path, help="for the runs; finished ones are used again")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args()

    options.folder.mkdir(parents=True, exist_ok=True)
    prompts = [p for p in prompts_of("en") if SHORTEST_SECONDS <= p.seconds <= LONGEST_SECONDS]
    listed = write_list(prompts, options.folder / "prompts.txt")
    print(f"{len(prompts)} prompts at {RATE} Hz, on {processor()}.")
    print(f"Means of {WINDOW_STEPS} steps: the first, the last, and the widest gap to float32's.")
    widest = 0.0
    for model in options.models:
        exact = train(options.voicefit, model, listed, options.folder / f"{model}-float32", [])
        print(f"{model:12}{'float32':8}{exact[0]:9.4f}{exact[-1]:9.4f}", flush=True)
        for name, flags in OPTIONS.items():
            means = train(options.voicefit, model, listed, options.folder / f"{model}-{name}", flags)
            gap = max(abs(mean / wanted - 1) for mean, wanted in zip(means, exact, strict=True))
            print(f"{model:12}{name:8}{means[0]:9.4f}{means[-1]:9.4f}{gap:8.2%}", flush=True)
            widest = max(widest, gap)
    if widest > MOST_GAP:
        sys.exit(f"A gap is over {MOST_GAP:.0%}.")


if __name__ == "__main__":
    main()
