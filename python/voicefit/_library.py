"""voicefit.h, as ctypes sees it. A structure is declared up to the last field that is read."""

from __future__ import annotations

import ctypes
import functools
import sys
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_void_p,
    py_object,
)
from pathlib import Path
from typing import Any

NATIVE = Path(__file__).absolute().parent / "native"

EVENTS = (
    "step",
    "validation",
    "validating",
    "piece",
    "clip",
    "transcript",
    "sentence",
    "download",
    "warm_start",
    "candidate",
    "ranking",
    "diffusion",
    "code",
)


def _structure(name: str, /, **fields: Any) -> Any:
    return type(name, (Structure,), {"_fields_": list(fields.items())})


_Progress = _structure(
    "voicefit_progress",
    event=c_int,
    done=c_int64,
    total=c_int64,
    seconds_left=c_double,
    resident=c_int64,
    held=c_int64,
    budget=c_int64,
    losses=POINTER(_structure("voicefit_loss", name=c_char_p, value=c_double)),
    loss_count=c_int,
    json=c_char_p,
)
_Report = _structure("voicefit_report", json=c_char_p)
_Clip = _structure(
    "voicefit_clip",
    path=c_char_p,
    speaker=c_char_p,
    text=c_char_p,
    start=c_double,
    seconds=c_double,
)
_Audit = _structure(
    "voicefit_audit",
    layout=c_char_p,
    clips=c_int,
    speakers=c_int,
    skipped=c_int,
    seconds=c_double,
    text=c_char_p,
    json=c_char_p,
)
_Spelling = _structure("voicefit_spelling", text=c_char_p, ids=POINTER(c_int), id_count=c_int)
_Device = _structure(
    "voicefit_device",
    id=c_char_p,
    name=c_char_p,
    software=c_char_p,
    memory=c_int64,
    free=c_int64,
    is_gpu=c_bool,
    is_default=c_bool,
    checks=POINTER(_structure("voicefit_trial", name=c_char_p, fault=c_char_p)),
    check_count=c_int,
)
_Timing = _structure(
    "voicefit_timing",
    name=c_char_p,
    calls=c_int64,
    seconds=c_double,
    flops=c_double,
    bytes=c_double,
)

# A callback's context is a Python object.
CALLBACKS = {
    "message": CFUNCTYPE(None, py_object, c_char_p),
    "progress": CFUNCTYPE(c_bool, py_object, POINTER(_Progress)),
    "report": CFUNCTYPE(None, py_object, POINTER(_Report)),
    "stream": CFUNCTYPE(c_bool, py_object, c_void_p, c_int64),
    "clip": CFUNCTYPE(None, py_object, POINTER(_Clip)),
    "audit": CFUNCTYPE(None, py_object, POINTER(_Audit)),
    "text": CFUNCTYPE(None, py_object, POINTER(_Spelling)),
    "device": CFUNCTYPE(None, py_object, POINTER(_Device)),
    "profile": CFUNCTYPE(None, py_object, POINTER(_Timing), c_int),
}
AUDIO_CALLBACK = CFUNCTYPE(c_bool, py_object, c_void_p, c_int64)

_HANDLE, _TEXT = c_void_p, c_char_p

# The result, and then the arguments.
_FUNCTIONS: dict[str, list[Any]] = {
    "job_new": [_HANDLE],
    "job_free": [None, _HANDLE],
    "job_set": [c_int, _HANDLE, _TEXT, _TEXT],
    "job_error": [_TEXT, _HANDLE],
    **{f"job_on_{kind}": [None, _HANDLE, form, py_object] for kind, form in CALLBACKS.items()},
    "progress_line": [None, POINTER(_Progress), c_int, _TEXT, c_int],
    "clone": [c_int, _HANDLE, _TEXT, _TEXT],
    "check": [c_int, _HANDLE, _TEXT],
    "prepare": [c_int, _HANDLE, _TEXT, _TEXT],
    "plan": [c_int, _HANDLE, _TEXT, _TEXT],
    "train": [c_int, _HANDLE, _TEXT, _TEXT, _TEXT],
    "speak": [c_int, _HANDLE, _TEXT, _TEXT, _TEXT],
    "text": [c_int, _HANDLE, _TEXT, _TEXT],
    "vocode": [c_int, _HANDLE, _TEXT, _TEXT, _TEXT],
    "mels": [c_int, _HANDLE, _TEXT, _TEXT, _TEXT],
    "export": [c_int, _HANDLE, _TEXT, _TEXT],
    "replay": [c_int, _HANDLE, _TEXT, _TEXT, _TEXT],
    "devices": [c_int, _HANDLE, c_bool],
    "voice_open": [c_int, _HANDLE, _TEXT, POINTER(_HANDLE)],
    "voice_close": [None, _HANDLE],
    "voice_rate": [c_int, _HANDLE],
    "voice_stream": [c_int, _HANDLE, _HANDLE, _TEXT, AUDIO_CALLBACK, py_object],
    "voice_continue": [c_int, _HANDLE, _HANDLE, _HANDLE, AUDIO_CALLBACK, py_object],
    "utterance_new": [_HANDLE, _TEXT],
    "utterance_free": [None, _HANDLE],
    "utterance_is_over": [c_bool, _HANDLE],
}


@functools.lru_cache(maxsize=None)
def library() -> ctypes.CDLL:
    """Loads it on first use. Its calls release the interpreter's lock."""
    name = "libvoicefit.dll" if sys.platform == "win32" else "libvoicefit.so"
    loaded = ctypes.CDLL(str(NATIVE / name))
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = getattr(loaded, f"voicefit_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded
