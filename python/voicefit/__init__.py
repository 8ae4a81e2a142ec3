"""Voicefit trains text-to-speech voices in the memory you have.

    voicefit.clone("recording.wav", out="my-voice", memory="2G")
    voice = voicefit.Voice("my-voice")
    audio = voice.speak("Good morning.")  # float32, at voice.sample_rate

Each command of the program is a function, and each flag a keyword: `--batch-size 8` is
`batch_size=8`. Other threads run meanwhile. Ctrl-C stops a call, after saving a run.
"""

from ._api import (
    Voice,
    check,
    clone,
    devices,
    export,
    mels,
    plan,
    prepare,
    replay,
    speak,
    text,
    train,
    vocode,
)
from ._errors import BadInput, BadType, DoesNotFit, Error
from ._results import Audio, Clip, Device, Progress, Spelling
from ._table import VERSION

__version__ = VERSION

__all__ = [
    "Audio",
    "BadInput",
    "BadType",
    "Clip",
    "Device",
    "DoesNotFit",
    "Error",
    "Progress",
    "Spelling",
    "Voice",
    "check",
    "clone",
    "devices",
    "export",
    "mels",
    "plan",
    "prepare",
    "replay",
    "speak",
    "text",
    "train",
    "vocode",
]

# So that tracebacks and help show the names that users write.
for _class in Error, BadInput, BadType, DoesNotFit, Voice:
    _class.__module__ = __name__
