"""Times each model's step on a GPU, beside PyTorch's. docs/performance.md has the method."""

import argparse
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from bench.common.process import MIB
from bench.common.shapes import tiny
from bench.speed import rows
from bench.speed.measure import peer_command
from bench.speed.measurement import Measurement
from bench.speed.results import print_cells, print_heading
from bench.speed.rows import Workload
from bench.speed.turns import Job, measure_in_turns
from bench.speed.workloads import arguments_for

TORTOISE = replace(rows.TORTOISE, shape=replace(rows.TORTOISE.shape, clips=8))
WORKLOADS = {
    work.model: work
    for work in (
        rows.VITS,
        rows.HIFIGAN,
        rows.GLOWTTS,
        rows.TACOTRON2,
        rows.DEEPVOICE3,
        TORTOISE,
        rows.XTTS,
    )
}
BUDGETS = ("11G", "2G")
PEERS = ("eager", "compiled")
ENDLESS = 1_000_000  # steps
PEER_THREADS = 4

Found = dict[tuple[Workload, str], Measurement | None]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.speed.card", description=__doc__)
    add = parser.add_argument
    add("voicefit", type=Path, help="the program; the data and the results go beside it")
    add("--models", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    add("--precisions", nargs="+", choices=("fp32", "bf16"), default=["fp32", "bf16"])
    add("--budgets", nargs="+", default=BUDGETS, help="voicefit's; the ratio is for the first")
    add("--peers", nargs="*", choices=PEERS, default=PEERS)
    add("--together", type=int, default=1, help="processes that the card has memory for at once")
    add("--steps", type=int, default=5, help="to time at least; the median counts")
    add("--warm-up-seconds", type=float, default=900, help="the limit on reaching the first step")
    add("--device", default="cuda")
    add("--tiny", action="store_true", help="tiny shapes, to try the script")
    return parser.parse_args()


def folder_of(o: argparse.Namespace, work: Workload) -> Path:
    return Path(o.voicefit).absolute().parent / "bench-card" / work.model


def data_of(o: argparse.Namespace, work: Workload) -> tuple[str, ...]:
    return arguments_for(o.voicefit, replace(work, is_bf16=False), folder_of(o, work))


def job_for(o: argparse.Namespace, work: Workload, side: str) -> Job:
    precision = "bf16" if work.is_bf16 else "fp32"
    log = folder_of(o, work) / f"{precision}-{side}.log"
    if side in PEERS:
        command = peer_command(work, PEER_THREADS, ENDLESS, o.device)
        return Job(command + ["--compile"] * (side == "compiled"), log, log)
    out = log.with_suffix("")
    shutil.rmtree(out, ignore_errors=True)
    # The libraries would be timed against other processes' work.
    command = [
        "env",
        "VOICEFIT_GPU_LIBRARIES=none",
        str(o.voicefit),
        "train",
        *data_of(o, work),
        "--out",
        str(out),
    ]
    command += ["--device", o.device, "--precision", precision, "--memory", side]
    command += ["--steps", str(ENDLESS), "--allow", "wear", "--allow", "little-speech"]
    return Job(command, log, out / "metrics.jsonl")


def cell(side: Measurement | None) -> str:
    return f"{1e3 * side.seconds:,.0f}; {side.peak_bytes / MIB:,.0f}" if side else "failed"


def print_table(o: argparse.Namespace, works: list[Workload], found: Found) -> None:
    print("Milliseconds a step; MiB of the card. The logs are beside the data.\n")
    print_heading("Step", *(f"voicefit in {size}" for size in o.budgets), *o.peers, "Ratio")
    for work in works:
        ours = found[work, o.budgets[0]]
        theirs = [side.seconds for peer in o.peers if (side := found[work, peer])]
        print_cells(
            work.model + " in bf16" * work.is_bf16,
            *(cell(found[work, side]) for side in (*o.budgets, *o.peers)),
            f"{min(theirs) / ours.seconds:.2f}" if ours and theirs else "",
        )


def main() -> None:
    o = parse_options()
    models = [WORKLOADS[name] for name in o.models]
    models = [replace(work, shape=tiny(work.shape)) for work in models] if o.tiny else models
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda work: data_of(o, work), models))
    works = [replace(work, is_bf16=name == "bf16") for name in o.precisions for work in models]
    wanted = [(work, side) for side in (*o.budgets, *o.peers) for work in works]
    found: Found = {}
    for first in range(0, len(wanted), o.together):
        keys = wanted[first : first + o.together]
        jobs = [job_for(o, *key) for key in keys]
        found.update(zip(keys, measure_in_turns(jobs, o.steps, o.warm_up_seconds), strict=True))
        for key, job in zip(keys, jobs, strict=True):
            print(f"{job.log.parent.name}/{job.log.stem}: {cell(found[key])}", file=sys.stderr)
    print_table(o, works, found)


if __name__ == "__main__":
    main()
