"""The one-line helpers, across blocks.

Each takes a resident array, or an ordinary Dask array that it uploads on the way, and returns when
it is done. A reduction gives NumPy numbers. A write gives a new array of the kind that it took.
"""

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from numpy.typing import DTypeLike

from blasd._errors import entry_point, warn
from blasd._graph import check_max_norm
from blasd._layout import checked_axis
from blasd._routines import Clipped, Figures, check_clippable, warn_left_alone
from blasd._value import Number, constant
from blasd.dask import _tasks
from blasd.dask._array import Array, Place, as_blocks, compute

AnyArray = TypeVar("AnyArray", Array, da.Array)


@entry_point
def nrm2(x: Array | da.Array, axis: int | None = None, *, dtype: DTypeLike | None = None) -> Any:
    """As `blasd.nrm2`."""
    lines = _Lines(x, axis)
    is_wide = lines.x.dtype in (np.float64, np.complex128)
    return _rounded(lines.joined(compute(lines.norms())), dtype or ("f8" if is_wide else "f4"))


@entry_point
def iamax(x: Array | da.Array, axis: int | None = None) -> Any:
    """As `blasd.iamax`: from 1, and with no axis in C order over the whole array."""
    lines = _Lines(x, axis)
    return lines.joined(compute(lines.reduce(_tasks.peaks_of, _tasks.combine_peaks)))


@entry_point
def check(x: Array | da.Array, axis: int | None = None) -> Figures:
    """As `blasd.check`."""
    lines = _Lines(x, axis)
    parts = compute(lines.reduce(_tasks.figures, _tasks.combine_figures))
    names = [field.name for field in dataclasses.fields(Figures)]
    found = {name: lines.joined([getattr(part, name) for part in parts]) for name in names}
    with np.errstate(over="ignore"):
        return Figures(**{**found, "nrm2": found["nrm2"].astype(np.float64)})


@entry_point
def scal(x: AnyArray, alpha: Number) -> AnyArray:
    """x times one number."""
    constant(alpha)  # Refuses anything else, before any task runs.
    array = as_blocks(x)
    blocks = {place: dask.delayed(_tasks.scaled)(b, alpha) for place, b in array._blocks.items()}
    return _like(x, array._with_blocks(blocks)[0])


@entry_point
def normalize(x: AnyArray, axis: int | None = -1) -> AnyArray:
    """As `blasd.normalize`. It is one pass where no vector crosses from one block to another."""
    lines = _Lines(x, axis)
    if len(lines.places) == len(lines.x._blocks):
        blocks = {place: lines.task(_tasks.normalized, place) for place in lines.x._blocks}
        result, left_alone = lines.x._with_blocks(blocks)
    else:
        norms = dask.persist(*lines.norms())
        result = lines.scaled(map(dask.delayed(_tasks.unit_factors), norms))
        left_alone = sum(compute(map(dask.delayed(_tasks.count_unscalable), norms)))
    if left_alone:
        warn_left_alone(left_alone, lines.vector_count)
    return _like(x, result)


@entry_point
def clip(x: Array | da.Array, max_norm: float, axis: int | None = None) -> Clipped:
    """As `blasd.clip`. If nothing needs clipping, the data is x itself."""
    check_max_norm(max_norm)
    lines = _Lines(x, axis)
    norms = dask.persist(*lines.norms())
    with np.errstate(over="ignore"):
        found = lines.joined(compute(norms)).astype(np.float64)
    check_clippable(found)
    if np.all(found <= max_norm):
        return Clipped(x, found)
    result = lines.scaled(dask.delayed(_tasks.clip_factors)(norm, max_norm) for norm in norms)
    return Clipped(result if isinstance(x, Array) else result.to_dask(), found)


class _Lines:
    """An array's blocks, grouped by the vectors that they share. No axis makes one group."""

    def __init__(self, x: Array | da.Array, axis: int | None) -> None:
        self.x = as_blocks(x)
        if axis is not None:
            axis = checked_axis(axis, self.x.ndim or 1)
        self._axis = axis if self.x.ndim else None
        self._kept_axes = [] if axis is None else [a for a in range(self.x.ndim) if a != axis]
        self.places: dict[Place, list[Place]] = {}
        for place in self.x._blocks:
            self.places.setdefault(tuple(place[a] for a in self._kept_axes), []).append(place)

    @property
    def vector_count(self) -> int:
        return math.prod(self.x.shape[a] for a in self._kept_axes)

    def task(self, function: Callable[..., Any], place: Place, *more: Delayed) -> Delayed:
        part = _tasks.Part(self.x._corner(place), self.x.shape, self._axis)
        task: Delayed = dask.delayed(function)(self.x._blocks[place], part, *more)
        return task

    def reduce(self, each: Callable[..., Any], combine: Callable[..., Any]) -> list[Delayed]:
        """A task for each line."""
        lines = self.places.values()
        return [dask.delayed(combine)([self.task(each, place) for place in line]) for line in lines]

    def norms(self) -> list[Delayed]:
        return self.reduce(_tasks.norms_of, _tasks.combine_norms)

    def scaled(self, factors: Iterable[Delayed]) -> Array:
        """The array with each line's vectors multiplied by that line's factors."""
        blocks = {
            place: self.task(_tasks.scaled_by, place, line_factors)
            for line, line_factors in zip(self.places.values(), factors, strict=True)
            for place in line
        }
        return self.x._with_blocks(blocks)[0]

    def joined(self, answers: list[Any]) -> Any:
        """The lines' answers as one NumPy array, or one number."""
        grid = np.empty([len(self.x.chunks[a]) for a in self._kept_axes], object)
        for line, answer in zip(self.places, answers, strict=True):
            grid[line] = np.asarray(answer)
        return np.block(grid.tolist())[()]


def _like(x: AnyArray, result: Array) -> AnyArray:
    like: Any = result if isinstance(x, Array) else result.to_dask()
    return cast(AnyArray, like)


def _rounded(norms: Any, dtype: DTypeLike) -> Any:
    with np.errstate(over="ignore"):
        rounded = norms.astype(dtype)
    if np.any(np.isinf(rounded) & np.isfinite(norms)):
        warn("overflow encountered in nrm2")
    return rounded
