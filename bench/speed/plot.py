"""Draws seconds against memory as SVG: a line through our points, and a square for each peer."""

import math
from dataclasses import dataclass
from html import escape

from bench.speed.results import size_text

WIDTH, HEIGHT = 560, 300
LEFT, RIGHT, TOP, BOTTOM = 52, 510, 52, 256
OURS, PEERS, GRID, INK = "#0b62a4", "#b4500f", "#e2e2e2", "#333"
MAX_TIME_TICKS = 6


@dataclass(frozen=True)
class Point:
    mib: float
    seconds: float
    label: str


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = INK) -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(words)}</text>'


def line(corners: list[tuple[float, float]], colour: str, width: int = 1) -> str:
    points = " ".join(f"{x:.0f},{y:.0f}" for x, y in corners)
    return f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def time_ticks(longest: float) -> list[float]:
    """Round numbers, from 0 to a little past `longest`."""
    rough = 1.1 * longest / MAX_TIME_TICKS
    decade = 10 ** math.floor(math.log10(rough))
    step = next(m * decade for m in (1, 2, 5, 10) if m * decade >= rough)
    return [i * step for i in range(math.ceil(1.1 * longest / step) + 1)]


def svg_of(title: str, hardware: str, ours: list[Point], peers: list[Point]) -> str:
    octaves = [math.log2(point.mib) for point in ours + peers]
    low, high = math.floor(min(octaves) - 0.25), math.ceil(max(octaves))
    ticks = time_ticks(max(point.seconds for point in ours + peers))

    def x_of(mib: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(mib) - low) / (high - low)

    def y_of(seconds: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * seconds / ticks[-1]

    marks = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>']
    marks.append(f'<g font-weight="bold">{text(LEFT, 20, f"{title}: seconds a step", "start")}</g>')
    marks.append(text(LEFT, 37, hardware, "start"))
    axis = "voicefit's budget" + (", or PyTorch's peak" if peers else "")
    marks.append(text((LEFT + RIGHT) / 2, HEIGHT - 8, axis))
    for seconds in ticks:
        y = y_of(seconds)
        marks += [line([(LEFT, y), (RIGHT, y)], GRID), text(LEFT - 8, y + 4, f"{seconds:g}", "end")]
    for mib in (2**octave for octave in range(low, high + 1)):
        x = x_of(mib)
        marks += [line([(x, TOP), (x, BOTTOM)], GRID), text(x, BOTTOM + 16, size_text(mib))]

    marks.append(line([(x_of(point.mib), y_of(point.seconds)) for point in ours], OURS, 2))
    for point in ours:
        x, y = x_of(point.mib), y_of(point.seconds)
        marks.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="4" fill="{OURS}"/>')
        marks.append(text(x, y - 9, f"{point.seconds:.1f}", colour=OURS))
        marks += [text(x, y + 18, point.label, colour=OURS)] if point.label else []
    for point, offset in zip(peers, (-9, 18), strict=False):  # so that near ones stay legible
        x, y = x_of(point.mib), y_of(point.seconds)
        marks.append(f'<path d="M{x - 4:.0f} {y - 4:.0f}h8v8h-8z" fill="{PEERS}"/>')
        marks.append(text(x, y + offset, point.label, colour=PEERS))

    size = f'width="{WIDTH}" height="{HEIGHT}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *marks, "</svg>\n"])
