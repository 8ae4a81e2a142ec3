"""Times voicefit's steps: beside peers (table), on one thread and on several (threads), or under
budgets from the minimum to ample (plots). docs/performance.md has the method.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from bench.speed.config import ONLY_AVX2, Config, has_flag
from bench.speed.curves import CURVES, draw_curves
from bench.speed.rows import ROWS, TABLE, Row, shrunk
from bench.speed.table import PEERS, compare_threads, compare_with_peers

PLOTS = Path(__file__).parents[2] / "docs" / "plots"


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.speed", description=__doc__)
    add = parser.add_argument
    add("voicefit", type=Path, help="the program; the data and the results go beside it")
    add("mode", choices=("table", "threads", "plots"))
    add("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)} (default: the table's)")
    add("--peers", choices=("both", *PEERS, "none"), default="both", help="to run for the table")
    add("--steps", type=count, default=1, help="to time on each side; the best counts")
    add("--threads", type=count, default=len(os.sched_getaffinity(0)))
    add("--isa", choices=("native", "avx2"), default="native", help="the widest, for both sides")
    add("--budget-mib", type=count, help="in place of each row's")
    add("--device", default="cpu", help="on a GPU, the peaks are of its memory")
    add("--tiny", action="store_true", help="tiny shapes, to try the scripts")
    options = parser.parse_intermixed_args()
    known = CURVES if options.mode == "plots" else tuple(ROWS)
    if unknown := [name for name in options.rows if name not in known]:
        parser.error(f"there is no row {unknown[0]} for {options.mode}; choose from {known}")
    if not options.voicefit.is_file():
        parser.error(f"{options.voicefit} is not there; `make` builds it")
    if options.mode == "threads" and options.threads == 1:
        parser.error("comparing threads takes --threads 2 or more")
    if options.isa == "avx2" and not has_flag("avx2"):
        parser.error("this processor has no AVX2")
    return options


def rows_of(options: argparse.Namespace) -> list[Row]:
    default = CURVES if options.mode == "plots" else [row.name for row in TABLE]
    rows = [ROWS[name] for name in options.rows or default]
    rows = [replace(row, budget_mib=options.budget_mib or row.budget_mib) for row in rows]
    return [shrunk(row) for row in rows] if options.tiny else rows


def main() -> None:
    o = parse_options()
    config = Config(o.voicefit.absolute(), o.threads, o.steps, o.isa, o.device, o.tiny)
    config.folder.mkdir(exist_ok=True)
    os.environ.update(ONLY_AVX2 if o.isa == "avx2" else {"VOICEFIT_ISA": ""})
    print(f"{config.hardware}{'. Tiny shapes: the figures mean nothing.' * o.tiny}\n")
    if o.mode == "table":
        compare_with_peers(config, rows_of(o), [p for p in PEERS if o.peers in (p, "both")])
    elif o.mode == "threads":
        compare_threads(config, rows_of(o))
    else:
        draw_curves(config, rows_of(o), config.folder if o.tiny else PLOTS)


if __name__ == "__main__":
    main()
