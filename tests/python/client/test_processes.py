"""Signals, forks, exits and the private daemon, each in a Python process of its own."""

import contextlib
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import pytest
from program import BACKEND, DEADLINE, PROGRAM, wait_until
from rig import held, holdable

PRELUDE = "import os, signal, sys, threading, time, numpy as np, blasd\n"


@contextlib.contextmanager
def python(code):
    # Python 3.12 warns of any fork in a process with threads.
    command = [sys.executable, "-u", "-Wignore:This process", "-c", PRELUDE + textwrap.dedent(code)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def output(code):
    with python(code) as process:
        out, err = process.communicate(timeout=DEADLINE)
    assert (process.returncode, err) == (0, "")
    return out


@pytest.fixture
def _alone(monkeypatch):
    if Path("/run/blasd/blasd.sock").exists():
        pytest.skip("this machine runs a system daemon, which the client would find")
    with tempfile.TemporaryDirectory() as runtime:
        monkeypatch.setenv("XDG_RUNTIME_DIR", runtime)
        monkeypatch.setenv("PATH", f"{PROGRAM.parent}:/usr/bin:/bin")
        monkeypatch.setenv("BLASD_BACKEND", BACKEND)
        # These are meant for other daemons, and would stop the private one.
        monkeypatch.setenv("BLASD_CERTS", f"{runtime}/none")
        monkeypatch.setenv("BLASD_LISTEN", f"unix:{runtime}/none/blasd.sock")
        yield


def processes_naming(text):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [path] * (text.encode() in path.read_bytes())
    return found


@pytest.mark.usefixtures("_alone")
@pytest.mark.parametrize("end", ["pass", "os._exit(0)", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_the_private_daemon_ends_with_its_process(end):
    code = f"""
        thread = threading.Thread(target=blasd.connect)  # It must outlive this thread.
        thread.start(), thread.join()
        client = blasd.connect()
        x = client.upload([3.0, 4.0])
        signal.signal(signal.SIGINT, lambda *_: None)
        if os.fork() == 0:  # And a child must not keep it.
            sys.stdin.read()
            os._exit(0)
        os.killpg(0, signal.SIGINT)
        print(client.address, blasd.nrm2(x), blasd.connect().address == client.address)
        {end}
    """
    with python(code) as process:
        address, *rest = process.stdout.readline().split()
        assert rest == ["5.0", "True"]
        process.wait(DEADLINE)
        folder = Path(address.removeprefix("unix:")).parent
        wait_until(lambda: not processes_naming(str(folder)))
        assert not folder.exists()


@pytest.mark.usefixtures("_alone")
def test_what_a_private_daemon_cannot_do(tmp_path):
    broken = tmp_path / "blasd"
    broken.write_text("#!/bin/sh\necho 'the card is on fire' >&2; exit 2\n")
    broken.chmod(0o755)
    lines = output(f"""
        def attempt(call):
            try:
                call()
            except blasd.Error as error:
                print(error)
        path = os.environ["PATH"]
        os.environ["PATH"] = "{tmp_path}/none"
        attempt(blasd.connect)
        os.environ["PATH"] = "{tmp_path}:" + path
        attempt(blasd.connect)
        os.environ["PATH"] = path
        attempt(lambda: blasd.connect().upload([1.0], name="x"))
        attempt(blasd.health)
    """).splitlines()
    causes = ["no `blasd` on PATH", "the card is on fire", "outlasts this process", "no daemon"]
    for line, cause in zip(lines, causes, strict=True):
        assert line.startswith("UNAVAILABLE: ")
        assert cause in line


@pytest.mark.parametrize("wait", ["client.run(g)", "client.submit(g).result()", "x[0] = 5"])
def test_ctrl_c_ends_a_wait(client, address, wait):
    x = holdable(client, name="held")
    code = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with blasd.connect() as client:
            x, g = client.open("held"), blasd.Graph()
            g.scal(x, 2)
            print("waiting")
            {wait}
    """
    with held(x, address), python(code) as process:
        process.stdout.readline()
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=DEADLINE)[1].endswith("KeyboardInterrupt\n")
    client.remove("held")


def test_exit_frees_memory_without_waiting_and_keeps_named_writes(client, address):
    x = holdable(client, name="held")
    before = client.info().memory_used
    with held(x, address):
        output("""
            import atexit
            atexit.register(lambda: unnamed.download())  # It must still be there.
            client, g = blasd.connect(), blasd.Graph()
            unnamed = client.empty(1000)
            g.scal(client.open("held"), 2)
            client.submit(g)
        """)
    assert x[0].download() == 2
    wait_until(lambda: client.info().memory_used == before)
    client.remove("held")


@pytest.mark.usefixtures("client")
def test_a_forked_child_has_its_own_client():
    out = output("""
        client = blasd.connect()
        x, stop = client.upload([3.0, 4.0]), threading.Event()
        def busy():
            while not stop.is_set():
                blasd.nrm2(x)
        thread = threading.Thread(target=busy)
        thread.start()
        for _ in range(3):
            if os.fork() == 0:
                try:
                    x.download()
                except blasd.Error as error:
                    print(error.status, blasd.nrm2([5.0, 12.0]))
                x.free(), client.close()
                sys.exit()
            print(os.wait()[1], blasd.nrm2(x))
        stop.set()
    """)
    assert out == "FAILED_PRECONDITION 13.0\n0 5.0\n" * 3
