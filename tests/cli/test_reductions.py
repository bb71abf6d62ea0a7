"""nrm2, asum, iamax, iamin and check: choosing the data, and what is printed."""

import numpy as np
import pytest
from arrays import Raw, bf16, f32, nrm2, random, save, save_safetensors, ulps, wide


@pytest.fixture
def model():
    return save_safetensors(
        "model.safetensors",
        {
            "layer.0.w": f32(3, 4),
            "layer.1.w": bf16([[0, -12]]),
            "layer.step": np.array([6, 8]),
            "w[0]": np.array([84.0]),
        },
    )


def by_name(result):
    return {tensor["name"]: tensor["values"] for tensor in result["tensors"]}


@pytest.mark.parametrize("shape", [(2, 7, 5), (5, 7, 2), (3, 2, 4, 2), (4, 0, 3)], ids=str)
def test_every_axis_in_numpys_order(blasd, shape):
    x = random(shape)
    save("x.npy", x)
    for axis in range(-x.ndim, x.ndim):
        got = blasd.values("nrm2", "x.npy", "--axis", axis)
        assert ulps(got, nrm2(x, axis=axis).ravel(), "f4") <= 1
        if x.size:
            want = np.abs(x).argmax(axis).ravel() + 1
            assert blasd.values("iamax", "x.npy", "--axis", axis) == want.tolist()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16"])
def test_whole_tensors(blasd, dtype):
    x = random((30, 70), dtype)
    save("x.npy", np.asfortranarray(x))
    size = np.abs(wide(x).real) + np.abs(wide(x).imag)
    result_type = "f8" if dtype in ("f8", "c16") else "f4"
    assert ulps(blasd.values("nrm2", "x.npy"), [nrm2(x)], result_type) <= 4
    assert ulps(blasd.values("asum", "x.npy"), [size.sum()], result_type) <= 4
    assert blasd.values("iamax", "x.npy") == [size.argmax() + 1]
    assert blasd.values("iamin", "x.npy") == [size.argmin() + 1]


def test_results_keep_their_shape(blasd):
    x = np.arange(24.0).reshape(2, 3, 4)
    assert blasd.ok("asum", save("x.npy", x), "--axis", 1).out == "12\t15\t18\t21\n48\t51\t54\t57\n"
    assert blasd.json("asum", "x.npy", "--axis", 2)["tensors"][0]["shape"] == [2, 3]
    save("x.npy", x[:, :2, :2, None])
    assert blasd.ok("asum", "x.npy", "--axis", 3).out == "0\t1\n4\t5\n\n12\t13\n16\t17\n"


def test_more_answers_than_one_message_holds(blasd):
    x = random((600_000, 2))
    save("x.npy", x)
    assert blasd.values("iamin", "x.npy", "--axis", 1) == (np.abs(x).argmin(1) + 1).tolist()


@pytest.mark.parametrize(
    ("flags", "want"),
    [
        ("-n 3", [7]),
        ("-n 010", [1023]),
        ("--offset 8", [768]),
        ("--incx 3", [1 + 8 + 64 + 512]),
        ("--offset 1 --incx 4", [2 + 32 + 512]),
        ("-n 2 --incx 2 --batch-count 2", [5, 80]),
        ("-n 2 --stride 0 --batch-count 2", [3, 3]),
        ("-n 1 --offset 4 --stride -2 --batch-count 3", [16, 4, 1]),
    ],
)
def test_blas_batches(blasd, flags, want):
    save("x.npy", np.asfortranarray(2.0 ** np.arange(10).reshape(2, 5)))
    assert blasd.values("asum", "x.npy", *flags.split()) == want


@pytest.mark.parametrize(
    "flags", ["-n 0", "-n -1", "--incx 0", "--incx -1", "-n 1 --batch-count 0"]
)
def test_a_quick_return_gets_a_warning(blasd, flags):
    save("x.npy", f32(1, 2))
    result = blasd.ok("iamax", "x.npy", *flags.split())
    assert result.out == ("" if "batch" in flags else "0\n")
    assert "quick return" in result.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--axis 2", ["INVALID_VALUE", "x.npy", "[2, 3]", "-2 to 1"]),
        ("--axis -3", ["INVALID_VALUE", "--axis -3"]),
        ("--axis 0 -n 2", ["INVALID_VALUE", "either"]),
        ("--batch-count 2", ["INVALID_VALUE", "needs n"]),
        ("--offset 7", ["INVALID_SIZE", "--offset 7: the offset is outside"]),
        ("-n 7", ["INVALID_SIZE", "x.npy"]),
        ("-n 1.5", ["INVALID_VALUE", "-n"]),
        ("-n 9223372036854775808", ["INVALID_VALUE", "-n"]),
        ("--check maybe", ["INVALID_VALUE", "off|report|fail"]),
        ("--tensor y", ["INVALID_VALUE", "no tensor matches 'y'; it holds x"]),
    ],
)
def test_bad_flags(blasd, flags, words):
    save("x.npy", np.ones((2, 3)))
    blasd.refuses("nrm2", "x.npy", *flags.split(), saying=words)


