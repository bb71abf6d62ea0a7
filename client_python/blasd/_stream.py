"""Many jobs in flight on one call, in order."""

import contextlib
import functools
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from blasd._connection import Connection
from blasd._errors import Error
from blasd._exactly_once import Attempts, outcome_unknown
from blasd._graph import Graph
from blasd._job import Job
from blasd._prepared import Arrays, PreparedGraph, Scalars
from blasd._result import CheckMode, Outputs, Result, Submission
from blasd.v1 import graph_pb2 as pb
from blasd.v1 import service_pb2 as rpc

_MAX_UNANSWERED = 1024

# An idle stream ends its call and its thread, and starts them again with its next job.
_IDLE_SECONDS = 0.5


@dataclass
class _Entry:
    request: rpc.StreamJobsRequest
    attempts: Attempts
    sent: Submission
    job: Job
    operands: object
    """Kept until the answer, since the daemon may not have the job yet."""


_Outbox = queue.SimpleQueue[_Entry | None]
"""What a call has yet to send. None ends it."""


class Stream:
    """Sends jobs without waiting for the daemon, which takes and answers them in order.

    A refusal comes through the job, and a job cannot be cancelled. Wait for a job before you
    download or free its arrays; leaving a `with` block waits for all. Thread-safe.
    """

    def __init__(self, connection: Connection, *, stop_on_failure: bool) -> None:
        self._connection = connection
        self._stop_on_failure = stop_on_failure
        self._changed = threading.Condition()
        self._unanswered: deque[_Entry] = deque()
        self._outbox = _Outbox()
        self._has_thread = False
        self._stopped: Error | None = None

    def submit(
        self,
        graph: Graph,
        outputs: Outputs | None = None,
        *,
        check: CheckMode | None = None,
        request_id: str | None = None,
    ) -> Job:
        """As `Client.submit`. It blocks only while very many jobs are unanswered."""
        sent = Submission(graph, outputs, check)
        return self._enqueue(sent, pb.Job(graph=sent.encode()), request_id, None)

    def submit_prepared(
        self,
        graph: PreparedGraph,
        scalars: Scalars | None = None,
        arrays: Arrays | None = None,
        *,
        request_id: str | None = None,
    ) -> Job:
        """As `PreparedGraph.submit`."""
        operands = graph, dict(arrays or {})
        return self._enqueue(graph._sent, graph._bind(scalars, arrays), request_id, operands)

    def wait(self) -> None:
        """Returns when every job has been answered."""
        self._connection.lease.calls.check_owner()
        with self._changed:
            self._changed.wait_for(lambda: not self._unanswered)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.wait()

    def _enqueue(
        self, sent: Submission, job: pb.Job, request_id: str | None, operands: object
    ) -> Job:
        lease = self._connection.lease
        lease.calls.check_open()
        request = rpc.StreamJobsRequest(lease_id=lease.id, stop_on_failure=self._stop_on_failure)
        attempts = Attempts(lease, request.jobs.add(job=job), request_id)
        with self._changed:
            self._changed.wait_for(lambda: len(self._unanswered) < _MAX_UNANSWERED)
            entry = _Entry(request, attempts, sent, Job(self._connection), operands)
            self._unanswered.append(entry)
            self._outbox.put(None if self._stopped else entry)
            if not self._has_thread:
                threading.Thread(target=self._serve, name="blasd-stream", daemon=True).start()
                self._has_thread = True
        return entry.job

    def _serve(self) -> None:
        while outbox := self._refill_outbox():
            try:
                if self._stopped:
                    raise Error(self._stopped.status, self._stopped.cause)
                if (oldest := self._unanswered[0]).attempts.count:
                    # Repeats go one at a time, so that none waits in a queue until it is forgotten.
                    oldest.attempts.await_repeat()
                    outbox = _outbox_of([oldest, None])
                else:
                    self._connection.lease.check_reachable()
                self._converse(outbox)
            except Error as error:
                self._give_up(error)

    def _refill_outbox(self) -> _Outbox | None:
        """What a new call would send. With nothing to send, the thread ends."""
        with self._changed:
            self._outbox = _outbox_of(self._unanswered)
            self._has_thread = bool(self._unanswered)
            return self._outbox if self._has_thread else None

    def _converse(self, outbox: _Outbox) -> None:
        """One call. The jobs that it leaves unanswered are sent again, unless it raises."""
        sending = threading.Lock()

        def requests() -> Iterator[rpc.StreamJobsRequest]:
            with contextlib.suppress(queue.Empty):
                while entry := outbox.get(timeout=_IDLE_SECONDS):
                    with sending:
                        if has_ended:
                            return
                        entry.attempts.begin()
                    yield entry.request

        lease, has_ended = self._connection.lease, False
        lease.release_dropped()
        try:
            with lease.calls.receive(requests(), rpc.StreamJobsResponse) as replies:
                for reply in replies:
                    for answer in reply.answers:
                        self._answer(functools.partial(self._decode, answer))
        except Error as error:
            if not error._is_lost:
                raise
            lease.await_daemon()
        finally:
            with sending:
                has_ended = True
            outbox.put(None)

    def _decode(self, reply: rpc.StreamedAnswer, entry: _Entry) -> Result:
        if reply.refused:
            refusal = Error._decode(reply.result.status)
            raise entry.attempts.refused(entry.sent.located(refusal))
        entry.attempts.answered()
        return entry.sent.decode(self._connection, reply.result)

    def _give_up(self, cause: Error) -> None:
        def fail(entry: _Entry) -> Result:
            # Only a failure ahead of it shows that a job which was sent never ran.
            is_in_doubt = entry.attempts.count and cause.status != "ABORTED"
            raise outcome_unknown(cause) if is_in_doubt else _unsent(cause)

        for _ in range(len(self._unanswered)):
            self._answer(fail)

    def _answer(self, outcome: Callable[[_Entry], Result]) -> None:
        oldest = self._unanswered[0]
        oldest.job._finish(lambda: outcome(oldest))
        if self._stop_on_failure and not self._stopped:
            # A new call would not know that the stream has stopped, so it is not asked.
            error = _skipped() if oldest.job.cancelled() else oldest.job.exception()
            if isinstance(error, Error):
                self._stopped = error if error.status == "OUTCOME_UNKNOWN" else _skipped()
        with self._changed:
            self._unanswered.popleft()
            self._changed.notify_all()


def _outbox_of(entries: Iterable[_Entry | None]) -> _Outbox:
    outbox = _Outbox()
    for entry in entries:
        outbox.put(entry)
    return outbox


def _skipped() -> Error:
    return Error("ABORTED", "an earlier job on the stream failed")


def _unsent(cause: Error) -> Error:
    if cause.status == "OUTCOME_UNKNOWN":
        return Error("ABORTED", "the job was not sent, since an earlier one's answer was lost")
    return Error(cause.status, cause.cause, cause.field)
