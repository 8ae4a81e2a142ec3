"""A trainer's time for a step and its peak memory, beside its peer's."""

import json
from dataclasses import dataclass
from pathlib import Path

from measuring import MIB, run


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int


def measure(command: list[str], metrics: Path | None = None) -> Measurement:
    """Runs a trainer, which writes its metrics to a file or else prints them."""
    outcome = run(command)
    text = metrics.read_text() if metrics else outcome.printed
    lines = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    times = [line["seconds"] for line in lines if "losses" in line]
    device_bytes = max(line.get("device_bytes", 0) for line in lines)
    return Measurement(min(times[1:] or times), device_bytes or outcome.peak_bytes)


def print_comparison(peer: Measurement, ours: Measurement, budget: str) -> None:
    print(f"{'':24}{'s a step':>10}{'peak MiB':>10}")
    for name, m in (("PyTorch, no limit", peer), (f"voicefit --memory {budget}", ours)):
        print(f"{name:24}{m.seconds:10.1f}{m.peak_bytes / MIB:10.0f}")
    speed, memory = peer.seconds / ours.seconds, peer.peak_bytes / ours.peak_bytes
    print(f"{'PyTorch / voicefit':24}{speed:10.2f}{memory:10.2f}", flush=True)