def test_numbers_read_back_exactly(blasd):
    x = np.array([0.1, 5e-324, 1.7976931348623157e308, 1 / 3, np.inf, np.nan])
    save("x.y.npy", x.reshape(-1, 1))
    assert blasd.json("asum", "x.y.npy", "--axis", 1) == {
        "tensors": [{"name": "x.y", "values": [*x[:4], "Infinity", "NaN"]}]
    }
    lines = blasd.ok("asum", "x.y.npy", "--axis", 1).out.split()
    np.testing.assert_array_equal([float(line) for line in lines], x)


def test_results_have_blas_type_unless_f64_is_asked_for(blasd):
    save("x.npy", f32(0.1))
    assert blasd.ok("nrm2", "x.npy").out == "0.1\n"
    save("x.npy", f32(2.0**127, 2.0**127))
    assert blasd.values("asum", "x.npy") == [np.inf]
    assert blasd.values("asum", "x.npy", "--f64") == [2.0**128]


def test_check_modes(blasd):
    save("x.npy", f32(0, np.nan))
    assert "1 NaN, 0 Inf, 1 zero" in blasd.ok("iamax", "x.npy").err
    assert blasd.ok("iamax", "x.npy", "--check", "off").err == ""
    blasd.refuses("iamax", "x.npy", "--check", "fail", saying=["CHECK_NUMERICS_FAIL"], status=1)
    save("x.npy", f32(0, 1))
    assert blasd.ok("iamax", "x.npy").err == ""
    assert "0 NaN, 0 Inf, 1 zero" in blasd.ok("iamax", "x.npy", "--check", "report").err


def test_integers_among_others_are_skipped_and_listed(blasd, model):
    result = blasd.ok("nrm2", model)
    assert result.out == "layer.0.w\t5\nlayer.1.w\t12\nw[0]\t84\n"
    assert "'layer.step': skipped" in result.err
    assert blasd.json("nrm2", model)["skipped"] == ["layer.step"]


@pytest.mark.parametrize(
    ("patterns", "want"),
    [
        (["layer.*"], {"layer.0.w": [5], "layer.1.w": [12]}),
        (["w[0]", "*.0.*", "layer.0.w"], {"layer.0.w": [5], "w[0]": [84]}),
        (["layer.step", "w*"], {"layer.step": [10], "w[0]": [84]}),
        (["*step"], {"layer.step": [10]}),
    ],
)
def test_choosing_tensors(blasd, model, patterns, want):
    flags = [word for pattern in patterns for word in ("--tensor", pattern)]
    assert by_name(blasd.json("nrm2", *flags, model)) == want


def test_every_pattern_must_match(blasd, model):
    blasd.refuses("nrm2", model, "--tensor", "w*", "--tensor", "bias*", saying=["'bias*'"])


def test_check_gives_figures_and_the_global_norm(blasd, model):
    result = blasd.json("check", model)
    assert (result["nrm2"], result["skipped"]) == (85, ["layer.step"])
    assert result["tensors"][1] == {
        "name": "layer.1.w",
        "file": str(model),
        "type": "bf16",
        "shape": [1, 2],
        "nrm2": 12,
        "amax": 12,
        "nan": 0,
        "inf": 0,
        "zero": 1,
        "subnormal": 0,
        "first_nonfinite": None,
    }
    lines = blasd.ok("check", model).out.splitlines()
    assert " ".join(lines[2].split()) == "layer.1.w bf16 [1, 2] 12 12 0 0 1 0"
    assert lines[-2:] == ["3 tensors (and 1 skipped), 5 elements, global nrm2 85", "No NaN or Inf"]


def test_check_points_at_the_first_bad_element(blasd):
    bad = np.ones((3, 4), "f4")
    bad[1, 2], bad[2, 0] = -np.inf, np.nan
    file = save_safetensors("m.safetensors", {"good": f32(3e38, 3e38), "bad": bad})
    result = blasd.run("check", file)
    assert result.status == 1
    assert "CHECK_NUMERICS_FAIL: m.safetensors: 1 NaN and 1 Inf in 1 tensor" in result.err
    (marked,) = (line for line in result.out.splitlines() if "<-" in line)
    assert marked.startswith("bad ")
    assert marked.endswith("first NaN at [2, 0], element 8; first Inf at [1, 2], element 6")
    assert result.out.endswith("1 NaN and 1 Inf in 1 tensor: bad\n")

    result = blasd.run("check", file, "--json").json()
    assert result["nrm2"] == "NaN"
    assert result["tensors"][1]["nrm2"] == pytest.approx(3e38 * 2**0.5)


