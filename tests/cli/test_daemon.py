"""serve, health, info and selftest, and how a command finds its daemon or does without."""

import re
import signal
from pathlib import Path

import numpy as np
import pytest
from arrays import assert_same, f32, load, save
from program import BACKEND, DEADLINE, Daemon, Program

COMMANDS = "nrm2 asum iamax iamin check scal normalize clip run put get ls rm"
COMMANDS += " save recover serve certs health info selftest bench tenants"


def test_the_default_socket_from_start_to_stop(alone):
    save("x.npy", f32(3, 4))
    with Daemon(alone, "--plain-launches", "--lease-timeout", 30) as daemon:
        assert (alone.runtime / "blasd").stat().st_mode & 0o777 == 0o700
        assert alone.ok("health").out == "SERVING\n"
        jobs = alone.json("info")["jobs_finished"]
        alone.ok("put", "x", "x.npy")
        assert alone.values("nrm2", "@x") == alone.values("nrm2", "@x") == [5]
        info = alone.json("info")
        assert (info["jobs_finished"], info["graph_cache_hits"]) == (jobs + 2, 0)
        assert daemon.stop() == 0
    assert not (alone.runtime / "blasd/blasd.sock").exists()
    alone.refuses("health", saying=["UNAVAILABLE"])


def test_a_file_command_uses_a_daemon_only_if_one_is_named_or_needed(alone):
    save("x.npy", f32(3, 4))
    address = f"unix:{alone.runtime}/blasd/blasd.sock"

    def uses_daemon(program, *args):
        jobs = alone.json("info")["jobs_finished"]
        program.ok(*args)
        return alone.json("info")["jobs_finished"] > jobs

    with Daemon(alone):
        assert not uses_daemon(alone, "nrm2", "x.npy")
        assert not uses_daemon(alone, "normalize", "x.npy", "-o", "y.npy")
        assert not uses_daemon(Program(alone.runtime, BLASD_SERVER=""), "check", "x.npy")
        assert uses_daemon(alone, "nrm2", "x.npy", "--server", address)
        assert uses_daemon(Program(alone.runtime, BLASD_SERVER=address), "nrm2", "x.npy")
        assert uses_daemon(alone, "normalize", "x.npy", "-o", "@y")
        assert uses_daemon(alone, "scal", "@y", "--alpha", 2, "-o", "z.npy")


def test_a_file_of_many_tiles_gives_the_same_bits_in_this_process(blasd, alone):
    save("x.npy", np.random.default_rng(1).standard_normal((3, 3_000_001), dtype=np.float32))
    here = ["--backend", BACKEND]
    assert alone.json("check", "x.npy", *here) == blasd.json("check", "x.npy")
    assert alone.json("iamax", "x.npy", *here) == blasd.json("iamax", "x.npy")
    for command in (["normalize"], ["clip", "--max-norm", 1]):
        alone.ok(*command, "x.npy", "-o", "here.npy", *here)
        blasd.ok(*command, "x.npy", "-o", "there.npy")
        assert_same(load("here.npy"), load("there.npy"))


def test_serve_flags(alone):
    first, second = (f"unix:{alone.runtime}/{name}.sock" for name in "ab")
    client = Program(alone.runtime, BLASD_SERVER=first)
    flags = ["--listen", first, "--listen", second, "--memory", "8MiB"]
    with Daemon(client, *flags, "--log-layer", 1, "--check-numerics", 4) as daemon:
        assert alone.json("info", "--server", second)["memory_limit"] == 8 << 20

        save("x.npy", f32(np.nan))
        client.refuses("iamax", "x.npy", saying=["CHECK_NUMERICS_FAIL"], status=1)
        assert client.values("iamax", "x.npy", "--check", "report") == [1]
        assert "rocblas_isamax,1," in daemon.log.read_text()

        daemon.process.send_signal(signal.SIGINT)
        assert daemon.process.wait(DEADLINE) == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--backend tpu", "auto|gpu|cpu"),
        ("--memory lots", "--memory"),
        ("--memory 0", "--memory"),
        ("--tenant-host-memory 4", "at least 16MiB"),
        ("--metrics 9471", "--metrics"),
        ("--lease-timeout 0", "--lease-timeout"),
        ("--lease-timeout nan", "--lease-timeout"),
        ("--log-layer 8", "0 to 7"),
        ("--check-numerics 16", "0 to 15"),
        ("--backend cpu --listen nowhere", "nowhere"),
    ],
)
def test_bad_serve_flags(alone, flags, words):
    alone.refuses("serve", *flags.split(), saying=["INVALID_VALUE", words])


def test_a_missing_gpu_is_never_stood_in_for(alone):
    no_gpu = Program(alone.runtime, CUDA_VISIBLE_DEVICES="-1", HIP_VISIBLE_DEVICES="-1")
    save("x.npy", f32(3, 4))
    no_gpu.refuses("serve", "--backend", "gpu", saying=["GPU"])
    no_gpu.refuses("nrm2", "x.npy", "--backend", "gpu", saying=["GPU"])
    result = no_gpu.ok("info", "--json")
    assert result.json()["backend"] == "cpu"
    assert BACKEND == "cpu" or "warning: working on the CPU" in result.err


