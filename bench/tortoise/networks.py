"""Tortoise's networks at their published sizes, and their files with random weights.

usage: python -m bench.tortoise.networks FOLDER
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from TTS.tts.layers.tortoise.autoregressive import UnifiedVoice
from TTS.tts.layers.tortoise.clvp import CLVP
from TTS.tts.layers.tortoise.diffusion_decoder import DiffusionTts
from TTS.tts.layers.tortoise.random_latent_generator import RandomLatentConverter
from TTS.tts.layers.tortoise.tokenizer import DEFAULT_VOCAB_FILE
from TTS.tts.layers.tortoise.vocoder import UnivNetGenerator

GPT, RANKER, DIFFUSION, VOCODER = (
    "autoregressive.pth",
    "clvp2.pth",
    "diffusion_decoder.pth",
    "vocoder.pth",
)
MAKERS: dict[str, Callable[[], torch.nn.Module]] = {
    GPT: lambda: UnifiedVoice(
        layers=30,
        model_dim=1024,
        heads=16,
        max_text_tokens=402,
        max_mel_tokens=604,
        max_conditioning_inputs=2,
        number_text_tokens=255,
        checkpointing=False,
    ),
    RANKER: lambda: CLVP(
        dim_text=768,
        dim_speech=768,
        dim_latent=768,
        num_text_tokens=256,
        text_enc_depth=20,
        text_heads=12,
        speech_enc_depth=20,
        speech_heads=12,
        use_xformers=True,
    ),
    DIFFUSION: lambda: DiffusionTts(
        model_channels=1024,
        num_layers=10,
        in_latent_channels=1024,
        num_heads=16,
        layer_drop=0,
        unconditioned_percentage=0,
    ),
    VOCODER: UnivNetGenerator,
    "rlg_auto.pth": lambda: RandomLatentConverter(1024),
    "rlg_diffuser.pth": lambda: RandomLatentConverter(2048),
}


def randomise(network: torch.nn.Module) -> None:
    """A layer that starts at zero would hide its branch, and a norm at 1 a misplaced tensor."""
    for tensor in network.parameters():
        if tensor.min() == tensor.max():
            fan_in = tensor[0].numel() if tensor.dim() > 1 else 100
            tensor.data.add_(torch.randn_like(tensor), alpha=0.5 * fan_in**-0.5)


def write(folder: Path) -> None:
    """Leaves alone the files that are there."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed, (name, make) in enumerate(MAKERS.items()):
        if (folder / name).exists():
            continue
        torch.manual_seed(seed)
        network = make()
        randomise(network)
        weights = network.state_dict()
        torch.save({"model_g": weights} if name == VOCODER else weights, folder / "partial")
        (folder / "partial").rename(folder / name)
    if not (folder / "tokenizer.json").exists():
        shutil.copy(DEFAULT_VOCAB_FILE, folder / "tokenizer.json")
    if not (folder / "mel_norms.pth").exists():
        torch.save(torch.linspace(-4, -9, 80), folder / "mel_norms.pth")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
