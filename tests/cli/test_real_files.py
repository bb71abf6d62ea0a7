"""Files that other people made. They are not in the repository, so variables say where they are."""

import os
import shutil
from pathlib import Path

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


def test_deflated_npz(blasd, samples):
    tensors = blasd.json("check", samples / "mel_filters.npz")["tensors"]
    assert {t["name"]: (t["nrm2"], t["zero"]) for t in tensors} == {
        "mel_80": (pytest.approx(0.14555244864761707, 1e-12), 15689),
        "mel_128": (pytest.approx(0.23506045450663124, 1e-12), 25334),
    }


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


@pytest.mark.parametrize(
    ("name", "tensors", "norm"),
    [
        ("mnist.safetensors", 18, 157.48618098884268),
        ("burn_checkpoint.pt", 5, 10.780157522009464),
        ("burn_bfloat16.pt", 1, 4.55521678957215),
        ("burn_legacy_uncloned_views.pt", 2, 178.80156598866802),
        ("gopickle_float16_proto2.pt", 1, 10.258304720688145),
        ("docker_dummy.gguf", 10, 1411.683038079016),
        ("docker_dummy-00001-of-00002.gguf", 10, 1411.683038079016),
        ("flashinfer_nvfp4.safetensors", 19, 3919.6494890728645),
        ("sharded", 18, 26.195672882380094),
    ],
)
def test_global_norms(blasd, samples, name, tensors, norm):
    result = blasd.json("check", samples / name)
    assert (len(result["tensors"]), result["nrm2"]) == (tensors, pytest.approx(norm, 1e-6))
    blasd.ok("diff", samples / name, samples / name)


def test_special_values_in_a_pt_file(blasd, samples):
    (figures,) = blasd.run("check", samples / "burn_special_values.pt", "--json").json()["tensors"]
    assert (figures["shape"], figures["nan"], figures["inf"]) == ([5], 1, 2)


def test_quantised_gguf(blasd, samples):
    tensors = blasd.json("check", samples / "derived_smollm2_quants.gguf")["tensors"]
    assert len({t["type"] for t in tensors if t.get("checked") == "scales"}) == 10
    assert all(0 < t["amax"] < 10 for t in tensors)


def test_a_split_gguf_is_the_whole_one(blasd, samples):
    blasd.ok("diff", samples / "docker_dummy.gguf", samples / "docker_dummy-00002-of-00002.gguf")


@pytest.fixture
def model():
    if "BLASD_MODEL" not in os.environ:
        pytest.skip("BLASD_MODEL does not name a model.safetensors, such as GPT-2's")
    return os.environ["BLASD_MODEL"]


def test_check_agrees_with_numpy_and_finds_a_planted_nan(blasd, model):
    tensors = load_safetensors(model)[0]
    found = blasd.json("check", model)["tensors"]
    assert {t["name"] for t in found} == {n for n, x in tensors.items() if x.dtype.kind == "f"}
    for figures in found:
        x = tensors[figures["name"]]
        assert figures["nrm2"] == pytest.approx(np.linalg.norm(x.astype("f8")), 1e-11)
        assert (figures["amax"], figures["zero"]) == (np.abs(x).max(), (x == 0).sum())

    # The tensors come in the order of their data, so the file ends with the last.
    last = tensors[found[-1]["name"]]
    with shutil.copyfile(model, Path("planted.safetensors")).open("r+b") as file:
        file.seek(-3 * last.itemsize, os.SEEK_END)
        file.write(np.array(np.nan, last.dtype).tobytes())
    result = blasd.run("check", "planted.safetensors", "--json")
    bad = [(t["name"], t["first_nonfinite"]) for t in result.json()["tensors"] if t["nan"]]
    assert (result.status, bad) == (1, [(found[-1]["name"], last.size - 3)])


@pytest.mark.parametrize("command", ["normalize --all", "clip --max-norm 1"])
def test_recipes_on_real_weights(blasd, model, command):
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
