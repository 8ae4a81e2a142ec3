"""Trains a small Glow-TTS on the English prompts, and measures its speech's word error rate."""

import argparse
import random
from pathlib import Path

from bench.common.process import processor, run
from bench.common.prompts import RATE, Prompt, prompts_of, write_list
from bench.quality.wer import Recogniser

SENTENCES = 30
MIN_WORDS = 5
MAX_SECONDS = 8
VARIATIONS = ("0.667", "0.333")


def choose(prompts: list[Prompt]) -> tuple[list[Prompt], list[Prompt]]:
    """Sentences to train on and to hold out. A text that was recorded twice is in neither."""
    texts = [prompt.text.lower() for prompt in prompts]
    sentences = [
        prompt
        for prompt in prompts
        if len(prompt.words) >= MIN_WORDS
        and prompt.seconds <= MAX_SECONDS
        and texts.count(prompt.text.lower()) == 1
    ]
    chosen = random.Random(1).sample(sentences, 2 * SENTENCES)
    return chosen[:SENTENCES], chosen[SENTENCES:]


def train(voicefit: str, prompts: list[Prompt], folder: Path, flags: list[str]) -> None:
    listed, clips = write_list(prompts, folder / "prompts.txt"), str(folder / "clips")
    prepare = [voicefit, "prepare", listed, "--out", clips, "--language", "en"]
    run([*prepare, "--rate", str(RATE), "--max-seconds", str(MAX_SECONDS)], quiet=True)
    config = str(Path(__file__).parents[2] / "scripts" / "prompts.json")
    command = [voicefit, "train", "glowtts", clips, "--config", config, "--language", "en-us"]
    command += ["--device", "cpu", "--memory", "256M", "--out", str(folder / "run")]
    result = run([*command, *flags])
    print(
        f"Trained for {result.seconds / 60:.1f} minutes ({result.cpu_seconds / 60:.1f} of "
        f"CPU time) on {processor()}."
    )


def speak(voicefit: str, prompt: Prompt, folder: Path, variation: str) -> Path:
    out = folder / f"{variation}-{prompt.path.parent.name}-{prompt.path.name}"
    command = [voicefit, "speak", str(folder / "run"), "--device", "cpu", "--out", str(out)]
    run([*command, "--variation", variation, "--", prompt.text], quiet=True)
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit")
    parser.add_argument("folder", type=Path, help="a new one, for the voice and its speech")
    parser.add_argument("--whisper", default="openai/whisper-base")
    parser.add_argument("--minutes", default="15")
    parser.add_argument("--threads", default="1")
    options = parser.parse_args()

    prompts = prompts_of("en")
    known, new = choose(prompts)
    options.folder.mkdir(parents=True)
    flags = ["--minutes", options.minutes, "--threads", options.threads]
    train(options.voicefit, [p for p in prompts if p not in new], options.folder, flags)

    recogniser = Recogniser(options.voicefit, options.whisper)
    print(f"{'Word errors':20}" + "".join(f"{name:>10}" for name in (*VARIATIONS, "recorded")))
    for name, sentences in (("training", known), ("new", new)):
        texts = [prompt.text for prompt in sentences]
        readings = [
            [speak(options.voicefit, prompt, options.folder, variation) for prompt in sentences]
            for variation in VARIATIONS
        ]
        readings.append([prompt.path for prompt in sentences])
        scores = "".join(f"{recogniser.word_error_rate(texts, paths):10.1%}" for paths in readings)
        print(f"{name + ' sentences':20}{scores}", flush=True)


if __name__ == "__main__":
    main()
