"""The shape of a batch, which voicefit and its peers are both given."""

from dataclasses import dataclass

RATE, HOP, BANDS = 22050, 256, 80


@dataclass(frozen=True)
class Shape:
    """Every clip of a batch has the same, so neither side pads."""

    clips: int
    symbols: int
    frames: int
    layers: int = 0  # of the GPT of Tortoise or XTTS


def tiny(shape: Shape) -> Shape:
    """Enough to run every line of both sides, and too little to time."""
    frames = 48 if shape.symbols else 4
    return Shape(min(shape.clips, 2), min(shape.symbols, 21), frames, min(shape.layers, 1))
