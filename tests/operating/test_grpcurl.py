"""Runs the manual's own grpcurl commands, over mutual TLS."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from program import DEADLINE

DOCS = Path(__file__).parents[2] / "docs"

pytestmark = pytest.mark.skipif(
    not shutil.which("grpcurl"), reason="grpcurl is not on PATH; `./dev check grpcurl` installs it"
)


def example(page):
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)
    return next(block for block in blocks if "call()" in block)


def shell(script):
    command = ["bash", "-euo", "pipefail", "-c", script]
    return subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)


def test_it_reads_health_uploads_and_runs_a_job(secured):
    setup = example("operating.md").replace("gpu1.example.com:7471", secured.tcp)
    steps = example("api.md")
    done = shell(setup + steps[steps.index("lease=") :])
    assert done.returncode == 0, done.stderr
    assert '"SERVING"' in done.stdout
    assert re.search(r"\b10 +26\b", done.stdout)


@pytest.mark.parametrize("own", ["", "-cert foreign/alice/tls.crt -key foreign/alice/tls.key"])
def test_it_is_refused_with_no_certificate_or_a_foreign_one(secured, own):
    secured.blasd.ok("certs", "foreign", "--client", "alice")
    flags = f"-connect-timeout 3 -cacert certs/alice/ca.crt {own}"
    done = shell(f"grpcurl {flags} {secured.tcp} grpc.health.v1.Health/Check")
    assert (done.returncode, done.stdout) == (1, "")
    assert "andshake failed" in secured.events()["grpc"]["detail"]
