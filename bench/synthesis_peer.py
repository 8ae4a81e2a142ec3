"""HiFi-GAN V1's generator on a mel, with its weight norms folded as the original folds them."""

import torch
from hifigan_peer import make_generator
from peer_base import Batch, Losses, Peer
from rows import BANDS, HOP, Shape
from torch.nn.utils import parametrize

CAREFUL_FRAMES = 256
CONTEXT_FRAMES = 13  # how far the generator hears to each side


class Synthesis(Peer):
    frames_at_once: int | None = None

    def __init__(self) -> None:
        self.model = make_generator().eval()
        for layer in list(self.model.modules()):
            if parametrize.is_parametrized(layer):
                parametrize.remove_parametrizations(layer, "weight")

    def save_memory(self) -> None:
        self.frames_at_once = CAREFUL_FRAMES

    def batch(self, shape: Shape) -> Batch:
        return {"mel": torch.randn(shape.clips, BANDS, shape.frames)}

    def step(self, batch: Batch) -> Losses:
        mel, pieces = batch["mel"], []
        size = self.frames_at_once or mel.shape[-1]
        with torch.no_grad():
            for first in range(0, mel.shape[-1], size):
                before = min(first, CONTEXT_FRAMES)
                audio = self.model(mel[..., first - before : first + size + CONTEXT_FRAMES])
                pieces.append(audio[..., before * HOP : (before + size) * HOP])
        self.samples = (32768 * torch.cat(pieces, -1)).to(torch.int16)
        return {}


def make(_: Shape) -> Peer:
    return Synthesis()
