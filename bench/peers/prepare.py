"""What `voicefit prepare` does to short clips, with librosa and soundfile on a pool of processes.

Prints the seconds that the clips took, without Python's start and librosa's first call.
"""

import argparse
import multiprocessing
import time
from pathlib import Path

import librosa
import numpy as np
import soundfile

RATE = 22050


def convert(job: tuple[Path, Path]) -> tuple[float, float]:
    source, target = job
    samples, _ = librosa.load(source, sr=RATE, mono=True)
    samples, (first, end) = librosa.effects.trim(samples, top_db=40)
    soundfile.write(target, np.clip(samples, -1, 1), RATE, subtype="PCM_16")
    return first / RATE, end / RATE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="metadata.csv, with each file's name, and wavs/")
    parser.add_argument("out", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    options = parser.parse_args()
    (options.out / "wavs").mkdir(parents=True)
    rows = [line.split("|") for line in (options.data / "metadata.csv").read_text().splitlines()]
    sources = [options.data / "wavs" / name for name, _ in rows]
    jobs = [(source, options.out / "wavs" / f"{source.stem}.wav") for source in sources]
    convert(jobs[0])  # loads and compiles what the workers then inherit

    began = time.perf_counter()
    with multiprocessing.get_context("fork").Pool(options.threads) as pool:
        spans = pool.map(convert, jobs, chunksize=16)
    texts = (f"{source.stem}|{text}\n" for source, (_, text) in zip(sources, rows, strict=True))
    places = (f"{s.stem}\t{s}\t{a}\t{b}\n" for s, (a, b) in zip(sources, spans, strict=True))
    (options.out / "metadata.csv").write_text("".join(texts))
    (options.out / "sources.tsv").write_text("".join(places))
    print(time.perf_counter() - began)


if __name__ == "__main__":
    main()
