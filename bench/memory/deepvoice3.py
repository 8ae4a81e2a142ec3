"""Deep Voice 3's resident size: over a long run, and for a full-size batch under a small budget."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench.common.noise import write_noise
from bench.common.process import MIB, processor, run
from bench.common.voicefit import plan_for, steps_of

MAX_GROWTH_BYTES = 2 * MIB


def long_run(voicefit: str, folder: Path, steps: int) -> bool:
    clips, batch = 40, 2
    data = write_noise(folder, [0.2 + 0.01 * number for number in range(clips)])
    command = [voicefit, "train", "deepvoice3", data, "--config", "tiny", "--device", "cpu"]
    command += ["--batch-size", str(batch), "--steps", str(steps), "--threads", "1"]
    command += ["--validate-every", "250", "--save-every", "250", "--out", str(folder / "run")]
    result = run(command, quiet=True)
    sizes = [step["rss"] for step in steps_of(folder / "run")][clips // batch - 1 :]
    growth = max(sizes) - sizes[0]
    print(
        f"tiny, {steps} steps in {result.cpu_seconds:.0f} s of CPU time: "
        f"{sizes[0] / MIB:.1f} MiB after the first epoch, and then up to {growth / MIB:.2f} more.",
        flush=True,
    )
    return bool(growth <= MAX_GROWTH_BYTES)


def large_batch(voicefit: str, folder: Path) -> None:
    data = write_noise(folder, [14] * 17)
    flags = ["deepvoice3", data, "--config", "vctk", "--device", "cpu", "--threads", "1"]
    flags += ["--no-spill", "--steps", "2"]
    tight, ample = (plan_for(voicefit, [*flags, "--memory", size]) for size in ("1G", "8G"))
    command = [voicefit, "train", *flags, "--memory", "1G", "--out", str(folder / "run")]
    peak = run(command, quiet=True).peak_bytes
    extra = tight["micro_batch_cost"] + tight["recompute_cost"]
    print(
        f"vctk, 16 clips of 14 s: {peak / MIB:.0f} MiB under --memory 1G, for an estimated "
        f"{extra:.0%} more time. The minimum is {tight['minimum'] / MIB:.0f} MiB, and the whole "
        f"batch at once takes {ample['peak'] / MIB:.0f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit")
    parser.add_argument("--steps", type=int, default=5000)
    options = parser.parse_args()
    print(processor(), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        is_flat = long_run(options.voicefit, Path(scratch, "short"), options.steps)
        large_batch(options.voicefit, Path(scratch, "long"))
    if not is_flat:
        sys.exit(f"The resident size grew by over {MAX_GROWTH_BYTES // MIB} MiB.")


if __name__ == "__main__":
    main()
