"""Every known-answer case, through files and flags."""

import json
from pathlib import Path

import numpy as np
import pytest
from arrays import assert_same, bf16, load, save, ulps

CASES = json.loads((Path(__file__).parents[1] / "cases/level1.json").read_text())["cases"]
DTYPES = {"f16": "f2", "bf16": "f4", "f32": "f4", "f64": "f8", "c64": "c8", "c128": "c16"}


def expand(numbers, dtype):
    if isinstance(numbers, dict):
        array = np.resize(expand(numbers["repeat"], dtype), numbers["length"])
        for index, number in numbers.get("at", {}).items():
            array[int(index)] = number
        return array
    return np.array(
        [complex(*map(float, n)) if isinstance(n, list) else float(n) for n in numbers], dtype
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(blasd, case):
    dtype = DTYPES[case["dtype"]]
    x = expand(case["x"], dtype).reshape(case.get("shape", -1))
    file = save("x.safetensors", bf16(x)) if case["dtype"] == "bf16" else save("x.npy", x)
    command = [case["op"], file]
    for flag, value in case.get("args", {}).items():
        command += ["-n" if flag == "n" else "--" + flag.replace("_", "-"), value]
    writes = case["op"] in ("scal", "normalize", "clip")
    if writes:
        command += ["-o", file]

    if "status" in case:
        status = 1 if case["status"] == "CHECK_NUMERICS_FAIL" else 2
        blasd.refuses(*command, saying=[case["status"], file.name], status=status)
    elif case["op"] == "check":
        result = blasd.run(*command, "--json")
        assert result.status == 1
        assert result.json()["tensors"][0].items() >= case["want"].items()
    elif writes:
        blasd.ok(*command)
        want = expand(case["want"], dtype).reshape(x.shape)
        if "ulps" in case:
            assert ulps(load(file), want, dtype) <= case["ulps"]
        else:
            assert_same(load(file), want)
    else:
        result_type = "f8" if dtype in ("f8", "c16") else "f4"
        want = expand(case["want"], result_type)
        assert ulps(blasd.values(*command), want, result_type) <= case.get("ulps", 0)
