"""What the client must know about an operation, beyond its number in the proto."""

from typing import Literal

from blasd._errors import invalid
from blasd.v1 import graph_pb2 as pb

By = Literal["value", "magnitude"]

_ARGMAX = {"value": pb.OPERATION_ARGMAX_VALUE, "magnitude": pb.OPERATION_ARGMAX_MAGNITUDE}
_ARGMIN = {"value": pb.OPERATION_ARGMIN_VALUE, "magnitude": pb.OPERATION_ARGMIN_MAGNITUDE}

_PEAKS = {
    **dict.fromkeys([pb.OPERATION_IAMAX, pb.OPERATION_IAMIN], 1),
    **dict.fromkeys([*_ARGMAX.values(), *_ARGMIN.values()], 0),
}

POSITIONS = _PEAKS | {pb.OPERATION_FIRST_NONFINITE: 0}
"""The reductions that give a position, and the number that each counts from."""

SELECTIONS = {*_PEAKS, pb.OPERATION_MAX_VALUE, pb.OPERATION_MIN_VALUE}
"""The reductions that pick one element, and could pick another if the data were rounded."""


def argmax_by(by: By) -> pb.Operation:
    return _ARGMAX[_checked(by)]


def argmin_by(by: By) -> pb.Operation:
    return _ARGMIN[_checked(by)]


def name_of(op: pb.Operation) -> str:
    return pb.Operation.Name(op).removeprefix("OPERATION_").lower()


def operation_named(name: str) -> pb.Operation:
    op: pb.Operation | None = getattr(pb, f"OPERATION_{name}".upper(), None)
    if op is None:
        raise invalid(f"no operation is called {name!r}; give a name such as 'nrm2' or 'max_value'")
    return op


def _checked(by: By) -> By:
    if by not in ("value", "magnitude"):
        raise invalid(f"by is {by!r}; it must be 'value', as in NumPy, or 'magnitude', as in BLAS")
    return by
