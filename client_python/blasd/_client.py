"""A connection to a daemon, and the calls that start from it."""

import atexit
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike

from blasd import _job
from blasd._address import Folder, find_daemon, hinting, no_daemon
from blasd._array import Array, Batch
from blasd._channel import Channel
from blasd._connection import Buffer, Connection
from blasd._damage import Numbers
from blasd._errors import Error, entry_point, invalid
from blasd._explanation import Explanation
from blasd._graph import Graph
from blasd._host import DTYPES, HostData, as_numpy, check_castable, data_type
from blasd._job import Job
from blasd._layout import Layout, as_shape
from blasd._lease import Lease, close_all_leases
from blasd._prepared import PreparedGraph
from blasd._private_daemon import private_address, stop_private_daemon
from blasd._result import CheckMode, Outputs, Result, Submission
from blasd._stream import Stream
from blasd.v1 import graph_pb2 as pb
from blasd.v1 import service_pb2 as rpc


@dataclass(frozen=True)
class Info:
    """The daemon, and this tenant's use of it. Memory is in bytes."""

    version: str
    backend: str
    device: str
    memory_used: int
    memory_limit: int
    buffers: int
    jobs_finished: int
    passes: int
    plan_cache_hits: int
    graph_cache_hits: int
    default_check: str


@atexit.register
def _at_exit() -> None:
    close_all_leases()
    stop_private_daemon()


@entry_point
def connect(
    address: str | None = None, *, certs: Folder | None = None, reconnect_timeout: float = 5
) -> "Client":
    """Connects to `address`, else to $BLASD_SERVER, else to the first default socket that answers.

    Failing those, it starts a private daemon from the `blasd` on PATH, that ends with this process.
    An address is unix:PATH or HOST:PORT. `certs`, else $BLASD_CERTS, is a client's folder from
    `blasd certs`, for mutual TLS over TCP. Jobs wait `reconnect_timeout` seconds for a lost
    connection to come back.
    """
    found = find_daemon(address)
    with hinting(found, certs):
        lease = Lease(found or private_address(), certs, reconnect_timeout)
    return Client(Connection(lease, is_private=not found))


@entry_point
def health(address: str | None = None, *, certs: Folder | None = None, timeout: float = 5) -> None:
    """Raises an Error unless the daemon says SERVING in time. It never starts a private one."""
    found = find_daemon(address)
    if not found:
        raise no_daemon()
    channel = Channel(found, certs)
    try:
        with hinting(found, certs):
            is_serving = channel.is_serving(timeout)
    finally:
        channel.close()
    if not is_serving:
        raise Error("UNAVAILABLE", f"the daemon at {found} is NOT_SERVING")


