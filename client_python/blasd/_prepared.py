"""A graph that is validated and planned once, and run many times."""

import weakref
from collections.abc import Mapping

from blasd import _job
from blasd._array import Array
from blasd._connection import Connection
from blasd._errors import entry_point, invalid
from blasd._job import Job
from blasd._result import Result, Submission
from blasd._value import Number, constant
from blasd.v1 import graph_pb2 as pb
from blasd.v1 import service_pb2 as rpc

Scalars = Mapping[str, Number]
Arrays = Mapping[Array, Array]


class PreparedGraph:
    """Made by `Client.prepare`, and released with its last reference. Thread-safe.

    A run may set the graph's `scalars` by name, and swap `arrays`: {x: y} uses y wherever the graph
    has x or a view of it. Both are whole arrays, of one type and shape.
    """

    def __init__(self, connection: Connection, sent: Submission) -> None:
        lease = connection.lease
        request = rpc.PrepareGraphRequest(lease_id=lease.id, graph=sent.encode())
        with sent.locating():
            self._id = lease.call(request, rpc.PrepareGraphResponse).graph_id
        self._connection = connection
        self._sent = sent
        release = rpc.ReleaseGraphRequest(lease_id=lease.id, graph_id=self._id)
        weakref.finalize(self, lease.drop, release, rpc.ReleaseGraphResponse).atexit = False

    @entry_point
    def run(
        self,
        scalars: Scalars | None = None,
        arrays: Arrays | None = None,
        *,
        request_id: str | None = None,
    ) -> Result:
        job = self._bind(scalars, arrays)
        return _job.run(self._connection, self._sent, job, request_id)._warn()

    @entry_point
    def submit(
        self,
        scalars: Scalars | None = None,
        arrays: Arrays | None = None,
        *,
        request_id: str | None = None,
    ) -> Job:
        return _job.submit(self._connection, self._sent, self._bind(scalars, arrays), request_id)

    def _bind(self, scalars: Scalars | None, arrays: Arrays | None) -> pb.Job:
        run = pb.PreparedRun(graph_id=self._id)
        run.scalars.extend(constant(number, name) for name, number in (scalars or {}).items())
        for old, new in (arrays or {}).items():
            if not (old._is_whole and new._is_whole):
                raise invalid("a prepared graph swaps whole arrays, not views of them")
            if old.shape != new.shape:
                raise invalid(
                    f"the graph was prepared for an array of shape {old.shape}, not {new.shape}"
                )
            run.buffers.add(prepared_buffer_id=old._buffer._handle, buffer_id=new._buffer.id)
        return pb.Job(prepared=run)
