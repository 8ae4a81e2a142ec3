"""Does it learn to talk? Trains a small Glow-TTS on the English prompts, and lets Whisper listen."""

import argparse
import random
import re
import shutil
import subprocess
from pathlib import Path

from measuring import MIB, processor, run
from prompts import RATE, Prompt, prompts_of, write_list

SENTENCES = 30
FEWEST_WORDS = 5
LONGEST_SECONDS = 8


def words_of(voicefit: str, text: str) -> list[str]:
    """As they are spoken, since Whisper and the transcripts differ in their use of digits."""
    shown = subprocess.run(
        [voicefit, "text", "glowtts", "--", text], capture_output=True, text=True, check=False
    ).stdout
    return re.findall(r"[a-z]+(?:'[a-z]+)?", shown.partition("\n")[0])


def edits(wanted: list[str], heard: list[str]) -> int:
    row = list(range(len(heard) + 1))
    for i, word in enumerate(wanted, 1):
        above, row = row, [i]
        for j, other in enumerate(heard, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (word != other)))
    return row[-1]


def choose(prompts: list[Prompt]) -> tuple[list[Prompt], list[Prompt]]:
    """Sentences to train on and to hold out. A text that was recorded twice is in neither."""
    texts = [prompt.text.lower() for prompt in prompts]
    sentences = [
        prompt
        for prompt in prompts
        if len(prompt.words) >= FEWEST_WORDS
        and prompt.seconds <= LONGEST_SECONDS
        and texts.count(prompt.text.lower()) == 1
    ]
    chosen = random.Random(1).sample(sentences, 2 * SENTENCES)
    return chosen[:SENTENCES], chosen[SENTENCES:]


def train(voicefit: str, prompts: list[Prompt], folder: Path, flags: list[str]) -> None:
    listed, clips = write_list(prompts, folder / "prompts.txt"), str(folder / "clips")
    prepare = [voicefit, "prepare", listed, "--out", clips, "--language", "en"]
    run([*prepare, "--rate", str(RATE), "--max-seconds", str(LONGEST_SECONDS)], quiet=True)
    config = str(Path(__file__).with_name("glowtts_prompts.json"))
    command = [voicefit, "train", "glowtts", clips, "--config", config, "--device", "cpu"]
    outcome = run([*command, "--memory", "256M", "--out", str(folder / "run"), *flags])
    print(
        f"Trained for {outcome.seconds / 60:.1f} minutes ({outcome.processor_seconds / 60:.1f} of "
        f"CPU time) in {outcome.peak_bytes / MIB:.0f} MiB, on {processor()}."
    )


def word_errors(voicefit: str, whisper: str, prompts: list[Prompt], audio: Path) -> float:
    """Of the files 0.wav, 1.wav, ... in a folder."""
    heard = audio.with_name(f"{audio.name}-heard")
    listen = [voicefit, "prepare", str(audio), "--transcribe", whisper, "--language", "en"]
    run([*listen, "--no-trim", "--max-seconds", "30", "--out", str(heard)], quiet=True)
    rows = (line.split("|") for line in (heard / "metadata.csv").read_text().splitlines())
    texts = {row[0]: row[-1] for row in rows}
    pairs = [
        (words_of(voicefit, prompt.text), words_of(voicefit, texts.get(str(number), "")))
        for number, prompt in enumerate(prompts)
    ]
    return sum(edits(*pair) for pair in pairs) / sum(len(wanted) for wanted, _ in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit")
    parser.add_argument("whisper", help="a model, as for `prepare --transcribe`")
    parser.add_argument("folder", type=Path, help="a new one, for the voice and its speech")
    parser.add_argument("--minutes", default="28")
    parser.add_argument("--threads", default="1")
    options = parser.parse_args()

    prompts = prompts_of("en")
    known, new = choose(prompts)
    options.folder.mkdir(parents=True)
    flags = ["--minutes", options.minutes, "--threads", options.threads]
    train(options.voicefit, [p for p in prompts if p not in new], options.folder, flags)

    print(f"{'Word errors':20}{'spoken':>10}{'recorded':>10}")
    for name, sentences in (("training", known), ("new", new)):
        spoken, recorded = options.folder / f"{name}-spoken", options.folder / f"{name}-recorded"
        spoken.mkdir()
        recorded.mkdir()
        for number, prompt in enumerate(sentences):
            shutil.copy(prompt.path, recorded / f"{number}.wav")
            speak = [options.voicefit, "speak", str(options.folder / "run"), "--device", "cpu"]
            run([*speak, "--out", str(spoken / f"{number}.wav"), "--", prompt.text], quiet=True)
        ours, real = (
            word_errors(options.voicefit, options.whisper, sentences, audio)
            for audio in (spoken, recorded)
        )
        print(f"{name + ' sentences':20}{ours:10.1%}{real:10.1%}", flush=True)


if __name__ == "__main__":
    main()
