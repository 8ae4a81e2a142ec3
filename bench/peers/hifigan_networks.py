"""HiFi-GAN V1's networks in plain PyTorch, for machines where Coqui's cannot be installed."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import spectral_norm
from torch.nn.utils.parametrizations import weight_norm


def leaky(x: Tensor) -> Tensor:
    return functional.leaky_relu(x, 0.1)


def conv(ins: int, outs: int, kernel_size: int, dilation: int = 1) -> nn.Module:
    return weight_norm(nn.Conv1d(ins, outs, kernel_size, dilation=dilation, padding="same"))


class ResBlock(nn.Module):
    def __init__(self, channels: int, kernel_size: int) -> None:
        super().__init__()
        self.convs1 = nn.ModuleList(conv(channels, channels, kernel_size, d) for d in (1, 3, 5))
        self.convs2 = nn.ModuleList(conv(channels, channels, kernel_size) for _ in range(3))

    def forward(self, x: Tensor) -> Tensor:
        for dilated, plain in zip(self.convs1, self.convs2, strict=True):
            x = x + plain(leaky(dilated(leaky(x))))
        return x


class Generator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv_pre = conv(80, 512, 7)
        self.ups = nn.ModuleList(
            weight_norm(nn.ConvTranspose1d(512 >> i, 256 >> i, 2 * rate, rate, rate // 2))
            for i, rate in enumerate((8, 8, 2, 2))
        )
        self.resblocks = nn.ModuleList(ResBlock(256 >> i, k) for i in range(4) for k in (3, 7, 11))
        self.conv_post = conv(32, 1, 7)

    def forward(self, mel: Tensor) -> Tensor:
        x = self.conv_pre(mel)
        for i, up in enumerate(self.ups):
            x = up(leaky(x))
            a, b, c = (block(x) for block in self.resblocks[3 * i : 3 * i + 3])
            x = (a + b + c) / 3
        return torch.tanh(self.conv_post(functional.leaky_relu(x)))


class Discriminator(nn.Module):
    """Gives every layer's output; the last is the score."""

    def __init__(self, layers: list[nn.Module]) -> None:
        super().__init__()
        self.convs, self.conv_post = nn.ModuleList(layers[:-1]), layers[-1]

    def forward(self, x: Tensor) -> list[Tensor]:
        features = []
        for layer in self.convs:
            x = leaky(layer(x))
            features.append(x)
        return [*features, self.conv_post(x)]


def period_discriminator() -> Discriminator:
    channels = pairwise((1, 32, 128, 512, 1024, 1024, 1))
    shapes = zip(channels, (5, 5, 5, 5, 5, 3), (3, 3, 3, 3, 1, 1), strict=True)
    return Discriminator(
        [weight_norm(nn.Conv2d(*c, (k, 1), (s, 1), (k // 2, 0))) for c, k, s in shapes]
    )


def scale_discriminator(spectral: bool) -> Discriminator:
    channels = pairwise((1, 128, 128, 256, 512, 1024, 1024, 1024, 1))
    kernel_sizes, strides = (15, 41, 41, 41, 41, 41, 5, 3), (1, 2, 2, 4, 4, 1, 1, 1)
    shapes = zip(channels, kernel_sizes, strides, (1, 4, 16, 16, 16, 16, 1, 1), strict=True)
    norm = spectral_norm if spectral else weight_norm
    return Discriminator([norm(nn.Conv1d(*c, k, s, k // 2, groups=g)) for c, k, s, g in shapes])


class Discriminators(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mpd = nn.ModuleList(period_discriminator() for _ in range(5))
        self.msd = nn.ModuleList(scale_discriminator(spectral=i == 0) for i in range(3))

    def forward(self, audio: Tensor) -> tuple[list[Tensor], list[list[Tensor]]]:
        features = []
        for period, discriminator in zip((2, 3, 5, 7, 11), self.mpd, strict=True):
            whole = functional.pad(audio, (0, -audio.shape[-1] % period), mode="reflect")
            features.append(discriminator(whole.unflatten(-1, (-1, period))))
        for i, discriminator in enumerate(self.msd):
            audio = functional.avg_pool1d(audio, 4, 2, 2) if i else audio
            features.append(discriminator(audio))
        return [layers[-1] for layers in features], features
