#!/usr/bin/env python3
"""Draws the grid in blasd_bench's JSON as a heat map, in an SVG on stdout."""

import argparse
import bisect
import itertools

import svg
from svg import text

LEFT, TOP, CELL_WIDTH, CELL_HEIGHT, GAP = 50, 56, 40, 15, 22
# A cell has the colour of the first bound that its ratio does not pass. They also differ in grey.
BOUNDS = {"gpu": [1.1, 1.25, 1.6, 2.5], "cpu": [1.2, 1.5, 2, 3]}
COLOURS = ["#f7fbff", "#d0e3f3", "#fee391", "#fdae61", "#f4724d"]


def box(x: float, y: float, width: float, colour: str) -> str:
    return f'<path d="M{x} {y}h{width - 1}v{CELL_HEIGHT - 1}H{x}" fill="{colour}"/>'


def draw(results: svg.Results, args: argparse.Namespace) -> str | None:
    lines = [line for line in results.get("grid", []) if line["backend"] == args.backend]
    if not lines:
        return None
    bounds = BOUNDS[args.backend]
    shapes = [cell["shape"] for cell in lines[0]["cells"]]
    device = results["conditions"]["device" if args.backend == "gpu" else "host"]
    title = f"Time over the floor on {device}. A figure in bold misses its target."
    parts = [text(LEFT, 16, title, 'font-weight="bold"')]
    labels = [*(f"to {bound:g}" for bound in bounds), "more"]
    for index, (label, colour) in enumerate(zip(labels, COLOURS, strict=True)):
        x = LEFT + 60 * index
        parts += [box(x, 24, 60, colour), text(x + 30, 35, label)]
    parts.append('<g font-size="10" text-anchor="middle">')

    y = TOP
    for job, types in itertools.groupby(lines, lambda line: line["title"]):
        parts.append(text(LEFT, y, job, 'font-size="12" font-weight="bold" text-anchor="start"'))
        for index, shape in enumerate(shapes):
            parts.append(text(LEFT + CELL_WIDTH * (index + 0.5), y + 13, shape, 'fill="#555"'))
        y += CELL_HEIGHT + 2
        for line in types:
            parts.append(text(LEFT - 6, y + 11, line["type"], 'text-anchor="end"'))
            for index, cell in enumerate(line["cells"]):
                if "ratio" not in cell:
                    continue
                x, ratio = LEFT + CELL_WIDTH * index, cell["ratio"]
                weight = 'font-weight="bold"' if cell["verdict"] == "missed" else ""
                parts.append(box(x, y, CELL_WIDTH, COLOURS[bisect.bisect_left(bounds, ratio)]))
                parts.append(text(x + CELL_WIDTH / 2, y + 11, f"{ratio:.2f}", weight))
            y += CELL_HEIGHT
        y += GAP
    return svg.picture(max(LEFT + CELL_WIDTH * len(shapes) + 10, 720), y - 10, [*parts, "</g>"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=BOUNDS, default="gpu")
    svg.main(parser, draw)
