"""Values, the numbers that pass between the nodes of a graph, and the list of those nodes."""

import math
import numbers
import operator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn, SupportsComplex, SupportsFloat, TypeAlias

from numpy.typing import DTypeLike

from blasd._array import Array, Batch
from blasd._errors import calling_line, invalid
from blasd._host import data_type
from blasd._layout import Shape
from blasd._operations import name_of
from blasd.v1 import graph_pb2 as pb

Number = complex | SupportsFloat | SupportsComplex
Term: TypeAlias = "Value | Array | Number"
"""An alpha, or an operand of arithmetic. An array stands for its elements."""


class Node(NamedTuple):
    op: pb.Operation
    x: Batch | None
    y: Batch | None
    operands: list[pb.Operand]
    partials_of: pb.PartialsOf | None
    shape: Shape
    origin: str
    """The user's file and line."""

    @property
    def name(self) -> str:
        return name_of(self.op)

    @property
    def written(self) -> Batch | None:
        if self.op == pb.OPERATION_SCAL:
            return self.x
        return self.y if self.op in (pb.OPERATION_AXPY, pb.OPERATION_COPY) else None

    def encode(self) -> pb.Node:
        x, y = (batch._encode() if batch else [] for batch in (self.x, self.y))
        return pb.Node(op=self.op, x=x, y=y, operands=self.operands, partials_of=self.partials_of)


@dataclass(frozen=True)
class Output:
    """A value, and the form in which it leaves its graph."""

    _program: "Program"
    _node: int
    shape: Shape
    _type: pb.DataType = pb.DATA_TYPE_UNSPECIFIED
    _first_position: int = 0

    def _encode(self, name: str) -> pb.Output:
        return pb.Output(
            name=name, node=self._node, type=self._type, first_position=self._first_position
        )


class Store(NamedTuple):
    """An output that goes to an array."""

    output: Output
    into: Array
    nodes_before: int
    origin: str
    """The user's file and line."""

    def encode(self, name: str) -> pb.Output:
        vector = self.into._layout.one_vector()
        message = self.output._encode(name)
        message.nodes_before = self.nodes_before
        message.destination.buffer_id = self.into._buffer.id
        message.destination.offset = vector.offset
        message.destination.stride = vector.inc
        return message


