"""Takes one Tacotron 2 step in voicefit, within a budget, and in PyTorch, without one."""

import argparse
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from comparing import measure, print_comparison
from measuring import MIB, processor
from noise import LETTERS_A_SECOND, write_noise

HOP = 256
GIB = 1024 * MIB


@dataclass(frozen=True)
class Case:
    clips: int
    seconds: int
    rate: int
    budget: str
    peer_bytes: int  # what a machine needs for the peer


# On the long clips the peer passes 22 GiB, and how far is not known.
CASES = {"long": Case(2, 47, 48000, "1G", 64 * GIB), "wide": Case(64, 10, 22050, "2G", 22 * GIB)}


def compare(voicefit: str, case: Case, threads: int, folder: Path) -> None:
    data = write_noise(folder / "clips", [case.seconds] * case.clips, case.rate)
    command = [voicefit, "train", "tacotron2", data, "--out", str(folder / "run"), "--steps", "1"]
    command += ["--set", f"sampling_rate={case.rate},batch_size={case.clips}", "--device", "cpu"]
    command += ["--memory", case.budget, "--no-spill", "--validation", "none"]
    ours = measure([*command, f"--threads={threads}"], folder / "run" / "metrics.jsonl")

    print(f"\nTacotron 2, {case.clips} clips of {case.seconds} s at {case.rate} Hz", flush=True)
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < case.peer_bytes:
        print(f"voicefit: {ours.seconds:.1f} s and {ours.peak_bytes / MIB:.0f} MiB.", end=" ")
        print("This machine has too little memory for the peer.")
        return

    sizes = [f"--clips={case.clips}", f"--frames={1 + case.seconds * case.rate // HOP}"]
    sizes += [f"--symbols={LETTERS_A_SECOND * case.seconds}", f"--threads={threads}"]
    peer = measure([sys.executable, str(Path(__file__).with_name("tacotron2_peer.py")), *sizes])
    print_comparison(peer, ours, case.budget)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voicefit", help="the program")
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    print(f"{options.threads} threads, {processor()}", flush=True)
    for name in options.case or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            compare(options.voicefit, CASES[name], options.threads, Path(scratch))


if __name__ == "__main__":
    main()
