"""scal, normalize and clip, and the promise that OUT appears whole or not at all."""

import resource
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
from arrays import (
    assert_same,
    bf16,
    f32,
    load,
    load_safetensors,
    nrm2,
    random,
    save,
    save_safetensors,
    ulps,
    widen_bf16,
)
from program import DEADLINE, snapshot

DOUBLE = ["scal", "x.npy", "--alpha", 2, "-o", "out.npy"]


@pytest.fixture(autouse=True)
def _files(_in_empty_folder):
    save("x.npy", f32(1, 2))
    save("out.npy", f32(7))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_scal_is_one_multiplication(blasd, dtype):
    x = random((9, 31), dtype)
    save("x.npy", x)
    blasd.ok("scal", "x.npy", "--alpha", "-.1", "-o", "out.npy")
    working = np.float64 if dtype == "f8" else np.float32
    assert_same(load("out.npy"), (x.astype(working) * working(-0.1)).astype(dtype))


def test_scal_leaves_other_elements(blasd):
    save("x.npy", f32(1, 2, np.nan, 4, 5, 6))
    blasd.ok(*DOUBLE, "-n", 2, "--incx", 2, "--offset", 1)
    assert_same(load("out.npy"), f32(1, 4, np.nan, 8, 5, 6))


def test_alphai_of_zero(blasd):
    blasd.ok(*DOUBLE, "--alphai", 0)
    assert_same(load("out.npy"), f32(2, 4))
    save("x.npy", np.array([complex(np.inf, 1)]))
    blasd.ok(*DOUBLE, "--alphai", 0)
    assert np.isnan(load("out.npy").imag).all()


def test_overflow_is_saved_only_on_request(blasd):
    save("x.npy", np.array([1, 60000, np.nan], "f2"))
    blasd.refuses(*DOUBLE, saying=["CHECK_NUMERICS_FAIL", "x.npy", "1 finite element"], status=1)
    blasd.refuses(*DOUBLE, "--check", "fail", saying=["CHECK_NUMERICS_FAIL"], status=1)
    for mode in ("report", "off"):
        result = blasd.ok(*DOUBLE, "--check", mode)
        assert ("1 NaN, 1 Inf" in result.err) == (mode == "report")
        assert_same(load("out.npy"), np.array([2, np.inf, np.nan], "f2"))


def test_a_late_tensor_fails_the_whole_file(blasd):
    file = save_safetensors("m.safetensors", {"a": random(500_000), "b": f32(3e38)})
    blasd.refuses("scal", file, "--alpha", 2, "-o", file, saying=["tensor 'b'"], status=1)


def test_underflow_is_counted(blasd):
    save("x.npy", np.array([0, 1e-7, -1e-7, 1], "f2"))
    assert "2 elements underflowed" in blasd.ok("scal", "x.npy", "--alpha", 0.01, "-o", "y.npy").err
    assert blasd.ok("scal", "x.npy", "--alpha", 0, "-o", "y.npy").err == ""
    save("x.npy", np.array([1e-7, 1000], "f2"))
    assert "1 element underflowed" in blasd.ok("normalize", "x.npy", "-o", "y.npy").err
    assert "1 element underflowed" in blasd.ok("clip", "x.npy", "--max-norm", 1, "-o", "y.npy").err


@pytest.mark.parametrize("command", ["scal --alpha 2", "normalize", "clip --max-norm 1"])
def test_integers_are_never_scaled(blasd, command):
    save("x.npy", np.arange(3))
    blasd.refuses(*command.split(), "x.npy", "-o", "out.npy", saying=["INVALID_VALUE", "integers"])


@pytest.mark.parametrize("shape", [(2, 7, 5), (5, 7, 2)], ids=str)
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_normalize_along_any_axis(blasd, shape, axis):
    x = random(shape)
    save("x.npy", x)
    blasd.ok("normalize", "x.npy", "-o", "out.npy", *([] if axis is None else ["--axis", axis]))
    want = x / nrm2(x, axis=-1 if axis is None else axis, keepdims=True)
    assert ulps(load("out.npy"), want, "f4") <= 2


def test_normalize_a_blas_batch(blasd):
    save("x.npy", f32(2, 9, -4, 9))
    blasd.ok("normalize", "x.npy", "-o", "out.npy", "-n", 1, "--stride", 2, "--batch-count", 2)
    assert_same(load("out.npy"), f32(1, 9, -1, 9))


def test_normalize_counts_the_rows_that_it_leaves(blasd):
    save("x.npy", f32([0, 0], [0, 2], [np.nan, 1]))
    result = blasd.ok("normalize", "x.npy", "-o", "out.npy", "--json")
    assert "2 rows left alone" in result.err
    assert result.json()["tensors"] == [{"name": "x", "left_alone": 2}]
    assert_same(load("out.npy"), f32([0, 0], [0, 1], [np.nan, 1]))


def test_normalize_needs_a_choice_among_several(blasd):
    file = save_safetensors("m.safetensors", {"a": f32(2), "b": f32(-4), "n": np.array(3)})
    command = ["normalize", file, "-o", "out.safetensors"]
    blasd.refuses(*command, saying=["INVALID_VALUE", "--tensor", "--all"])
    blasd.ok(*command, "--tensor", "b")
    assert load_safetensors("out.safetensors")[0] == {"a": 2, "b": -1, "n": 3}
    blasd.ok(*command, "--all")
    assert load_safetensors("out.safetensors")[0] == {"a": 1, "b": -1, "n": 3}


