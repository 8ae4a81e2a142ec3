"""XTTS's fine-tuning step, by Coqui's own GPTTrainer.

As there, each batch makes its mels and codes, and nothing is recomputed. The optimizer is fused.
"""

import tempfile
from collections import defaultdict
from pathlib import Path

import torch
from TTS.tts.layers.xtts.trainer.gpt_trainer import GPTTrainer

from bench.common.shapes import HOP, Shape
from bench.peers.base import Batch, Losses, Peer, micro_batches
from bench.xtts.random_folder import write_companions
from bench.xtts.recipe import recipe

LETTERS = 17, 43  # the ids of a to z in the made-up vocabulary


class XttsPeer(Peer):
    warms_up_in_full = True

    def __init__(self, layers: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            write_companions(Path(folder))
            self.model = GPTTrainer(recipe(Path(folder), layers))
        self.model.eval().xtts.gpt.train()
        self.optimizer = self.model.get_optimizer()
        for group in self.optimizer.param_groups:
            group["fused"] = True

    def compile(self) -> None:
        for block in self.model.xtts.gpt.gpt.h:  # which share their code, so it is compiled once
            block.compile()
        self.model.xtts.gpt.conditioning_encoder.compile()

    def batch(self, shape: Shape) -> Batch:
        samples = shape.frames * HOP - 1
        return {
            "padded_text": torch.randint(*LETTERS, (shape.clips, shape.symbols)),
            "text_lengths": torch.full((shape.clips,), shape.symbols),
            "wav": 0.1 * torch.randn(shape.clips, 1, samples),
            "wav_lengths": torch.full((shape.clips,), samples),
            "conditioning": 0.1
            * torch.randn(shape.clips, 1, 1, self.model.args.max_conditioning_length),
            "cond_idxs": torch.tensor([[0, samples // 8]] * shape.clips),
        }

    def step(self, batch: Batch) -> Losses:
        batches = [part for _, part in micro_batches(batch, self.model.config.batch_size)]
        sums: Losses = defaultdict(float)
        self.optimizer.zero_grad()
        for part in batches:
            made = self.model.format_batch_on_device(part | {"cond_lens": None})
            with self.precision():
                _, losses = self.model.train_step(made, None)
            (losses["loss"] / len(batches)).backward()
            for name, loss in losses.items():
                sums[name] += loss.item() / len(batches)
        self.optimizer.step()
        return sums


def make(shape: Shape) -> Peer:
    return XttsPeer(shape.layers)
