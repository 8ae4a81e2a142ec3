"""Measures one side of a row, voicefit or a peer, in a process of its own."""

import shlex
import shutil
import sys
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path

from measuring import Failure, Outcome, run
from reports import Record, plan_for, steps_in, steps_of
from rows import Row, Work
from setting import Setting
from workloads import arguments_for, synthesis_flops


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    command: str


def best_of(steps: list[Record], outcome: Outcome, command: list[str]) -> Measurement:
    if any(step.get("skipped") for step in steps):
        raise Failure(f"A step was not finite, so it left out its update: {shlex.join(command)}")
    device_bytes = max(step.get("device_bytes", 0) for step in steps)
    seconds = min(step["seconds"] for step in steps)
    return Measurement(seconds, device_bytes or outcome.peak_bytes, shlex.join(command))


@cache  # since rows that differ only in our budget have the same peer
def measure_peer(setting: Setting, work: Work, is_careful: bool) -> Measurement:
    command = [sys.executable, str(Path(__file__).with_name("peer.py")), work.model]
    command += [*map(str, astuple(work.shape)), f"--threads={setting.threads}"]
    command += [f"--steps={setting.steps}"]
    switches = {"--careful": is_careful, "--bf16": work.is_bf16, "--gpu": setting.device != "cpu"}
    command += [switch for switch, is_on in switches.items() if is_on]
    outcome = run(command, quiet=True)
    return best_of(steps_in(outcome.printed), outcome, command)


def arguments_of(setting: Setting, row: Row) -> list[str]:
    arguments = arguments_for(setting.voicefit, row.work, setting.folder / row.name)
    flags = ["--device", setting.device, "--threads", str(setting.threads)]
    flags += ["--memory", f"{row.budget_mib}M"] if row.budget_mib else []
    return [*arguments, *flags, *([] if row.may_spill else ["--no-spill"])]


def plan_of(setting: Setting, row: Row) -> Record:
    return plan_for(setting.voicefit, arguments_of(setting, row))


def flops_of(setting: Setting, row: Row) -> float:
    """Of one step, without recomputation."""
    if row.work.model == "synthesis":
        return synthesis_flops(row.work.shape.frames)
    return float(plan_of(setting, row)["flops"])


def measure_synthesis(setting: Setting, row: Row) -> Measurement:
    """The whole process is timed, so reading the weights and making the mel count against us."""
    command = [str(setting.voicefit), "vocode", *arguments_of(setting, row)]
    command += ["--out", str(setting.folder / row.name / "out.wav")]
    outcomes = [run(command, quiet=True) for _ in range(setting.steps)]
    seconds, peak_bytes = min(o.seconds for o in outcomes), max(o.peak_bytes for o in outcomes)
    return Measurement(seconds, peak_bytes, shlex.join(command))


def measure_ours(setting: Setting, row: Row) -> Measurement:
    if row.work.model == "synthesis":
        return measure_synthesis(setting, row)
    out = setting.folder / row.name / "run"
    command = [str(setting.voicefit), "train", *arguments_of(setting, row), "--out", str(out)]
    # Its last step would write a checkpoint, so it is asked for more and stopped before then.
    command += ["--steps", str(setting.steps + 1)]
    try:
        outcome = run(command, quiet=True, until=lambda: len(steps_of(out)) >= setting.steps)
        return best_of(steps_of(out)[: setting.steps], outcome, command)
    finally:
        shutil.rmtree(out, ignore_errors=True)
