"""HiFi-GAN V1's generator on a mel, with its weight norms folded as the original folds them."""

import torch
from torch.nn.utils import parametrize

from bench.common.shapes import BANDS, HOP, Shape
from bench.peers.base import Batch, Losses, Peer
from bench.peers.hifigan import make_generator

CHUNK_FRAMES = 256
CONTEXT_FRAMES = 13  # the generator's receptive field on each side


class Synthesis(Peer):
    chunk_frames: int | None = None

    def __init__(self) -> None:
        self.model = make_generator().eval()
        for layer in list(self.model.modules()):
            if parametrize.is_parametrized(layer):
                parametrize.remove_parametrizations(layer, "weight")

    def save_memory(self) -> None:
        self.chunk_frames = CHUNK_FRAMES

    def batch(self, shape: Shape) -> Batch:
        return {"mel": torch.randn(shape.clips, BANDS, shape.frames)}

    def step(self, batch: Batch) -> Losses:
        mel, pieces = batch["mel"], []
        size = self.chunk_frames or mel.shape[-1]
        with torch.no_grad():
            for first in range(0, mel.shape[-1], size):
                before = min(first, CONTEXT_FRAMES)
                audio = self.model(mel[..., first - before : first + size + CONTEXT_FRAMES])
                pieces.append(audio[..., before * HOP : (before + size) * HOP])
        self.samples = (32768 * torch.cat(pieces, -1)).to(torch.int16)
        return {}


def make(_: Shape) -> Peer:
    return Synthesis()
