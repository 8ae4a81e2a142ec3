"""Times a HiFi-GAN V1 step in voicefit, within a budget, and in PyTorch, without one.

The two run in turn on the same shapes and threads. Each is given its best step after the first.
On a GPU the peak is of device memory: PyTorch's reserve without its context, and voicefit's with.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from comparing import measure, print_comparison
from measuring import processor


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
    print_comparison(peer, ours, options.memory)


if __name__ == "__main__":
    main()
