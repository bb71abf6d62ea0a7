"""Runs a job and waits for it, or hands back its future."""

import asyncio
import concurrent.futures
import contextlib
import functools
import time
from collections.abc import Callable, Generator
from typing import Any

from blasd._connection import Connection
from blasd._damage import Recount
from blasd._errors import Error, entry_point
from blasd._exactly_once import outcome_unknown, send_once
from blasd._lease import Lease
from blasd._report import Finding
from blasd._result import Result, Submission
from blasd.v1 import graph_pb2 as pb
from blasd.v1 import result_pb2
from blasd.v1 import service_pb2 as rpc

# A long wait is many short calls, so that a fork finds a moment with none in flight.
_WAIT_SECONDS = 1.0


class _CancelledError(Error, concurrent.futures.CancelledError):
    """What callers expect of a cancelled future, and of blasd."""


class Job(concurrent.futures.Future[Result]):
    """A submitted job: a standard future, which can also be awaited.

    It runs whether or not anyone waits. A timeout, Ctrl-C or the cancelling of an asyncio task ends
    only the wait. Callbacks run on one of the client's threads, and should not wait for other jobs.
    """

    def __init__(self, connection: Connection, job_id: int | None = None) -> None:
        super().__init__()
        self._lease = connection.lease
        self._id = job_id
        connection.track(self)

    @entry_point
    def result(self, timeout: float | None = None) -> Result:
        """Waits for the outputs. Warns, as NumPy does, if the job made a NaN or an Inf."""
        self._check_can_end()
        try:
            return super().result(timeout)._warn()
        except concurrent.futures.CancelledError:
            raise _CancelledError("CANCELLED", "the job was cancelled, and never ran") from None

    @property
    def report(self) -> tuple[Finding, ...]:
        """Waits for the numerics checks. A job that failed them has a report too."""
        self._check_can_end()
        error = self.exception()
        if isinstance(error, Error) and error.report:
            return error.report
        return super().result().report

    @entry_point
    def cancel(self) -> bool:
        """True if the job had not started, and now never will. False if it runs, or ran, whole."""
        if self._id is not None and not self.done():
            self._check_can_end()
            lease = self._lease
            request = rpc.CancelJobRequest(lease_id=lease.id, job_id=self._id)
            try:
                if lease.persist(lambda: lease.call(request, rpc.CancelJobResponse)).cancelled:
                    return super().cancel()
            except Error as error:
                if error.status != "INVALID_HANDLE":
                    raise outcome_unknown(error) from None
                # It has just been collected and released, or its lease has gone.
                concurrent.futures.wait([self])
                failure = None if self.cancelled() else self.exception()
                if isinstance(failure, Error) and failure.status == "OUTCOME_UNKNOWN":
                    raise failure from None
        return self.cancelled()

    def __await__(self) -> Generator[Any, None, Result]:
        # Not asyncio.wrap_future, which would call `cancel`, and so the daemon, from the loop.
        loop, done = asyncio.get_running_loop(), asyncio.Event()

        def wake(_: object) -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed since.
                loop.call_soon_threadsafe(done.set)

        self._check_can_end()
        self.add_done_callback(wake)
        yield from done.wait().__await__()
        return self.result()

    def _check_can_end(self) -> None:
        """A forked child has none of the threads that would end the wait."""
        if not self.done():
            self._lease.calls.check_owner()

    def _finish(self, outcome: Callable[[], Result]) -> None:
        try:
            result = outcome()
        except Exception as error:
            if self.cancelled() or (isinstance(error, Error) and error.status == "CANCELLED"):
                super().cancel()
                self.set_running_or_notify_cancel()
            else:
                self.set_exception(error._bare() if isinstance(error, Error) else error)
        else:
            self.set_result(result)


def run(
    connection: Connection,
    sent: Submission,
    job: pb.Job,
    request_id: str | None,
    recount: Recount | None = None,
) -> Result:
    request = rpc.RunJobRequest(job=job)
    with sent.locating():
        reply = send_once(connection.lease, request, rpc.RunJobResponse, request_id)
    return sent.decode(connection, reply.result, recount)


def submit(connection: Connection, sent: Submission, job: pb.Job, request_id: str | None) -> Job:
    lease, request = connection.lease, rpc.SubmitJobRequest(job=job)
    with sent.locating():
        job_id = send_once(lease, request, rpc.SubmitJobResponse, request_id).job_id
    future = Job(connection, job_id)

    def collect() -> Result:
        try:
            return sent.decode(connection, _wait(lease, job_id))
        finally:
            release = rpc.ReleaseJobRequest(
                lease_id=lease.id, job_id=job_id, settled_request_ids=lease.take_settled()
            )
            lease.drop(release, rpc.ReleaseJobResponse)

    connection.wait_in_background(lambda: future._finish(collect))
    return future


def _wait(lease: Lease, job_id: int) -> result_pb2.JobResult:
    request = rpc.WaitJobRequest(lease_id=lease.id, job_id=job_id)
    seconds = _WAIT_SECONDS
    while True:
        try:
            call = functools.partial(lease.calls.call, request, rpc.WaitJobResponse, seconds)
            return lease.persist(call).result
        except Error as error:
            if error.status == "DEADLINE_EXCEEDED":
                seconds *= 1.1  # Or a result that takes seconds to cross a slow link never would.
            elif error.status == "RESOURCE_EXHAUSTED":
                time.sleep(_WAIT_SECONDS)
            else:
                raise outcome_unknown(error) from None
