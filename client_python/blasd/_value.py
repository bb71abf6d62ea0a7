"""Values, the numbers that pass between the nodes of a graph, and the list of those nodes."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn, SupportsComplex, SupportsFloat, TypeAlias

from numpy.typing import DTypeLike

from blasd._array import Array, Batch
from blasd._errors import calling_frame, invalid
from blasd._host import data_type
from blasd._layout import Shape
from blasd.v1 import graph_pb2 as pb

Number = complex | SupportsFloat | SupportsComplex
Term: TypeAlias = "Value | Array | Number"
"""An alpha, or an operand of arithmetic. An array stands for its elements."""


class Node(NamedTuple):
    op: pb.Operation
    x: Batch | None
    y: Batch | None
    operands: list[pb.Operand]
    origin: str
    """The user's file and line."""

    @property
    def name(self) -> str:
        return pb.Operation.Name(self.op).removeprefix("OPERATION_").lower()

    def encode(self) -> pb.Node:
        x, y = (batch._encode() if batch else [] for batch in (self.x, self.y))
        return pb.Node(op=self.op, x=x, y=y, operands=self.operands)


@dataclass(frozen=True)
class Output:
    """A value, and the form in which it leaves its graph."""

    _program: "Program"
    _node: int
    shape: Shape
    _type: pb.DataType = pb.DATA_TYPE_UNSPECIFIED
    _from_zero: bool = False  # The node counts from 1, and the client subtracts that.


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
        *operands: "Value",
    ) -> "Value":
        frame, _ = calling_frame()
        origin = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        self.nodes.append(Node(op, x, y, [value._operand for value in operands], origin))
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

    def __init__(
        self, program: Program, operand: pb.Operand, shape: Shape, output: Output | None = None
    ) -> None:
        self._program = program
        self._operand = operand
        self._own_output = output
        self.shape = shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def astype(self, dtype: DTypeLike) -> Output:
        """The value as an output of this type, rather than of BLAS's result type."""
        return replace(self._output(), _type=data_type(dtype))

    def _output(self) -> Output:
        if self._operand.HasField("constant"):
            return (self * 1)._output()
        return self._own_output or Output(self._program, self._operand.node, self.shape)

    def _from_zero(self) -> "Value":
        """A position less one. As an output it stays an integer, which arithmetic would not."""
        output = replace(self._output(), _from_zero=True)
        return Value(self._program, (self - 1)._operand, self.shape, output)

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
