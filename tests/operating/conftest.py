import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[1] / "cli"))
pytest.register_assert_rewrite("program", "probes")

from probes import Site  # noqa: E402
from program import Program  # noqa: E402


@pytest.fixture
def blasd(tmp_path, monkeypatch):
    """The program, in a folder that holds x.npy, and with a default socket of its own."""
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.float32([3, 4]))
    # Not pytest's folders, whose names can be too long for a socket.
    with tempfile.TemporaryDirectory() as runtime:
        yield Program(runtime, BLASD_SERVER=f"unix:{runtime}/blasd.sock")


@pytest.fixture
def site(blasd):
    return Site(blasd)


@pytest.fixture
def secured(site):
    """A daemon with mutual TLS, whose clients are alice and bob."""
    site.blasd.ok("certs", "certs", "--host", "localhost", "--client", "alice", "bob")
    with site.serve("--listen", site.tcp, "--certs", "certs/server"):
        yield site
