"""Where the elements of a view lie in its buffer, and the pieces that describe them to a job."""

import itertools
import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from types import EllipsisType
from typing import NamedTuple, Self, SupportsIndex

from blasd._errors import Error, invalid

Shape = tuple[int, ...]
Subscript = SupportsIndex | slice | EllipsisType | None
Index = Subscript | tuple[Subscript, ...]

MAX_PIECES = 1 << 20


class Piece(NamedTuple):
    """`items` vectors of `n` elements. Element i of item b is at offset + b*stride + i*inc."""

    offset: int
    n: int
    inc: int = 1
    stride: int = 0
    items: int = 1


class _Axis(NamedTuple):
    extent: int
    stride: int


def as_shape(shape: SupportsIndex | Iterable[SupportsIndex]) -> Shape:
    return tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))


def checked_axis(axis: int, ndim: int) -> int:
    if not -ndim <= operator.index(axis) < ndim:
        raise invalid(f"axis is {axis}, but the array has {ndim} dimensions")
    return axis % ndim


@dataclass(frozen=True)
class Layout:
    """Like NumPy's, but strides count elements and are never negative."""

    offset: int
    axes: tuple[_Axis, ...]

    @classmethod
    def dense(cls, shape: Shape, offset: int = 0, inc: int = 1) -> Self:
        strides = (inc * math.prod(shape[i + 1 :]) for i in range(len(shape)))
        return cls(offset, tuple(map(_Axis, shape, strides)))

    @property
    def shape(self) -> Shape:
        return tuple(axis.extent for axis in self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> int:
        """The elements from its first to its last, gaps included."""
        return 1 + sum((extent - 1) * stride for extent, stride in self.axes) if self.size else 0

    @property
    def is_contiguous(self) -> bool:
        vector = self.vector()
        return vector is not None and vector.inc == 1

    def index(self, key: Index) -> "Layout":
        subscripts = list(key) if isinstance(key, tuple) else [key]
        spare = len(self.axes) - sum(s is not None and s is not ... for s in subscripts)
        if spare < 0:
            raise IndexError(f"too many indices for an array of {len(self.axes)} dimensions")
        rest = next((i for i, s in enumerate(subscripts) if s is ...), len(subscripts))
        subscripts[rest : rest + 1] = [slice(None)] * spare

        offset, axes, old_axes = self.offset, [], iter(self.axes)
        for subscript in subscripts:
            if subscript is None:
                axes.append(_Axis(1, 1))
            elif isinstance(subscript, slice):
                extent, stride = next(old_axes)
                chosen = range(extent)[subscript]
                if chosen.step < 0 and len(chosen) > 1:
                    raise invalid(
                        "a resident array cannot be reversed, since BLAS skips a vector with a "
                        "negative step; reverse it before the upload"
                    )
                offset += chosen.start * stride
                axes.append(_Axis(len(chosen), abs(chosen.step) * stride))
            else:
                position = _position(subscript)
                extent, stride = next(old_axes)
                if not -extent <= position < extent:
                    raise IndexError(f"index {position} is out of bounds for a size of {extent}")
                offset += position % extent * stride
        return Layout(offset if all(axis.extent for axis in axes) else 0, tuple(axes))

    def transpose(self) -> "Layout":
        return Layout(self.offset, self.axes[::-1])

    def reshape(self, shape: Shape) -> "Layout":
        wanted = shape
        if shape.count(-1) == 1 and (others := -math.prod(shape)) > 0:
            shape = tuple(self.size // others if extent == -1 else extent for extent in shape)
        if math.prod(shape) != self.size or min(shape, default=0) < 0:
            raise invalid(f"an array of shape {self.shape} cannot be reshaped to {wanted}")
        return Layout.dense(shape, self.offset, self.one_vector().inc)

    def vector(self) -> Piece | None:
        """All the elements in C order, if they are evenly spaced."""
        if self.size <= 1:
            return Piece(self.offset, self.size)
        axes = _merged(self.axes)
        return Piece(self.offset, *axes[0]) if len(axes) == 1 else None

    def one_vector(self) -> Piece:
        if vector := self.vector():
            return vector
        raise invalid(
            f"this view of shape {self.shape} is not one evenly spaced vector; "
            "use its rows, its columns or a copy()"
        )

    def along(self, axis: int) -> list[Piece]:
        """The vectors along an axis, in C order of the other axes."""
        n, inc = self.axes[axis]
        others = self.axes[:axis] + self.axes[axis + 1 :]
        if self.size == 0:
            return [Piece(0, n, items=math.prod(other.extent for other in others))]
        *outer, (items, stride) = _merged(others) or [_Axis(1, 0)]
        if (count := math.prod(other.extent for other in outer)) > MAX_PIECES:
            raise Error(
                "INVALID_SIZE",
                f"axis {axis} of shape {self.shape} needs {count} pieces, and the limit is "
                f"{MAX_PIECES}; upload the array with that axis first or last",
            )
        starts = itertools.product(*(range(0, extent * step, step) for extent, step in outer))
        return [Piece(self.offset + sum(start), n, inc, stride, items) for start in starts]

    def in_order(self) -> list[Piece]:
        """Vectors that, end to end, are the elements in C order."""
        if vector := self.vector():
            return [vector]
        return self._along_last(_merged(self.axes))

    def cover(self, shortest: int = 0) -> list[Piece]:
        """Each element once, in memory's order unless its vectors would be under `shortest`."""
        if vector := self.vector():
            return [vector]
        axes = _merged(sorted(self.axes, key=lambda axis: -axis.stride))
        return self._along_last(sorted(axes) if axes[-1].extent < shortest else axes)

    def _along_last(self, axes: list[_Axis]) -> list[Piece]:
        return Layout(self.offset, tuple(axes)).along(len(axes) - 1)


def _position(subscript: SupportsIndex | EllipsisType) -> int:
    # NumPy reads a bool as a mask, and an array as a list of positions.
    if isinstance(subscript, bool | EllipsisType) or getattr(subscript, "shape", None):
        subscript = ...
    if not isinstance(subscript, SupportsIndex):
        raise IndexError("a resident array takes only integers, slices, None and one ...")
    return operator.index(subscript)


def _merged(axes: Iterable[_Axis]) -> list[_Axis]:
    """The fewest axes that visit the same elements in the same order."""
    merged: list[_Axis] = []
    for extent, stride in axes:
        if extent == 1:
            continue
        if merged and merged[-1].stride == extent * stride:
            extent *= merged.pop().extent
        merged.append(_Axis(extent, stride))
    return merged
