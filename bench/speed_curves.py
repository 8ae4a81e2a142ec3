"""A step's time against its budget, from the least budget to one that holds everything."""

import math
from dataclasses import asdict, replace
from pathlib import Path

from measuring import MIB
from plot import Point, svg_of
from reports import Record
from results import print_cells, print_heading, read_records, record_rows, size_text
from rows import TABLE, Row
from setting import Setting
from sides import measure_ours, plan_of

CURVES = ("hifigan", "glowtts", "tacotron2", "deepvoice3", "tortoise")
PEER_LABELS = {"original": "PyTorch", "careful": "PyTorch, careful"}

# Each point costs a step, so one within this factor of another is left out.
LEAST_SPACING = 1.3


def budgets_of(plan: Record, row: Row) -> list[int]:
    """In MiB: the least, the whole plan's, the table's, and the least that does not spill."""
    least, ample, unspilled = (
        math.ceil(plan[key] / MIB) for key in ("minimum", "peak", "unspilled_minimum")
    )
    tabled = [other.budget_mib for other in TABLE if other.work.model == row.work.model]
    budgets = [least]
    for budget in (ample, *tabled, unspilled):
        is_apart = all(max(budget / b, b / budget) >= LEAST_SPACING for b in budgets)
        if is_apart and least <= budget <= ample:
            budgets.append(budget)
    return sorted(budgets)


def peers_of(setting: Setting, row: Row) -> list[Point]:
    """Those of the last table that was made with this setting, if any was."""
    record = read_records(setting.results("table")).get(row.name, {})
    return [
        Point(record[peer]["peak_bytes"] / MIB, record[peer]["seconds"], label)
        for peer, label in PEER_LABELS.items()
        if peer in record
    ]


def draw_curves(setting: Setting, rows: list[Row], folder: Path) -> None:
    def measure(row: Row) -> Record:
        free = replace(row, budget_mib=0, may_spill=True)
        plan = plan_of(setting, free)
        points, records = [], []
        for budget in budgets_of(plan, row):
            spills = budget * MIB < plan["unspilled_minimum"]
            ours = measure_ours(setting, replace(free, budget_mib=budget))
            note = "spills" if spills else ""
            peak = f"{ours.peak_bytes / MIB:,.0f}"
            print_cells(row.title, size_text(budget), f"{ours.seconds:.2f}", peak, note)
            points.append(Point(budget, ours.seconds, note))
            records.append(asdict(ours) | {"budget_mib": budget, "spills": spills})
        svg = svg_of(row.title, setting.hardware, points, peers_of(setting, row))
        (folder / f"{row.name}.svg").write_text(svg)
        return {"points": records}

    folder.mkdir(exist_ok=True)
    print_heading("Work", "Budget", "Seconds", "Peak MiB", "")
    record_rows(setting, "plots", rows, measure)
    print(f"The plots are in {folder}.")
