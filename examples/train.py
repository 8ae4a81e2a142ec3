"""Trains a small Glow-TTS in 256 MiB, and has it say a sentence.

    python3 train.py LJSpeech-1.1 run 2000 hello.wav

Ctrl-C saves the run and stops, and the same command goes on with it.
"""

import sys

import voicefit

if len(sys.argv) != 5:
    raise SystemExit("Usage: train.py DATA RUN STEPS OUT.wav")
data, run, steps, out = sys.argv[1:]
try:
    voicefit.train("glowtts", data, out=run, config="tiny", steps=int(steps), memory="256M")
    voicefit.speak(run, "Hello, world.", out=out, memory="256M")
except voicefit.Error as error:
    raise SystemExit(error) from None
