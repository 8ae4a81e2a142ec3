"""How voicefit scales: starting to train on 500 and 500,000 clips, and splitting 6 and 60 minutes.

The clips are links to a few files, so their headers are read from the page cache.
"""

import argparse
import gzip
import itertools
import tempfile
import wave
from pathlib import Path

from measuring import MIB, Outcome, processor, run

TEXT = "Printing, in the only sense with which we are at present concerned, differs from most"
LINKS_TO_A_FILE = 30000


def write_many(prompt: Path, folder: Path, clips: int) -> None:
    (folder / "wavs").mkdir(parents=True)
    target = prompt
    with (folder / "metadata.csv").open("w") as rows:
        for number in range(clips):
            path = folder / "wavs" / f"speaker_{number % 977:04}_{number:08}.wav"
            if number % LINKS_TO_A_FILE:
                path.hardlink_to(target)
            else:
                path.write_bytes(prompt.read_bytes())
                target = path
            rows.write(f"{path.stem}|{TEXT}|{TEXT}\n")


def write_long(speech: Path, transcripts: Path, folder: Path, minutes: int) -> None:
    with gzip.open(transcripts, "rt") as lines:
        rows = [line.strip().partition(": ") for line in lines if not line.startswith(";")]
    prompts = [(speech / f"{name}.wav", text) for name, _, text in rows if text and "[" not in text]
    folder.mkdir()
    words = []
    with wave.open(str(folder / "talk.wav"), "wb") as joined:
        joined.setparams((1, 2, 8000, 0, "NONE", ""))
        for path, text in itertools.cycle(p for p in prompts if p[0].exists()):
            with wave.open(str(path)) as prompt:
                joined.writeframes(prompt.readframes(prompt.getnframes()) + bytes(3200))
            words.append(text)
            if joined.getnframes() >= minutes * 60 * 8000:
                break
    (folder / "talk.txt").write_text(" ".join(words))


def show(names: list[str], outcomes: list[Outcome]) -> None:
    for name, outcome in zip(names, outcomes, strict=True):
        print(f"{name:40}{outcome.seconds:10.2f}{outcome.peak_bytes / MIB:10.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit", help="the program")
    parser.add_argument("speech", type=Path, help="Asterisk's English prompts")
    parser.add_argument("transcripts", type=Path, help="their core-sounds-en.txt.gz")
    options = parser.parse_args()
    print(f"\n{processor():40}{'seconds':>10}{'peak MiB':>10}")
    with tempfile.TemporaryDirectory(dir=Path(options.voicefit).parent) as folder:
        for clips in (500, 500_000):
            data = Path(folder, f"clips-{clips}")
            write_many(options.speech / "added.wav", data, clips)
            command = [options.voicefit, "train", "hifigan", str(data), f"--out={data}-run"]
            command += ["--config=tiny", "--memory=96M", "--device=cpu"]
            show(
                [f"train to step 1 on {clips:,} clips", "  resumed, to step 2"],
                [run([*command, f"--steps={steps}"], quiet=True) for steps in (1, 2)],
            )
        for minutes in (6, 60):
            data = Path(folder, f"minutes-{minutes}")
            write_long(options.speech, options.transcripts, data, minutes)
            command = [options.voicefit, "prepare", str(data), f"--out={data}-copy"]
            show([f"prepare one recording of {minutes} minutes"], [run(command, quiet=True)])


if __name__ == "__main__":
    main()
