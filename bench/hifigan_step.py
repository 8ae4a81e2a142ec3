"""Times a HiFi-GAN V1 step in voicefit, within a budget, and in PyTorch, without one.

The two run in turn on the same shapes and threads. Each is given its best step after the first.
On a GPU the peak is of device memory: PyTorch's reserve without its context, and voicefit's with.
"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measuring import MIB, processor, run


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int


def measure(command: list[str], metrics: Path | None = None) -> Measurement:
    """Runs a trainer, which writes its metrics to a file or else prints them."""
    outcome = run(command)
    text = metrics.read_text() if metrics else outcome.printed
    lines = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    seconds = min(line["seconds"] for line in lines if "losses" in line and line["step"] > 1)
    device_bytes = max(line.get("device_bytes", 0) for line in lines)
    return Measurement(seconds, device_bytes or outcome.peak_bytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit", help="the program")
    parser.add_argument("data", help="a folder of speech")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--memory", default="2G")
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    if options.steps < 2:
        parser.error("--steps must be at least 2, since the first step only warms up")
    shared = [f"--threads={options.threads}", f"--steps={options.steps}"]
    shared.append(f"--batch-size={options.batch_size}")

    on_cpu = options.device == "cpu"
    script = str(Path(__file__).with_name("hifigan_peer.py"))
    peer = measure([sys.executable, script, *shared, *([] if on_cpu else ["--gpu"])])
    with tempfile.TemporaryDirectory(dir=Path(options.voicefit).parent) as out:
        command = [options.voicefit, "train", "hifigan", options.data, "--out", out, *shared]
        command += ["--memory", options.memory, "--no-spill", "--device", options.device]
        ours = measure(command, Path(out, "metrics.jsonl"))

    hardware = f"{options.threads} threads, {processor()}" if on_cpu else options.device
    print(f"\nHiFi-GAN V1, batch {options.batch_size}, {hardware}")
    print(f"{'':24}{'s a step':>10}{'peak MiB':>10}")
    for name, m in (("PyTorch, no limit", peer), (f"voicefit --memory {options.memory}", ours)):
        print(f"{name:24}{m.seconds:10.1f}{m.peak_bytes / MIB:10.0f}")
    speed, memory = peer.seconds / ours.seconds, peer.peak_bytes / ours.peak_bytes
    print(f"{'PyTorch / voicefit':24}{speed:10.2f}{memory:10.2f}")


if __name__ == "__main__":
    main()
