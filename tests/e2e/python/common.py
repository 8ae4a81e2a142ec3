"""Small clips and a small voice, in a scratch folder that becomes the working one."""

import array
import atexit
import functools
import math
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import wave
from pathlib import Path

import voicefit

RATE = 22050
NARROW_VITS = {
    "config": "tiny",
    "batch_size": 2,
    "threads": 1,
    "validation": "none",
    "language": "en",
    "set": {
        "hidden_channels": 8,
        "inter_channels": 6,
        "upsample_initial_channel": 16,
        "segment_size": 1024,
    },
}
SHORT_CLONING = {
    "threads": 1,
    "batch_size": 2,
    "steps": 2,
    "allow": "little-speech",
    "set": "adaptation.distillation_steps=4",
}


def flags(keywords):
    words = []
    for name, value in keywords.items():
        values = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else [value]
        words += [f"--{name.replace('_', '-')}={each}" for each in values]
    return words


def write_clip(path, seed, seconds=1.8):
    """A vowel with a gliding pitch."""
    samples, phase = array.array("h"), 0
    for i in range(int(seconds * RATE)):
        t = i / RATE
        phase += 2 * math.pi * (140 + 7 * seed + 30 * math.sin(3 * t + seed)) / RATE
        tone = math.sin(phase) + math.sin(2 * phase) / 2 + math.sin(3 * phase) / 3
        samples.append(int(6000 * tone * (0.6 + 0.4 * math.sin(9 * t + seed))))
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(samples.tobytes())


def read_wav(path):
    with wave.open(str(path)) as file:
        return array.array("h", file.readframes(file.getnframes()))


@functools.lru_cache(maxsize=None)
def enter_scratch():
    """Leaves clips in d/, a list of them in list.txt, a run in base/ and its export, base.onnx."""
    folder = Path(tempfile.mkdtemp(prefix="voicefit-test-é-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.chdir(folder)
    os.environ.update(HF_HOME=str(folder / "home"), VOICEFIT_DEVICE="cpu")
    Path("d").mkdir()
    for i in range(4):
        write_clip(f"d/{i}.wav", i)
    Path("list.txt").write_text("".join(f"d/{i}.wav|It was the end of a day.\n" for i in range(4)))
    voicefit.train("vits", "list.txt", out="base", steps=1, quiet=True, **NARROW_VITS)
    voicefit.export("base", out="base.onnx", quiet=True)


def python(program, **options):
    """Runs a program in a new interpreter, which has imported voicefit."""
    words = [sys.executable, "-c", "import voicefit\n" + textwrap.dedent(program)]
    return subprocess.run(words, capture_output=True, text=True, timeout=600, **options)


def status_bytes(name):
    text = Path("/proc/self/status").read_text()
    return 1024 * int(text.partition(f"{name}:")[2].split()[0])
