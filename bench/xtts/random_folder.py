"""Writes a folder like the published XTTS v2, with random weights, by Coqui's own code."""

import argparse
import json
import shutil
import string
from pathlib import Path

import torch
from torch import nn
from TTS.tts.configs.xtts_config import XttsArgs, XttsConfig
from TTS.tts.layers.xtts.tokenizer import VoiceBpeTokenizer
from TTS.tts.models.xtts import Xtts, _legacy_safe_globals

from bench.common.shapes import BANDS
from bench.peers.dvae import make_dvae

TOKENS, START_TOKEN, CODES, PREFIX_ROWS = 6681, 261, 1024, 32


def write_vocabulary(path: Path) -> None:
    """Of the published size. With no merges, each character is a token."""
    special = ["[STOP]", "[UNK]", "[SPACE]", "[en]", "[es]", "[de]"]
    tokens = [*special, *"!'(),-./:;?", *string.ascii_lowercase]
    tokens += [f"unused{number}" for number in range(len(tokens), TOKENS)]
    tokens[START_TOKEN] = "[START]"
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = [
        {"id": tokens.index(token), "content": token, "special": True, **flags}
        for token in [*special, "[START]"]
    ]
    vocab = {token: number for number, token in enumerate(tokens)}
    model = {"type": "BPE", "unk_token": "[UNK]", "vocab": vocab, "merges": []}
    whole = {"added_tokens": added, "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    path.write_text(json.dumps(whole))


def sizes(layers: int, width: int) -> dict[str, object]:
    """The published `model_args`, where they are not Coqui's defaults."""
    return {
        "gpt_layers": layers,
        "gpt_n_model_channels": width,
        "gpt_n_heads": max(width // 64, 2),
        "decoder_input_dim": width,
        "gpt_num_audio_tokens": CODES + 2,
        "gpt_start_audio_token": CODES,
        "gpt_stop_audio_token": CODES + 1,
        "gpt_use_perceiver_resampler": True,
    }


def unsettle(model: nn.Module) -> None:
    """A tensor that starts as zeros or ones would hide a reader that passed it over."""
    for tensor in model.state_dict().values():
        if tensor.is_floating_point() and tensor.numel() > 1 and tensor.min() == tensor.max():
            tensor += 0.02 * torch.randn_like(tensor)


def random_dvae() -> nn.Module:
    dvae = make_dvae(CODES)
    # Or else the encoder's small outputs would all be nearest to the shortest column.
    dvae.codebook.embed *= 0.02
    return dvae


def write_companions(folder: Path, vocabulary: Path | None = None) -> None:
    torch.manual_seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    if vocabulary:
        shutil.copy(vocabulary, folder / "vocab.json")
    else:
        write_vocabulary(folder / "vocab.json")
    torch.save(-4 - 4 * torch.rand(BANDS), folder / "mel_stats.pth")
    torch.save(random_dvae().state_dict(), folder / "dvae.pth")


def write_folder(folder: Path, layers: int, width: int, vocabulary: Path | None = None) -> None:
    write_companions(folder, vocabulary)
    config = XttsConfig(
        model_args=XttsArgs(**sizes(layers, width)),
        temperature=0.75,
        repetition_penalty=5.0,
        gpt_cond_len=30,
        max_ref_len=30,
    )
    model = Xtts(config)
    model.tokenizer = VoiceBpeTokenizer(str(folder / "vocab.json"))
    model.init_models()
    unsettle(model)
    model.mel_stats = torch.load(folder / "mel_stats.pth")
    speaker = {
        "gpt_cond_latent": torch.randn(1, PREFIX_ROWS, width),
        "speaker_embedding": nn.functional.normalize(torch.randn(1, 512, 1)),
    }
    config.save_json(str(folder / "config.json"))
    with _legacy_safe_globals():  # names the config's classes as the published file does
        torch.save({"config": config, "model": model.state_dict()}, folder / "model.pth")
    torch.save({"Some One": speaker}, folder / "speakers_xtts.pth")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.xtts.random_folder", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--layers", type=int, default=30)
    parser.add_argument("--width", type=int, default=1024)
    parser.add_argument("--vocabulary", type=Path, help="a vocab.json (default: one of letters)")
    parser.add_argument("--companions-only", action="store_true", help="leave the model out")
    options = parser.parse_args()
    if options.companions_only:
        write_companions(options.folder, options.vocabulary)
    else:
        write_folder(options.folder, options.layers, options.width, options.vocabulary)


if __name__ == "__main__":
    main()
