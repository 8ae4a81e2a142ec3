"""What must pass a user's type checker. `make lint` has mypy read it, and nothing runs it."""

from pathlib import Path

import voicefit

run: Path = voicefit.train("vits", "clips", out="run", memory="2G", steps=200, on_progress=print)
audio: voicefit.Audio = voicefit.speak(run, "Good morning.")
rate: int = voicefit.vocode("vocoder", audio).sample_rate
voicefit.speak(run, "Good morning.", "morning.wav", speaker=audio)
voicefit.speak(run, "Good morning.", speed="fast")  # type: ignore[call-overload]
