"""Copies what the library gives a callback, which lasts only until that returns."""

from __future__ import annotations

import ctypes
import json
import os
from collections.abc import Callable
from typing import Any

from ._library import EVENTS, library
from ._results import Clip, Device, Progress, Spelling


def decode(text: bytes) -> str:
    return text.decode(errors="backslashreplace")


def read_progress(pointer: Any, columns: int) -> Progress:
    p = pointer.contents
    line = ctypes.create_string_buffer(256)
    library().voicefit_progress_line(pointer, columns, line, len(line))
    losses = {decode(loss.name): loss.value for loss in p.losses[: p.loss_count]}
    metrics = json.loads(decode(p.json)) if p.json else None
    figures = (p.done, p.total, p.seconds_left, p.held, p.budget)
    return Progress(EVENTS[p.event], *figures, losses, metrics, decode(line.value))


def _json(pointer: Any) -> Any:
    return json.loads(pointer.contents.json.decode(errors="surrogateescape"))


def _clip(pointer: Any) -> Clip:
    c = pointer.contents
    return Clip(os.fsdecode(c.path), decode(c.speaker), decode(c.text), c.start, c.seconds)


def _spelling(pointer: Any) -> Spelling:
    s = pointer.contents
    return Spelling(decode(s.text), s.ids[: s.id_count])


def _device(pointer: Any) -> Device:
    d = pointer.contents
    checks = {decode(c.name): c.fault and decode(c.fault) for c in d.checks[: d.check_count]}
    names = (decode(d.id), decode(d.name), decode(d.software))
    return Device(*names, d.memory, d.free if d.free >= 0 else None, d.is_gpu, d.is_default, checks)


def _profile(timings: Any, count: int) -> list[str]:
    return [
        f"{decode(t.name)}: {t.calls} calls, {t.seconds:.3f} s, "
        f"{t.flops / max(t.seconds, 1e-9) / 1e9:.1f} GFLOP/s"
        for t in timings[:count]
    ]


READERS: dict[str, Callable[..., Any]] = {
    "message": decode,
    "report": _json,
    "stream": ctypes.string_at,
    "clip": _clip,
    "audit": _json,
    "text": _spelling,
    "device": _device,
    "profile": _profile,
    "audio": lambda samples, count: bytearray((ctypes.c_float * count).from_address(samples)),
}
