"""Files that other people made. They are not in the repository, so variables say where they are."""

import os

import numpy as np
import pytest
from arrays import load, load_safetensors, nrm2, ulps
from test_demo import DEMO


def test_fvecs(blasd, samples):
    file = samples / "queries_f32.fvecs"
    assert ulps(blasd.values("nrm2", file, "--axis", 1), nrm2(load(file), axis=1), "f4") <= 1
    assert blasd.values("nrm2", file, "-n", 128) == pytest.approx([406.72103461709474], 1e-7)
    assert blasd.values("iamax", file, "--axis", 1)[0] == 24
    result = blasd.json("check", file)
    assert result["nrm2"] == pytest.approx(11252.397877785872, 1e-7)
    assert result["tensors"][0]["zero"] == 3180
    assert "1000 rows of 128 f32" in blasd.ok(file, program=DEMO).out


def test_safetensors(blasd, samples):
    result = blasd.json("check", samples / "multi_layer.safetensors")
    assert (len(result["tensors"]), len(result["skipped"])) == (8, 1)
    assert result["nrm2"] == pytest.approx(3.722544961911672, 1e-7)
    assert [t["amax"] for t in result["tensors"] if t["name"] == "norm1.bias"] == [0]


def test_big_endian_fortran_npy(blasd, samples):
    file = samples / "example_c64_big_endian_fortran.npy"
    assert ulps(blasd.values("nrm2", file), [92.99462350050136], "f8") <= 4
    blasd.ok("scal", file, "--alpha", 2, "-o", "y.npy")
    np.testing.assert_array_equal(load("y.npy"), 2 * load(file))


def test_nan_and_inf(blasd, samples):
    file = samples / "nans_inf.npy"
    assert np.isnan(blasd.values("nrm2", file)).all()
    assert blasd.values("iamax", file) == [1]
    (figures,) = blasd.run("check", file, "--json").json()["tensors"]
    assert (figures["nan"], figures["inf"], figures["zero"]) == (1, 2, 1)


@pytest.mark.parametrize("command", ["normalize --all", "clip --max-norm 1"])
def test_recipes_on_real_weights(blasd, command):
    if "BLASD_MODEL" not in os.environ:
        pytest.skip("BLASD_MODEL does not name a model.safetensors, such as all-MiniLM-L6-v2's")
    model = os.environ["BLASD_MODEL"]
    blasd.ok(*command.split(), model, "-o", "out.safetensors")
    before, after = load_safetensors(model)[0], load_safetensors("out.safetensors")[0]
    floats = {name: x for name, x in before.items() if x.dtype.kind == "f"}
    total = nrm2(np.array([nrm2(x) for x in floats.values()]))
    assert total > 1

    worst = 0
    for name, x in floats.items():
        norms = total if command.startswith("clip") else nrm2(x, axis=-1, keepdims=True)
        worst = max(worst, ulps(after[name], x / np.where(norms > 0, norms, 1), x.dtype))
    print(f"{command}: at worst {worst:.3f} ulp")
    assert worst <= 2
    for name in before.keys() - floats.keys():
        np.testing.assert_array_equal(after[name], before[name])
