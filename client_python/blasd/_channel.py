"""One gRPC connection, whose calls take messages and raise our Error."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any, TypeVar

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import Message

from blasd._address import Folder, open_channel
from blasd._errors import Error
from blasd._fork import gate
from blasd.v1 import result_pb2

Reply = TypeVar("Reply", bound=Message)

PROMPTLY = 10.0
"""Seconds, for calls that a working daemon answers at once."""

_HEALTH_SERVING = b"\x08\x01"


class Channel:
    """Thread-safe. Ctrl-C cancels the call that it interrupts."""

    def __init__(self, address: str, certs: Folder | None) -> None:
        gate.check_usable()
        self.address = address
        self._process = os.getpid()
        self.is_closed = False
        with gate:
            self._grpc = open_channel(address, certs)

    @property
    def is_inherited(self) -> bool:
        return self._process != os.getpid()

    def check_owner(self) -> None:
        if self.is_inherited:
            raise Error(
                "FAILED_PRECONDITION",
                "this client belongs to the parent process; call blasd.connect() after the fork",
            )

    def check_open(self) -> None:
        self.check_owner()
        if self.is_closed:
            raise Error("INVALID_HANDLE", "the client is closed")

    def close(self) -> None:
        self.is_closed = True
        with gate:
            self._grpc.close()

    def call(self, request: Message, reply: type[Reply], timeout: float | None = None) -> Reply:
        with self._calling():
            method = self._grpc.unary_unary(_path(reply), _serialize, reply.FromString)
            return method(request, timeout)

    def send(self, requests: Iterator[Message], reply: type[Reply]) -> Reply:
        """A call with many requests, which a thread of gRPC's takes."""
        with self._calling():
            method = self._grpc.stream_unary(_path(reply), _serialize, reply.FromString)
            call = method.future(requests)
            try:
                return call.result()
            finally:
                call.cancel()

    @contextlib.contextmanager
    def receive(
        self, requests: Message | Iterator[Message], reply: type[Reply]
    ) -> Iterator[Iterator[Reply]]:
        """A call with many replies. Leaving the block ends it."""
        with self._calling():
            if isinstance(requests, Message):
                one = self._grpc.unary_stream(_path(reply), _serialize, reply.FromString)
                call = one(requests)
            else:
                many = self._grpc.stream_stream(_path(reply), _serialize, reply.FromString)
                call = many(requests)
            try:
                yield call
            finally:
                call.cancel()

    def is_serving(self, timeout: float) -> bool:
        # As bytes: generated health messages would clash with those of grpcio-health-checking.
        with self._calling():
            check = self._grpc.unary_unary("/grpc.health.v1.Health/Check", _serialize, bytes)
            return check(Empty(), timeout) == _HEALTH_SERVING

    @contextlib.contextmanager
    def _calling(self) -> Iterator[None]:
        self.check_open()
        try:
            with gate:
                yield
        except grpc.RpcError as failure:
            self.check_open()
            raise Error._decode(self._status_of(failure)) from None
        except ValueError:  # How gRPC says that another thread has just closed the channel.
            self.check_open()
            raise

    def _status_of(self, failure: grpc.RpcError) -> result_pb2.Status:
        status = result_pb2.Status(name=failure.code().name)
        trailers: Any = failure.trailing_metadata() or ()
        # A status that gRPC itself made has no details.
        packed = dict(trailers).get("grpc-status-details-bin", b"")
        for detail in result_pb2.StatusDetails.FromString(packed).details:
            detail.Unpack(status)
        status.message = failure.details() or ""
        if status.name == failure.code().name:  # It is about the daemon, and not the request.
            status.message += f" (at {self.address})"
        return status


def _path(reply: type[Message]) -> str:
    return "/blasd.v1.BlasService/" + reply.__name__.removesuffix("Response")


def _serialize(request: Message) -> bytes:
    return request.SerializeToString()
