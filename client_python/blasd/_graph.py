"""Builds a job's graph. Nothing here talks to a daemon."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from blasd._array import Array, Batch, paired
from blasd._errors import invalid
from blasd._layout import Shape
from blasd._value import Number, Output, Program, Term, Value, constant
from blasd.v1 import graph_pb2 as pb

Vectors = Array | Batch | Sequence[Array | Batch]
"""An array as one vector; its `rows`, `columns` or another batch; or a list of any of those."""

# Applied to the results for the parts of a vector, each of these gives the result for the whole.
_NESTING = {pb.OPERATION_NRM2, pb.OPERATION_ASUM, pb.OPERATION_AMAX, pb.OPERATION_AMIN}


class Census(NamedTuple):
    """For each vector: four counts of elements, and a position from 0, or -1 if there is none."""

    nan: Value
    inf: Value
    zero: Value
    subnormal: Value
    first_nonfinite: Value


class Normalizing(NamedTuple):
    norms: Value
    """Before scaling."""
    left_alone: Value
    """How many vectors have a norm, or a reciprocal of it, that is not finite."""


class Clipping(NamedTuple):
    norms: Value
    """Of each vector, before scaling."""
    global_norm: Value
    """Before scaling. If it is not finite, nothing was written."""
    factor: Value


class Graph:
    """Operations that mean what they would one after another, however the daemon fuses them.

    A reduction gives a Value with one number for each vector. Given a Value, it reduces that as one
    vector. A graph keeps its arrays alive, and can be submitted many times. Not thread-safe.
    """

    def __init__(self) -> None:
        self._program = Program()
        self._stores: list[tuple[Output, Array]] = []

    def scal(self, x: Vectors, alpha: Term) -> None:
        """x *= alpha, which is one number, or one for each vector."""
        factor = self._program.value_of(alpha)
        batch = _cover(x) if isinstance(x, Array) else _batch(x)
        _check_alpha(factor, () if isinstance(x, Array) else batch.shape)
        self._program.add(pb.OPERATION_SCAL, (), batch, None, factor)

    def axpy(self, alpha: Term, x: Vectors, y: Vectors) -> None:
        """y += alpha * x."""
        factor = self._program.value_of(alpha)
        _check_alpha(factor, () if isinstance(y, Array) else _batch(y).shape)
        xs, ys = _elementwise(x, y)
        self._program.add(pb.OPERATION_AXPY, (), xs, ys, factor)

    def copy(self, x: Vectors, y: Vectors) -> None:
        """y = x."""
        self._program.add(pb.OPERATION_COPY, (), *_elementwise(x, y))

    def nrm2(self, x: Vectors | Value) -> Value:
        """The Euclidean norm. It overflows only if the answer does."""
        return self._reduce(pb.OPERATION_NRM2, x)

    def asum(self, x: Vectors | Value) -> Value:
        """The sum of magnitudes. That of a complex number is |re| + |im|, here and below."""
        return self._reduce(pb.OPERATION_ASUM, x)

    def amax(self, x: Vectors | Value) -> Value:
        """The largest magnitude."""
        return self._reduce(pb.OPERATION_AMAX, x)

    def amin(self, x: Vectors | Value) -> Value:
        """The smallest magnitude."""
        return self._reduce(pb.OPERATION_AMIN, x)

    def iamax(self, x: Vectors | Value) -> Value:
        """The position, from 1, of the first NaN, else the first largest magnitude; 0 if empty."""
        return self._reduce(pb.OPERATION_IAMAX, x)

    def iamin(self, x: Vectors | Value) -> Value:
        """The same for the smallest."""
        return self._reduce(pb.OPERATION_IAMIN, x)

    def argmax(self, x: Vectors | Value) -> Value:
        """`iamax` from 0. Unlike NumPy's, it compares magnitudes."""
        return self.iamax(x)._from_zero()

    def argmin(self, x: Vectors | Value) -> Value:
        """`iamin` from 0."""
        return self.iamin(x)._from_zero()

    def dot(self, x: Vectors, y: Vectors) -> Value:
        """The sum of x * y. A single vector is paired with each one on the other side."""
        return self._product(pb.OPERATION_DOT, x, y)

    def dotc(self, x: Vectors, y: Vectors) -> Value:
        """The sum of conj(x) * y."""
        return self._product(pb.OPERATION_DOTC, x, y)

    def check(self, x: Vectors | Value) -> Census:
        return Census(
            self._reduce(pb.OPERATION_COUNT_NAN, x),
            self._reduce(pb.OPERATION_COUNT_INF, x),
            self._reduce(pb.OPERATION_COUNT_ZERO, x),
            self._reduce(pb.OPERATION_COUNT_SUBNORMAL, x),
            self._reduce(pb.OPERATION_FIRST_NONFINITE, x),
        )

    def min(self, a: Term, b: Term) -> Value:
        """Item by item. A NaN is passed on."""
        return self._program.arithmetic(pb.OPERATION_MIN, a, b)

    def max(self, a: Term, b: Term) -> Value:
        return self._program.arithmetic(pb.OPERATION_MAX, a, b)

    def sqrt(self, a: Term) -> Value:
        return self._program.arithmetic(pb.OPERATION_SQRT, a)

    def isfinite(self, a: Term) -> Value:
        return self._program.arithmetic(pb.OPERATION_IS_FINITE, a)

    def where(self, condition: Term, then: Term, otherwise: Term) -> Value:
        return self._program.arithmetic(pb.OPERATION_WHERE, condition, then, otherwise)

    def scalar(self, name: str, default: Number, *, minimum: float | None = None) -> Value:
        """A number that each run of a prepared graph can set. Below `minimum` it is refused."""
        message = constant(default, name)
        if minimum is not None:
            message.minimum = minimum
        return Value(self._program, pb.Operand(constant=message), ())

    def load(self, x: Array) -> Value:
        """The elements of an array, as a value."""
        return self._program.value_of(x)

    def store(self, value: Value, into: Array) -> None:
        """Leaves a value in an array of as many elements, in its type, when the job ends."""
        output = self._program.value_of(value)._output()
        if output._from_zero:
            raise invalid("argmax and argmin cannot be stored; store iamax or iamin")
        if value.size != into.size:
            raise invalid(f"a value of shape {value.shape} cannot be stored in {into!r}")
        into._layout.one_vector()
        self._stores.append((output, into))

    def normalize(self, x: Vectors) -> Normalizing:
        """Scales each vector to norm 1. One that is all zeros, or not finite, is left alone."""
        norms = self.nrm2(x)
        reciprocals = 1 / norms
        # The product is about 1 when both are finite, and Inf or NaN when either is not.
        scalable = self.isfinite(norms * reciprocals)
        self.scal(x, self.where(scalable, reciprocals, 1))
        return Normalizing(norms, self._reduce(pb.OPERATION_COUNT_ZERO, scalable))

    def clip(self, x: Vectors, max_norm: float) -> Clipping:
        """Scales all of x so that its global norm is at most the scalar "max_norm"."""
        norms = self.nrm2(x)
        global_norm = self.nrm2(norms)
        factor = self._shrinking(global_norm, max_norm)
        self.scal(x, factor)
        return Clipping(norms, global_norm, factor)

    def _shrinking(self, norm: Value, max_norm: float) -> Value:
        """The factor that brings a norm within a limit, or 1 if the norm is not finite."""
        check_max_norm(max_norm)
        ratio = self.scalar("max_norm", max_norm, minimum=0) / norm
        # A NaN ratio, as from 0/0, fails the comparison. An infinite norm would give a ratio of 0.
        return self.where(self.isfinite(norm) * (ratio < 1), ratio, 1)

    def _reduce(self, op: pb.Operation, x: Vectors | Value) -> Value:
        if isinstance(x, Array) and op in _NESTING and not x._layout.vector():
            x = self._reduce(op, _cover(x))
        if isinstance(x, Value):
            return self._program.add(op, (), None, None, self._program.value_of(x))
        batch = _batch(x)
        return self._program.add(op, batch.shape, batch)

    def _product(self, op: pb.Operation, x: Vectors, y: Vectors) -> Value:
        xs, ys = _batch(x), _batch(y)
        xs, ys = _repeated(xs, ys), _repeated(ys, xs)
        return self._program.add(op, xs.shape, xs, ys)


