"""One gRPC connection, whose calls take messages and raise our Error."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import TypeVar

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import Message

from blasd._address import Folder, open_channel
from blasd._errors import Error
from blasd._fork import gate

Reply = TypeVar("Reply", bound=Message)

PROMPTLY = 10.0
"""Seconds, for calls that a working daemon answers at once."""

_STATUS_NAME = re.compile(r"([A-Z]+(?:_[A-Z]+)+): ")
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
            details = failure.details() or ""
            if named := _STATUS_NAME.match(details):
                raise Error(named[1], details) from None
            raise Error(failure.code().name, f"{details} (at {self.address})") from None
        except ValueError:  # How gRPC says that another thread has just closed the channel.
            self.check_open()
            raise


def _path(reply: type[Message]) -> str:
    return "/blasd.v1.BlasService/" + reply.__name__.removesuffix("Response")


def _serialize(request: Message) -> bytes:
    return request.SerializeToString()
