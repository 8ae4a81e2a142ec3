"""What is kept of one side's run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    command: str
