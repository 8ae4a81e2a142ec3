"""Times the steps of a PyTorch peer, and prints a JSON line for each.

The batch is made beforehand, so loading costs the peer nothing. An untimed step on one short clip
comes first, which loads the libraries and makes the gradients and the optimizer's state. Some
peers take that step on the whole batch. On a GPU all take two of those, in which cuDNN times its
algorithms.
"""

import argparse
import importlib
import json
import time
import warnings
from dataclasses import replace

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from bench.common.shapes import Shape, tiny
from bench.peers.base import Batch, Peer


def fuse(optimizer: torch.optim.Optimizer, *_: object) -> None:
    for group in optimizer.param_groups:
        group.update(fused=True, foreach=False)


def tune_for_gpu(is_bf16: bool) -> None:
    torch.backends.cudnn.benchmark = True
    # Float32 is compared with float32.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = is_bf16
    register_optimizer_step_pre_hook(fuse)


def warm_up_gpu(peer: Peer, batch: Batch) -> None:
    """What cuDNN took to time its algorithms does not count as the step's memory."""
    peer.step(batch)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    peer.step(batch)
    torch.cuda.synchronize()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.peers", description=__doc__)
    parser.add_argument("model", help="a module of this package")
    parser.add_argument("shape", type=int, nargs=4, help="clips, symbols, frames, layers")
    for flag in ("--threads", "--steps"):
        parser.add_argument(flag, type=int, required=True)
    for flag in ("--low-memory", "--bf16", "--gpu", "--compile"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)
    if options.gpu:
        tune_for_gpu(options.bf16)
    torch.manual_seed(1234)

    shape = Shape(*options.shape)
    module = importlib.import_module(f"bench.peers.{options.model}")
    torch.set_num_threads(options.threads)  # only now, since importing Coqui's trainer sets it to 1
    # Not for the steps, since a default device slows every call of PyTorch's.
    with torch.device("cuda" if options.gpu else "cpu") as device:
        peer: Peer = module.make(shape)
        peer.model.to(device)  # some weights are made by means that ignore the default
        batch = peer.batch(shape)
    peer.is_bf16 = options.bf16
    if options.low_memory:
        peer.save_memory()
    if options.compile:
        peer.compile()
    if options.gpu:
        warm_up_gpu(peer, batch)
    else:
        is_full = peer.warms_up_in_full or options.compile
        peer.step(batch if is_full else peer.batch(replace(tiny(shape), clips=1)))
    for _ in range(options.steps):
        began = time.perf_counter()
        line: dict[str, object] = {"losses": peer.step(batch), "torch": torch.__version__}
        if options.gpu:
            torch.cuda.synchronize()
            line["device_bytes"] = torch.cuda.max_memory_reserved()
        print(json.dumps(line | {"seconds": time.perf_counter() - began}), flush=True)


if __name__ == "__main__":
    main()
