# mypy: disable-error-code="import-not-found"
"""Piper's own training step and optimizers, at its defaults, which are `medium`.

Its wheel has neither its compiled alignment search nor that search's source. Coqui's build of the
same Cython routine, which both took from Glow-TTS, stands in.
"""

import importlib
import sys
from typing import Any

import torch
from piper.train.vits.dataset import Batch as PiperBatch
from piper.train.vits.lightning import VitsModel
from piper.train.vits.mel_processing import spectrogram_torch
from torch import Tensor

from bench.common.shapes import HOP, RATE, Shape
from bench.peers.base import Batch, Losses, Peer

SEARCH = "piper.train.vits.monotonic_align.monotonic_align.core"
FFT_SIZE = 1024


class Standalone(VitsModel):
    """Supplies what the step asks of Lightning's trainer."""

    def __init__(self) -> None:
        super().__init__(mos_metric=None)
        self.both_optimizers, _ = self.configure_optimizers()
        self.losses: Losses = {}

    def optimizers(self) -> Any:  # noqa: ANN401
        return self.both_optimizers

    def manual_backward(self, loss: Tensor) -> None:
        loss.backward()

    def log(self, name: str, value: Tensor, **_: object) -> None:
        self.losses[name] = value.item()

    def log_dict(self, values: dict[str, Tensor], **_: object) -> None:
        for name, value in values.items():
            self.log(name, value)


class Vits(Peer):
    warms_up_in_full = True

    def __init__(self) -> None:
        sys.modules[SEARCH] = importlib.import_module("monotonic_alignment_search.core")
        self.model = Standalone()

    def compile(self) -> None:
        self.model.model_g.compile()
        self.model.model_d.compile()

    def batch(self, shape: Shape) -> Batch:
        audio = 2 * torch.rand(shape.clips, shape.frames * HOP) - 1
        spectrograms = spectrogram_torch(audio, FFT_SIZE, RATE, HOP, FFT_SIZE)
        return {
            "phoneme_ids": torch.randint(
                self.model.hparams.num_symbols, (shape.clips, shape.symbols)
            ),
            "phoneme_lengths": torch.full((shape.clips,), shape.symbols),
            "spectrograms": spectrograms.contiguous(),
            "spectrogram_lengths": torch.full((shape.clips,), shape.frames),
            "audios": audio.unsqueeze(1),
            "audio_lengths": torch.full((shape.clips,), shape.frames * HOP),
        }

    def step(self, batch: Batch) -> Losses:
        with self.precision():  # as Lightning's bf16-mixed does
            self.model.training_step(PiperBatch(**batch), 0)
        return dict(self.model.losses)


def make(_: Shape) -> Peer:
    return Vits()
