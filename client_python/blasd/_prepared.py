"""A graph that is validated and planned once, and run many times."""

from collections.abc import Mapping

from blasd import _core
from blasd._array import Array
from blasd._errors import entry_point, invalid
from blasd._graph import Graph
from blasd._job import Job
from blasd._result import Result, Submission
from blasd._value import Number, constant

Scalars = Mapping[str, Number]
Arrays = Mapping[Array, Array]


class PreparedGraph:
    """Made by `Client.prepare`, and released with its last reference. Thread-safe.

    A run may set the graph's `scalars` by name, and swap `arrays`: {x: y} uses y wherever the graph
    has x or a view of it. Both are whole arrays, of one type and shape.
    """

    def __init__(self, client: _core.Client, graph: Graph, sent: Submission) -> None:
        self._core = sent.locating(_core.prepare, client, sent.core)
        self._sent = sent
        self._buffers = {each.id: each for each in graph._program.core.buffers}  # Kept alive.

    @entry_point
    def run(
        self,
        scalars: Scalars | None = None,
        arrays: Arrays | None = None,
        *,
        request_id: str | None = None,
    ) -> Result:
        outcome = self._core.run(constants_of(scalars), swaps_of(self, arrays), request_id)
        return self._sent.result(outcome)._warn()

    @entry_point
    def submit(
        self,
        scalars: Scalars | None = None,
        arrays: Arrays | None = None,
        *,
        request_id: str | None = None,
    ) -> Job:
        bindings = constants_of(scalars), swaps_of(self, arrays)
        return Job(self._sent.locating(self._core.submit, *bindings, request_id), self._sent)


def constants_of(scalars: Scalars | None) -> "_core._Scalars":
    if scalars is None:
        return []
    if not hasattr(scalars, "items"):
        raise invalid("scalars must be a dict of numbers by name, such as {'alpha': 2}")
    return [constant(number, name) for name, number in scalars.items()]


def swaps_of(graph: PreparedGraph, arrays: Arrays | None) -> "_core._Swaps":
    if arrays is None:
        return []
    if not hasattr(arrays, "items"):
        raise invalid("arrays must be a dict such as {x: y}, which uses y in place of x")
    swaps = [_swap(old, new) for old, new in arrays.items()]
    if any(old.id not in graph._buffers for old, _ in swaps):
        raise invalid("a key of `arrays` is not in the prepared graph; {x: y} uses y in place of x")
    return swaps


def _swap(old: Array, new: Array) -> tuple[_core.Buffer, _core.Buffer]:
    for array in old, new:
        if not isinstance(array, Array):
            raise invalid(
                f"a prepared graph swaps resident arrays, but got {type(array).__name__}; "
                "Client.upload makes an array resident"
            )
        if not array._is_whole:
            raise invalid("a prepared graph swaps whole arrays, not views of them")
    if old.shape != new.shape:
        raise invalid(f"the graph was prepared for an array of shape {old.shape}, not {new.shape}")
    return old._buffer, new._buffer
