"""What the comparisons of speech with Coqui's code share."""

import argparse
from pathlib import Path

import torch
import transformers
from torch.nn.utils import parametrize

from bench.common.process import processor


def parser_for(module: str, description: str | None, maker: str) -> argparse.ArgumentParser:
    """`maker` is the module that writes a folder like the published one."""
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("check", choices=["agree", "speed"])
    parser.add_argument("voicefit", help="the program")
    parser.add_argument("folder", type=Path, help="to work in")
    parser.add_argument("--published", type=Path, help=f"a folder from {maker}")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--memory", default="2G")
    parser.add_argument("--precision", default="fp32", help="voicefit's, for `speed`")
    return parser


def set_up(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Reads the flags, and readies PyTorch and the folder to work in."""
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    transformers.logging.set_verbosity_error()
    options.folder.mkdir(parents=True, exist_ok=True)
    options.published = options.published or options.folder / "published"
    return options


def fold_weight_norms(model: torch.nn.Module) -> None:
    for layer in list(model.modules()):
        if parametrize.is_parametrized(layer):
            parametrize.remove_parametrizations(layer, "weight")


def print_machine() -> None:
    print(f"{processor()}, {torch.get_num_threads()} threads, PyTorch {torch.__version__}")
