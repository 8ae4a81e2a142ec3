"""Measures voicefit or a peer on one row, in a process of its own."""

import shlex
import shutil
import sys
from dataclasses import astuple
from functools import cache

from bench.common.process import BenchmarkError, ProcessResult, run
from bench.common.voicefit import Record, plan_for, steps_in, steps_of
from bench.speed.config import Config
from bench.speed.measurement import Measurement
from bench.speed.rows import Row, Workload
from bench.speed.speech import measure_piper_speech, measure_speech
from bench.speed.workloads import arguments_for, synthesis_flops

# Freed memory stays in the heap, so a warm step does not fault its pages in again.
KEEP_HEAP = f"GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={1 << 40}"


def best_of(steps: list[Record], result: ProcessResult, command: list[str]) -> Measurement:
    if any(step.get("skipped") for step in steps):
        raise BenchmarkError(
            f"A step was not finite, so it left out its update: {shlex.join(command)}"
        )
    device_bytes = max(step.get("device_bytes", 0) for step in steps)
    seconds = min(step["seconds"] for step in steps)
    return Measurement(seconds, device_bytes or result.peak_bytes, shlex.join(command))


def peer_command(work: Workload, threads: int, steps: int, device: str) -> list[str]:
    command = [sys.executable, "-m", "bench.peers", work.model, *map(str, astuple(work.shape))]
    command += [f"--threads={threads}", f"--steps={steps}"]
    return command + ["--bf16"] * work.is_bf16 + ["--gpu"] * (device != "cpu")


@cache  # since rows that differ only in our budget have the same peer
def measure_pytorch(config: Config, work: Workload, is_low_memory: bool) -> Measurement:
    command = ["env", KEEP_HEAP] if work.is_the_original else []
    command += peer_command(work, config.threads, config.steps, config.device)
    command += ["--low-memory"] * is_low_memory
    result = run(command, quiet=True)
    return best_of(steps_in(result.output), result, command)


def measure_peer(config: Config, row: Row, is_low_memory: bool) -> Measurement:
    if row.work.model == "speech":
        return measure_piper_speech(config, row)
    return measure_pytorch(config, row.work, is_low_memory)


def arguments_of(config: Config, row: Row) -> list[str]:
    arguments = arguments_for(config.voicefit, row.work, config.folder / row.name)
    flags = ["--device", config.device, "--threads", str(config.threads)]
    flags += ["--memory", f"{row.budget_mib}M"] if row.budget_mib else []
    return [*arguments, *flags, *([] if row.may_spill else ["--no-spill"])]


def plan_of(config: Config, row: Row) -> Record:
    return plan_for(config.voicefit, arguments_of(config, row))


def check_shape(config: Config, row: Row) -> None:
    """The peer is given the row's shape, so voicefit must find the same in its clips."""
    clip, shape = plan_of(config, row)["costliest"][0], row.work.shape
    if (clip["symbols"], clip["frames"]) != (shape.symbols, shape.frames):
        raise BenchmarkError(f"voicefit reads {clip}, but the peer is given {shape}.")


def flops_of(config: Config, row: Row) -> float | None:
    """Of one step, without recomputation."""
    if row.work.model == "speech":
        return None
    if row.work.model == "synthesis":
        return synthesis_flops(row.work.shape.frames)
    return float(plan_of(config, row)["flops"])


def measure_synthesis(config: Config, row: Row) -> Measurement:
    """The whole process is timed, so reading the weights and making the mel count against us."""
    command = [str(config.voicefit), "vocode", *arguments_of(config, row)]
    command += ["--out", str(config.folder / row.name / "out.wav")]
    results = [run(command, quiet=True) for _ in range(config.steps)]
    seconds, peak_bytes = min(o.seconds for o in results), max(o.peak_bytes for o in results)
    return Measurement(seconds, peak_bytes, shlex.join(command))


def measure_voicefit(config: Config, row: Row) -> Measurement:
    if row.work.model == "synthesis":
        return measure_synthesis(config, row)
    if row.work.model == "speech":
        return measure_speech(config, row)
    if row.work.model in ("vits", "xtts"):
        check_shape(config, row)
    out = config.folder / row.name / "run"
    command = [str(config.voicefit), "train", *arguments_of(config, row), "--out", str(out)]
    # Its last step would write a checkpoint, so it is asked for more and stopped before then.
    command += ["--steps", str(config.steps + 1)]
    try:
        result = run(command, quiet=True, until=lambda: len(steps_of(out)) >= config.steps)
        return best_of(steps_of(out)[: config.steps], result, command)
    finally:
        shutil.rmtree(out, ignore_errors=True)
