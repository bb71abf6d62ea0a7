"""Sends a job again when its answer was lost, by the rules of RequestIds in service.proto."""

import time
import uuid

from blasd._channel import Reply
from blasd._errors import Error
from blasd._lease import MAX_REPEATS, Lease
from blasd.v1 import service_pb2 as rpc

JobRequest = rpc.RunJobRequest | rpc.SubmitJobRequest

_MAX_REQUEST_BYTES = 68 << 20


def outcome_unknown(cause: Error) -> Error:
    if cause.status == "OUTCOME_UNKNOWN":
        return Error(cause.status, cause.cause)
    return Error("OUTCOME_UNKNOWN", f"the job may have run, but its answer was lost ({cause})")


class Attempts:
    """The times that one job has been sent."""

    def __init__(
        self, lease: Lease, request: JobRequest | rpc.StreamedJob, request_id: str | None
    ) -> None:
        # gRPC's own answer to an oversized request would read as a full queue.
        if (size := request.ByteSize()) > _MAX_REQUEST_BYTES:
            raise Error(
                "INVALID_SIZE", f"the request has {size} bytes; the limit is {_MAX_REQUEST_BYTES}"
            )
        self.count = 0
        self._lease = lease
        self._id = request_id or uuid.uuid4().hex
        self._is_made_up = not request_id
        self._first_sent = 0.0
        request.request_ids.id = self._id
        request.request_ids.settled.extend(lease.take_settled())

    def begin(self) -> None:
        self._first_sent = self._first_sent or _now()
        self.count += 1

    def await_repeat(self) -> None:
        """Returns when the job can be sent again. Otherwise it raises OUTCOME_UNKNOWN."""
        try:
            self._lease.await_daemon()
            if _now() - self._first_sent >= self._lease.retry_seconds:
                raise Error("DEADLINE_EXCEEDED", "the daemon may have forgotten its id by now")
            if self.count > MAX_REPEATS:
                raise Error("UNAVAILABLE", f"the connection broke {self.count} times")
        except Error as error:
            raise outcome_unknown(error) from None

    def answered(self) -> None:
        # Another attempt could still be on its way, and a user's own id could come again.
        if self._is_made_up and self.count == 1:
            self._lease.settle(self._id)

    def refused(self, error: Error) -> Error:
        """What to report. The refusal of a repeat says nothing of the first attempt."""
        self.answered()
        return outcome_unknown(error) if self.count > 1 else error


def send_once(
    lease: Lease, request: JobRequest, reply: type[Reply], request_id: str | None
) -> Reply:
    """Calls until there is an answer. The job runs at most once."""
    lease.check_reachable()
    lease.release_dropped()
    request.lease_id = lease.id
    attempts = Attempts(lease, request, request_id)
    while True:
        attempts.begin()
        try:
            answer = lease.calls.call(request, reply)
        except Error as error:
            if not (error._is_lost or lease.calls.is_closed):
                raise attempts.refused(error) from None
            attempts.await_repeat()
        else:
            attempts.answered()
            return answer


def _now() -> float:
    """The daemon goes on forgetting while a laptop sleeps, so this clock does not stop then."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
