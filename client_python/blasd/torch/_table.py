"""The text of a Stats, in the form of `blasd check`'s table."""

import math
from typing import Any

import numpy as np

from blasd import _core

Entry = tuple[str, Any, Any, Any]
"""A tensor's name, dtype, shape and Figures."""

_HEADINGS = ["tensor", "type", "shape", "nrm2", "mean", "min", "max", "NaN", "Inf", "zero"]
_TEXT_COLUMNS = 3
_MAX_WIDTH = 72  # One absurd name must not pad every row.
_MAX_NAMES_IN_SUMMARY = 5
_SHORT_NAMES = {"bfloat": "bf", "float": "f", "complex": "c", "uint": "u", "int": "i"}


def table(entries: list[Entry]) -> str:
    rows = [_HEADINGS, *(_cells(*entry) for entry in entries)]
    alarms = ["", *(_alarm(shape, figures) for _, _, shape, figures in entries)]
    widths = [min(max(map(len, column)), _MAX_WIDTH) for column in zip(*rows, strict=True)]
    lines = []
    for row, alarm in zip(rows, alarms, strict=True):
        cells = [
            cell.ljust(width) if i < _TEXT_COLUMNS else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        lines.append("  ".join(cells) + alarm)
    return "\n".join([*lines, "", *_summary(entries)])


def _cells(name: str, dtype: Any, shape: Any, figures: Any) -> list[str]:
    kind = str(dtype).removeprefix("torch.")
    for long, short in _SHORT_NAMES.items():
        kind = kind.replace(long, short)
    numbers = map(_rounded, (figures.nrm2, figures.mean, figures.min, figures.max))
    counts = (f"{count:,}" for count in (figures.nan, figures.inf, figures.zero))
    return [_core.printable(str(name)), kind, str(list(shape)), *numbers, *counts]


def _rounded(number: complex | None) -> str:
    return "-" if number is None else f"{number:.6g}".replace("nan", "NaN").replace("inf", "Inf")


def _alarm(shape: Any, figures: Any) -> str:
    first = figures.first_nonfinite
    if first < 0:
        return "" if math.isfinite(figures.nrm2) else "  <- the norm overflowed"
    kinds = " or ".join(["NaN"] * bool(figures.nan) + ["Inf"] * bool(figures.inf))
    index = f"{list(map(int, np.unravel_index(first, shape)))}, " if len(shape) > 1 else ""
    return f"  <- first {kinds} at {index}element {first}"


def _summary(entries: list[Entry]) -> list[str]:
    figures = [each for *_, each in entries]
    nan, inf = sum(each.nan for each in figures), sum(each.inf for each in figures)
    elements = sum(math.prod(shape) for _, _, shape, _ in entries)
    norm = math.nan if nan else math.hypot(*(each.nrm2 for each in figures))
    sizes = f"{_counted(len(entries), 'tensor')}, {_counted(elements, 'element')}"
    totals = f"{sizes}, global nrm2 {_rounded(norm)}"
    bad = [_core.printable(str(name)) for name, *_, each in entries if each.first_nonfinite >= 0]
    if not bad:
        return [totals, "No NaN or Inf"]
    names = ", ".join(bad[:_MAX_NAMES_IN_SUMMARY] + ["..."] * (len(bad) > _MAX_NAMES_IN_SUMMARY))
    return [totals, f"{nan:,} NaN and {inf:,} Inf in {_counted(len(bad), 'tensor')}: {names}"]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
