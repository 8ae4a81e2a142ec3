"""Writes a DVAE of the published size with random weights, for measuring memory without one.

usage: python -m bench.common.random_dvae OUT.safetensors
"""

import json
import struct
import sys
from pathlib import Path

import numpy as np

BANDS, HIDDEN, WIDE, CODE_CHANNELS, CODES, BLOCKS = 80, 512, 1024, 512, 8192, 3


def shapes() -> dict[str, tuple[int, ...]]:
    weights = {
        "encoder.0.0": (HIDDEN, BANDS, 3),
        "encoder.1.0": (WIDE, HIDDEN, 3),
        "encoder.5": (CODE_CHANNELS, WIDE, 1),
        "decoder.0": (WIDE, CODE_CHANNELS, 1),
        "decoder.4.0.conv": (WIDE, WIDE, 3),
        "decoder.5.0.conv": (HIDDEN, WIDE, 3),
        "decoder.6": (BANDS, HIDDEN, 1),
    }
    for half, first in ("encoder", 2), ("decoder", 1):
        for block in range(first, first + BLOCKS):
            for place, kernel_size in (0, 3), (2, 3), (4, 1):
                weights[f"{half}.{block}.net.{place}"] = (WIDE, WIDE, kernel_size)
    found: dict[str, tuple[int, ...]] = {"codebook.embed": (CODE_CHANNELS, CODES)}
    for name, shape in weights.items():
        found |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return found


def main() -> None:
    header, end = {}, 0
    for name, shape in shapes().items():
        start, end = end, end + 4 * int(np.prod(shape))
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    random = np.random.default_rng(0)
    with Path(sys.argv[1]).open("xb") as out:
        out.write(struct.pack("<Q", len(text)) + text)
        for shape in shapes().values():
            deviation = float(np.prod(shape[1:])) ** -0.5 if len(shape) > 1 else 0.01
            out.write((random.standard_normal(shape, np.float32) * deviation).tobytes())


if __name__ == "__main__":
    main()
