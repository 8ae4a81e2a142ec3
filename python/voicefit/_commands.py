"""The bodies of the functions whose signatures are in _api.py."""

from __future__ import annotations

import os
import struct
from pathlib import Path
from typing import Any

from ._arguments import as_path, as_switch, as_text
from ._job import Job
from ._results import Audio, Device, Json, Progress, Spelling


def _write(job: Job, function: str, *operands: bytes, out: object) -> Path:
    path = as_path("out", out)
    job.run(function, *operands, path)
    return Path(os.fsdecode(path))


def _gather(job: Job, kind: str, function: str, *operands: object) -> list[Any]:
    job.results[kind] = []
    job.run(function, *operands)
    return job.results[kind]


def _make_audio(job: Job, function: str, *operands: bytes, out: object) -> Audio | None:
    if out is not None and as_path("out", out) != b"-":
        _write(job, function, *operands, out=out)
        return None
    import numpy as np

    header, *blocks = _gather(job, "stream", function, *operands, b"-")
    samples = np.frombuffer(b"".join(blocks), "<i2").astype(np.float32)
    samples /= 32768
    return Audio(samples, *struct.unpack_from("<I", header, 24))


def clone(recordings: object, out: object, **keywords: Any) -> Path:
    job = Job(**keywords)
    return _write(job, "clone", job.arguments.data("recordings", recordings), out=out)


def check(data: object, json: bool, list: bool, **keywords: Any) -> Any:
    job = Job(**keywords)
    path = job.arguments.data("data", data)
    if as_switch("list", list):
        return _gather(job, "clip", "check", path)
    return _gather(job, "audit", "check", path)[-1]


def prepare(data: object, out: object, **keywords: Any) -> Path:
    job = Job(**keywords)
    return _write(job, "prepare", job.arguments.data("data", data), out=out)


def plan(model: object, data: object, json: bool, **keywords: Any) -> Json:
    job = Job(**keywords)
    operands = (as_path("model", model), job.arguments.data("data", data))
    reports: list[Json] = _gather(job, "report", "plan", *operands)
    return reports[-1] if reports else {}  # only the first of several ranks has one


def train(model: object, data: object, out: object, **keywords: Any) -> Path:
    job = Job(**keywords)
    return _write(job, "train", as_path("model", model), job.arguments.data("data", data), out=out)


def speak(voice: object, text: object, out: object, **keywords: Any) -> Audio | None:
    if isinstance(text, str):
        keywords["encoding"] = None  # which is for bytes
    job = Job(**keywords)
    return _make_audio(job, "speak", as_path("voice", voice), as_text("text", text), out=out)


def text(model: object, text: object, **keywords: Any) -> Spelling:
    operands = (as_path("model", model), as_text("text", text))
    spelling: Spelling = _gather(Job(**keywords), "text", "text", *operands)[-1]
    return spelling


def vocode(voice: object, input: object, out: object, **keywords: Any) -> Audio | None:
    job = Job(**keywords)
    operands = (as_path("voice", voice), job.arguments.mel_or_data("input", input))
    return _make_audio(job, "vocode", *operands, out=out)


def mels(voice: object, data: object, out: object, **keywords: Any) -> Path:
    job = Job(**keywords)
    return _write(job, "mels", as_path("voice", voice), job.arguments.data("data", data), out=out)


def export(voice: object, out: object, **keywords: Any) -> Path:
    return _write(Job(**keywords), "export", as_path("voice", voice), out=out)


def replay(model: object, batch: object, out: object, **keywords: Any) -> list[Json]:
    job = Job(**keywords)
    steps: list[Json] = []
    shown = job.handlers.get("progress")

    def on_progress(progress: Progress) -> object:
        if progress.metrics:
            steps.append(progress.metrics)
        return shown(progress) if shown else True

    job.handlers["progress"] = on_progress
    path = None if out is None else as_path("out", out)
    job.run("replay", as_path("model", model), as_path("batch", batch), path)
    return steps


def devices(test: bool, **keywords: Any) -> list[Device]:
    return _gather(Job(**keywords), "device", "devices", as_switch("test", test))
