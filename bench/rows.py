"""What is timed: each model's shapes, and the rows of the table with their budgets and targets."""

from dataclasses import dataclass, replace

RATE, HOP, BANDS = 22050, 256, 80


@dataclass(frozen=True)
class Shape:
    """Every clip of a batch has the same, so neither side pads."""

    clips: int
    symbols: int
    frames: int
    layers: int = 0  # of Tortoise's GPT


@dataclass(frozen=True)
class Work:
    model: str  # as voicefit names it, or "synthesis"
    shape: Shape
    is_bf16: bool = False
    rate: int = RATE
    peer_gib: int = 0  # what a machine needs for the peer, if that is unusually much


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    work: Work
    budget_mib: int
    target: float | None  # our speed, as a multiple of the original's
    may_spill: bool = False


def tiny(shape: Shape) -> Shape:
    """Enough to run every line of both sides, and too little to time."""
    frames = 32 if shape.symbols else 4
    return Shape(min(shape.clips, 2), min(shape.symbols, 21), frames, min(shape.layers, 1))


def shrunk(row: Row) -> Row:
    return replace(row, work=replace(row.work, shape=tiny(row.work.shape), peer_gib=0))


HIFIGAN = Work("hifigan", Shape(16, 0, 8192 // HOP))
GLOWTTS = Work("glowtts", Shape(32, 301, 860))  # blanks make the count odd
TACOTRON2 = Work("tacotron2", Shape(16, 120, 560))
DEEPVOICE3 = Work("deepvoice3", Shape(16, 180, 1200))
TORTOISE = Work("tortoise", Shape(2, 120, 1000, layers=30))  # 250 codes
SYNTHESIS = Work("synthesis", Shape(1, 0, 860))

TABLE = [
    Row("hifigan", "HiFi-GAN V1, batch 16", HIFIGAN, 2048, 2.5),
    Row("hifigan-bf16", "HiFi-GAN V1 in bf16", replace(HIFIGAN, is_bf16=True), 2048, 2),
    Row("glowtts", "Glow-TTS, 32 clips of 10 s", GLOWTTS, 1024, 2.5),
    Row("tacotron2", "Tacotron 2, 16 clips of 6.5 s", TACOTRON2, 1024, 3.5),
    Row("deepvoice3", "Deep Voice 3 VCTK, 16 clips of 14 s", DEEPVOICE3, 1024, 2.5),
    Row("tortoise", "Tortoise, 2 clips", TORTOISE, 8192, 2),
    Row("tortoise-2g", "Tortoise, 2 clips", TORTOISE, 2048, 1, may_spill=True),
    Row("synthesis", "HiFi-GAN V1 synthesis of 10 s", SYNTHESIS, 256, 1.5),
]

# On the long clips the peer passes 22 GiB, and how far is not known.
WIDE = Work("tacotron2", Shape(64, 150, 862), peer_gib=22)
LONG = Work("tacotron2", Shape(2, 705, 8813), rate=48000, peer_gib=64)
BY_NAME_ONLY = [
    Row("tacotron2-wide", "Tacotron 2, 64 clips of 10 s", WIDE, 2048, None),
    Row("tacotron2-long", "Tacotron 2, 2 clips of 47 s at 48 kHz", LONG, 1024, None),
]

ROWS = {row.name: row for row in TABLE + BY_NAME_ONLY}
