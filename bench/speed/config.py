"""The settings of one run of the speed benchmark, and what the machine can do with them."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench.common.process import MIB, processor, run

GIB = 1024 * MIB
ONLY_AVX2 = {
    "VOICEFIT_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


@dataclass(frozen=True)
class Config:
    voicefit: Path
    threads: int
    steps: int
    isa: str
    device: str
    is_tiny: bool

    @property
    def folder(self) -> Path:
        return self.voicefit.parent / ("bench-tiny" if self.is_tiny else "bench")

    def results(self, kind: str) -> Path:
        return self.folder / f"{kind}-{self.device}-{self.isa}-{self.threads}.json"

    @property
    def hardware(self) -> str:
        if self.device != "cpu":
            return self.device
        widest = "AVX-512" if self.isa == "native" and has_flag("avx512f") else "AVX2"
        widest += ", AMX" * (self.isa == "native" and has_flag("amx_bf16"))
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return f"{processor()}, {f'{widest}, ' * has_flag('avx2')}{threads}"

    @property
    def has_bf16(self) -> bool:
        return self.device != "cpu" or (self.isa == "native" and has_flag("avx512_bf16"))


def has_flag(flag: str) -> bool:
    return flag in Path("/proc/cpuinfo").read_text().split()


def machine_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@cache
def peak_program(folder: Path, isa: str) -> Path:
    program = folder / f"peak-{isa}"
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-fopenmp"]
    flags += ["-mno-avx512f"] if isa == "avx2" else []
    source = Path(__file__).with_name("peak.c")
    run([os.environ.get("CC", "cc"), *flags, str(source), "-o", str(program)])
    return program


def peak_gflops(config: Config) -> float | None:
    """Measured anew on each call, since a shared host's speed drifts."""
    if config.device != "cpu":
        return None
    program = peak_program(config.folder, config.isa)
    return float(run([str(program), str(config.threads)]).output)
