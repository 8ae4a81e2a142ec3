"""What the library gives, in Python's types."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Dict, NamedTuple

if TYPE_CHECKING:
    from typing import TypeAlias

    import numpy as np
    from numpy.typing import NDArray

    Samples: TypeAlias = NDArray[np.float32]
else:
    Samples = Any  # NumPy is imported only once an array is needed

Json = Dict[str, Any]


class Audio(NamedTuple):
    """Mono sound, with full scale at 1. It can stand wherever a recording's path can."""

    samples: Samples
    sample_rate: int


class Clip(NamedTuple):
    """A usable clip of a dataset, which may be a slice of its file."""

    path: str
    speaker: str
    text: str
    start: float
    seconds: float


class Spelling(NamedTuple):
    """A text as a model reads it, with phonemes in braces, and its symbols' ids."""

    text: str
    ids: list[int]


@dataclass(frozen=True)
class Device:
    """Something to compute on. Sizes are in bytes."""

    id: str  # for the keyword `device`
    name: str
    software: str
    memory: int
    free: int | None  # None if the driver cannot tell
    is_gpu: bool
    is_default: bool
    checks: dict[str, str | None]  # with `test`, each one's fault; None if it passed


@dataclass(frozen=True)
class Progress:
    """How far a call has come. It prints as the line that the program would show.

    `event` is "step", "validation", "validating", "piece", "clip", "transcript", "sentence",
    "download", "warm_start", "candidate", "ranking", "diffusion" or "code".
    """

    event: str
    done: int
    total: int  # 0 if it is not known
    seconds_left: float
    held: int  # bytes of the budget
    budget: int  # 0 for work that has none
    losses: dict[str, float]
    metrics: Json | None  # the line of metrics.jsonl, for the events that have one
    line: str

    def __str__(self) -> str:
        return self.line
