"""Stand-ins for the files that a user of Tortoise supplies."""

import json
import string
import struct
import sys
from pathlib import Path

from bench.common.process import run
from bench.common.shapes import BANDS
from bench.common.voicefit import set_flags


def write_tokenizer(path: Path) -> None:
    """With no merges, each character is a token. The last two are for XTTS."""
    tokens = ["[STOP]", "[UNK]", "[SPACE]", *"!'(),-./:;?", *string.ascii_lowercase]
    vocab = {token: number for number, token in enumerate([*tokens, "[en]", "[START]"])}
    added = [{"id": number, "content": token} for token, number in vocab.items() if "[" in token]
    model = {"vocab": vocab, "merges": []}
    whole = {"added_tokens": added, "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    path.write_text(json.dumps(whole))


def write_mel_norms(path: Path) -> None:
    values = struct.pack(f"<{BANDS}f", *[-5] * BANDS)
    entry = {"dtype": "F32", "shape": [BANDS], "data_offsets": [0, len(values)]}
    header = json.dumps({"norms": entry}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + values)


def tortoise_files(folder: Path, has_dvae: bool = True) -> list[str]:
    """Writes a tokenizer, mel norms and a DVAE, and returns the flags that name them.

    A plan can do without the DVAE.
    """
    tokenizer, norms = folder / "tokenizer.json", folder / "norms.safetensors"
    dvae = folder / "dvae.safetensors"
    write_tokenizer(tokenizer)
    write_mel_norms(norms)
    if has_dvae and not dvae.exists():
        run([sys.executable, "-m", "bench.common.random_dvae", str(dvae)])
    return set_flags(f"tokenizer={tokenizer}", f"mel_norms={norms}", f"dvae={dvae}")
