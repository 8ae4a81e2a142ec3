"""Compares `voicefit text xtts` with Coqui's cleaners and tokenizer, in each language.

With `--reading original`, the words and the ids of each sentence must be the original's. The usual
reading may differ only where voicefit has said that the original misreads or loses something. A
sentence on which the original raises an exception must still be read, and does not count.
"""

import argparse
import json
import logging
import random
import subprocess
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from TTS.tts.layers.xtts.tokenizer import VoiceBpeTokenizer, multilingual_cleaners

from bench.common.process import BenchmarkError
from bench.common.voicefit import set_flags
from bench.xtts.sentences import LANGUAGES, numbers, sentences

NUMBERS_IN_A_TEXT = 2000
SMALL_MODEL = ["--config", "tiny"]


@dataclass(frozen=True)
class Reading:
    words: str
    ids: list[int]
    has_warning: bool


@dataclass(frozen=True)
class Voicefit:
    program: Path
    vocabulary: Path

    def read(self, text: str, language: str, reading: str) -> Reading:
        flags = ["--language", language, "--reading", reading, *SMALL_MODEL]
        flags += set_flags(f"tokenizer={self.vocabulary}")
        command = [str(self.program), "text", "xtts", *flags, "--", text]
        result = subprocess.run(command, capture_output=True, encoding="utf-8")
        if result.returncode != 0:
            raise BenchmarkError(f"{text!r} ({language}): {result.stderr}")
        words, ids = result.stdout.removesuffix("\n").split("\n")
        has_warning = "is wrong here" in result.stderr or "leaving out" in result.stderr
        return Reading(words, [int(word) for word in ids.split()], has_warning)


def cleaned(text: str, language: str) -> str | None:
    """None where the original fails."""
    try:
        return str(multilingual_cleaners(text, language))
    except (ArithmeticError, LookupError, NotImplementedError, ValueError):
        return None


def train_vocabulary(path: Path, seed: int) -> Path:
    """Like the published one, it lacks rare characters and lists some of its merges twice."""
    texts = [
        cleaned(text, language) or ""
        for language in LANGUAGES
        for text in islice(sentences(language, seed), 100)
    ]
    tags = [f"[{language}]" for language in LANGUAGES]
    special = ["[STOP]", "[UNK]", "[SPACE]", "[START]", *tags[:-2]]
    tokenizer = Tokenizer(models.BPE(unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.BpeTrainer(
        vocab_size=2000, special_tokens=special, limit_alphabet=220, show_progress=False
    )
    tokenizer.train_from_iterator([text.lower() for text in texts], trainer)
    tokenizer.add_special_tokens(tags[-2:])
    file = json.loads(tokenizer.to_str())
    file["model"]["merges"] += random.Random(seed).sample(file["model"]["merges"], 300)
    path.write_text(json.dumps(file))
    return path


def compare_sentences(voicefit: Voicefit, language: str, count: int, seed: int) -> Counter[str]:
    original = VoiceBpeTokenizer(voicefit.vocabulary)
    has_tag = original.tokenizer.token_to_id(f"[{language}]") is not None
    tally: Counter[str] = Counter()
    for text in sentences(language, seed):
        words = cleaned(text, language)
        ours = voicefit.read(text, language, "original")
        if words is None:
            tally["original fails"] += 1
            continue
        ids = original.encode(text, language)
        agrees = (ours.words, ours.ids) == (words, ids)
        if agrees and ours.has_warning:
            tally["warned of"] += 1
        elif agrees and has_tag:
            ours = voicefit.read(text, language, "compatible")
            agrees = (ours.words, ours.ids) == (words, ids)
        if not agrees:
            print(f"{text!r}\n  Coqui:    {words} {ids}\n  voicefit: {ours.words} {ours.ids}")
        tally["agree" if agrees else "differ"] += 1
        if tally["agree"] + tally["differ"] == count:
            return tally
    raise BenchmarkError(f"The catalogues have under {count} sentences in {language}.")


def compare_numbers(voicefit: Voicefit, language: str, up_to: int, seed: int) -> Counter[str]:
    tally: Counter[str] = Counter()
    for kind in numbers(language, seed, up_to):
        known = [(text, words) for text in kind if (words := cleaned(text, language)) is not None]
        tally["original fails"] += len(kind) - len(known)
        for first in range(0, len(known), NUMBERS_IN_A_TEXT):
            some = known[first : first + NUMBERS_IN_A_TEXT]
            ours = voicefit.read(" ; ".join(text for text, _ in some), language, "original")
            for (text, words), read in zip(some, ours.words.split(";"), strict=True):
                tally["agree" if read.strip() == words else "differ"] += 1
                if read.strip() != words:
                    print(f"{text!r}\n  Coqui:    {words}\n  voicefit: {read.strip()}")
    return tally


def report(title: str, tally: Counter[str]) -> int:
    figures = ", ".join(f"{name} {count}" for name, count in sorted(tally.items()) if count)
    print(f"{title}: {figures}", flush=True)
    return tally["differ"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--vocabulary", type=Path, help="a vocab.json; otherwise one is trained")
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES, default=list(LANGUAGES))
    parser.add_argument("--sentences", type=int, default=200)
    parser.add_argument("--numbers", type=int, default=20000, help="all up to this; 0 for none")
    parser.add_argument("--seed", type=int, default=1)
    a = parser.parse_args()
    logging.disable(logging.WARNING)  # of texts over the limit of characters
    a.folder.mkdir(parents=True, exist_ok=True)
    vocabulary = a.vocabulary or train_vocabulary(a.folder / "vocab.json", a.seed + 1)
    voicefit, differences = Voicefit(a.voicefit, vocabulary), 0
    for language in a.languages:
        tally = compare_sentences(voicefit, language, a.sentences, a.seed)
        differences += report(f"{language} sentences", tally)
        if a.numbers:
            tally = compare_numbers(voicefit, language, a.numbers, a.seed)
            differences += report(f"{language} numbers", tally)
    if differences:
        raise BenchmarkError(f"{differences} texts were read otherwise than by the original.")


if __name__ == "__main__":
    main()
