"""Times the steps of a PyTorch peer, and prints a JSON line for each.

The batch is made beforehand, so loading costs the peer nothing. An untimed step on one short clip
comes first, which loads the libraries and makes the gradients and the optimizer's state. Some
peers take that step on the whole batch.
"""

import argparse
import importlib
import json
import time
import warnings
from dataclasses import replace

import torch

from bench.common.shapes import Shape, tiny
from bench.peers.base import Peer


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peers", description=__doc__)
    parser.add_argument("model", help="a module of this package")
    parser.add_argument("shape", type=int, nargs=4, help="clips, symbols, frames, layers")
    for flag in ("--threads", "--steps"):
        parser.add_argument(flag, type=int, required=True)
    for flag in ("--low-memory", "--bf16", "--gpu"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)
    if options.gpu:
        torch.set_default_device("cuda")
        torch.backends.cudnn.benchmark = True  # as HiFi-GAN's trainer sets it
        torch.backends.cudnn.allow_tf32 = False  # float32 against float32
    torch.set_num_threads(options.threads)
    torch.manual_seed(1234)

    shape = Shape(*options.shape)
    peer: Peer = importlib.import_module(f"bench.peers.{options.model}").make(shape)
    peer.is_bf16 = options.bf16
    if options.low_memory:
        peer.save_memory()
    peer.step(peer.batch(shape if peer.warms_up_in_full else replace(tiny(shape), clips=1)))
    batch = peer.batch(shape)
    for _ in range(options.steps):
        began = time.perf_counter()
        line: dict[str, object] = {"losses": peer.step(batch), "torch": torch.__version__}
        if options.gpu:
            torch.cuda.synchronize()
            line["device_bytes"] = torch.cuda.max_memory_reserved()
        print(json.dumps(line | {"seconds": time.perf_counter() - began}), flush=True)


if __name__ == "__main__":
    main()
