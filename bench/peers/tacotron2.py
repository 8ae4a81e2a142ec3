"""Tacotron 2's step, on torchaudio's port of NVIDIA's model."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torchaudio.models import Tacotron2

from bench.common.shapes import BANDS, Shape
from bench.peers.base import Batch, OneLossPeer, Peer

SYMBOLS = 148
CUMULATIVE_WEIGHTS = 6  # among the arguments of the decoder's step


def decode_on_copies(decode: Callable[..., object], *arguments: Tensor) -> object:
    """The step adds to one of them in place, and a checkpoint needs them as they were."""
    return decode(*(t.clone() if i == CUMULATIVE_WEIGHTS else t for i, t in enumerate(arguments)))


class Tacotron(OneLossPeer):
    def __init__(self) -> None:
        self.model = Tacotron2()
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=1e-3, weight_decay=1e-6)

    def save_memory(self) -> None:
        """Each frame is computed again. Dividing the batch would change batch norm's statistics."""
        decoder = self.model.decoder
        decoder.decode = partial(checkpoint, decode_on_copies, decoder.decode, use_reentrant=False)

    def compile(self) -> None:
        """One frame, since the whole loop would be unrolled."""
        self.model.decoder.decode = torch.compile(self.model.decoder.decode)
        self.model.postnet.compile()

    def batch(self, shape: Shape) -> Batch:
        stops = torch.zeros(shape.clips, shape.frames)
        stops[:, -1] = 1
        return {
            "text_padded": torch.randint(SYMBOLS, (shape.clips, shape.symbols)),
            "input_lengths": torch.full((shape.clips,), shape.symbols),
            "mel_padded": torch.randn(shape.clips, BANDS, shape.frames),
            "gate_padded": stops,
            "output_lengths": torch.full((shape.clips,), shape.frames),
        }

    def losses(self, micro_batch: Batch) -> dict[str, Tensor]:
        target = micro_batch["mel_padded"]
        mel, refined, gate, _ = self.model(
            micro_batch["text_padded"],
            micro_batch["input_lengths"],
            target,
            micro_batch["output_lengths"],
        )
        # torchaudio's own masking is in place, which autograd refuses.
        frame_numbers = torch.arange(target.shape[-1], device=target.device)
        padding = frame_numbers >= micro_batch["output_lengths"][:, None]
        mel, refined = (frames.masked_fill(padding[:, None], 0) for frames in (mel, refined))
        gate = gate.masked_fill(padding, 1e3)
        loss = functional.mse_loss(mel, target) + functional.mse_loss(refined, target)
        return {
            "total": loss
            + functional.binary_cross_entropy_with_logits(gate, micro_batch["gate_padded"])
        }

    def clip_gradients(self) -> None:
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)


def make(_: Shape) -> Peer:
    return Tacotron()
