"""Do the peers compute what the originals do? Holds each to a case of tests/reference.

It compares the first step's losses and every gradient, within the case's own tolerances.
"""

import json
import re
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_pre_hook

from bench.peers import deepvoice3, glowtts, hifigan, hifigan_networks, tacotron2, tortoise
from bench.peers.base import Batch, OneLossPeer, Peer

CASES = Path(__file__).parents[2] / "tests" / "reference"
SKETCH_SUMS = 8
WEIGHT_NORM = {
    r"parametrizations\.weight\.original0": "weight_g",
    r"parametrizations\.weight\.original1": "weight_v",
}


@dataclass(frozen=True)
class Check:
    title: str
    case: str
    make: Callable[[], Peer]
    renames: dict[str, str]  # patterns, from the peer's names to the original's


def coqui_hifigan() -> Peer:
    return hifigan.Hifigan(hifigan.make_generator(), hifigan.make_discriminators())


def plain_hifigan() -> Peer:
    return hifigan.Hifigan(hifigan_networks.Generator(), hifigan_networks.Discriminators())


def checkpointed_tacotron() -> Peer:
    peer = tacotron2.Tacotron()
    peer.save_memory()
    return peer


def small_tortoise() -> Peer:
    peer = tortoise.TortoiseOnCodes(tortoise.Sizes(2, 32, 2, 24, 42, 16, 20))
    peer.micro_batch_size = 2  # the case's chunks
    return peer


HIFIGAN = {r"^discriminators\.(m.d)\.(discriminators\.)?": r"\1.discriminators."}
GLOWTTS = {r"\.prenet\.": ".pre.", r"\.duration_predictor\.": ".proj_w."}
TACOTRON2 = {r"\.(linear_layer|conv)\.": "."}
CHECKS = [
    Check("HiFi-GAN", "hifigan-v1", coqui_hifigan, HIFIGAN),
    Check("HiFi-GAN without Coqui", "hifigan-v1", plain_hifigan, HIFIGAN),
    Check("Glow-TTS", "glowtts-base", glowtts.Glow, GLOWTTS),
    Check("Tacotron 2", "tacotron2-full", tacotron2.Tacotron, TACOTRON2),
    Check("Tacotron 2, recomputed", "tacotron2-full", checkpointed_tacotron, TACOTRON2),
    Check("Deep Voice 3", "deepvoice3-vctk", deepvoice3.DeepVoice, {}),
    Check("Tortoise", "tortoise-small", small_tortoise, {r"\.emb\.": ".", "gpt_total": "total"}),
]


def hashes(key: str, count: int) -> Any:  # noqa: ANN401
    """SplitMix64, seeded with the key's FNV-1a hash."""
    state = 0xCBF29CE484222325
    for byte in key.encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    z = np.arange(1, count + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15 + state
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9
    z = (z ^ z >> 27) * 0x94D049BB133111EB
    return z ^ z >> 31


def starting_weights(folder: Path, case: dict[str, Any]) -> dict[str, Tensor]:
    weights = {}
    for name, (shape, centre, spread) in case["weights"].items():
        units = (hashes(f"{case['seed']}:{name}", int(np.prod(shape))) >> 40) / 2**23 - 1
        weights[name] = torch.from_numpy(centre + spread * units).float().reshape(shape)
    fixed = folder / "fixed.safetensors"
    return weights | (load_file(fixed) if fixed.exists() else {})


def sketch(name: str, tensor: Tensor) -> Tensor:
    signs = torch.from_numpy(1.0 - 2.0 * (hashes(name, tensor.numel()) >> 63))
    terms = torch.nn.functional.pad(tensor.flatten() * signs, (0, -len(signs) % SKETCH_SUMS))
    return terms.view(-1, SKETCH_SUMS).sum(0)


def batch_of(folder: Path) -> Batch:
    batch: Batch = load_file(folder / "batch.safetensors")
    return {name: t[:, None] if name == "audio" else t for name, t in batch.items()}


def first_step(peer: Peer, batch: Batch) -> tuple[dict[str, float], dict[Tensor, Tensor]]:
    """The losses, and the gradients as each optimizer finds them, without dropout or clipping."""
    gradients = {}

    def note(optimizer: torch.optim.Optimizer, *_: object) -> None:
        for group in optimizer.param_groups:
            gradients.update({p: p.grad.clone() for p in group["params"] if p.grad is not None})

    if isinstance(peer, OneLossPeer):
        peer.clip_gradients = lambda: None  # type: ignore[method-assign]
    with (
        register_optimizer_step_pre_hook(note),
        patch("torch.nn.functional.dropout", lambda x, *_, **__: x),
    ):
        return peer.step(batch), gradients


def compare(check: Check) -> tuple[int, list[str]]:
    """How many things were compared, and those that differ."""

    def common(name: str) -> str:
        for pattern, replacement in (WEIGHT_NORM | check.renames).items():
            name = re.sub(pattern, replacement, name)
        return name

    folder, peer = CASES / check.case, check.make()
    case = json.loads((folder / "case.json").read_text())
    tensors = {common(n): t for n, t in peer.model.state_dict(keep_vars=True).items()}
    weights = {common(n): t for n, t in starting_weights(folder, case).items()}
    unmatched = {name for name in tensors.keys() ^ weights.keys() if "num_batches" not in name}
    if unmatched:
        return 0, [f"{name} is on one side only" for name in sorted(unmatched)]
    for name, weight in weights.items():
        tensors[name].data.copy_(weight.view_as(tensors[name]))

    losses, gradients = first_step(peer, batch_of(folder))
    wanted = {common(name.removeprefix("loss/")): want for name, want in case["losses"].items()}
    gaps = {
        name: (abs(loss - wanted[name]["values"][0]), wanted[name]["tolerance"][0])
        for name, loss in losses.items()
    }
    for name, (_, _, tolerance, sums) in case["tensors"].items():
        if name.startswith("grad/"):
            gradient = gradients[tensors[common(name.removeprefix("grad/"))]]
            gaps[name] = (float((sketch(name, gradient) - torch.tensor(sums)).norm()), tolerance)
    return len(gaps), [
        f"{name} is off by {gap:.3g}, where {allowed:.3g} is allowed"
        for name, (gap, allowed) in gaps.items()
        if not gap <= allowed
    ]


def main() -> None:
    warnings.simplefilter("ignore", FutureWarning)
    failed = 0
    for check in CHECKS:
        compared, mismatches = compare(check)
        summary = (
            f"{len(mismatches)} mismatches"
            if mismatches
            else f"{compared} losses and gradients agree"
        )
        print(
            f"{check.title}, on {check.case}: {summary}", *mismatches[:10], sep="\n  ", flush=True
        )
        failed += bool(mismatches)
    if failed:
        sys.exit(f"{failed} of {len(CHECKS)} peers differ from their originals.")


if __name__ == "__main__":
    main()
