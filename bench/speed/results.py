"""Where the speed benchmark's figures go: a Markdown table as they come, and a JSON file."""

import json
import sys
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from bench.common.process import BenchmarkError
from bench.common.voicefit import Record
from bench.speed.config import Config
from bench.speed.rows import Row


def print_cells(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_heading(*names: str) -> None:
    print_cells(*names)
    print_cells(*["---"] * len(names))


def size_text(mib: int) -> str:
    return f"{mib // 1024}G" if mib % 1024 == 0 else f"{mib}M"


def budget_text(row: Row) -> str:
    return size_text(row.budget_mib) + (", spilling" if row.may_spill else "")


def read_records(path: Path) -> dict[str, Record]:
    return dict(json.loads(path.read_text())) if path.exists() else {}


def record_rows(
    config: Config, kind: str, rows: list[Row], measure: Callable[[Row], Record]
) -> None:
    """Each row replaces its own record alone, at once. One that fails does not stop the others."""
    path, failed = config.results(kind), []
    for row in rows:
        if row.work.is_bf16 and not config.has_bf16:
            print_cells(row.title, "skipped: no bf16 instructions")
            continue
        try:
            record = measure(row)
        except BenchmarkError as failure:
            print(failure, file=sys.stderr)
            failed.append(row.name)
            continue
        when = datetime.now().astimezone().isoformat(timespec="seconds")
        record |= {"hardware": config.hardware, "steps": config.steps, "when": when}
        path.write_text(json.dumps(read_records(path) | {row.name: record}, indent=2) + "\n")
    if path.exists():
        print(f"\nThe figures and each side's command are in {path}.")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")
