"""What a client and everything made from it share: a lease, its buffers and its pending jobs."""

import concurrent.futures
import itertools
import threading
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blasd._errors import Error
from blasd._host import DType, chunks, data_type
from blasd._lease import Lease
from blasd.v1 import service_pb2 as rpc

# A job past this many is collected when an earlier one has ended.
_MAX_WAITERS = 16


class Connection:
    """The lease ends when the last reference to this goes. Thread-safe."""

    def __init__(self, lease: Lease, *, is_private: bool) -> None:
        self.lease = lease
        self.is_private = is_private
        weakref.finalize(self, lease.abandon).atexit = False
        self._lock = threading.Lock()
        self._pending: set[concurrent.futures.Future[Any]] = set()
        self._waits: deque[Callable[[], None]] = deque()
        self._waiters = 0

    def close(self, *, wait: bool) -> None:
        try:
            if wait and not self.lease.calls.is_inherited:
                concurrent.futures.wait(self._pending.copy())
        finally:
            self.lease.close()

    def track(self, job: concurrent.futures.Future[Any]) -> None:
        """Has `close` wait for a job."""
        self._pending.add(job)
        job.add_done_callback(self._pending.discard)

    def wait_in_background(self, wait: Callable[[], None]) -> None:
        # Not a ThreadPoolExecutor, whose threads would keep the process from exiting.
        with self._lock:
            self._waits.append(wait)
            if self._waiters == _MAX_WAITERS:
                return
            self._waiters += 1
        threading.Thread(target=self._take_waits, name="blasd-jobs", daemon=True).start()

    def _take_waits(self) -> None:
        while wait := self._next_wait():
            wait()

    def _next_wait(self) -> Callable[[], None] | None:
        with self._lock:
            if self._waits:
                return self._waits.popleft()
            self._waiters -= 1
            return None


class Buffer:
    """A flat array in the daemon. Unless it has a name, it is freed with its last reference."""

    def __init__(
        self,
        connection: Connection,
        handle: int,
        dtype: DType,
        length: int,
        name: str | None = None,
    ) -> None:
        self.connection = connection
        self.dtype = dtype
        self.length = length
        self.name = name
        self._handle = handle
        self._is_freed = False
        request = rpc.FreeBufferRequest(lease_id=connection.lease.id, buffer_id=handle)
        self._finalizer = weakref.finalize(
            self, connection.lease.drop, request, rpc.FreeBufferResponse
        )
        self._finalizer.atexit = False  # The user's own exit handlers may still need it.
        if name is not None:
            self._finalizer.detach()

    @classmethod
    def create(
        cls, connection: Connection, dtype: DType, length: int, *, await_upload: bool = False
    ) -> "Buffer":
        request = rpc.CreateBufferRequest(
            lease_id=connection.lease.id,
            type=data_type(dtype),
            length=length,
            await_upload=await_upload,
        )
        reply = connection.lease.call(request, rpc.CreateBufferResponse)
        return cls(connection, reply.buffer_id, dtype, length)

    @classmethod
    def upload(cls, connection: Connection, array: NDArray[Any], dtype: DType) -> "Buffer":
        buffer = cls.create(connection, dtype, array.size, await_upload=True)
        try:
            buffer.write(0, array)
        except BaseException:
            buffer._finalizer()  # A traceback can keep `buffer` for long.
            raise
        return buffer

    @property
    def id(self) -> int:
        if self._is_freed:
            raise Error("INVALID_POINTER", "the array has been freed")
        return self._handle

    def give_name(self, name: str, shape: tuple[int, ...]) -> None:
        lease = self.connection.lease
        request = rpc.NameBufferRequest(
            lease_id=lease.id, buffer_id=self.id, name=name, shape=rpc.Shape(extents=shape)
        )
        try:
            lease.persist(lambda: lease.call(request, rpc.NameBufferResponse))
        except BaseException:
            self._finalizer()
            raise
        self._finalizer.detach()
        self.name = name

    def free(self) -> None:
        self._is_freed = True
        self._finalizer()
        self.connection.lease.release_dropped()

    def write(self, offset: int, array: NDArray[Any]) -> None:
        first = rpc.UploadRequest(range=self._range(offset, array.size))
        rest = (rpc.UploadRequest(data=chunk.tobytes()) for chunk in chunks(array, self.dtype))
        self.connection.lease.bulk.send(itertools.chain([first], rest), rpc.UploadResponse)

    def read(self, offset: int, length: int) -> NDArray[Any]:
        array = np.empty(length, self.dtype)
        room = array.view(np.uint8).data
        request = rpc.DownloadRequest(range=self._range(offset, length))
        with self.connection.lease.bulk.receive(request, rpc.DownloadResponse) as replies:
            for reply in replies:
                chunk = reply.data
                if len(chunk) > len(room):
                    raise Error("DATA_LOSS", "the daemon sent more than was asked for")
                room[: len(chunk)] = chunk
                room = room[len(chunk) :]
        if len(room):
            raise Error("DATA_LOSS", "the download ended early")
        return array

    def _range(self, offset: int, length: int) -> rpc.BufferRange:
        lease_id = self.connection.lease.id
        return rpc.BufferRange(lease_id=lease_id, buffer_id=self.id, offset=offset, length=length)
