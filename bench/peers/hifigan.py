"""HiFi-GAN V1's step, in the original trainer's order.

The networks are Coqui's where that is installed, and otherwise those of hifigan_networks.py.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from bench.common.shapes import BANDS, HOP, RATE, Shape
from bench.peers import hifigan_networks
from bench.peers.base import Batch, Losses, Peer, micro_batches

FFT_SIZE = 1024


def make_generator() -> nn.Module:
    try:
        from TTS.vocoder.models.hifigan_generator import HifiganGenerator
    except ImportError:
        return hifigan_networks.Generator()
    shape = ("1", [[1, 3, 5]] * 3, [3, 7, 11], [16, 16, 4, 4], 512, [8, 8, 2, 2])
    return HifiganGenerator(BANDS, 1, *shape)


def make_discriminators() -> nn.Module:
    try:
        from TTS.vocoder.models.hifigan_discriminator import HifiganDiscriminator
    except ImportError:
        return hifigan_networks.Discriminators()
    return HifiganDiscriminator()


def mel_filters(top_hz: float) -> Tensor:
    """Triangles of unit area on Slaney's scale, for a top above 1 kHz."""
    mels = torch.linspace(0, 15 + 27 * math.log(top_hz / 1000, 6.4), BANDS + 2)[:, None]
    edges = torch.where(mels < 15, 200 * mels / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    left, centre, right = edges[:-2], edges[1:-1], edges[2:]
    hz = torch.linspace(0, RATE / 2, FFT_SIZE // 2 + 1)
    heights = torch.minimum((hz - left) / (centre - left), (right - hz) / (right - centre))
    return heights.clamp(min=0) * 2 / (right - left)


def log_mel(top_hz: float) -> Callable[[Tensor], Tensor]:
    window = torch.hann_window(FFT_SIZE)
    filters = mel_filters(top_hz)
    mirrored = (FFT_SIZE - HOP) // 2

    def analyse(audio: Tensor) -> Tensor:
        padded = torch.nn.functional.pad(audio, (mirrored, mirrored), mode="reflect").squeeze(1)
        bins = torch.stft(padded, FFT_SIZE, HOP, window=window, center=False, return_complex=True)
        magnitudes = (bins.real.square() + bins.imag.square() + 1e-9).sqrt()
        return (filters @ magnitudes).clamp(min=1e-5).log()

    return analyse


def total(terms: list[Tensor]) -> Tensor:
    return torch.stack([term.mean() for term in terms]).sum()


class Hifigan(Peer):
    low_memory_micro_batch = 2

    def __init__(self, generator: nn.Module, discriminators: nn.Module) -> None:
        self.generator, self.discriminators = generator, discriminators
        self.model = nn.ModuleDict({"generator": generator, "discriminators": discriminators})
        self.generator_optimizer, self.discriminator_optimizer = (
            torch.optim.AdamW(network.parameters(), 2e-4, betas=(0.8, 0.99))
            for network in (generator, discriminators)
        )
        self.loss_mel = log_mel(RATE / 2)

    def compile(self) -> None:
        self.generator.compile()
        self.discriminators.compile()

    def batch(self, shape: Shape) -> Batch:
        audio = 0.1 * torch.randn(shape.clips, 1, shape.frames * HOP)
        return {"audio": audio, "mel": log_mel(8000)(audio), "mel_loss": self.loss_mel(audio)}

    def discriminator_loss(self, audio: Tensor, fake: Tensor) -> Tensor:
        real_scores, _ = self.discriminators(audio)
        fake_scores, _ = self.discriminators(fake.detach())
        return total([(1 - s).square() for s in real_scores] + [s.square() for s in fake_scores])

    def generator_loss(self, micro_batch: Batch, fake: Tensor) -> Tensor:
        _, real_features = self.discriminators(micro_batch["audio"])
        fake_scores, fake_features = self.discriminators(fake)
        gaps = [
            (a - b).abs()
            for reals, fakes in zip(real_features, fake_features, strict=True)
            for a, b in zip(reals, fakes, strict=True)
        ]
        loss = total([(1 - s).square() for s in fake_scores]) + 2 * total(gaps)
        with torch.autocast(fake.device.type, enabled=False):  # the DFT takes no bf16
            return loss + 45 * (micro_batch["mel_loss"] - self.loss_mel(fake.float())).abs().mean()

    def step(self, batch: Batch) -> Losses:
        parts = micro_batches(batch, self.micro_batch_size)
        # The original keeps the generator's activations through the discriminators' update. With
        # micro-batches that would keep them all, so the generator runs twice instead.
        is_whole = len(parts) == 1
        disc_total = gen_total = 0.0

        self.discriminator_optimizer.zero_grad()
        for share, micro_batch in parts:
            with self.precision():
                with torch.set_grad_enabled(is_whole):
                    fake = self.generator(micro_batch["mel"])
                loss = share * self.discriminator_loss(micro_batch["audio"], fake)
            loss.backward()
            disc_total += loss.item()
        self.discriminator_optimizer.step()

        self.generator_optimizer.zero_grad()
        for share, micro_batch in parts:
            with self.precision():
                fake = fake if is_whole else self.generator(micro_batch["mel"])
                loss = share * self.generator_loss(micro_batch, fake)
            loss.backward()
            gen_total += loss.item()
        self.generator_optimizer.step()
        return {"disc_total": disc_total, "gen_total": gen_total}


def make(_: Shape) -> Peer:
    return Hifigan(make_generator(), make_discriminators())
