"""A graph as it is sent, and the result that comes back for it."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from blasd._connection import Buffer, Connection
from blasd._damage import Damage, Recount
from blasd._errors import Error, invalid, warn
from blasd._exactly_once import outcome_unknown
from blasd._graph import Graph
from blasd._host import DTYPES
from blasd._report import Finding
from blasd._value import Output, Value
from blasd.v1 import graph_pb2 as pb
from blasd.v1 import result_pb2

Outputs = Mapping[str, Value | Output]
CheckMode = Literal["off", "report", "fail"]

_CHECK_MODES = {
    None: pb.CHECK_MODE_UNSPECIFIED,
    "off": pb.CHECK_MODE_OFF,
    "report": pb.CHECK_MODE_REPORT,
    "fail": pb.CHECK_MODE_FAIL,
}


@dataclass(frozen=True)
class Stats:
    passes: int
    """Trips over arrays."""
    bytes_read: int
    bytes_written: int
    plan_cache_hit: bool
    graph_cache_hit: bool
    device_seconds: float


class Result(dict[str, NDArray[Any]]):
    """A job's outputs, by name."""

    report: tuple[Finding, ...]
    """The numerics checks, in program order."""
    quick_returns: tuple[int, ...]
    """The nodes that BLAS's rules for empty and negative sizes left idle."""
    stats: Stats

    _damage: str | None = None

    def _warn(self) -> "Result":
        """Warns, the first time, if the job made a NaN or an Inf."""
        damage, self._damage = self._damage, None
        if damage:
            warn(damage)
        return self


class Submission:
    """A graph and its outputs, as they were when submitted. It keeps their arrays alive."""

    def __init__(self, graph: Graph, outputs: Outputs | None, check: CheckMode | None) -> None:
        if check not in _CHECK_MODES:
            raise invalid(f"check is {check!r}; it must be 'off', 'report' or 'fail'")
        if not isinstance(outputs, Mapping | None):
            raise invalid("outputs must be a dict of values by name, such as {'norm': g.nrm2(x)}")
        self._outputs = {name: _output(graph, name, kept) for name, kept in (outputs or {}).items()}
        self._stores = {f"<store {number}>": store for number, store in enumerate(graph._stores)}
        self._nodes = list(graph._program.nodes)
        self._check = _CHECK_MODES[check]

    def encode(self) -> pb.Graph:
        message = pb.Graph(nodes=[node.encode() for node in self._nodes], check=self._check)
        message.outputs.extend(output._encode(name) for name, output in self._outputs.items())
        message.outputs.extend(store.encode(name) for name, store in self._stores.items())
        return message

    def located(self, error: Error) -> Error:
        """Adds the line of the user's code that made the node or the store which is at fault."""
        lines = {f"nodes[{i}]": f"{n.name} at {n.origin}" for i, n in enumerate(self._nodes)}
        for i, store in enumerate(self._stores.values(), len(self._outputs)):
            lines[f"outputs[{i}]"] = f"store at {store.origin}"
        failed = next((finding for finding in error.report if finding.first_nonfinite), None)
        culprit = f"nodes[{failed.node}]" if failed else (error.field or "").partition(".")[0]
        if culprit in lines:
            error.add_note(f"{culprit} is the {lines[culprit]}")
        return error

    @contextlib.contextmanager
    def locating(self) -> Iterator[None]:
        """For a call that the daemon may refuse."""
        try:
            yield
        except Error as error:
            self.located(error)
            raise

    def decode(
        self, connection: Connection, message: result_pb2.JobResult, recount: Recount | None = None
    ) -> Result:
        """Raises the job's error, if it has one."""
        report = tuple(map(Finding._decode, message.report))
        if message.status.code:
            error = Error._decode(message.status)
            error.report = report
            self.located(error)
            if message.changed_buffer_ids:
                error.add_note("the job had written by then, and that data stays changed")
            raise error

        # All are owned before any is fetched, so that an error leaves none behind.
        overflow = {
            data.name: Buffer(connection, data.overflow_buffer_id, DTYPES[data.type], data.count)
            for data in message.outputs
            if data.overflow_buffer_id
        }
        result = Result()
        for data in message.outputs:
            if buffer := overflow.pop(data.name, None):
                numbers = _fetch(buffer)
            else:
                numbers = np.frombuffer(data.data, DTYPES[data.type]).copy()
            result[data.name] = numbers.reshape(self._outputs[data.name].shape)
        result.report = report
        result.quick_returns = tuple(message.quick_returns)
        result.stats = Stats(*(getattr(message.stats, name) for name in Stats.__annotations__))
        result._damage = self._find_damage(result, recount)
        return result

    def _find_damage(self, result: Result, recount: Recount | None) -> str | None:
        if not any(finding.first_nonfinite for finding in result.report):
            return None
        outputs = self._outputs | {name: store.output for name, store in self._stores.items()}
        stored = {store.into._buffer for store in self._stores.values()}
        return Damage(self._nodes, result.report, stored, recount).describe(outputs, result)


def _output(graph: Graph, name: str, kept: object) -> Output:
    if fields := getattr(kept, "_fields", None):
        raise invalid(f"the output {name!r} is several values; give one of {', '.join(fields)}")
    if not isinstance(kept, Value | Output):
        raise invalid(f"the output {name!r} is {type(kept).__name__}; it must be a Value")
    if kept._program is not graph._program:
        raise invalid(f"the output {name!r} belongs to another graph")
    return kept._output() if isinstance(kept, Value) else kept


def _fetch(buffer: Buffer) -> NDArray[Any]:
    lease = buffer.connection.lease
    try:
        return lease.persist(lambda: buffer.read(0, buffer.length))
    except Error as error:
        raise outcome_unknown(error) from None
    finally:
        buffer.free()
        lease.tell_settled()
