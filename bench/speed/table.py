"""The table of voicefit beside its peers, and that of one thread beside several."""

from dataclasses import asdict, replace

from bench.common.process import MIB
from bench.common.voicefit import Record
from bench.speed.config import GIB, Config, machine_bytes, peak_gflops
from bench.speed.measure import flops_of, measure_peer, measure_voicefit
from bench.speed.measurement import Measurement
from bench.speed.results import budget_text, print_cells, print_heading, record_rows
from bench.speed.rows import Row

PEERS = ("original", "low-memory")


def cost_text(side: Measurement | None) -> str:
    return f"{side.seconds:.2f} s, {side.peak_bytes / MIB:,.0f} MiB" if side else ""


def gain_text(peer: Measurement | None, ours: Measurement) -> str:
    if not peer:
        return ""
    return f"{peer.seconds / ours.seconds:.2f}, {peer.peak_bytes / ours.peak_bytes:.1f}"


def target_text(row: Row, original: Measurement | None, ours: Measurement) -> str:
    if ours.peak_bytes > row.budget_mib * MIB:
        return "over budget"
    if not row.target or not original:
        return f"{row.target or ''}"
    return f"{row.target}, {'met' if original.seconds >= row.target * ours.seconds else 'missed'}"


def has_peer(config: Config, row: Row, peer: str) -> bool:
    if row.work.model == "speech" and (config.device, config.isa) != ("cpu", "native"):
        return False  # ONNX Runtime's wheel has no GPU code, and cannot be held to AVX2
    return peer == "original" or not row.work.is_the_original


def compare_with_peers(config: Config, rows: list[Row], peers: list[str]) -> None:
    def measure(row: Row) -> Record:
        flops, peak = flops_of(config, row), peak_gflops(config)
        ours = measure_voicefit(config, row)
        peers_fit = machine_bytes() >= row.work.peer_gib * GIB
        wanted = [p for p in peers if peers_fit and has_peer(config, row, p)]
        found = {p: measure_peer(config, row, p == "low-memory") for p in wanted}
        original, low_memory = map(found.get, PEERS)
        print_cells(
            row.title,
            budget_text(row),
            cost_text(ours),
            cost_text(original) if peers_fit else f"needs {row.work.peer_gib} GiB",
            gain_text(original, ours),
            target_text(row, original, ours),
            cost_text(low_memory),
            gain_text(low_memory, ours),
            f"{flops / 1e9 / ours.seconds / peak:.0%} of {peak:.0f}" if flops and peak else "",
        )
        sides = {name: asdict(side) for name, side in (found | {"voicefit": ours}).items()}
        return asdict(row) | sides | {"flops": flops, "peak_gflops": peak}

    gains = "Ratios of time, memory"
    ours, peak = ("Workload", "Budget", "voicefit"), "Share of peak GFLOP/s"
    print_heading(*ours, "Peer", gains, "Target", "Peer, low-memory", gains, peak)
    record_rows(config, "table" if peers else "alone", rows, measure)


def compare_threads(config: Config, rows: list[Row]) -> None:
    def measure(row: Row) -> Record:
        both = replace(config, threads=1), config
        peak_of_one, peak = map(peak_gflops, both)
        one, several = (measure_voicefit(each, row) for each in both)
        seconds = f"{one.seconds:.2f}", f"{several.seconds:.2f}"
        ratio = f"{one.seconds / several.seconds:.2f}"
        best_ratio = f"{peak / peak_of_one:.2f}" if peak and peak_of_one else ""
        print_cells(row.title, budget_text(row), *seconds, ratio, best_ratio)
        sides = {"one": asdict(one), "several": asdict(several)}
        return asdict(row) | sides | {"peak_gflops": [peak_of_one, peak]}

    several = f"On {config.threads}"
    print_heading(
        "Workload", "Budget", "Seconds on 1 thread", several, "Ratio", "Ratio of the peaks"
    )
    record_rows(config, "threads", rows, measure)
