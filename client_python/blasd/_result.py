"""A graph as it is sent, and the result that comes back for it."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from blasd._array import Batch
from blasd._connection import Buffer, Connection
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
    """Sweeps over arrays."""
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
        self._stores = list(graph._stores)
        self._nodes = list(graph._program.nodes)
        self._check = _CHECK_MODES[check]

    def encode(self) -> pb.Graph:
        message = pb.Graph(nodes=[node.encode() for node in self._nodes], check=self._check)
        for name, output in self._outputs.items():
            message.outputs.add(name=name, node=output._node, type=output._type)
        for number, (output, array) in enumerate(self._stores):
            vector = array._layout.one_vector()
            place = pb.Destination(
                buffer_id=array._buffer.id, offset=vector.offset, stride=vector.inc
            )
            message.outputs.add(name=f"<store {number}>", node=output._node, destination=place)
        return message

    def located(self, error: Error) -> Error:
        """Adds the line of the user's code that made the node which the daemon names."""
        if (named := re.search(r"nodes\[(\d+)\]", error.cause)) and int(named[1]) < len(
            self._nodes
        ):
            node = self._nodes[int(named[1])]
            error.add_note(f"{named[0]} is the {node.name} at {node.origin}")
        return error

    @contextlib.contextmanager
    def locating(self) -> Iterator[None]:
        """For a call that the daemon may refuse."""
        try:
            yield
        except Error as error:
            self.located(error)
            raise

    def decode(self, connection: Connection, message: result_pb2.JobResult) -> Result:
        """Raises the job's error, if it has one."""
        report = tuple(map(Finding._decode, message.report))
        if message.status.code:
            error = self.located(Error(message.status.name, message.status.message))
            error.report = report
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
            output = self._outputs[data.name]
            result[data.name] = (numbers - 1 if output._from_zero else numbers).reshape(
                output.shape
            )
        result.report = report
        result.quick_returns = tuple(message.quick_returns)
        result.stats = Stats(*(getattr(message.stats, name) for name in Stats.__annotations__))
        result._damage = self._damage(report)
        return result

    def _damage(self, report: tuple[Finding, ...]) -> str | None:
        """Describes the first NaN or Inf that the job made, rather than passed on."""
        if not any(finding.first_nonfinite for finding in report):
            return None
        given = [finding for finding in report if finding.side == "before"]
        latest: dict[Batch | None, Finding] = {}
        for finding in report:
            node = self._nodes[finding.node]
            batch = node.y if finding.operand == "y" else node.x
            if finding.side == "output":
                # One bad element can reach any number of outputs, so only its kind tells.
                made = (finding.nan and not any(f.nan for f in given)) or (
                    finding.inf and not any(f.inf for f in given)
                )
            elif finding.side == "after":
                operands = {node.x, node.y} - {None}
                # The daemon checks equal elements once, even if we described them in two ways.
                sources = [latest[b] for b in operands] if operands <= latest.keys() else given
                nan, inf = sum(f.nan for f in sources), sum(f.inf for f in sources)
                made = finding.nan > nan or finding.inf > inf
            else:
                made = False
            if made:
                kind = "overflow" if finding.inf else "invalid value"
                return f"{kind} encountered in {node.name} ({finding})"
            if finding.side != "output":
                latest[batch] = finding
        return None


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
