"""One step of torchaudio's Tacotron 2, a port of NVIDIA's, on a random batch of given sizes."""

import argparse
import json
import time

import torch
from torch.nn import functional
from torchaudio.models import Tacotron2

BANDS, SYMBOLS = 80, 148


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--threads", "--clips", "--frames", "--symbols"):
        parser.add_argument(flag, type=int, required=True)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(1234)
    model = Tacotron2()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, weight_decay=1e-6)
    text = torch.randint(SYMBOLS, (options.clips, options.symbols))
    target = torch.randn(options.clips, BANDS, options.frames)
    stops = torch.zeros(options.clips, options.frames)
    stops[:, -1] = 1
    symbols, frames = (torch.full((options.clips,), n) for n in (options.symbols, options.frames))

    began = time.perf_counter()
    mel, refined, gate, _ = model(text, symbols, target, frames)
    loss = functional.mse_loss(mel, target) + functional.mse_loss(refined, target)
    loss = loss + functional.binary_cross_entropy_with_logits(gate, stops)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    print(json.dumps({"seconds": time.perf_counter() - began, "losses": {"total": loss.item()}}))


if __name__ == "__main__":
    main()
