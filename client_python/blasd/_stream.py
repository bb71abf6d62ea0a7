"""Many jobs in flight, in order."""

import threading
import weakref
from collections import deque
from typing import Self

from blasd import _core
from blasd._errors import Error, entry_point, invalid, warn
from blasd._graph import Graph
from blasd._job import Job, error_of
from blasd._prepared import Arrays, PreparedGraph, Scalars, constants_of, swaps_of
from blasd._result import CheckMode, Outputs, Result, Submission


class Stream:
    """Sends jobs without waiting for the engine, which takes and answers them in order.

    A refusal comes through the job, and a job cannot be cancelled. Leaving a `with` block calls
    `wait`. Thread-safe.
    """

    def __init__(self, client: _core.Client, *, stop_on_failure: bool) -> None:
        self._core = _core.Stream(client, bool(stop_on_failure))
        self._failures = _Failures()

    @entry_point
    def submit(
        self,
        graph: Graph,
        outputs: Outputs | None = None,
        *,
        check: CheckMode | None = None,
        reproducible: bool = False,
        request_id: str | None = None,
    ) -> Job:
        """As `Client.submit`. It blocks only while very many jobs are unanswered."""
        sent = Submission(graph, outputs, check, reproducible)
        return self._failures.follow(Job(self._core.submit(sent.core, request_id), sent))

    @entry_point
    def submit_prepared(
        self,
        graph: PreparedGraph,
        scalars: Scalars | None = None,
        arrays: Arrays | None = None,
        *,
        request_id: str | None = None,
    ) -> Job:
        """As `PreparedGraph.submit`."""
        if not isinstance(graph, PreparedGraph):
            raise invalid("submit_prepared takes what Client.prepare gives; submit takes a Graph")
        constants, swaps = constants_of(scalars), swaps_of(graph, arrays)
        core = self._core.submit_prepared(graph._core, constants, swaps, request_id)
        return self._failures.follow(Job(core, graph._sent))

    @entry_point
    def wait(self) -> None:
        """Returns when every job has been answered.

        It raises the first error that nobody can read any more, since its Job was dropped unread.
        """
        self._core.wait()
        self._failures.raise_unread()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.wait()


class _Failures:
    """Sees that no failed job of a stream goes unnoticed. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._jobs: deque[tuple[_core.Job, Submission, list[Result | Error], weakref.ref[Job]]]
        self._jobs = deque()
        self._unread: Error | None = None
        self._waits = 0

    def follow(self, job: Job) -> Job:
        with self._lock:
            self._sift()
            self._jobs.append((job._core, job._sent, job._seen, weakref.ref(job)))
        return job

    def raise_unread(self) -> None:
        with self._lock:
            self._sift()
            error, self._unread = self._unread, None
            self._waits += 1
        if error:
            error.add_note("this is a job of the stream, whose result nobody asked for")
            raise error

    def _sift(self) -> None:
        """Forgets the jobs that are done, but for those that failed."""
        jobs = self._jobs
        while jobs and jobs[0][0].done():
            core, sent, seen, reference = jobs.popleft()
            if core.failed() and not seen:
                if job := reference():
                    weakref.finalize(job, self._dropped, core, sent, seen, self._waits)
                else:
                    self._dropped(core, sent, seen, self._waits)

    def _dropped(
        self, core: _core.Job, sent: Submission, seen: list[Result | Error], waits: int
    ) -> None:
        """A failed job's future has gone. It failed after the stream had had so many waits."""
        if seen:
            return
        if waits == self._waits:
            self._unread = self._unread or error_of(core, sent)
        elif (error := error_of(core, sent)).status != "ABORTED":  # Those only follow another.
            warn(f"a job of a stream failed, and nobody asked for its result: {error}")
