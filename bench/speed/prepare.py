"""Times `voicefit prepare` beside librosa with soundfile, on the same clips and cores.

Each dataset is an hour of speech in clips of 2 to 10 s. The two run in turn, and each is given its
best of three.
"""

import argparse
import itertools
import os
import shutil
import sys
import tempfile
from pathlib import Path

import librosa
import numpy as np
import soundfile

from bench.common.process import processor, run

# A name, an ending, a rate and channels: as in LJ Speech, LibriTTS, VCTK and home recordings.
FORMS = [
    ("WAV 22.05 kHz", "wav", 22050, 1),
    ("WAV 24 kHz", "wav", 24000, 1),
    ("WAV 48 kHz", "wav", 48000, 1),
    ("WAV 44.1 kHz stereo", "wav", 44100, 2),
    ("FLAC 48 kHz", "flac", 48000, 1),
]
SILENCE_SECONDS = 0.3


def write_dataset(speech: Path, folder: Path, ending: str, rate: int, channels: int) -> None:
    prompts = [p for p in sorted(speech.glob("*.wav")) if 2 <= soundfile.info(p).duration <= 10]
    noise = np.random.default_rng(0)
    (folder / "wavs").mkdir(parents=True)
    rows, seconds = [], 0.0
    for number, prompt in enumerate(itertools.cycle(prompts)):
        samples = np.pad(librosa.load(prompt, sr=rate)[0], int(SILENCE_SECONDS * rate))
        room = noise.normal(0, 3e-4, (len(samples), channels))
        soundfile.write(folder / "wavs" / f"{number}.{ending}", 0.8 * samples[:, None] + room, rate)
        rows.append(f"{number}.{ending}|{'word ' * int(3 * len(samples) / rate)}end.\n")
        seconds += len(samples) / rate
        if seconds >= 3600:
            break
    (folder / "metadata.csv").write_text("".join(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit", help="the program")
    parser.add_argument("speech", type=Path, help="a folder of WAV files")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    threads = f"--threads={options.threads}"
    peer_command = [sys.executable, "-m", "bench.peers.prepare"]

    print(f"\nprepare, an hour of clips to 22,050 Hz, {options.threads} threads, {processor()}")
    print(f"{'seconds':20}{'voicefit':>10}{'librosa':>10}{'ratio':>7}{'once warm':>11}{'ratio':>7}")
    for name, ending, rate, channels in FORMS:
        with tempfile.TemporaryDirectory(dir=Path(options.voicefit).parent) as folder:
            data, out = Path(folder, "data"), Path(folder, "out")
            write_dataset(options.speech, data, ending, rate, channels)
            ours = whole = warm = float("inf")
            for _ in range(3):
                os.sync()
                peer = run([*peer_command, str(data), str(out), threads])
                whole, warm = min(whole, peer.seconds), min(warm, float(peer.output))
                shutil.rmtree(out)
                os.sync()
                command = [options.voicefit, "prepare", str(data), "--out", str(out), threads]
                ours = min(ours, run(command, quiet=True).seconds)
                shutil.rmtree(out)
        figures = f"{ours:10.2f}{whole:10.2f}{whole / ours:7.1f}{warm:11.2f}{warm / ours:7.1f}"
        print(f"{name:20}{figures}", flush=True)


if __name__ == "__main__":
    main()
