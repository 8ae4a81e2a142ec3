"""Trains a small Glow-TTS in 256 MiB through ctypes, and has it say a sentence.

    python3 train.py LJSpeech-1.1 run 2000 hello.wav

Ctrl-C saves the run and stops the training.
"""

import ctypes
import json
import os
import signal
import sys
import threading
from ctypes import CFUNCTYPE, c_bool, c_char_p, c_double, c_int, c_int64, c_void_p

STEP = 0  # of voicefit_event


class Progress(ctypes.Structure):
    """voicefit_progress. A later library may add fields after these."""

    _fields_ = (
        ("event", c_int),
        ("done", c_int64),
        ("total", c_int64),
        ("seconds_left", c_double),
        ("resident", c_int64),
        ("held", c_int64),
        ("budget", c_int64),
        ("losses", c_void_p),
        ("loss_count", c_int),
        ("json", c_char_p),
    )


library = ctypes.CDLL("libvoicefit.so.1")
library.voicefit_job_new.restype = c_void_p
library.voicefit_job_error.restype = c_char_p
stopping = threading.Event()


def run(job: c_void_p, function: str, *texts: str) -> None:
    """Calls a function that takes the job and some texts, and returns a status."""
    if library[f"voicefit_{function}"](job, *map(os.fsencode, texts)) != 0:
        raise SystemExit(os.fsdecode(library.voicefit_job_error(job)))


def print_step(_context: None, address: int) -> bool:
    progress = Progress.from_address(address)
    if progress.event == STEP:
        print(f"step {progress.done}: {json.loads(progress.json)['losses']}")
    return not stopping.is_set()


def main(data: str, folder: str, steps: str, out: str) -> None:
    # An exception cannot pass through the library, so Ctrl-C must not raise one.
    signal.signal(signal.SIGINT, lambda *_: stopping.set())
    # This must live for as long as the job may call it.
    on_progress = CFUNCTYPE(c_bool, c_void_p, c_void_p)(print_step)
    job = c_void_p(library.voicefit_job_new())
    try:
        library.voicefit_job_on_progress(job, on_progress, None)
        for option, value in {"memory": "256M", "config": "tiny", "steps": steps}.items():
            run(job, "job_set", option, value)
        run(job, "train", "glowtts", data, folder)
        if not stopping.is_set():
            run(job, "speak", folder, "Hello, world.", out)
    finally:
        library.voicefit_job_free(job)


if __name__ == "__main__":
    if len(sys.argv) != 5:
        raise SystemExit("Usage: train.py DATA RUN STEPS OUT.wav")
    main(*sys.argv[1:])
