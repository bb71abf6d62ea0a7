"""A lease, and the thread that renews it and frees what the garbage collector drops."""

import contextlib
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from google.protobuf.message import Message

from blasd._address import Folder
from blasd._channel import PROMPTLY, Channel, Reply
from blasd._errors import Error
from blasd.v1 import service_pb2 as rpc

Returned = TypeVar("Returned")

MAX_REPEATS = 10
"""For a call that is safe to repeat, but may be what breaks the connection."""

# They keep a message small enough for a tenant that is out of memory to send.
_MAX_SETTLED_PER_MESSAGE = 256
_PAUSE_SECONDS = 0.02


class Lease:
    """Thread-safe. It lasts until `close`, `abandon` or the end of the process."""

    def __init__(self, address: str, certs: Folder | None, reconnect_timeout: float) -> None:
        self.calls = Channel(address, certs)
        self.bulk = Channel(address, certs)  # So that jobs do not wait behind transfers.
        try:
            granted = self.calls.call(rpc.CreateLeaseRequest(), rpc.CreateLeaseResponse, PROMPTLY)
        except BaseException:
            self._hang_up()
            raise
        self.id = granted.lease_id
        self.retry_seconds = granted.retry_seconds

        self._reconnect_timeout = reconnect_timeout
        self._has_given_up = False
        self._settled: deque[str] = deque()
        self._dropped: deque[tuple[Message, type[Message]]] = deque()
        self._releasing = threading.Lock()
        self._closing = threading.Lock()
        self._ended = False
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        _open_leases.add(self)
        # At this pace the lease outlasts one lost renewal.
        period = granted.timeout_seconds / 3
        threading.Thread(target=self._keep, args=[period], name="blasd-lease", daemon=True).start()

    def call(self, request: Message, reply: type[Reply], timeout: float | None = None) -> Reply:
        """Makes a call, after freeing what was dropped before it."""
        self.release_dropped()
        return self.calls.call(request, reply, timeout)

    def persist(self, attempt: Callable[[], Returned]) -> Returned:
        """Makes a call that is safe to repeat, and again if the connection breaks."""
        for _ in range(MAX_REPEATS):
            try:
                return attempt()
            except Error as error:
                if not error._is_lost:
                    raise
            self.await_daemon()
        return attempt()

    def await_daemon(self) -> None:
        """Raises unless the lease is renewed in time. It does not wait twice for one absence."""
        give_up = time.monotonic() + (0 if self._has_given_up else self._reconnect_timeout)
        while (error := self._renew()) and error._is_lost and time.monotonic() < give_up:
            time.sleep(_PAUSE_SECONDS)
        self._has_given_up = error is not None and error._is_lost
        if error:
            raise error

    def check_reachable(self) -> None:
        """Before a job. One that is never sent has no unknown outcome."""
        self.calls.check_open()
        if self._has_given_up:
            self.await_daemon()

    def settle(self, request_id: str) -> None:
        """Notes an id that the daemon can forget, to be told with a later call."""
        self._settled.append(request_id)

    def tell_settled(self) -> None:
        """Does so soon, for an id under which the daemon keeps a large output."""
        request = rpc.RenewLeaseRequest(lease_id=self.id, settled_request_ids=self.take_settled())
        self.drop(request, rpc.RenewLeaseResponse)

    def take_settled(self) -> list[str]:
        taken: list[str] = []
        with contextlib.suppress(IndexError):
            while len(taken) < _MAX_SETTLED_PER_MESSAGE:
                taken.append(self._settled.popleft())
        return taken

    def drop(self, request: Message, reply: type[Message]) -> None:
        """Has a call that frees something made soon. Unlike gRPC, it is safe in a finalizer."""
        self._dropped.append((request, reply))
        self._wake.put(None)

    def release_dropped(self) -> None:
        if self.calls.is_inherited:
            return
        with self._releasing:
            while self._dropped and not self._ended:
                try:
                    self.calls.call(*self._dropped[0], PROMPTLY)
                except Error as error:
                    if error.status in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
                        return
                self._dropped.popleft()

    def abandon(self) -> None:
        """Has the lease closed soon. Safe in a finalizer."""
        self._ended = True
        self._wake.put(None)

    def close(self) -> None:
        if self.calls.is_inherited:
            return
        self.abandon()
        with self._closing:
            if self not in _open_leases:
                return
            request = rpc.CloseLeaseRequest(
                lease_id=self.id, settled_request_ids=self.take_settled()
            )
            try:
                with contextlib.suppress(Error):  # Then the lease will lapse.
                    self.calls.call(request, rpc.CloseLeaseResponse, PROMPTLY)
            finally:
                self._hang_up()
                _open_leases.discard(self)

    def _renew(self) -> Error | None:
        request = rpc.RenewLeaseRequest(lease_id=self.id, settled_request_ids=self.take_settled())
        try:
            self.calls.call(request, rpc.RenewLeaseResponse, PROMPTLY)
        except Error as error:
            is_late = error.status == "DEADLINE_EXCEEDED"
            return Error("UNAVAILABLE", "the daemon does not answer") if is_late else error
        return None

    def _hang_up(self) -> None:
        self.calls.close()
        self.bulk.close()

    def _keep(self, period: float) -> None:
        due = time.monotonic() + period
        while not self._ended:
            with contextlib.suppress(queue.Empty):
                self._wake.get(timeout=max(0, due - time.monotonic()))
            self.release_dropped()
            if time.monotonic() >= due:
                error = self._renew()  # If the lease is gone, the user's next call says so.
                due = time.monotonic() + (min(period, 1) if error and error._is_lost else period)
        self.close()


_open_leases: set[Lease] = set()


def close_all_leases() -> None:
    for lease in list(_open_leases):
        lease.close()
