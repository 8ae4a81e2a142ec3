"""What the PyTorch peers have in common: a step on a batch, whole or a few clips at a time."""

from abc import ABC, abstractmethod
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from bench.common.shapes import Shape

Batch = dict[str, Tensor]
Losses = dict[str, float]


def micro_batches(batch: Batch, micro_batch_size: int | None) -> list[tuple[float, Batch]]:
    """Each with its share of the loss, which is exact when the clips are of one length."""
    clips = len(next(iter(batch.values())))
    size = micro_batch_size or clips
    return [
        (min(size, clips - at) / clips, {name: t[at : at + size] for name, t in batch.items()})
        for at in range(0, clips, size)
    ]


class Peer(ABC):
    """Does the original's work, until it is told to save memory."""

    model: nn.Module
    low_memory_micro_batch: int | None = None
    micro_batch_size: int | None = None
    is_bf16 = False
    warms_up_in_full = False

    def save_memory(self) -> None:
        self.micro_batch_size = self.low_memory_micro_batch

    def compile(self) -> None:
        """Gives torch.compile the model, or the parts that it can trace in reasonable time."""
        self.model.compile()

    def precision(self) -> Any:  # noqa: ANN401
        device = next(self.model.parameters()).device.type
        return torch.autocast(device, torch.bfloat16, enabled=self.is_bf16)

    @abstractmethod
    def batch(self, shape: Shape) -> Batch:
        """Of random numbers, as the original's loader would hand it over."""

    @abstractmethod
    def step(self, batch: Batch) -> Losses: ...


class OneLossPeer(Peer):
    optimizer: torch.optim.Optimizer

    @abstractmethod
    def losses(self, micro_batch: Batch) -> dict[str, Tensor]:
        """The one named "total" is minimised."""

    @abstractmethod
    def clip_gradients(self) -> None: ...

    def step(self, batch: Batch) -> Losses:
        sums: Losses = defaultdict(float)
        self.optimizer.zero_grad()
        for share, micro_batch in micro_batches(batch, self.micro_batch_size):
            with self.precision():
                losses = self.losses(micro_batch)
            (share * losses["total"]).backward()
            for name, loss in losses.items():
                sums[name] += share * loss.item()
        self.clip_gradients()
        self.optimizer.step()
        return sums
