"""Metrics, the log, and flags from the environment."""

import re
import time
from pathlib import Path

import numpy as np
from probes import call, channel
from program import BACKEND, Daemon, Program

MANUAL = (Path(__file__).parents[2] / "docs/operating.md").read_text(encoding="utf-8")


def test_metrics_count_what_clients_did(secured):
    blasd, alice = secured.blasd, secured.remote("alice")
    np.save("bad.npy", np.float32([np.nan, 1, 2]))
    before = secured.metrics()
    blasd.ok("nrm2", "x.npy")
    blasd.ok("nrm2", "x.npy", *alice)
    blasd.ok("nrm2", "bad.npy")
    with channel(secured.socket) as connection:
        call(connection, "/blasd.v1.BlasService/RunJob")
    blasd.ok("put", "secret", "x.npy", *alice)
    blasd.ok("get", "secret", "-o", "y.npy", *alice)

    after = secured.metrics()
    expected = {
        'blasd_jobs_total{status="OK"}': 3,
        'blasd_jobs_total{status="INVALID_HANDLE"}': 1,
        "blasd_job_duration_seconds_count": 3,
        'blasd_nonfinite_jobs_total{kind="nan"}': 1,
        'blasd_transfer_bytes_total{direction="upload"}': 36,
        'blasd_transfer_bytes_total{direction="download"}': 8,
        'blasd_device_bytes_total{direction="read"}': 28,
        "blasd_named_buffers": 1,
        "blasd_queued_jobs": 0,
        "blasd_serving": 1,
    }
    assert {series: after[series] for series in expected} == expected
    assert after["blasd_pool_used_bytes"] > before["blasd_pool_used_bytes"] == 0
    days = (after["blasd_certificate_expiry_timestamp_seconds"] - time.time()) / 86400
    assert round(days) == 365
    # No client can add a series, and the manual has every one.
    assert after.keys() == before.keys()
    families = re.findall(r"^# TYPE (\w+)", secured.get("/metrics")[1], re.M)
    assert sorted(families) == sorted(re.findall(r"^\| `([a-z]+_\w+)", MANUAL, re.M))


def test_http_serves_nothing_else(site):
    with site.serve():
        assert [site.get(path)[0] for path in ["/", "/x.npy", "/metrics/x"]] == [404] * 3
        assert site.get("/metrics", "POST")[0] == 405
        assert site.get("/healthz?verbose", "HEAD") == (200, "")


def test_a_users_text_stays_text_in_the_log(site):
    address = f'unix:{site.blasd.runtime}/"a\\\n{{}}%v é'
    with site.serve("--listen", address):
        pass
    event = site.events()["serving"]
    assert event["listen"] == site.socket + "," + address.replace("\n", "\\x0a")
    assert (event["level"], event["backend"]) == ("info", BACKEND)


def test_flags_come_from_the_environment_unless_given(site):
    variables = {
        "BLASD_LISTEN": f"{site.socket},{site.tcp}",
        "BLASD_INSECURE": "1",
        "BLASD_MEMORY": "8MiB",
        "BLASD_METRICS": site.http,
        "BLASD_LOG_LEVEL": "warning",
        "BLASD_BACKEND": "overridden",
    }
    client = Program(site.blasd.runtime, BLASD_SERVER=site.tcp, **variables)
    with Daemon(client) as daemon:
        client.ok("health", "--server", site.socket)
        assert site.metrics()["blasd_pool_limit_bytes"] == 8 << 20
    assert re.fullmatch(r'time=\S+Z level=warning msg="TCP has no TLS.*"\n', daemon.log.read_text())
    client.refuses("serve", saying=["$BLASD_BACKEND", "overridden"])


def test_every_flag_has_its_variable(blasd):
    usage = blasd.ok("serve", "--help").out
    flags = re.findall(r"^  --([\w-]+)", usage, re.M)
    variables = [f"BLASD_{flag.upper().replace('-', '_')}" for flag in flags]
    assert "BLASD_HEALTH_LISTEN" in variables
    assert re.findall(r"Env:(\w+)", usage) == variables