def test_clip_takes_one_norm_over_mixed_types(blasd):
    tensors = {"a": f32(6), "n": np.array(99), "b": bf16([8]), "c": np.array([24.0]), "e": f32()}
    file = save_safetensors("m.safetensors", tensors)
    result = blasd.json("clip", file, "--max-norm", 13, "-o", file)
    assert result == {"nrm2": 26, "factor": 0.5, "skipped": ["n"]}
    clipped = load_safetensors(file)[0]
    assert [clipped["a"], clipped["n"], widen_bf16(clipped["b"]), clipped["c"]] == [3, 99, 4, 12]
    assert blasd.ok("clip", file, "--max-norm", "inf", "-o", file).out == "nrm2\t13\nfactor\t1\n"


@pytest.mark.parametrize("flags", [[], ["--check", "off"], ["--check", "fail"]], ids=str)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_clip_of_a_norm_that_is_not_finite(blasd, bad, flags):
    save("x.npy", f32(1, bad))
    command = ["clip", "x.npy", "--max-norm", 1, "-o", "out.npy", *flags]
    blasd.refuses(*command, saying=["CHECK_NUMERICS_FAIL", "x.npy"], status=1)


@pytest.mark.parametrize("limit", ["-1", "nan", "one"])
def test_clip_to_a_bad_limit(blasd, limit):
    blasd.refuses("clip", "x.npy", "--max-norm", limit, "-o", "out.npy", saying=["INVALID_VALUE"])


def test_a_misspelt_flag_is_named(blasd):
    blasd.refuses("clip", "x.npy", "--max_norm", 1, "-o", "out.npy", saying=["flag --max_norm"])


def test_a_symbolic_link_is_replaced(blasd):
    Path("link.npy").symlink_to("out.npy")
    blasd.ok("scal", "x.npy", "--alpha", 2, "-o", "link.npy")
    assert not Path("link.npy").is_symlink()
    assert_same(load("link.npy"), f32(2, 4))
    assert_same(load("out.npy"), f32(7))


def test_modes_come_from_the_old_file_or_the_umask(blasd):
    Path("out.npy").chmod(0o600)
    blasd.ok(*DOUBLE, umask=0o027)
    blasd.ok("scal", "x.npy", "--alpha", 2, "-o", "new.npy", umask=0o027)
    assert [Path(name).stat().st_mode & 0o777 for name in ("out.npy", "new.npy")] == [0o600, 0o640]


def test_the_longest_file_name(blasd):
    name = "y" * 251 + ".npy"
    blasd.ok("scal", "x.npy", "--alpha", 2, "-o", name)
    assert_same(load(name), f32(2, 4))


def test_a_target_that_cannot_be_written(blasd):
    Path("folder.npy").mkdir()
    blasd.refuses(*DOUBLE[:-1], "folder.npy", saying=["folder.npy", "not a file"])
    blasd.refuses(*DOUBLE[:-1], "no/such.npy", saying=["no/such.npy", "No such file"])


@pytest.mark.parametrize("target", ["out.npy", "out.npz", "out.safetensors.index.json"])
@pytest.mark.parametrize("length", [100, 1_000_000])
def test_a_full_disk(blasd, length, target):
    save("x.npy", random(length))
    blasd.refuses(
        *DOUBLE[:-1],
        target,
        saying=["out", "cannot write"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
    )


def test_results_that_cannot_be_printed(blasd):
    with Path("/dev/full").open("w") as full:
        blasd.refuses(*DOUBLE, "--json", saying=["stdout"], stdout=full)
        blasd.refuses("nrm2", "x.npy", saying=["stdout"], stdout=full)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_leaves_nothing_behind(alone, number):
    before = snapshot()
    # A server that never answers holds the program still, with its output begun.
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(f"{alone.runtime}/silent.sock")
        silent.listen()
        silent.settimeout(DEADLINE)
        with (
            alone.start(
                *DOUBLE,
                f"--server=unix:{silent.getsockname()}",
                preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
            ) as process,
            silent.accept()[0],
        ):
            assert len(snapshot()) == len(before) + 1
            process.send_signal(number)
            assert process.wait(DEADLINE) == -number
    assert snapshot() == before


def test_clip_and_check_say_that_the_norm_overflowed(blasd):
    save("x.npy", np.full(4, 1e308))
    words = "every element is finite, but the global norm overflowed"
    blasd.refuses("clip", "x.npy", "--max-norm", 1, "-o", "out.npy", saying=[words], status=1)
    result = blasd.ok("check", "x.npy")
    assert words in result.err
    assert "<- the norm overflowed" in result.out


def test_clip_names_the_tensor_with_a_nan(blasd):
    file = save_safetensors("m.safetensors", {"a": f32(1, 2), "b": f32(1, 2, np.nan)})
    words = ["tensor 'b': as read: 1 NaN", "first at position 2", "global norm is NaN"]
    blasd.refuses("clip", file, "--max-norm", 1, "-o", file, saying=words, status=1)
