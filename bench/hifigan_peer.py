"""HiFi-GAN V1 training steps in PyTorch, in the original trainer's order.

The networks are Coqui's where that is installed, and otherwise those of hifigan_networks.py.
Prints a JSON line for each step. The batch is made beforehand, so loading costs the peer nothing.
"""

import argparse
import json
import math
import time
from collections.abc import Callable

import hifigan_networks
import torch
from torch import Tensor, nn

RATE, FFT_SIZE, HOP, BANDS, SEGMENT = 22050, 1024, 256, 80, 8192


def networks() -> tuple[nn.Module, nn.Module]:
    try:
        from TTS.vocoder.models.hifigan_discriminator import HifiganDiscriminator
        from TTS.vocoder.models.hifigan_generator import HifiganGenerator
    except ImportError:
        return hifigan_networks.Generator(), hifigan_networks.Discriminators()
    shape = ("1", [[1, 3, 5]] * 3, [3, 7, 11], [16, 16, 4, 4], 512, [8, 8, 2, 2])
    return HifiganGenerator(BANDS, 1, *shape), HifiganDiscriminator()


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


def update(optimizer: torch.optim.Optimizer, loss: Tensor) -> float:
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    optimizer.step()
    return float(loss.detach())  # which also waits for a GPU


class Trainer:
    def __init__(self, clips: int) -> None:
        self.generator, self.judges = networks()
        self.generator_optimizer, self.judge_optimizer = (
            torch.optim.AdamW(network.parameters(), 2e-4, betas=(0.8, 0.99))
            for network in (self.generator, self.judges)
        )
        self.loss_mel = log_mel(RATE / 2)
        self.audio = 0.1 * torch.randn(clips, 1, SEGMENT)
        self.mel, self.target = log_mel(8000)(self.audio), self.loss_mel(self.audio)

    def step(self) -> dict[str, float]:
        fake = self.generator(self.mel)
        real_scores, _ = self.judges(self.audio)
        fake_scores, _ = self.judges(fake.detach())
        errors = [(1 - s).square() for s in real_scores] + [s.square() for s in fake_scores]
        disc_total = update(self.judge_optimizer, total(errors))

        _, real_features = self.judges(self.audio)
        fake_scores, fake_features = self.judges(fake)
        gaps = [
            (a - b).abs()
            for reals, fakes in zip(real_features, fake_features, strict=True)
            for a, b in zip(reals, fakes, strict=True)
        ]
        loss = total([(1 - s).square() for s in fake_scores]) + 2 * total(gaps)
        loss = loss + 45 * (self.target - self.loss_mel(fake)).abs().mean()
        return {"disc_total": disc_total, "gen_total": update(self.generator_optimizer, loss)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--threads", "--steps", "--batch-size"):
        parser.add_argument(flag, type=int, required=True)
    parser.add_argument("--gpu", action="store_true")
    options = parser.parse_args()
    if options.gpu:
        torch.set_default_device("cuda")
        torch.backends.cudnn.benchmark = True  # as the original sets it
        torch.backends.cudnn.allow_tf32 = False  # float32 against float32
    torch.set_num_threads(options.threads)
    torch.manual_seed(1234)
    trainer = Trainer(options.batch_size)
    for step in range(1, options.steps + 1):
        began = time.perf_counter()
        losses = trainer.step()
        line = {"step": step, "seconds": time.perf_counter() - began, "losses": losses}
        if options.gpu:
            line["device_bytes"] = torch.cuda.max_memory_reserved()
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
