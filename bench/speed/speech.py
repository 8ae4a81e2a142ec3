"""Measures `speak` and Piper's runtime on one ONNX voice. Loading counts on neither side."""

import shlex
import sys
import wave
from functools import cache
from pathlib import Path

from bench.common.process import BenchmarkError, run
from bench.common.speech import text_with
from bench.common.voicefit import records_in
from bench.speed.config import Config
from bench.speed.measurement import Measurement
from bench.speed.rows import Row

MIN_TIMINGS = 3  # since each is short
REPEATS = 4
LENGTH_TOLERANCE = 0.01  # Piper brings its own version of eSpeak NG


@cache
def voice_path() -> str:
    """Fetched by another process, since this one's memory would count in its children's peaks."""
    return run([sys.executable, "-m", "bench.common.speech"]).output.strip()


def sound_of(config: Config, row: Row, side: str) -> Path:
    folder = config.folder / row.name
    folder.mkdir(exist_ok=True)
    return folder / f"{side}.wav"


def seconds_in(path: Path) -> float:
    with wave.open(str(path)) as sound:
        return float(sound.getnframes() / sound.getframerate())


def measure_speech(config: Config, row: Row) -> Measurement:
    """One process speaks the text once, and another repeats it. Their difference is timed."""
    text = text_with(row.work.shape.clips)
    flags = ["--variation", "0", "--force", "--out", str(sound_of(config, row, "voicefit"))]
    flags += ["--device", config.device, "--threads", str(config.threads)]
    flags += ["--memory", f"{row.budget_mib}M", "--no-spill"]
    commands = [
        [str(config.voicefit), "speak", voice_path(), " ".join([text] * times), *flags]
        for times in (1 + REPEATS, 1)
    ]
    rounds = range(max(config.steps, MIN_TIMINGS))
    results = [run(command, quiet=True) for _ in rounds for command in commands]
    longer, shorter = (min(result.seconds for result in results[at::2]) for at in (0, 1))
    if longer <= shorter:
        raise BenchmarkError("The machine is too busy to tell speaking from loading.")
    peak_bytes = max(result.peak_bytes for result in results)
    return Measurement((longer - shorter) / REPEATS, peak_bytes, shlex.join(commands[0]))


def measure_piper_speech(config: Config, row: Row) -> Measurement:
    """Follows `measure_speech`, whose sound must be as long as Piper's."""
    out = sound_of(config, row, "piper")
    command = [sys.executable, "-m", "bench.peers.speech", voice_path()]
    command += [text_with(row.work.shape.clips), str(out), f"--threads={config.threads}"]
    command += [f"--steps={max(config.steps, MIN_TIMINGS)}"]
    result = run(command, quiet=True)
    ours, theirs = seconds_in(sound_of(config, row, "voicefit")), seconds_in(out)
    if abs(ours / theirs - 1) > LENGTH_TOLERANCE:
        raise BenchmarkError(f"voicefit made {ours:.2f} s of speech, but Piper {theirs:.2f} s.")
    seconds = min(record["seconds"] for record in records_in(result.output))
    return Measurement(seconds, result.peak_bytes, shlex.join(command))
