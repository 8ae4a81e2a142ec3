"""Lets Coqui read clips without FFmpeg's libraries, which `torchaudio.load` needs."""

import soundfile
import torch
import torchaudio
from torch import Tensor


def read_clip(path: str) -> tuple[Tensor, int]:
    samples, rate = soundfile.read(path, dtype="float32")
    return torch.from_numpy(samples)[None], rate


def read_without_ffmpeg() -> None:
    torchaudio.load = read_clip
