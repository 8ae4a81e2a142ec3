"""Talks to voicefit: makes its `--set` flags, and reads a plan and the metrics of a run."""

import json
from pathlib import Path
from typing import Any

from bench.common.process import run

Record = dict[str, Any]


def set_flags(*pairs: str) -> list[str]:
    return [word for pair in pairs for word in ("--set", pair)]


def plan_in(output: str) -> Record:
    return dict(json.JSONDecoder().raw_decode(output, ("\n" + output).index("\n{"))[0])


def plan_for(voicefit: Path | str, arguments: list[str]) -> Record:
    command = [str(voicefit), "plan", *arguments, "--json", "--allow", "wear"]
    return plan_in(run(command, quiet=True).output)


def records_in(text: str) -> list[Record]:
    whole_lines = text.split("\n")[:-1]
    return [json.loads(line) for line in whole_lines if line.startswith("{")]


def steps_in(text: str) -> list[Record]:
    return [record for record in records_in(text) if "losses" in record]


def steps_of(run_folder: Path) -> list[Record]:
    """So far, if the run is still going."""
    metrics = run_folder / "metrics.jsonl"
    return steps_in(metrics.read_text()) if metrics.exists() else []


def validations_of(run_folder: Path) -> list[float]:
    records = records_in((run_folder / "metrics.jsonl").read_text())
    return [record["validation"] for record in records if "validation" in record]
