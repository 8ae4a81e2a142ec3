"""Where the speed benchmark's figures go: a Markdown table as they come, and a JSON file."""

import json
import sys
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from measuring import Failure
from reports import Record
from rows import Row
from setting import Setting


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
    setting: Setting, kind: str, rows: list[Row], measure: Callable[[Row], Record]
) -> None:
    """Each row replaces its own record alone, at once. One that fails does not stop the others."""
    path, failed = setting.results(kind), []
    for row in rows:
        if row.work.is_bf16 and not setting.has_bf16:
            print_cells(row.title, "skipped: no bf16 instructions")
            continue
        try:
            record = measure(row)
        except Failure as failure:
            print(failure, file=sys.stderr)
            failed.append(row.name)
            continue
        when = datetime.now().astimezone().isoformat(timespec="seconds")
        record |= {"hardware": setting.hardware, "steps": setting.steps, "when": when}
        path.write_text(json.dumps(read_records(path) | {row.name: record}, indent=2) + "\n")
    if path.exists():
        print(f"\nThe figures and each side's command are in {path}.")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")
