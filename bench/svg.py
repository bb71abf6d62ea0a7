"""What the plots share: reading blasd_bench's JSON, and writing an SVG on stdout."""

import argparse
import json
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

Results = dict[str, Any]


def text(x: float, y: float, words: str, attributes: str = 'text-anchor="middle"') -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def picture(width: int, height: int, parts: list[str]) -> str:
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
            'font-family="sans-serif" font-size="12">',
            f'<rect width="{width}" height="{height}" fill="#fff"/>',
            *parts,
            "</svg>",
        ]
    )


def main(
    parser: argparse.ArgumentParser, draw: Callable[[Results, argparse.Namespace], str | None]
) -> None:
    """`draw` gives None if the run did not measure what it shows."""
    parser.add_argument("results", type=Path, help="a file that --json wrote")
    args = parser.parse_args()
    try:
        drawn = draw(json.loads(args.results.read_text()), args)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot read the benchmark's results from {args.results}: {error!r}")
    if drawn is None:
        parser.error("that run did not include the rows of this plot")
    print(drawn)
