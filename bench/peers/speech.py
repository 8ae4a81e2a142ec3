# mypy: disable-error-code="import-not-found"
"""Times Piper's runtime from a text to a WAV file, without noise, and prints a JSON line each time.

The voice is loaded, and has spoken the text once, before any timing.
"""

import argparse
import json
import time
import wave
from pathlib import Path

import onnxruntime
from piper import PiperConfig, PiperVoice, SynthesisConfig


def load(path: str, threads: int) -> PiperVoice:
    """`PiperVoice.load` has no say in the number of threads."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return PiperVoice(
        session=onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]),
        config=PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_bytes())),
    )


def speak(voice: PiperVoice, text: str, out: str) -> float:
    began = time.perf_counter()
    with wave.open(out, "wb") as sound:
        voice.synthesize_wav(text, sound, SynthesisConfig(noise_scale=0, noise_w_scale=0))
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peers.speech", description=__doc__)
    for name in ("voice", "text", "out"):
        parser.add_argument(name)
    for flag in ("--threads", "--steps"):
        parser.add_argument(flag, type=int, required=True)
    options = parser.parse_args()
    voice = load(options.voice, options.threads)
    speak(voice, options.text, options.out)
    for _ in range(options.steps):
        seconds = speak(voice, options.text, options.out)
        print(json.dumps({"seconds": seconds, "onnxruntime": onnxruntime.__version__}), flush=True)


if __name__ == "__main__":
    main()
