"""Keeps our threads out of gRPC while the process forks.

gRPC works in a forked child only if no thread was inside it at the fork. Ours go there unasked, to
renew leases and to wait for jobs, so the user cannot see to that.
"""

import os
import threading

from blasd._errors import Error

# Calls in the background are shorter than this. A long transfer or `run` on another thread is not.
_PATIENCE_SECONDS = 5


class _Gate:
    """Every gRPC call is made inside `with gate`, which may nest."""

    def __init__(self) -> None:
        self._interrupted = False
        self._reset()
        os.register_at_fork(
            before=self._close, after_in_parent=self._open, after_in_child=self._enter_child
        )

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: not self._forks or thread in self._inside)
            self._inside.append(thread)

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._inside.remove(threading.get_ident())
            self._changed.notify_all()

    def check_usable(self) -> None:
        if self._interrupted:
            raise Error(
                "FAILED_PRECONDITION",
                "this process was forked in the middle of a call to blasd, which leaves gRPC "
                "unusable; use multiprocessing's 'spawn' or 'forkserver' method",
            )

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._inside: list[int] = []
        self._forks = 0

    def _close(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: not self._inside, _PATIENCE_SECONDS)

    def _open(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()

    def _enter_child(self) -> None:
        self._interrupted |= bool(self._inside)
        self._reset()


gate = _Gate()
