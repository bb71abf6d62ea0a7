"""`blasd certs`, with the openssl program as the judge of what it writes."""

import shutil
import subprocess
from pathlib import Path

import pytest
from probes import openssl
from program import snapshot


def verifies(folder, *flags):
    command = ["openssl", "verify", "-x509_strict", "-CAfile", "certs/ca/ca.crt", *flags]
    return (
        subprocess.run([*command, f"certs/{folder}/tls.crt"], capture_output=True).returncode == 0
    )


def lasts(path, days):
    command = ["openssl", "x509", "-in", path, "-checkend", str(days * 86400)]
    return subprocess.run(command, capture_output=True).returncode == 0


def changed(before):
    return {str(path) for path, data in before.items() if data and path.read_bytes() != data}


def test_one_command_makes_everything(blasd):
    hosts = ["--host", "GPU1.example.com", "10.0.0.7", "--host", "::1,*.nodes.test"]
    blasd.ok("certs", "certs", *hosts, "--client", "alice", "josé o'neil", umask=0)

    keys = {str(p): p for p in Path("certs").rglob("*") if p.is_file() and "KEY" in p.read_text()}
    owners = ["ca/ca", "server/tls", "alice/tls", "josé o'neil/tls"]
    assert sorted(keys) == sorted(f"certs/{owner}.key" for owner in owners)
    assert {path.stat().st_mode & 0o777 for path in keys.values()} == {0o600}
    assert len({path.read_text() for path in keys.values()}) == len(keys)

    for folder, role, other in [("server", "server", "client"), ("alice", "client", "server")]:
        assert verifies(folder, "-purpose", f"ssl{role}")
        assert not verifies(folder, "-purpose", f"ssl{other}")
        assert "CA:FALSE" in openssl("x509", "-in", f"certs/{folder}/tls.crt", "-text")
    for name in ["gpu1.example.com", "a.nodes.test"]:
        assert verifies("server", "-verify_hostname", name)
    for address in ["10.0.0.7", "::1"]:
        assert verifies("server", "-verify_ip", address)
    assert not verifies("server", "-verify_hostname", "localhost")
    subject = ["-noout", "-subject", "-nameopt", "utf8"]
    assert openssl("x509", "-in", "certs/josé o'neil/tls.crt", *subject).endswith("=josé o'neil\n")
    assert lasts("certs/alice/tls.crt", 364)
    assert not lasts("certs/alice/tls.crt", 366)
    assert lasts("certs/ca/ca.crt", 3649)


def test_a_rerun_adds_and_keeps(blasd):
    blasd.ok("certs", "certs", "--client", "alice")
    before = snapshot()
    blasd.ok("certs", "certs", "--host", "LOCALHOST", "[0::1]", "--client", "alice", "bob")
    assert changed(before) <= {"certs/ca/crl.pem", "certs/server/crl.pem"}
    assert verifies("bob")

    blasd.ok("certs", "certs", "--host", "gpu2")
    assert verifies("server", "-verify_hostname", "gpu2")
    assert verifies("server", "-verify_ip", "127.0.0.1")


def test_a_rerun_replaces_what_is_damaged_or_near_its_end(blasd):
    blasd.ok("certs", "certs", "--client", "alice", "--days", 29)
    blasd.ok("certs", "certs", "--client", "alice", "bob")
    assert lasts("certs/alice/tls.crt", 300)
    assert lasts("certs/server/tls.crt", 300)
    shutil.copy("certs/alice/tls.key", "certs/bob")
    assert "bob: replaced" in blasd.ok("certs", "certs", "--client", "bob").err


def test_revoking_covers_every_certificate_of_a_name_even_one_handed_out(blasd):
    blasd.ok("certs", "certs", "--client", "alice", "bob")
    Path("certs/alice").rename("certs/first")
    blasd.ok("certs", "certs", "--client", "alice")
    shutil.copytree("certs/alice", "certs/second")
    blasd.ok("certs", "certs", "--revoke", "alice", "--client", "alice")
    Path("certs/ca/crl.pem").unlink()
    blasd.ok("certs", "certs")
    revocations = ["-crl_check", "-CRLfile", "certs/server/crl.pem"]
    valid = [name for name in ["first", "second", "alice", "bob"] if verifies(name, *revocations)]
    assert valid == ["alice", "bob"]
    blasd.refuses("certs", "certs", "--revoke", "alise", saying=['named "alise"'])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        *(
            (["--client", name], "cannot name")
            for name in ["ca", "server", "../x", "a\n", "n" * 65]
        ),
        *((["--host", host], "DNS name") for host in ["gpu1:7471", "a b", "a..b", "DNS:x"]),
        (["--days", "0"], "1 to 3650"),
        (["--revoke", "alice"], "no CA"),
    ],
)
def test_bad_requests_write_nothing(blasd, flags, words):
    blasd.refuses("certs", "certs", *flags, saying=["INVALID_VALUE", words])


def test_a_ca_is_never_replaced(blasd):
    blasd.ok("certs", "certs")
    Path("certs/ca/ca.key").rename("ca.key")
    blasd.refuses("certs", "certs", "--client", "alice", saying=["certs/ca/ca.key"])
    Path("certs/ca").rename("offline")
    blasd.refuses("certs", "certs", "--client", "alice", saying=["certs/ca/ca.crt"])


def test_another_cas_key_is_not_overwritten(blasd):
    blasd.ok("certs", "other", "--client", "alice")
    shutil.copytree("other/alice", "certs/alice")
    result = blasd.run("certs", "certs", "--client", "alice")
    assert result.status == 2
    assert "another CA" in result.err
    assert Path("certs/alice/tls.key").read_text() == Path("other/alice/tls.key").read_text()
