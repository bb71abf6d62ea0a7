"""Finds a daemon, and opens gRPC channels to it."""

import contextlib
import os
import re
import socket
import stat
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import grpc

from blasd._errors import Error, invalid

SYSTEM_ADDRESS = "unix:/run/blasd/blasd.sock"

_MAX_PATH_BYTES = 107
_HOST_AND_PORT = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):(\d{1,5})", re.ASCII)

_OPTIONS = [
    ("grpc.use_local_subchannel_pool", 1),  # Or equal channels would share one connection.
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]
# The daemon allows a ping every 10 seconds.
_KEEPALIVE = [
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
]

Folder = str | os.PathLike[str]


def default_address() -> str:
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    folder = f"{runtime}/blasd" if runtime else f"/tmp/blasd-{os.geteuid()}"
    return f"unix:{folder}/blasd.sock"


def find_daemon(address: str | None) -> str | None:
    """`address`, else $BLASD_SERVER, else the first default socket that answers."""
    if named := address or os.environ.get("BLASD_SERVER"):
        if is_vacant(named):
            raise Error("UNAVAILABLE", f"no daemon listens at {named!r}")
        return named
    return next((a for a in (default_address(), SYSTEM_ADDRESS) if not is_vacant(a)), None)


def no_daemon(reason: str = "") -> Error:
    return Error(
        "UNAVAILABLE",
        f"no daemon listens at {default_address()} or {SYSTEM_ADDRESS}{reason}; "
        "start one with `blasd serve`, or name one in BLASD_SERVER",
    )


def is_vacant(address: str) -> bool:
    """Whether `address` is a Unix socket on which nothing listens."""
    path = _socket_path(address)
    if path is None:
        return False
    if address == default_address():
        _check_private(Path(path).parent)
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(path)
        except BlockingIOError:  # Its backlog is full.
            pass
        except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
            return True
        except OSError as error:
            status = "PERMISSION_DENIED" if isinstance(error, PermissionError) else "UNAVAILABLE"
            raise Error(status, f"cannot connect to {path!r}: {error.strerror}") from None
    return False


def open_channel(address: str, certs: Folder | None) -> grpc.Channel:
    if (path := _socket_path(address)) is not None:
        # gRPC reads its target as a URI, where two slashes would start a host's name.
        return grpc.insecure_channel("unix:" + quote(re.sub("^/+", "/", path)), _OPTIONS)
    target, options = f"dns:///{address}", _OPTIONS + _KEEPALIVE
    if folder := certs or os.environ.get("BLASD_CERTS"):
        return grpc.secure_channel(target, _credentials(Path(folder).expanduser()), options)
    return grpc.insecure_channel(target, options)


@contextlib.contextmanager
def hinting(address: str | None, certs: Folder | None) -> Iterator[None]:
    """For a first call. Over TCP, gRPC reports a refused handshake as it does a dead host."""
    try:
        yield
    except Error as error:
        if error.status == "UNAVAILABLE" and address and not address.startswith("unix:"):
            error.add_note(
                "if the daemon runs, check that it has the same CA and a certificate for that host"
                if certs or os.environ.get("BLASD_CERTS")
                else "if the daemon runs, it may need certificates, from certs= or BLASD_CERTS"
            )
        raise


def _socket_path(address: str) -> str | None:
    """None for a TCP address."""
    if address.startswith("unix:"):
        path = address.removeprefix("unix:")
        if (size := len(os.fsencode(path))) > _MAX_PATH_BYTES:
            raise invalid(f"the path of {address!r} has {size} bytes; a socket's can have 107")
        if path and "\0" not in path:
            return path
    elif (match := _HOST_AND_PORT.fullmatch(address)) and 0 < int(match[2]) < 65536:
        return None
    raise invalid(f"the address is {address!r}; it must be unix:PATH or HOST:PORT")


def _check_private(folder: Path) -> None:
    """Data must not go to a socket that another user could have put in the default folder."""
    if not os.path.lexists(folder):
        return
    facts = folder.lstat()
    if not stat.S_ISDIR(facts.st_mode) or facts.st_uid != os.geteuid() or facts.st_mode & 0o77:
        raise Error(
            "PERMISSION_DENIED",
            f"{folder} must be a directory that user {os.geteuid()} owns, with mode 0700; "
            "another user could take the socket in it",
        )


def _credentials(folder: Path) -> grpc.ChannelCredentials:
    def read(name: str) -> bytes:
        try:
            text = (folder / name).read_bytes()
        except OSError as error:
            raise invalid(
                f"cannot read {folder / name}: {error.strerror}; "
                "certs must be a client's folder from `blasd certs`"
            ) from None
        if b"-----BEGIN " not in text:
            raise invalid(f"{folder / name} is not in PEM format")
        return text

    return grpc.ssl_channel_credentials(read("ca.crt"), read("tls.key"), read("tls.crt"))
