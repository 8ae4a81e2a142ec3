"""How often `voicefit prepare` cuts joined prompts at the right word.

A cut is right if it lies between two prompts' sounds and between their words. One that lies inside
a prompt, in both sound and words, may be right, but nothing says so. Any other is wrong.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from bench.common.process import run
from bench.common.prompts import Span, join, prompts_of

LANGUAGES = ["en", "es", "fr", "it", "ru"]
MAX_SECONDS = 10
MAX_PROMPT_SECONDS = 6
# A prompt's file has a little silence of its own at each end.
EDGE_SECONDS = 0.15


def classify_cut(places: list[Span], end: float, start: float, word: int) -> str:
    """Of a cut that ends a piece at `end`, and starts the next at `start` with this word."""
    place = next(p for p in places if word < p.end_word)
    if word == place.first_word:
        before = places[max(0, places.index(place) - 1)]
        is_at_join = end < place.start + EDGE_SECONDS and start > before.end - EDGE_SECONDS
        return "right" if is_at_join else "wrong"
    return "inside" if place.start < end and start < place.end else "wrong"


def score_cuts(places: list[Span], data: Path, out: Path) -> Counter[str]:
    texts = [row.partition("|")[2] for row in (out / "metadata.csv").read_text().splitlines()]
    rows = [row.split("\t") for row in (out / "sources.tsv").read_text().splitlines()]
    doubts = (out / "doubts.tsv").read_text() if (out / "doubts.tsv").exists() else ""
    if " ".join(texts).split() != (data / "talk.txt").read_text().split():
        raise SystemExit("words were lost")
    if any(float(end) - float(start) > MAX_SECONDS for _, _, start, end in rows):
        raise SystemExit("a piece is too long")
    counts: Counter[str] = Counter()
    word = 0
    for text, row, following in zip(texts, rows, rows[1:], strict=False):
        word = min(word + len(text.split()), places[-1].end_word - 1)
        kind = classify_cut(places, float(row[3]), float(following[2]), word)
        counts[kind] += 1
        counts["doubted"] += following[0] in doubts
        counts["caught"] += following[0] in doubts and kind == "wrong"
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit", help="the program")
    options = parser.parse_args()
    print(f"\nTen recordings of 2 minutes each, cut to {MAX_SECONDS} s")
    print("language  gap   cuts   right  inside  wrong  doubted  wrong and doubted")
    for language in LANGUAGES:
        prompts = [p for p in prompts_of(language) if p.seconds <= MAX_PROMPT_SECONDS]
        for gap in (0.3, 0.0):
            counts: Counter[str] = Counter()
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
                    counts += score_cuts(places, data, out)
            cuts = counts["right"] + counts["inside"] + counts["wrong"]
            cells = (
                f"{counts['inside']:8}{counts['wrong']:7}{counts['doubted']:9}{counts['caught']:19}"
            )
            print(f"{language:8}{gap:5}{cuts:7}{counts['right'] / cuts:8.1%}{cells}", flush=True)


if __name__ == "__main__":
    main()
