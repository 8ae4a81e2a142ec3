"""A step's time against its budget, from the minimum budget to one that holds everything."""

import math
from dataclasses import asdict, replace
from pathlib import Path

from bench.common.process import MIB
from bench.common.voicefit import Record
from bench.speed.config import Config
from bench.speed.measure import measure_voicefit, plan_of
from bench.speed.plot import Point, svg_of
from bench.speed.results import print_cells, print_heading, read_records, record_rows, size_text
from bench.speed.rows import TABLE, Row

CURVES = ("hifigan", "glowtts", "tacotron2", "deepvoice3", "tortoise")
PEER_LABELS = {"original": "PyTorch", "low-memory": "PyTorch, low-memory"}

# Each point costs a step, so one within this factor of another is left out.
MIN_SPACING = 1.3


def budgets_of(plan: Record, row: Row) -> list[int]:
    """In MiB: the minimum, the whole plan's, the table's, and the minimum without spilling."""
    minimum, ample, unspilled = (
        math.ceil(plan[key] / MIB) for key in ("minimum", "peak", "unspilled_minimum")
    )
    tabled = [other.budget_mib for other in TABLE if other.work.model == row.work.model]
    budgets = [minimum]
    for budget in (ample, *tabled, unspilled):
        is_apart = all(max(budget / b, b / budget) >= MIN_SPACING for b in budgets)
        if is_apart and minimum <= budget <= ample:
            budgets.append(budget)
    return sorted(budgets)


def peers_of(config: Config, row: Row) -> list[Point]:
    """Those of the last table that was made with this config, if any was."""
    record = read_records(config.results("table")).get(row.name, {})
    return [
        Point(record[peer]["peak_bytes"] / MIB, record[peer]["seconds"], label)
        for peer, label in PEER_LABELS.items()
        if peer in record
    ]


def draw_curves(config: Config, rows: list[Row], folder: Path) -> None:
    def measure(row: Row) -> Record:
        free = replace(row, budget_mib=0, may_spill=True)
        plan = plan_of(config, free)
        points, records = [], []
        for budget in budgets_of(plan, row):
            spills = budget * MIB < plan["unspilled_minimum"]
            ours = measure_voicefit(config, replace(free, budget_mib=budget))
            note = "spills" if spills else ""
            peak = f"{ours.peak_bytes / MIB:,.0f}"
            print_cells(row.title, size_text(budget), f"{ours.seconds:.2f}", peak, note)
            points.append(Point(budget, ours.seconds, note))
            records.append(asdict(ours) | {"budget_mib": budget, "spills": spills})
        svg = svg_of(row.title, config.hardware, points, peers_of(config, row))
        (folder / f"{row.name}.svg").write_text(svg)
        return {"points": records}

    folder.mkdir(exist_ok=True)
    print_heading("Workload", "Budget", "Seconds", "Peak MiB", "")
    record_rows(config, "plots", rows, measure)
    print(f"The plots are in {folder}.")