class Client:
    """Holds a lease on a daemon, and renews it. Made by `connect`. Thread-safe.

    The lease owns the unnamed arrays. It ends at `close`, at exit, or when neither the client nor
    anything made from it is left.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lease = connection.lease

    @property
    def address(self) -> str:
        return self._lease.calls.address

    @entry_point
    def upload(
        self, data: HostData, dtype: DTypeLike | None = None, *, name: str | None = None
    ) -> Array:
        """Copies a NumPy array or a CPU tensor to the daemon, as `dtype` if that is given.

        With a `name`, the array outlasts this client, and replaces any other of that name.
        """
        self._check_lasting(name)
        array = as_numpy(data)
        stored = DTYPES[data_type(array.dtype if dtype is None else dtype)]
        check_castable(array, stored)
        return _named(Buffer.upload(self._connection, array, stored), array.shape, name)

    @entry_point
    def empty(
        self, shape: int | Iterable[int], dtype: DTypeLike = "float64", *, name: str | None = None
    ) -> Array:
        """Makes an array of zeros."""
        self._check_lasting(name)
        extents = as_shape(shape)
        if min(extents, default=0) < 0 or math.prod(extents) >= 2**63:
            raise invalid(f"no array can have the shape {extents}")
        buffer = Buffer.create(self._connection, DTYPES[data_type(dtype)], math.prod(extents))
        return _named(buffer, extents, name)

    @entry_point
    def open(self, name: str) -> Array:
        """The tenant's array of this name, as it is until it is removed or replaced."""
        self._check_lasting(name)
        reply = self._lease.call(rpc.OpenBufferRequest(name=name), rpc.OpenBufferResponse)
        return self._opened(reply.buffer)

    @entry_point
    def named_arrays(self) -> dict[str, Array]:
        """All of the tenant's named arrays."""
        self._check_lasting("")
        with self._lease.calls.receive(
            rpc.ListBuffersRequest(), rpc.ListBuffersResponse
        ) as replies:
            return {named.name: self._opened(named) for reply in replies for named in reply.buffers}

    @entry_point
    def remove(self, name: str) -> None:
        """Frees a named array. Jobs already submitted still finish."""
        self._check_lasting(name)
        self._lease.call(rpc.RemoveBufferRequest(name=name), rpc.RemoveBufferResponse)

    @entry_point
    def submit(
        self,
        graph: Graph,
        outputs: Outputs | None = None,
        *,
        check: CheckMode | None = None,
        request_id: str | None = None,
    ) -> Job:
        """Returns once the daemon has accepted the job, so later calls are ordered after it.

        `check` defaults to the daemon's mode. A job whose answer is lost is sent again, and runs at
        most once. With a `request_id`, the same holds when you send it again yourself.
        """
        sent = Submission(graph, outputs, check)
        return _job.submit(self._connection, sent, pb.Job(graph=sent.encode()), request_id)

    @entry_point
    def run(
        self,
        graph: Graph,
        outputs: Outputs | None = None,
        *,
        check: CheckMode | None = None,
        request_id: str | None = None,
    ) -> Result:
        """`submit(...).result()`, in one round trip."""
        return self._run(Submission(graph, outputs, check), request_id)._warn()

    def stream(self, *, stop_on_failure: bool = False) -> Stream:
        """For many jobs in flight. With `stop_on_failure`, those after a failed one are ABORTED."""
        return Stream(self._connection, stop_on_failure=stop_on_failure)

    @entry_point
    def prepare(
        self, graph: Graph, outputs: Outputs | None = None, *, check: CheckMode | None = None
    ) -> PreparedGraph:
        return PreparedGraph(self._connection, Submission(graph, outputs, check))

    @entry_point
    def explain(
        self, graph: Graph, outputs: Outputs | None = None, *, check: CheckMode | None = None
    ) -> Explanation:
        """The plan that a job would run by. Nothing runs."""
        sent = Submission(graph, outputs, check)
        request = rpc.ExplainGraphRequest(lease_id=self._lease.id, graph=sent.encode())
        with sent.locating():
            reply = self._lease.call(request, rpc.ExplainGraphResponse)
        return Explanation._decode(reply.explanation)

    @entry_point
    def info(self) -> Info:
        reply = self._lease.call(rpc.GetInfoRequest(), rpc.GetInfoResponse)
        fields = {name: getattr(reply, name) for name in Info.__annotations__}
        fields["default_check"] = "fail" if reply.default_check == pb.CHECK_MODE_FAIL else "report"
        return Info(**fields)

    def close(self, *, wait: bool = True) -> None:
        """Waits for the submitted jobs, and frees the unnamed arrays.

        Without `wait`, queued jobs are cancelled, except those that write a named array.
        """
        self._connection.close(wait=wait)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(wait=kind is None)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a client cannot be pickled; call blasd.connect() in each process")

    def __repr__(self) -> str:
        return f"blasd.Client({self.address!r})"

    def _run(self, sent: Submission, request_id: str | None = None) -> Result:
        job = pb.Job(graph=sent.encode())
        return _job.run(self._connection, sent, job, request_id, self._recount)

    def _recount(self, batches: list[Batch]) -> tuple[Numbers, Numbers] | None:
        g = Graph()
        counts = [g.check(batch) for batch in batches]
        outputs = {f"nan {i}": count.nan for i, count in enumerate(counts)}
        outputs |= {f"inf {i}": count.inf for i, count in enumerate(counts)}
        try:
            found = list(self.run(g, outputs, check="off").values())
        except Error:  # The user's job has succeeded, and must not seem to have failed.
            return None
        nans, infs = np.reshape([each.ravel() for each in found], (2, len(batches), -1)).sum(1)
        return nans, infs

    def _check_lasting(self, name: str | None) -> None:
        if name is not None and self._connection.is_private:
            raise no_daemon(", and names need one that outlasts this process")

    def _opened(self, named: rpc.NamedBuffer) -> Array:
        dtype = DTYPES[named.type]
        buffer = Buffer(self._connection, named.buffer_id, dtype, named.length, named.name)
        return Array(buffer, Layout.dense(tuple(named.shape.extents)))


def _named(buffer: Buffer, shape: tuple[int, ...], name: str | None) -> Array:
    if name is not None:
        buffer.give_name(name, shape)
    return Array(buffer, Layout.dense(shape))