def check_max_norm(max_norm: float) -> None:
    if not max_norm >= 0:
        raise invalid(f"max_norm is {max_norm}; it must be 0 or more")


def _batch(x: Vectors) -> Batch:
    if isinstance(x, Batch):
        return x
    if isinstance(x, Array):
        return x._batch([x._layout.one_vector()], ())
    if not isinstance(x, list | tuple):
        raise invalid(
            f"a graph works on resident arrays, but got {type(x).__name__}; "
            "Client.upload makes an array resident"
        )
    if not x:
        raise invalid("the list of arrays is empty")
    parts = [_batch(part) for part in x]
    pieces = tuple(piece for part in parts for piece in part._pieces)
    return Batch(pieces, (sum(math.prod(part.shape) for part in parts),))


def _cover(x: Array) -> Batch:
    """Any view, for an operation that does not care how it is cut into vectors."""
    pieces = x._layout.cover()
    return x._batch(pieces, (sum(piece.items for piece in pieces),))


def _elementwise(x: Vectors, y: Vectors) -> tuple[Batch, Batch]:
    if isinstance(x, Array) and isinstance(y, Array):
        if x.shape == y.shape:
            return paired(x, y)
        if x.size == y.size and min(x.ndim, y.ndim) > 1:
            raise invalid(f"x has shape {x.shape} and y {y.shape}; transpose or reshape one")
    xs, ys = _batch(x), _batch(y)
    return _repeated(xs, ys), ys


def _repeated(batch: Batch, other: Batch) -> Batch:
    """`batch`; or, if it is a plain vector, that vector once for each of `other`'s."""
    if batch.shape != ():
        return batch
    ((buffer, vector),) = batch._pieces
    return Batch(((buffer, vector._replace(stride=0, items=math.prod(other.shape))),), other.shape)


def _check_alpha(alpha: Value, vectors: Shape) -> None:
    if alpha.size != 1 and alpha.shape not in (vectors, (math.prod(vectors),)):
        raise invalid(
            f"alpha has shape {alpha.shape}; it must be one number, or one for each vector, "
            f"in shape {vectors}"
        )
