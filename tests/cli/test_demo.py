"""blasd_demo, which is built beside the program."""

import re

import numpy as np
import pytest
from arrays import f32, random, save, save_safetensors
from program import BACKEND, PROGRAM

DEMO = PROGRAM.with_name("blasd_demo")


def test_generated_data_takes_one_pass_and_hits_the_caches(blasd):
    _, first, second = blasd.ok(program=DEMO).out.split("\nRun ")
    for run in (first, second):
        assert "passes     1, reading 201.3 MB and writing 201.3 MB" in run
        assert re.search(r"speed +[\d.]+ GB/s", run)
    assert "plan       cache hit" in second
    assert ("HIP graph  cache hit" in second) == (BACKEND == "gpu")
    assert "matches the host's reference" in second


def test_the_first_answers_are_shown(blasd):
    out = blasd.ok(save("x.fvecs", f32([3, -4], [0, 0])), program=DEMO).out
    assert "2 rows of 2 f32" in out
    assert re.findall(r"row 0 +(.*)", out) == ["nrm2 12.5, iamax 2", "nrm2 31.25, iamax 2"]


@pytest.mark.parametrize("dtype", ["f8", "c8", "c16"])
def test_other_types_and_bad_numbers(blasd, dtype):
    x = random((4, 5, 33), dtype)
    x[0, 1, 7], x[2, 0, 3] = np.nan, np.inf
    assert "matches" in blasd.ok(save("x.npy", x), program=DEMO).out


def test_failures_exit_non_zero(blasd, alone):
    blasd.refuses("missing.npy", saying=["missing.npy"], status=1, program=DEMO)
    blasd.refuses(save("x.npy", f32()), saying=["x.npy", "empty"], status=1, program=DEMO)
    alone.refuses(saying=["daemon"], status=1, program=DEMO)


def test_help_needs_no_daemon(alone):
    assert alone.ok("--help", program=DEMO).out.startswith("usage: blasd_demo [FILE]")


def test_a_file_that_it_cannot_take_is_told_why(blasd):
    blasd.refuses(save("x.npy", np.ones(2, "f2")), saying=["holds f16"], status=1, program=DEMO)
    file = save_safetensors("m.safetensors", {"a": f32(1), "b": f32(2)})
    blasd.refuses(file, saying=["holds 2 tensors"], status=1, program=DEMO)


@pytest.mark.parametrize(("n", "size"), [(2, "8 B"), (500, "2.0 kB")])
def test_small_data_is_described_exactly(blasd, n, size):
    out = blasd.ok(save("x.npy", np.ones(n, "f4")), program=DEMO).out
    assert f"1 row of {n} f32, {size}" in out
