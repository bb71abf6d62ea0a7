"""An array's blocks, grouped by the vectors that they share."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed

from blasd._layout import checked_axis
from blasd._routines import Reductions
from blasd.dask import _tasks
from blasd.dask._array import Array, BlockIndex, as_blocks, compute


class Groups:
    """Each group has all the parts of some vectors along `axis`. No axis makes one group."""

    def __init__(self, x: Array | da.Array, axis: int | None) -> None:
        self.x = as_blocks(x)
        if axis is not None:
            axis = checked_axis(axis, self.x.ndim or 1)
        self._axis = axis if self.x.ndim else None
        self._kept_axes = [] if axis is None else [a for a in range(self.x.ndim) if a != axis]
        self._groups: dict[BlockIndex, list[BlockIndex]] = {}
        for index in self.x._blocks:
            self._groups.setdefault(tuple(index[a] for a in self._kept_axes), []).append(index)

    @property
    def vector_count(self) -> int:
        return math.prod(self.x.shape[a] for a in self._kept_axes)

    @property
    def group_size(self) -> int:
        """How many blocks each vector is cut into."""
        return len(self.x._blocks) // len(self._groups)

    def reduce(self, reductions: Reductions) -> dict[str, Any]:
        """The answers for the whole array."""
        if self.group_size > 1:
            return self.joined(self.merges(reductions))
        return self.joined([self._task(_tasks.reduced, i, reductions) for i in self.x._blocks])

    def merges(self, reductions: Reductions) -> list[Delayed]:
        """A task for each group, which merges the partials of its blocks."""
        return [
            self.merge([self._task(_tasks.partials_of, i, reductions) for i in group], reductions)
            for group in self._groups.values()
        ]

    def merge(self, partials: list[Delayed], reductions: Reductions) -> Delayed:
        task: Delayed = dask.delayed(_tasks.merged)(partials, reductions, self.x.dtype)
        return task

    def joined(self, tasks: list[Delayed]) -> dict[str, Any]:
        """Runs a task for each group, and gives each answer as one NumPy array, or one number."""
        answers = compute(tasks)
        joined = {}
        for name in answers[0]:
            nested = np.empty([len(self.x.chunks[a]) for a in self._kept_axes], object)
            for index, answer in zip(self._groups, answers, strict=True):
                nested[index] = answer[name]
            joined[name] = np.block(nested.tolist())[()]
        return joined

    def write(self, function: Callable[..., Any], *arguments: Sequence[Any]) -> tuple[Array, int]:
        """The array of the blocks that `function` makes, and its count of vectors left alone.

        Each of `arguments` has an item for each group.
        """
        blocks = {
            index: self._task(function, index, *more)
            for group, *more in zip(self._groups.values(), *arguments, strict=True)
            for index in group
        }
        return self.x._with_blocks(blocks)

    def _task(self, function: Callable[..., Any], index: BlockIndex, *more: object) -> Delayed:
        placement = _tasks.Placement(self.x._start_of(index), self.x.shape, self._axis)
        task: Delayed = dask.delayed(function)(self.x._blocks[index], placement, *more)
        return task
