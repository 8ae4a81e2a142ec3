"""What is timed: each model's shapes, and the rows of the table with their budgets and targets."""

from dataclasses import dataclass, replace

from bench.common.shapes import HOP, RATE, Shape, tiny
from bench.common.speech import SENTENCES


@dataclass(frozen=True)
class Workload:
    model: str  # as voicefit names it, or "synthesis" or "speech"
    shape: Shape
    is_bf16: bool = False
    rate: int = RATE
    peer_gib: int = 0  # what a machine needs for the peer, if that is unusually much
    shortest: float = 1  # as a share of the shape; the other clips lie evenly between

    @property
    def is_the_original(self) -> bool:
        """Its peer is Piper or Coqui itself, which has no low-memory form."""
        return self.model in ("vits", "speech", "xtts")


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    work: Workload
    budget_mib: int
    target: float | None  # our speed, as a multiple of the original's
    may_spill: bool = False


def shrunk(row: Row) -> Row:
    return replace(row, work=replace(row.work, shape=tiny(row.work.shape), peer_gib=0))


HIFIGAN = Workload("hifigan", Shape(16, 0, 8192 // HOP))
GLOWTTS = Workload("glowtts", Shape(32, 301, 860))  # blanks make the count odd
TACOTRON2 = Workload("tacotron2", Shape(16, 120, 560))
DEEPVOICE3 = Workload("deepvoice3", Shape(16, 180, 1200))
TORTOISE = Workload("tortoise", Shape(2, 120, 1000, layers=30))  # 250 codes
XTTS = Workload("xtts", Shape(3, 100, 600, layers=30), peer_gib=16)  # 150 codes
SYNTHESIS = Workload("synthesis", Shape(1, 0, 860))
VITS = Workload("vits", Shape(8, 251, 603))  # Piper's count of ids is odd
SPEECH = Workload("speech", Shape(len(SENTENCES), 0, 0))  # a clip is a sentence

TABLE = [
    Row("hifigan", "HiFi-GAN V1, batch 16", HIFIGAN, 2048, 2.5),
    Row("hifigan-bf16", "HiFi-GAN V1 in bf16", replace(HIFIGAN, is_bf16=True), 2048, 2),
    Row("glowtts", "Glow-TTS, 32 clips of 10 s", GLOWTTS, 1024, 2.5),
    Row("tacotron2", "Tacotron 2, 16 clips of 6.5 s", TACOTRON2, 1024, 3.5),
    Row("deepvoice3", "Deep Voice 3 VCTK, 16 clips of 14 s", DEEPVOICE3, 1024, 2.5),
    Row("tortoise", "Tortoise, 2 clips", TORTOISE, 8192, 2),
    Row("tortoise-2g", "Tortoise, 2 clips", TORTOISE, 2048, 1, may_spill=True),
    Row("xtts", "XTTS, 3 clips of 7 s", XTTS, 8192, 2.5),
    Row("synthesis", "HiFi-GAN V1 synthesis of 10 s", SYNTHESIS, 256, 1.5),
    Row("vits", "VITS medium, 8 clips of 7 s", VITS, 2048, 2.5),
    Row("vits-speech", "VITS medium speech of 30 s", SPEECH, 256, 1.5),
]

# On the long clips the peer passes 22 GiB, and how far is not known.
WIDE = Workload("tacotron2", Shape(64, 150, 862), peer_gib=22)
LONG = Workload("tacotron2", Shape(2, 705, 8813), rate=48000, peer_gib=64)
BY_NAME_ONLY = [
    Row("tacotron2-wide", "Tacotron 2, 64 clips of 10 s", WIDE, 2048, None),
    Row("tacotron2-long", "Tacotron 2, 2 clips of 47 s at 48 kHz", LONG, 1024, None),
]

ROWS = {row.name: row for row in TABLE + BY_NAME_ONLY}
