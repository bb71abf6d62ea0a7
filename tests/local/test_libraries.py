"""Each of the client's two libraries does without what only the other needs."""

import os
import re
import subprocess
from pathlib import Path

import pytest

OF_THE_WIRE = "grpc|protobuf|ssl|blasd_(client|daemon|proto|rpc|tls|wire)$"
OF_THE_ENGINE = "cuda|hip|hwy|blasd_(backend|engine|gpu|local|.*kernels)"


def linked(variable: str, pattern: str) -> list[str]:
    return [name for name in os.environ[variable].split() if re.search(pattern, name, re.I)]


def test_the_local_client_links_the_engine_and_no_grpc() -> None:
    assert "blasd_cpu_kernels" in linked("BLASD_LOCAL_LINKS", OF_THE_ENGINE)
    assert linked("BLASD_LOCAL_LINKS", OF_THE_WIRE) == []


def test_a_daemons_client_links_grpc_and_no_engine() -> None:
    assert "gRPC::grpc++" in linked("BLASD_CLIENT_LINKS", OF_THE_WIRE)
    assert linked("BLASD_CLIENT_LINKS", OF_THE_ENGINE) == []


@pytest.mark.parametrize(
    ("client", "gpu", "hidden"),
    [
        ("local", "none", ["gRPC", "Protobuf", "OpenSSL"]),
        # BLASD_GPU=absent stops any build that looks for a GPU toolkit.
        ("client", "absent", ["hwy"]),
    ],
)
def test_a_project_configures_without_the_others_packages(
    client: str, gpu: str, hidden: list[str], tmp_path: Path
) -> None:
    command = [os.environ["BLASD_CMAKE"], "-S", str(Path(__file__).parent / "consumer"), "-GNinja"]
    command += ["-B", str(tmp_path), f"-DCLIENT={client}", f"-DBLASD_GPU={gpu}"]
    command += [f"-DCMAKE_DISABLE_FIND_PACKAGE_{package}=ON" for package in hidden]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