def test_with_no_daemon_a_command_serves_itself(alone):
    save("x.npy", f32(3, 4))
    result = alone.ok("scal", "x.npy", "--alpha", 2, "-o", "x.npy", "--backend", BACKEND)
    assert (result.out, result.err) == ("", "")
    assert_same(load("x.npy"), f32(6, 8))
    result = alone.ok("info", "--backend", BACKEND, "--json")
    assert result.json()["backend"] == BACKEND
    assert "no daemon" in result.err
    assert list(alone.runtime.iterdir()) == []


def test_the_engine_in_this_process_reads_rocblas_variables(alone):
    save("x.npy", f32(np.inf))
    strict = Program(alone.runtime, ROCBLAS_CHECK_NUMERICS="4", ROCBLAS_LAYER="2")
    words = ["CHECK_NUMERICS_FAIL", "./rocblas-bench -f nrm2"]
    strict.refuses("nrm2", "x.npy", "--backend", BACKEND, saying=words, status=1)
    profiled = Program(alone.runtime, ROCBLAS_CHECK_NUMERICS="2", ROCBLAS_LAYER="4")
    log = profiled.ok("nrm2", "x.npy").err
    assert "check_numerics" in log
    assert 'rocblas_function: "rocblas_snrm2"' in log


def test_a_named_daemon_that_does_not_answer_is_an_error(blasd, alone):
    save("x.npy", f32(3, 4))
    address = f"unix:{alone.runtime}/nobody.sock"
    words = ["UNAVAILABLE", "nobody.sock"]
    Program(alone.runtime, BLASD_SERVER=address).refuses("nrm2", "x.npy", saying=words)
    # The flag wins over the variable, which names a daemon that does answer.
    blasd.refuses("normalize", "x.npy", "-o", "x.npy", "--server", address, saying=words)
    blasd.refuses("health", "--server", address, saying=words)


def test_a_backend_that_the_daemon_does_not_have_gets_a_warning(blasd):
    other = "gpu" if BACKEND == "cpu" else "cpu"
    assert f"runs on the {BACKEND}" in blasd.ok("info", "--backend", other).err
    assert blasd.ok("info", "--backend", BACKEND).err == ""


def test_info_and_health(blasd):
    info = blasd.json("info")
    assert (info["backend"], info["memory_limit"]) == (BACKEND, 2 << 30)
    assert re.search(rf"^backend +{BACKEND}$", blasd.ok("info").out, re.M)
    assert blasd.json("health") == {"status": "SERVING"}
    assert blasd.ok("--version").out == f"blasd {info['version']}\n"


def test_commands_leave_nothing_in_the_daemon(blasd):
    save("x.npy", f32(3e38))
    buffers = blasd.json("info")["buffers"]
    blasd.ok("check", "x.npy")
    assert blasd.run("scal", "x.npy", "--alpha", 2, "-o", "x.npy").status == 1
    assert blasd.json("info")["buffers"] == buffers


def test_selftest_names_the_device(blasd):
    assert blasd.json("info")["device"] in blasd.ok("selftest").out


def test_selftest_does_not_pass_one_back_end_for_the_other(blasd):
    other = "gpu" if BACKEND == "cpu" else "cpu"
    blasd.refuses("selftest", "--backend", other, saying=[f"running daemon's {BACKEND}"])


@pytest.mark.parametrize("command", COMMANDS.split())
def test_help_has_an_example_and_the_manual_every_flag(blasd, command):
    assert f"\n  {command} " in blasd.ok("--help").out
    usage = blasd.ok(command, "--help").out
    assert f"Example:\n  blasd {command}" in usage
    if command != "bench":  # Its flags are rocblas-bench's.
        page = "operating.md" if command in ("serve", "certs") else "cli.md"
        manual = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
        assert [
            flag for flag in re.findall(r"^  (--[\w-]+)", usage, re.M) if flag not in manual
        ] == []


@pytest.mark.parametrize(
    "line", ["", "frobnicate", "nrm2", "nrm2 a.npy b.npy", "scal x.npy -o y.npy"]
)
def test_usage_errors(blasd, line):
    blasd.refuses(*line.split(), saying=["INVALID_VALUE", "--help"])


def test_an_unknown_command_is_named(blasd):
    blasd.refuses("nrm", "m.npy", saying=["unknown command 'nrm'"])


def test_serve_says_when_it_is_ready(alone):
    first, second = (f"unix:{alone.runtime}/{name}.sock" for name in "ab")
    client = Program(alone.runtime, BLASD_SERVER=first)
    with Daemon(client, "--listen", first, "--listen", second) as daemon:
        device = client.json("info")["device"]
    fields = f'msg="serving" listen="{first},{second}" backend="{BACKEND}" device="{device}"'
    assert fields in daemon.log.read_text()
