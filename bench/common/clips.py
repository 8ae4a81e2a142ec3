"""Made-up recordings of a speaker."""

from pathlib import Path

import numpy as np
import soundfile

CLIP_RATE, CLIP_SECONDS = 22050, (3.1, 2.2)


def write_clips(folder: Path) -> list[str]:
    """Gliding harmonics, in a little noise."""
    folder.mkdir(exist_ok=True)
    noise = np.random.default_rng(0)
    for number, seconds in enumerate(CLIP_SECONDS):
        t = np.arange(int(seconds * CLIP_RATE)) / CLIP_RATE
        phase = 2 * np.pi * (110 + 60 * number) * t + 40 * np.sin(3 * t)
        sound = sum(0.2 / k * np.sin(k * phase) for k in range(1, 20)) * np.sin(5 * t) ** 2
        soundfile.write(folder / f"{number}.wav", sound + noise.normal(0, 0.01, len(t)), CLIP_RATE)
    return sorted(map(str, folder.iterdir()))
