"""Reads what voicefit reports: a plan, and the steps of a run."""

import json
from pathlib import Path
from typing import Any

from measuring import run

Record = dict[str, Any]


def plan_for(voicefit: Path | str, arguments: list[str]) -> Record:
    printed = "\n" + run([str(voicefit), "plan", *arguments, "--json"], quiet=True).printed
    return dict(json.JSONDecoder().raw_decode(printed, printed.index("\n{") + 1)[0])


def steps_in(text: str) -> list[Record]:
    whole_lines = text.split("\n")[:-1]
    lines = [json.loads(line) for line in whole_lines if line.startswith("{")]
    return [line for line in lines if "losses" in line]


def steps_of(run_folder: Path) -> list[Record]:
    """So far, if the run is still going."""
    metrics = run_folder / "metrics.jsonl"
    return steps_in(metrics.read_text()) if metrics.exists() else []
