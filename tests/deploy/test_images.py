"""Builds images with buildah on a local Debian base, and runs them as Compose would. Needs root.

$BLASD_BASE_ROOT names a Debian root to use as that base, in place of a new one from debootstrap.
"""

import json
import os
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from deployment import ROOT, compose, output
from probes import free_ports
from program import DEADLINE, PROGRAM, Program, wait_until

USER = 10001


class Builder:
    def __init__(self, folder):
        self.folder = folder
        self.buildah = ["buildah", "--storage-driver=vfs", f"--root={folder}/images"]
        self.buildah += [f"--runroot={folder}/run"]
        root = os.environ.get("BLASD_BASE_ROOT") or folder / "root"
        if not Path(root).exists():
            output("debootstrap", "--variant=minbase", "bookworm", root)
        base = self("from", "scratch")
        self("add", base, root, "/")
        self("commit", "--rm", base, "localhost/base")

    def __call__(self, *args):
        return output(*self.buildah, *args).strip()

    def build(self, target, *arguments):
        bases = [f"{name}_BASE=localhost/base" for name in ("CPU", "ROCM", "ROCM_RUNTIME")]
        cache = output("ccache", "--get-config", "cache_dir").strip()
        flags = [f"--build-arg={argument}" for argument in [*bases, *arguments]]
        flags += ["--isolation=chroot", "--pull-never", f"--volume={cache}:/root/.cache/ccache"]
        flags += [f"--file={ROOT}/deploy/Dockerfile", f"--target={target}", f"--tag=blasd:{target}"]
        subprocess.run([*self.buildah, "bud", *flags, ROOT], check=True)
        container = self("from", "--pull-never", f"blasd:{target}")
        size = output("du", "-sm", self("mount", container)).split()[0]
        print(f"blasd:{target} has {size} MiB")
        return container

    def command(self, container, service, *words):
        """Runs `words` in a Compose service's container, with its variables and volumes."""
        flags = [f"--env={name}={value}" for name, value in service.get("environment", {}).items()]
        mounts = [(v["source"], v["target"], v.get("read_only")) for v in service["volumes"]]
        for source, target, read_only in [*mounts, ("tmp", "/tmp", False)]:
            volume = self.folder / source
            volume.mkdir(exist_ok=True)
            os.chown(volume, USER, USER)
            flags.append(f"--volume={volume}:{target}:{'ro' if read_only else 'rw'}")
        words = [word.replace("$$", "$") for word in words]
        return [*self.buildah, "run", "--isolation=chroot", *flags, container, "--", *words]


@pytest.fixture(scope="module")
def builder():
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        yield Builder(Path(folder))


def loopback_name():
    """A name other than localhost that resolves to loopback."""
    lines = (line.split("#")[0].split() for line in Path("/etc/hosts").read_text().splitlines())
    names = [name for line in lines if line and line[0].startswith("127.") for name in line[1:]]
    return next(name for name in names if name != "localhost")


def innermost(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    children = [child for task in tasks for child in (task / "children").read_text().split()]
    return innermost(children[0]) if children else int(pid)


@contextmanager
def running(command):
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.kill(innermost(process.pid), signal.SIGTERM)
            process.wait(DEADLINE)


def test_the_cpu_image_serves_the_main_job_over_mutual_tls(builder, tmp_path):
    container = builder.build("cpu")
    host = loopback_name()
    services = compose("cpu", BLASD_HOSTS=host)["services"]
    daemon, certs, client = (services[name] for name in ("blasd", "certs", "client"))
    # A chroot has no network of its own, so the ports move to free ones on loopback.
    ports = dict(zip((7471, 9471), free_ports(2), strict=True))
    for name, value in daemon["environment"].items():
        for old, new in ports.items():
            value = value.replace(f"0.0.0.0:{old}", f"{socket.gethostbyname(host)}:{new}")
        daemon["environment"][name] = value
    entrypoint = json.loads(builder("inspect", container))["OCIv1"]["config"]["Entrypoint"]

    output(*builder.command(container, certs, *entrypoint, *certs["command"]))
    archive = subprocess.check_output(
        builder.command(container, client, *client["entrypoint"], "alice")
    )
    subprocess.run(["tar", "x"], input=archive, cwd=tmp_path, check=True)
    seen = output(*builder.command(container, daemon, "sh", "-c", "id -u; find /certs -name *.key"))
    assert seen.split() == [str(USER), "/certs/server/tls.key"]

    health = builder.command(container, daemon, *daemon["healthcheck"]["test"][1:])
    assert subprocess.run(health).returncode != 0
    with running(builder.command(container, daemon, *entrypoint, *daemon["command"])) as process:
        wait_until(lambda: process.poll() is not None or subprocess.run(health).returncode == 0)
        address = f"{host}:{ports[7471]}"
        alice = Program(tmp_path, BLASD_SERVER=address, BLASD_CERTS=f"{tmp_path}/alice")
        print(alice.ok(program=PROGRAM.with_name("blasd_demo")).out)
        assert Program(tmp_path, BLASD_SERVER=address).run("health").status == 2
    assert process.returncode == 0


def test_the_rocm_image_loads_its_runtime_and_looks_for_a_gpu(builder):
    container = builder.build("rocm", "ROCM_ARCHITECTURES=gfx90a;gfx1030")
    hidden = {"volumes": [], "environment": {"HIP_VISIBLE_DEVICES": "-1"}}
    command = builder.command(container, hidden, "blasd", "serve")
    done = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)
    assert "the driver sees no device" in done.stderr
