"""How often `voicefit prepare` cuts joined prompts at the right word.

A cut is right if it lies between two prompts' sounds and between their words. One that lies inside
a prompt, in both sound and words, may be right, but nothing says so. Any other is wrong.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from measuring import run
from prompts import Placed, join, prompts_of

LANGUAGES = ["en", "es", "fr", "it", "ru"]
MAX_SECONDS = 10
LONGEST_PROMPT_SECONDS = 6
# A prompt's file has a little silence of its own at each end.
EDGE_SECONDS = 0.15


def verdict(places: list[Placed], end: float, start: float, word: int) -> str:
    """Of a cut that ends a piece at `end`, and starts the next at `start` with this word."""
    place = next(p for p in places if word < p.end_word)
    if word == place.first_word:
        before = places[max(0, places.index(place) - 1)]
        is_at_join = end < place.start + EDGE_SECONDS and start > before.end - EDGE_SECONDS
        return "right" if is_at_join else "wrong"
    return "inside" if place.start < end and start < place.end else "wrong"


def judge(places: list[Placed], data: Path, out: Path) -> Counter[str]:
    texts = [row.partition("|")[2] for row in (out / "metadata.csv").read_text().splitlines()]
    rows = [row.split("\t") for row in (out / "sources.tsv").read_text().splitlines()]
    doubts = (out / "doubts.tsv").read_text() if (out / "doubts.tsv").exists() else ""
    if " ".join(texts).split() != (data / "talk.txt").read_text().split():
        raise SystemExit("words were lost")
    if any(float(end) - float(start) > MAX_SECONDS for _, _, start, end in rows):
        raise SystemExit("a piece is too long")
    tally: Counter[str] = Counter()
    word = 0
    for text, row, following in zip(texts, rows, rows[1:], strict=False):
        word = min(word + len(text.split()), places[-1].end_word - 1)
        kind = verdict(places, float(row[3]), float(following[2]), word)
        tally[kind] += 1
        tally["doubted"] += following[0] in doubts
        tally["caught"] += following[0] in doubts and kind == "wrong"
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit", help="the program")
    options = parser.parse_args()
    print(f"\nTen recordings of 2 minutes each, cut to {MAX_SECONDS} s")
    print("language  gap   cuts   right  inside  wrong  doubted  wrong and doubted")
    for language in LANGUAGES:
        prompts = [p for p in prompts_of(language) if p.seconds <= LONGEST_PROMPT_SECONDS]
        for gap in (0.3, 0.0):
            tally: Counter[str] = Counter()
            for seed in range(10):
                with tempfile.TemporaryDirectory() as folder:
                    data, out = Path(folder, "data"), Path(folder, "out")
                    places = join(prompts, data, 120, gap, seed)
                    flags = [
                        f"--language={language}",
                        f"--max-seconds={MAX_SECONDS}",
                        "--allow=misfits",
                    ]
                    run([options.voicefit, "prepare", str(data), f"--out={out}", *flags], True)
                    tally += judge(places, data, out)
            cuts = tally["right"] + tally["inside"] + tally["wrong"]
            counts = (
                f"{tally['inside']:8}{tally['wrong']:7}{tally['doubted']:9}{tally['caught']:19}"
            )
            print(f"{language:8}{gap:5}{cuts:7}{tally['right'] / cuts:8.1%}{counts}", flush=True)


if __name__ == "__main__":
    main()