class Program:
    """The nodes of one graph, in order."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []

    def add(
        self,
        op: pb.Operation,
        shape: Shape,
        x: Batch | None = None,
        y: Batch | None = None,
        *values: "Value",
        partials_of: pb.PartialsOf | None = None,
    ) -> "Value":
        operands = [value._operand for value in values]
        self.nodes.append(Node(op, x, y, operands, partials_of, shape, calling_line()))
        return Value(self, pb.Operand(node=len(self.nodes) - 1), shape)

    def arithmetic(self, op: pb.Operation, *terms: Term) -> "Value":
        values = [self.value_of(term) for term in terms]
        shapes = {value.shape for value in values if value.size != 1}
        if len(shapes) > 1:
            listed = " and ".join(str(value.shape) for value in values)
            raise invalid(f"values of shapes {listed} do not match; only one number broadcasts")
        shape = shapes.pop() if shapes else max((value.shape for value in values), key=len)
        return self.add(op, shape, None, None, *values)

    def value_of(self, term: Term) -> "Value":
        if isinstance(term, Array):
            vector = term._batch([term._layout.one_vector()], ())
            return self.add(pb.OPERATION_LOAD, term.shape, vector)
        if not isinstance(term, Value):
            return Value(self, pb.Operand(constant=constant(term)), ())
        if term._program is not self:
            raise invalid("the value belongs to another graph")
        return term


def constant(number: Any, name: str = "") -> pb.Constant:
    plain = number.item() if getattr(number, "shape", None) == () else number
    if isinstance(plain, numbers.Real):
        return pb.Constant(real=float(plain), name=name)
    if isinstance(plain, numbers.Complex):
        parts = complex(plain)
        return pb.Constant(complex=pb.Complex(real=parts.real, imag=parts.imag), name=name)
    raise invalid(
        f"expected a number, a Value or a resident Array, but got {type(number).__name__}; "
        "Client.upload makes an array resident"
    )


class Value:
    """One number for each vector of a batch, kept on the device.

    Operators add nodes to its graph. Arithmetic is in float64 or complex128, and a comparison gives
    0 or 1. Both sides have one shape, or one of them is a single number.
    """

    __array_ufunc__ = None  # So that a NumPy scalar on the left defers to our operators.
    __hash__ = object.__hash__

    def __init__(self, program: Program, operand: pb.Operand, shape: Shape) -> None:
        self._program = program
        self._operand = operand
        self.shape = shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def astype(self, dtype: DTypeLike) -> Output:
        """The value as an output of this type, rather than of BLAS's result type."""
        return replace(self._output(), _type=data_type(dtype))

    def partial(self, first_position: int = 0) -> Output:
        """The state of a reduction or a merge as an output, for a later `Graph.merge`.

        Each vector is taken as the part of a longer one that starts at `first_position`, from 0.
        """
        position = operator.index(first_position)
        if not -(2**63) <= position < 2**63:
            raise invalid(f"first_position is {position}, which does not fit in 64 bits")
        return replace(self._output(), _type=pb.DATA_TYPE_PARTIAL, _first_position=position)

    def _output(self) -> Output:
        if self._operand.HasField("constant"):
            return (self * 1)._output()
        return Output(self._program, self._operand.node, self.shape)

    def __add__(self, other: Term) -> "Value":
        return self._program.arithmetic(pb.OPERATION_ADD, self, other)

    def __radd__(self, other: Term) -> "Value":
        return self._program.arithmetic(pb.OPERATION_ADD, other, self)

    def __sub__(self, other: Term) -> "Value":
        return self._program.arithmetic(pb.OPERATION_SUBTRACT, self, other)

    def __rsub__(self, other: Term) -> "Value":
        return self._program.arithmetic(pb.OPERATION_SUBTRACT, other, self)

    def __mul__(self, other: Term) -> "Value":
        return self._program.arithmetic(pb.OPERATION_MULTIPLY, self, other)

    def __rmul__(self, other: Term) -> "Value":
        return self._program.arithmetic(pb.OPERATION_MULTIPLY, other, self)

    def __truediv__(self, other: Term) -> "Value":
        return self._program.arithmetic(pb.OPERATION_DIVIDE, self, other)

    def __rtruediv__(self, other: Term) -> "Value":
        return self._program.arithmetic(pb.OPERATION_DIVIDE, other, self)

    def __lt__(self, other: Term) -> "Value":
        return self._program.arithmetic(pb.OPERATION_LESS, self, other)

    def __le__(self, other: Term) -> "Value":
        return self._program.arithmetic(pb.OPERATION_LESS_EQUAL, self, other)

    def __gt__(self, other: Term) -> "Value":
        return self._program.arithmetic(pb.OPERATION_GREATER, self, other)

    def __ge__(self, other: Term) -> "Value":
        return self._program.arithmetic(pb.OPERATION_GREATER_EQUAL, self, other)

    def __eq__(self, other: Term) -> "Value":  # type: ignore[override]
        return self._program.arithmetic(pb.OPERATION_EQUAL, self, other)

    def __ne__(self, other: Term) -> "Value":  # type: ignore[override]
        return self._program.arithmetic(pb.OPERATION_NOT_EQUAL, self, other)

    def __neg__(self) -> "Value":
        return self * -1  # Not 0 - self, which would lose the sign of zero.

    def __abs__(self) -> "Value":
        return self._program.arithmetic(pb.OPERATION_ABS, self)

    def __bool__(self) -> NoReturn:
        raise TypeError("a Value is known only when its job runs; use Graph.where, min or max")

    def __repr__(self) -> str:
        return f"blasd.Value(shape={self.shape})"
