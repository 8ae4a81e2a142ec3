"""Asterisk's telephone prompts: as a list, or joined into long recordings whose truth is known."""

import gzip
import itertools
import random
import re
import wave
from dataclasses import dataclass
from pathlib import Path

RATE = 8000


@dataclass(frozen=True)
class Prompt:
    path: Path
    words: list[str]
    seconds: float

    @property
    def text(self) -> str:
        return " ".join(self.words)


@dataclass(frozen=True)
class Span:
    start: float
    end: float
    first_word: int
    end_word: int


def prompts_of(language: str) -> list[Prompt]:
    """Those that are speech: a text in brackets describes a tone."""
    folder = Path("/usr/share/asterisk/sounds", language)
    texts = Path(f"/usr/share/doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz")
    prompts = []
    for line in gzip.decompress(texts.read_bytes()).decode(errors="replace").splitlines():
        name, _, text = line.partition(":")
        path = folder / f"{name}.wav"
        words = [word for word in text.split() if re.search(r"\w", word)]
        if words and not re.search(r"[\[(<]", text) and path.exists():
            with wave.open(str(path)) as sound:
                prompts.append(Prompt(path, words, sound.getnframes() / RATE))
    return prompts


def write_list(prompts: list[Prompt], path: Path) -> str:
    path.write_text("".join(f"{prompt.path}|{prompt.text}\n" for prompt in prompts))
    return str(path)


def join(
    prompts: list[Prompt], folder: Path, seconds: float, gap_seconds: float, seed: int
) -> list[Span]:
    """Writes talk.wav and talk.txt, with the prompts in a random order."""
    folder.mkdir()
    words: list[str] = []
    places = []
    with wave.open(str(folder / "talk.wav"), "wb") as joined:
        joined.setparams((1, 2, RATE, 0, "NONE", ""))
        for prompt in itertools.cycle(random.Random(seed).sample(prompts, len(prompts))):
            start, first = joined.getnframes() / RATE, len(words)
            if start >= seconds:
                break
            with wave.open(str(prompt.path)) as sound:
                joined.writeframes(sound.readframes(sound.getnframes()))
            joined.writeframes(bytes(2 * int(gap_seconds * RATE)))
            words += prompt.words
            places.append(Span(start, start + prompt.seconds, first, len(words)))
    (folder / "talk.txt").write_text(" ".join(words))
    return places
