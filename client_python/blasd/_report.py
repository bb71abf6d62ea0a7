"""What a job's numerics checks found."""

from dataclasses import dataclass
from typing import Literal, Self

from blasd.v1 import result_pb2

Side = Literal["before", "after", "output"]

_SIDES: dict[int, Side] = {
    result_pb2.SIDE_BEFORE: "before",
    result_pb2.SIDE_AFTER: "after",
    result_pb2.SIDE_OUTPUT: "output",
}


@dataclass(frozen=True)
class Finding:
    """One check: of an operand before a node, of a written one after it, or of an output."""

    node: int
    operand: str
    """Either "x" or "y", or the name of the output."""
    side: Side
    nan: int
    inf: int
    zero: int
    subnormal: int
    first_nonfinite: tuple[int, int] | None
    """The item and the position in it, both from 0."""

    @classmethod
    def _decode(cls, message: result_pb2.Finding) -> Self:
        first = message.first_nonfinite
        return cls(
            message.node,
            message.operand,
            _SIDES[message.side],
            message.nan,
            message.inf,
            message.zero,
            message.subnormal,
            (first.item, first.position) if message.HasField("first_nonfinite") else None,
        )

    def __str__(self) -> str:
        subject = f"nodes[{self.node}].{self.operand} {self.side}"
        if self.side == "output":
            subject = f"output {self.operand!r}"
        text = f"{subject}: {self.nan} NaN, {self.inf} Inf, {self.zero} zero, "
        text += f"{self.subnormal} subnormal"
        if self.first_nonfinite:
            text += "; first at item {}, position {}".format(*self.first_nonfinite)
        return text
