"""The daemon that a process starts for itself when it finds no other."""

import os
import shutil
import subprocess
import tempfile
import threading
import time

from blasd._address import is_vacant, no_daemon
from blasd._errors import Error

# The shell becomes the daemon, and leaves a watcher in their process group. The watcher reads a
# pipe that only we hold open, so it acts however we end, SIGKILL included.
_TETHER = """
exec 3<&0
{ read -r _ <&3; rm -rf "$0"; kill 0; } &
exec "$@"
"""

# `blasd serve` reads its flags from the environment too, and these would open it to others.
_NOT_INHERITED = {"BLASD_CERTS", "BLASD_INSECURE", "BLASD_METRICS", "BLASD_HEALTH_LISTEN"}

# Its only client may sit in a debugger for long, and once that has gone no job matters.
_FLAGS = [f"--lease-timeout={365 * 24 * 3600}", "--drain-timeout=1"]
_START_SECONDS = 120
_STOP_SECONDS = 10


class _Daemon:
    def __init__(self) -> None:
        program = shutil.which("blasd")
        if program is None:
            raise no_daemon(", and there is no `blasd` on PATH to start")
        # TMPDIR can be too deep for a socket's path.
        folder = tempfile.mkdtemp(prefix="blasd-private-", dir="/tmp")
        self.address = f"unix:{folder}/blasd.sock"
        serve = [program, "serve", "--listen", self.address, *_FLAGS]
        with tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, folder, *serve],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
                env={k: v for k, v in os.environ.items() if k not in _NOT_INHERITED},
                start_new_session=True,  # Ctrl-C at the terminal must not reach it.
            )
            try:
                if not self._await_socket():
                    log.seek(0)
                    said = log.read().decode(errors="replace").strip() or "it said nothing"
                    raise Error("UNAVAILABLE", f"`{program} serve` did not start: {said}")
            except BaseException:
                self.stop()
                raise

    def _await_socket(self) -> bool:
        deadline = time.monotonic() + _START_SECONDS
        while is_vacant(self.address):
            if not self.is_running() or time.monotonic() > deadline:
                return False
            time.sleep(0.005)
        return True

    def is_running(self) -> bool:
        return self._process.poll() is None

    def let_go(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def stop(self) -> None:
        self.let_go()
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


_lock = threading.Lock()
_daemon: _Daemon | None = None


def private_address() -> str:
    """Where this process's own daemon listens. It is started if need be."""
    global _daemon
    with _lock:
        if _daemon is None or not _daemon.is_running():
            stop_private_daemon()
            _daemon = _Daemon()
        return _daemon.address


def stop_private_daemon() -> None:
    if _daemon:
        _daemon.stop()


def _disown() -> None:
    """A forked child must neither stop its parent's daemon nor keep it alive."""
    global _daemon, _lock
    if _daemon:
        _daemon.let_go()
        _daemon.is_running()  # Popen sees that it is not our child, and will not warn of it.
    _daemon, _lock = None, threading.Lock()


os.register_at_fork(after_in_child=_disown)
