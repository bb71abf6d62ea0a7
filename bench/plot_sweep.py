#!/usr/bin/env python3
"""Plots the sweep in blasd_bench's JSON, as an SVG on stdout."""

import argparse
import math
from collections import defaultdict

import svg
from svg import text

WIDTH, HEIGHT = 720, 360
LEFT, RIGHT, TOP, BOTTOM = 50, 700, 50, 315
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"]  # Distinct under colour blindness too.

Point = tuple[float, float]  # The row's length, and its time over its floor.


def plot(series: dict[str, list[Point]], target: float | None, device: str) -> str:
    """Both axes are logarithmic."""
    lengths, ratios = zip(*(point for points in series.values() for point in points), strict=True)
    first, last = round(math.log2(min(lengths))), round(math.log2(max(lengths)))
    lowest, highest = min(0, math.log2(min(ratios))), max(1, math.ceil(math.log2(max(ratios))))

    def x_of(length: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(length) - first + 0.5) / (last - first + 1)

    def y_of(ratio: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (math.log2(ratio) - lowest) / (highest - lowest)

    def level(ratio: float, style: str) -> list[str]:
        label = text(LEFT - 6, y_of(ratio) + 4, f"{ratio:g}", 'text-anchor="end"')
        return [f'<path d="M{LEFT} {y_of(ratio):.0f}H{RIGHT}" {style}/>', label]

    parts = [
        text(LEFT, 18, f"nrm2 + iamax on {device}: time over the floor", 'font-weight="bold"'),
        text((LEFT + RIGHT) / 2, HEIGHT - 8, "Row length: each power of two, and one either side"),
    ]
    for power in range(highest + 1):
        parts += level(2**power, 'stroke="#ddd"')
    if target is not None:
        parts += level(target, 'stroke="#555" stroke-dasharray="4"')
        parts.append(text(RIGHT, y_of(target) - 4, "target", 'text-anchor="end"'))
    for power in range(first + first % 2, last + 1, 2):
        label = f"{2 ** (power % 10)}{['', 'Ki', 'Mi', 'Gi'][power // 10]}"
        parts.append(text(x_of(2**power), BOTTOM + 16, label))
    for index, (name, points) in enumerate(series.items()):
        colour = COLOURS[index % len(COLOURS)]
        path = " ".join(f"{x_of(n):.0f},{y_of(ratio):.0f}" for n, ratio in sorted(points))
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(text(LEFT + 110 * index, 38, f"— {name}", f'fill="{colour}"'))
    return svg.picture(WIDTH, HEIGHT, parts)


def draw(results: svg.Results, _: argparse.Namespace) -> str | None:
    rows = [row for row in results["rows"] if "row_length" in row]
    if not rows:
        return None
    series: dict[str, list[Point]] = defaultdict(list)
    for row in rows:
        series["blasd"].append((row["row_length"], row["ratio"]))
        for name, peer in row["peers"].items():
            if "value" in peer:
                series[name].append((row["row_length"], peer["value"] / row["floor"]))
    return plot(series, rows[0].get("at_most"), results["conditions"]["device"])


if __name__ == "__main__":
    svg.main(argparse.ArgumentParser(description=__doc__), draw)
