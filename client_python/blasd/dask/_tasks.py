"""What a worker does to one block, and how the answers for several blocks combine.

Norms and magnitudes travel as long doubles, where no square of a float64 overflows or underflows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blasd._array import Array, Batch
from blasd._client import Client
from blasd._graph import Graph
from blasd._layout import Shape
from blasd._result import Submission
from blasd._routines import Figures, figures_of
from blasd._value import Number, Value
from blasd.dask._block import Block, Remarks

Numbers = NDArray[Any]

_NOWHERE = np.iinfo(np.int64).max


class Part(NamedTuple):
    """Where a block lies, and which of its vectors are meant: along `axis`, or it as a whole."""

    corner: Shape
    array_shape: Shape
    axis: int | None

    def vectors(self, x: Array) -> Array | Batch:
        return x if self.axis is None else x.along(self.axis)

    def in_array(self, positions: Numbers, x: Array) -> Numbers:
        """Turns positions in the block's vectors, from 0, into those in the array's. -1 stays."""
        if self.axis is not None:
            return np.where(positions < 0, -1, positions + self.corner[self.axis])
        if positions < 0 or not x.ndim:
            return positions
        index = np.add(np.unravel_index(positions, x.shape), self.corner)
        return np.asarray(np.ravel_multi_index(tuple(index), self.array_shape))


class Peaks(NamedTuple):
    magnitudes: Numbers
    positions: Numbers
    """From 0; -1 in an empty vector."""


def norms_of(block: Block, part: Part) -> Numbers:
    def work(client: Client, x: Array) -> Numbers:
        g = Graph()
        outputs = {"norms": g.nrm2(part.vectors(x)).astype("f8")}
        return _precise(client.run(g, outputs, check="off")["norms"], x, part)

    return block.use(work)


def peaks_of(block: Block, part: Part) -> Peaks:
    def work(client: Client, x: Array) -> Peaks:
        g, vectors = Graph(), part.vectors(x)
        outputs = {"size": g.amax(vectors), "at": g.argmax(vectors)}
        sizes, at = client.run(g, outputs, check="off").values()
        if x.dtype.kind == "c" and np.isinf(sizes).any():
            # |re| + |im| may only have overflowed. Halved, it ranks as the daemon ranks it.
            z = x.download().ravel() if part.axis is None else x.download()
            z = np.take_along_axis(z, np.expand_dims(at, part.axis or 0), part.axis or 0)
            halves = (abs(z.real) / 2 + abs(z.imag) / 2).reshape(at.shape)
            sizes = np.where(np.isinf(sizes), 2 * halves.astype(np.longdouble), sizes)
        return Peaks(sizes.astype(np.longdouble), part.in_array(at, x))

    return block.use(work)


def figures(block: Block, part: Part) -> Figures:
    def work(client: Client, x: Array) -> Figures:
        g = Graph()
        found = client.run(g, figures_of(g, part.vectors(x)), check="off")
        found["nrm2"] = _precise(found["nrm2"], x, part)
        found["first_nonfinite"] = part.in_array(found["first_nonfinite"], x)
        return Figures(**found)

    return block.use(work)


def combine_norms(parts: list[Numbers]) -> Numbers:
    return np.asarray(np.sqrt(np.square(parts).sum(axis=0)))


def combine_peaks(parts: list[Peaks]) -> Numbers:
    """The position, from 1, of the first NaN, or else of the first of the largest."""
    magnitudes, positions = map(np.array, zip(*parts, strict=True))
    # Where there is a NaN the maximum is NaN too, and equals nothing.
    wins = np.isnan(magnitudes) | (magnitudes == magnitudes.max(axis=0))
    return _first(np.where(wins, positions, -1)) + 1


def combine_figures(parts: list[Figures]) -> Figures:
    return Figures(
        nrm2=combine_norms([part.nrm2 for part in parts]),
        amax=np.max([part.amax for part in parts], axis=0),
        nan=sum(part.nan for part in parts),
        inf=sum(part.inf for part in parts),
        zero=sum(part.zero for part in parts),
        subnormal=sum(part.subnormal for part in parts),
        first_nonfinite=_first(np.array([part.first_nonfinite for part in parts])),
    )


def scaled(block: Block, alpha: Number) -> Block:
    return _written(block, lambda _, g, y: g.scal(y, alpha))


def scaled_by(block: Block, part: Part, factors: Numbers) -> Block:
    return _written(block, lambda client, g, y: g.scal(part.vectors(y), client.upload(factors)))


def normalized(block: Block, part: Part) -> Block:
    """For a block that holds whole vectors."""
    return _written(block, lambda _, g, y: g.normalize(part.vectors(y)).left_alone)


def unit_factors(norms: Numbers) -> Numbers:
    return np.where(is_scalable(norms), _quotient(1, norms), 1)


def count_unscalable(norms: Numbers) -> int:
    return int(np.count_nonzero(~is_scalable(norms)))


def is_scalable(norms: Numbers) -> Numbers:
    reciprocals = _quotient(1, norms)
    return np.asarray(np.isfinite(reciprocals) & (reciprocals != 0))


def clip_factors(norms: Numbers, max_norm: float) -> Numbers:
    ratios = _quotient(max_norm, norms)
    return np.where(ratios < 1, ratios, 1)


def _quotient(numerator: float, norms: Numbers) -> Numbers:
    """In float64, as a graph's arithmetic is."""
    with np.errstate(all="ignore"):
        return np.asarray(numerator / norms.astype(np.float64))


def _written(block: Block, write: Callable[[Client, Graph, Array], Value | None]) -> Block:
    """A new block: a copy that `write` has changed. The old one is never touched."""

    def work(client: Client, x: Array) -> Block:
        y, g = client.empty(x.shape, x.dtype), Graph()
        g.copy(x, y)
        left_alone = write(client, g, y)
        outputs = {} if left_alone is None else {"left_alone": left_alone}
        result = client._run(Submission(g, outputs, "report"))
        return Block(y, y.nbytes, Remarks(result._damage, int(result.get("left_alone", 0))))

    return block.use(work)


def _precise(norms: Numbers, x: Array, part: Part) -> Numbers:
    """A subnormal float64 has too few digits for a partial norm, so that is taken on the host."""
    if not ((norms > 0) & (norms < np.finfo(np.float64).tiny)).any():
        return norms.astype(np.longdouble)
    z = x.download()
    squares = sum(np.square(axis, dtype=np.longdouble) for axis in (z.real, z.imag))
    return np.asarray(np.sqrt(np.sum(squares, axis=part.axis)))


def _first(positions: Numbers) -> Numbers:
    """The lowest down the first axis, apart from -1."""
    lowest = np.where(positions < 0, _NOWHERE, positions).min(axis=0)
    return np.where(lowest == _NOWHERE, -1, lowest)
