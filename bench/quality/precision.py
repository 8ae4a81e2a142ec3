"""Do bf16 and 8-bit moments learn as float32 does? Trains small models on the English prompts."""

import argparse
import statistics
from pathlib import Path

from bench.common.process import processor, run
from bench.common.prompts import RATE, prompts_of, write_list
from bench.common.voicefit import steps_of

STEPS = 500
WINDOW_STEPS = 50
MAX_GAP = 0.03
MIN_SECONDS, MAX_SECONDS = 0.7, 2.0

# Training is chaotic. The control, which only adds in another order, shows how much.
OPTIONS = {
    "control": ["--threads", "2"],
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


def train(voicefit: str, model: str, out: Path, flags: list[str]) -> list[float]:
    """The mean loss of each window of steps."""
    loss, settings = MODELS[model]
    command = [voicefit, "train", model, str(out.parent / "prompts.txt"), "--config", "tiny"]
    command += ["--out", str(out), "--steps", str(STEPS), "--batch-size", "4"]
    command += ["--validation", "none", "--device", "cpu", "--threads", "1", "--memory", "512M"]
    for setting in settings.split():
        command += ["--set", setting]
    run([*command, *flags], quiet=True)
    losses = [step["losses"][loss] for step in steps_of(out)]
    return [statistics.mean(losses[at : at + WINDOW_STEPS]) for at in range(0, STEPS, WINDOW_STEPS)]


def curves_of(options: argparse.Namespace, model: str, name: str) -> list[list[float]]:
    """One for each seed, and then their mean."""
    flags = OPTIONS.get(name, [])
    curves = [
        train(
            options.voicefit,
            model,
            options.folder / f"{model}-{name}-{seed}",
            [*flags, "--seed", seed],
        )
        for seed in options.seeds
    ]
    return [*curves, [statistics.mean(window) for window in zip(*curves, strict=True)]]


def widest_gap(curve: list[float], exact: list[float]) -> float:
    return max(abs(mean / wanted - 1) for mean, wanted in zip(curve, exact, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit")
    parser.add_argument("folder", type=Path, help="for the runs; finished ones are used again")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seeds", nargs="+", default=["1234", "1", "2"])
    options = parser.parse_args()

    options.folder.mkdir(parents=True, exist_ok=True)
    prompts = [p for p in prompts_of("en") if MIN_SECONDS <= p.seconds <= MAX_SECONDS]
    write_list(prompts, options.folder / "prompts.txt")
    print(f"{len(prompts)} prompts at {RATE} Hz, on {processor()}.")
    print(
        f"Gaps to float32's mean loss: over all steps, and in the worst window of {WINDOW_STEPS}."
    )
    print(f"{'':20}{'first':>9}{'last':>9}{'all':>8}{'window':>8}{'in one seed':>13}")
    for model in options.models:
        exact = curves_of(options, model, "float32")
        print(f"{model:12}{'float32':8}{exact[-1][0]:9.4f}{exact[-1][-1]:9.4f}", flush=True)
        for name in OPTIONS:
            curves = curves_of(options, model, name)
            *single, gap = map(widest_gap, curves, exact)
            line = f"{model:12}{name:8}{curves[-1][0]:9.4f}{curves[-1][-1]:9.4f}"
            line += f"{sum(curves[-1]) / sum(exact[-1]) - 1:+8.1%}{gap:8.1%}{max(single):13.1%}"
            print(line + (f"  over {MAX_GAP:.0%}" if gap > MAX_GAP else ""), flush=True)


if __name__ == "__main__":
    main()
