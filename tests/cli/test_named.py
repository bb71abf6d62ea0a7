"""put, get, ls, rm, and @NAME in place of a file."""

import json
from pathlib import Path

import numpy as np
import pytest
from arrays import assert_same, bf16, f32, load, nrm2, random, save, save_safetensors, ulps


@pytest.fixture(autouse=True)
def _no_names_left(blasd):
    yield
    for buffer in blasd.json("ls")["buffers"]:
        blasd.ok("rm", buffer["name"])


def held(blasd, name):
    blasd.ok("get", name, "-o", "held.npy")
    array = load("held.npy")
    Path("held.npy").unlink()
    return array


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 100_003)], ids=str)
@pytest.mark.parametrize("dtype", ["f2", "c16", "i4", "i8"])
def test_what_is_put_comes_back(blasd, dtype, shape):
    x = random(shape, dtype)
    blasd.ok("put", "x", save("x.npy", x.copy(order="F")))
    assert_same(held(blasd, "@x"), x)


def test_ls_and_rm(blasd):
    assert blasd.ok("ls").out == ""
    file = save_safetensors(
        "m.safetensors", {"w": bf16(np.ones((2, 300))), "b": f32(1)}, {"k": "v"}
    )
    blasd.refuses("put", "w", file, saying=["m.safetensors", "--tensor"])
    blasd.ok("put", "weights", file, "--tensor", "w")
    assert blasd.json("ls") == {
        "buffers": [{"name": "weights", "type": "bf16", "shape": [2, 300], "bytes": 1200}]
    }
    assert blasd.ok("ls").out.splitlines()[1] == "weights  bf16  [2, 300]  1,200"
    blasd.ok("rm", "weights")
    for line in ("rm weights", "get weights -o y.npy", "nrm2 @weights"):
        blasd.refuses(*line.split(), saying=["INVALID_POINTER", "weights"])


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_name_stands_for_a_file(blasd, axis):
    x = random((5, 7, 3))
    blasd.ok("put", "x", save("x.npy", x))
    norms = nrm2(x, axis=axis, keepdims=True)
    assert ulps(blasd.values("nrm2", "@x", "--axis", axis), norms.ravel(), "f4") <= 1
    named, file = (blasd.ok("check", place, "--json").out for place in ("@x", "x.npy"))
    assert named == file.replace("x.npy", "@x")

    blasd.ok("normalize", "@x", "--axis", axis, "-o", "y.npy")
    assert ulps(load("y.npy"), x / norms, "f4") <= 2
    blasd.ok("normalize", "@x", "--axis", axis, "-o", "@y")
    assert_same(held(blasd, "x"), x)
    blasd.ok("normalize", "x.npy", "--axis", axis, "-o", "@z")
    blasd.ok("normalize", "@x", "--axis", axis, "-o", "@x")
    for name in "xyz":
        assert ulps(held(blasd, name), x / norms, "f4") <= 2


def test_a_reduction_of_a_name_is_one_job(blasd):
    blasd.ok("put", "x", save("x.npy", np.ones(9_000_000, "f4")))
    jobs = blasd.json("info")["jobs_finished"]
    assert blasd.values("nrm2", "@x") == [3000]
    assert blasd.json("info")["jobs_finished"] == jobs + 1


def test_a_failure_leaves_the_old_content(blasd):
    blasd.ok("put", "x", save("x.npy", f32(1, 3e38)))
    before = blasd.json("info")["buffers"]
    blasd.refuses("scal", "@x", "--alpha", 2, "-o", "@x", saying=["@x", "1 finite"], status=1)

    rows = np.insert(np.zeros((3000, 200), "i4"), 0, 200, axis=1)
    rows[-1, 0] = 7
    rows.tofile("ragged.fvecs")
    blasd.refuses("put", "x", "ragged.fvecs", saying=["ragged.fvecs", "row 2999"])
    blasd.refuses("put", "x", save("y.npy", np.ones(2, "u1")), saying=["cannot hold u8"])
    assert_same(held(blasd, "x"), f32(1, 3e38))
    assert blasd.json("info")["buffers"] == before


def test_a_name_that_is_refused_takes_the_files_back(blasd):
    Path("graph.json").write_text(json.dumps({"nodes": {"name": "n", "op": "nrm2", "x": "x"}}))
    save("x.npy", f32(3, 4))
    outs = ["--out", "n=x.npy", "x=@" + "long" * 1000]
    blasd.refuses("run", "graph.json", "--in", "x=x.npy", *outs, saying=["name"])


def test_what_does_not_fit_is_refused(cramped):
    save("x.npy", np.ones(1 << 20, "f4"))
    cramped.refuses("put", "x", "x.npy", saying=["MEMORY_ERROR", "@x"])
    cramped.refuses("scal", "x.npy", "--alpha", 2, "-o", "@x", saying=["MEMORY_ERROR", "@x"])


@pytest.mark.parametrize(
    "line", ["put x x.npy", "get x -o y.npy", "ls", "rm x", "nrm2 @x", "normalize x.npy -o @x"]
)
def test_names_never_fall_back_to_a_private_daemon(alone, line):
    save("x.npy", f32(1))
    alone.refuses(*line.split(), saying=["UNAVAILABLE", "blasd serve"])
