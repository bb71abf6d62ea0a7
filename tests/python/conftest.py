import os
from pathlib import Path

import pytest
from rig import ROOT, serving

import blasd


@pytest.fixture(scope="session", autouse=True)
def _environment():
    """Nothing inherited redirects a test, and child processes import the package under test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("BLASD_", "ROCBLAS_"))]:
            if name in ("BLASD_PROGRAM", "BLASD_TEST_BACKEND"):  # Dask workers import the tests.
                continue
            patch.delenv(name)
        patch.setenv("PYTHONPATH", f"{Path(blasd.__file__).parents[1]}:{ROOT}/tests/python")
        yield


@pytest.fixture(scope="session")
def address():
    with serving("--memory", "1G") as daemon:
        yield daemon.address


@pytest.fixture
def client(address, monkeypatch):
    monkeypatch.setenv("BLASD_SERVER", address)
    with blasd.connect() as client:
        yield client
