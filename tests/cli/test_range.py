"""Numbers at the ends of their types' ranges, in one tile and in many."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from arrays import f32, load, nrm2, save, save_safetensors, ulps, wide
from program import Program

APART = 150_001  # Elements this far apart are in different tiles of the small pool.


@pytest.fixture(params=["blasd", "cramped"])
def program(request: pytest.FixtureRequest) -> Program:
    return request.getfixturevalue(request.param)


def spread(*numbers: float, dtype: str = "f8") -> np.ndarray:
    x = np.zeros(APART * len(numbers), dtype)
    x[::APART] = numbers
    return x


def run(nodes: list[dict[str, Any]], *outputs: Any) -> list[str]:
    Path("graph.json").write_text(json.dumps({"nodes": nodes, "outputs": outputs}))
    return ["run", "graph.json", "--in", "x=x.npy"]


def test_the_norm_of_many_tiny_vectors_is_rounded_once(program: Program) -> None:
    save("x.npy", np.full((100_000, 4), 5e-324))
    layout = {"n": 2, "stride": 4, "batch_count": 100_000}
    flags = ["-n", 2, "--stride", 4, "--batch-count", 100_000]
    checked = program.json("check", "x.npy", *flags)
    assert checked["nrm2"] == checked["tensors"][0]["nrm2"] == 2.21e-321
    clip = ["clip", "x.npy", *flags, "--max-norm", 1, "-o", "y.npy"]
    assert program.json(*clip)["nrm2"] == 2.21e-321
    nodes = [
        {"name": "each", "op": "nrm2", "x": {"in": "x", **layout}},
        {"name": "all", "op": "merge", "x": "each"},
    ]
    assert program.json(*run(nodes, "all"))["outputs"][0]["values"] == [2.21e-321]


def test_the_norm_of_many_tiny_tensors_is_rounded_once(cramped: Program) -> None:
    # More partials than one job of this pool takes.
    file = save_safetensors("m.safetensors", {f"t{i}": np.full(2, 5e-324) for i in range(800)})
    assert cramped.json("check", file)["nrm2"] == 40 * 5e-324
    assert cramped.json("clip", file, "--max-norm", 1, "-o", file)["nrm2"] == 40 * 5e-324


@pytest.mark.parametrize(("unit", "limit"), [(1e300, 1e-30), (1e307, 1e-15), (1e-320, 2.5e-320)])
def test_clip_by_a_factor_beyond_f64(program: Program, unit: float, limit: float) -> None:
    x = spread(3 * unit, 4 * unit)
    want = wide(x) * limit / nrm2(x)
    program.ok("clip", save("x.npy", x), "--max-norm", limit, "-o", "y.npy")
    assert ulps(load("y.npy"), want, "f8") <= 4

    np.savez("x.npz", a=x[:APART], b=x[APART:])
    program.ok("clip", "x.npz", "--max-norm", limit, "-o", "y.npz")
    assert ulps(np.concatenate(list(np.load("y.npz").values())), want, "f8") <= 4


@pytest.mark.parametrize("axis", [0, 1])
def test_normalize_by_a_norm_beyond_f64(program: Program, axis: int) -> None:
    x = np.stack([spread(1.5e308, 1.5e308), spread(3e-320, 4e-320), spread(0, 0)])
    want = wide(x)
    want[:2] /= nrm2(x[:2], axis=1, keepdims=True)
    save("x.npy", x if axis == 1 else x.T.copy())
    result = program.json("normalize", "x.npy", "--axis", axis, "-o", "y.npy")
    assert result["tensors"][0]["left_alone"] == 1
    assert ulps(load("y.npy"), want if axis == 1 else want.T, "f8") <= 4


def test_a_graph_carries_many_such_norms_past_other_work(program: Program) -> None:
    x = np.tile([[1.5e308, 1.5e308], [3e-320, 4e-320]], (20_000, 1))
    save("x.npy", x)
    nodes = [
        {"name": "norm", "op": "nrm2", "x": "x.rows"},
        {"name": "inverse", "op": "divide_or", "operands": [1, "norm", 1]},
        {"name": "peak", "op": "amax", "x": "x"},
        {"op": "scal", "x": "x.rows", "alpha": "inverse"},
    ]
    program.ok(*run(nodes, "peak"), "--out", "x=y.npy")
    assert ulps(load("y.npy"), x / nrm2(x, axis=1, keepdims=True), "f8") <= 4


def test_integers_are_loaded_exactly(program: Program) -> None:
    for dtype, number in (("i4", 16777217), ("i8", -(2**53)), ("u8", 2**63)):
        save("x.npy", np.full(20_000, number, dtype))
        program.ok(*run([{"name": "v", "op": "load", "x": "x"}]), "--out", "v=v.npy")
        assert load("v.npy").tolist() == [number] * 20_000


@pytest.mark.parametrize(("dtype", "sign"), [("i8", 1), ("i8", -1), ("u8", 1)])
def test_an_integer_is_never_ranked_or_loaded_rounded(
    program: Program, dtype: str, sign: int
) -> None:
    save("x.npy", spread(sign * 2**53, sign * (2**53 + 1), dtype=dtype))
    words = ["INVALID_VALUE", f"element {APART} is {sign * (2**53 + 1)}", "exactly"]
    program.refuses("iamax", "x.npy", saying=words)
    total = {"name": "total", "op": "sum", "x": "x"}
    for node in ({"op": "load"}, {"op": "argmax", "by": "value"}):
        program.refuses(*run([total, {"name": "v", "x": "x", **node}], "v"), saying=words)
    assert program.values("asum", "x.npy") == [2.0**54]


@pytest.mark.parametrize(("dtype", "large"), [("f4", 3e38), ("f8", 1.5e308)])
def test_one_vectors_inf_hides_no_overflow(program: Program, dtype: str, large: float) -> None:
    save("x.npy", np.stack([spread(large, large, dtype=dtype), spread(np.inf, 0, dtype=dtype)]))
    err = program.ok("nrm2", "x.npy", "--axis", 1).err
    assert "1 result of finite data overflowed" in err
    assert ("--f64" in err) == (dtype == "f4")
    command = run([{"name": "norm", "op": "nrm2", "x": "x.rows"}], "norm")
    err = program.ok(*command).err
    assert 'finite data gave 1 Inf in "norm"' in err
    assert ("more range" in err) == (dtype == "f4")

    save("x.npy", np.stack([spread(1, 1, dtype=dtype), spread(np.inf, 0, dtype=dtype)]))
    assert "finite data" not in program.ok("nrm2", "x.npy", "--axis", 1).err
    assert "finite data" not in program.ok(*command).err


@pytest.mark.parametrize(("row", "helps"), [([0, 0], False), ([1e-45, 0], True)])
def test_a_wider_type_is_advised_only_if_it_helps(
    program: Program, row: list[float], helps: bool
) -> None:
    save("x.npy", np.concatenate([np.ones((20_000, 2), "f4"), f32(row)]))
    nodes = [
        {"name": "norm", "op": "nrm2", "x": "x.rows"},
        {"name": "inverse", "op": "divide", "operands": [1, "norm"]},
    ]
    err = program.ok(*run(nodes, "inverse")).err
    assert '1 Inf in "inverse"' in err
    assert ('"type": "f64"' in err) == helps
    err = program.ok(*run(nodes, {"name": "inverse", "type": "f64"})).err
    assert (err == "") == helps