def test_the_table_is_in_natural_order_and_aligned(blasd):
    names = ["h.10", "h.2", "重み", "e\u0301"]
    file = save_safetensors("m.safetensors", dict.fromkeys(names, np.zeros(1234, "f4")))
    rows = blasd.ok("check", file).out.splitlines()[1:5]
    assert [row.split("f32")[0] for row in rows] == [
        "e\u0301       ",
        "h.2     ",
        "h.10    ",
        "重み    ",
    ]
    assert "1,234" in rows[0]


def test_check_of_a_blas_batch_sees_only_its_elements(blasd):
    save("x.npy", f32(np.nan, 3, 0, 4, np.inf, 12, np.nan))
    batch = ["-n", 2, "--incx", 2, "--offset", 1, "--batch-count", 2]
    assert blasd.json("check", "x.npy", "--offset", 1, "--incx", 2)["nrm2"] == 13
    (figures,) = blasd.run("check", "x.npy", *batch, "--stride", 1, "--json").json()["tensors"]
    assert [figures[key] for key in ("nan", "inf", "zero", "first_nonfinite")] == [0, 1, 1, 4]


def test_check_of_a_file_with_nothing_to_check(blasd):
    file = save_safetensors("m.safetensors", {"a": np.array(1), "b": np.array(2)})
    assert blasd.json("check", file) == {"nrm2": 0, "tensors": [], "skipped": ["a", "b"]}


def test_an_unreadable_float_stops_only_answers_about_the_whole_file(blasd):
    file = save_safetensors("m.safetensors", {"a": f32(2), "q": Raw("F6_E2M3", [4], b"abc")})
    clip = ["clip", file, "--max-norm", 1, "-o", "out.safetensors"]
    for command in (["check", file], clip):
        blasd.refuses(*command, saying=["NOT_IMPLEMENTED", "'q'", "f6_e2m3", "--allow-skipped"])
        assert blasd.json(*command, "--allow-skipped")["skipped"] == ["q"]
        assert blasd.json(*command, "--tensor", "a")["nrm2"] == 2
    assert blasd.json("nrm2", file)["skipped"] == ["q"]
    blasd.refuses("nrm2", file, "--tensor", "q", saying=["NOT_IMPLEMENTED"])


def test_a_result_that_overflows_gets_a_warning(blasd):
    save("x.npy", f32([3e38, 3e38], [np.inf, 0], [3, 4]))
    command = ["nrm2", "x.npy", "--axis", -1]
    result = blasd.ok(*command)
    assert result.out == "Infinity\nInfinity\n5\n"
    assert "1 result of finite data overflowed f32; --f64" in result.err
    assert "overflowed" not in blasd.ok(*command, "--f64").err
    assert blasd.ok(*command, "--check", "off").err == ""
    assert blasd.ok("asum", save("y.npy", np.full(2, 1e308))).err.endswith("overflowed f64\n")


@pytest.mark.parametrize("mode", ["report", "fail"])
def test_a_finding_is_in_the_files_terms(blasd, mode):
    x = np.ones((5, 7, 2), "f4")
    x[3, 4, 1] = np.nan
    err = blasd.run("nrm2", save("x.npy", x), "--axis", 1, "--check", mode).err
    assert "x.npy: as read: 1 NaN, 0 Inf" in err
    assert "first at vector 7, position 4 (counting from 0)" in err
    assert "nodes" not in err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("nrm2 --incx 0", "x.npy: --incx 0: a norm needs an incx of 1 or more"),
        ("nrm2 -n 7", "x.npy: -n 7: the vectors do not fit in the tensor's 6"),
        ("nrm2 -n 2 --batch_count 4", "x.npy: -n 2 --batch-count 4: the vectors do not fit"),
        ("check -n 1 --offset 6", "x.npy: -n 1 --offset 6: the vectors do not fit"),
        ("asum -n 1 --stride 0 --batch-count 10000000000", "vectors are past the limit"),
        ("scal --alpha 2 -n 2 --stride 1 --batch-count 2 -o y.npy", "would be written twice"),
        ("scal --alpha 2 --alphai 1 -o y.npy", "x.npy: --alphai makes alpha complex"),
    ],
)
def test_a_refusal_names_the_flag(blasd, line, words):
    blasd.refuses(*line.split(), save("x.npy", np.ones(6, "f4")), saying=[words])
