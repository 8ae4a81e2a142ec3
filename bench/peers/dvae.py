"""Coqui's port of the DVAE, at the sizes that Tortoise and XTTS give it."""

from torch import nn
from TTS.tts.layers.xtts.dvae import DiscreteVAE

from bench.common.shapes import BANDS


def make_dvae(codes: int) -> nn.Module:
    dvae: nn.Module = DiscreteVAE(
        positional_dims=1,
        num_tokens=codes,
        codebook_dim=512,
        num_layers=2,
        num_resnet_blocks=3,
        hidden_dim=512,
        channels=BANDS,
        kernel_size=3,
        use_transposed_convs=False,
        normalization=None,
    )
    return dvae
