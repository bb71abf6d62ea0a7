import math

import pytest
import torch
from gradients import REALS, TYPES, random, refused, tensor, widened

from blasd.torch import stats


def about(number):
    return None if number is None else pytest.approx(number, rel=1e-6, abs=1e-7, nan_ok=True)


def check_stats(tensors):
    found = stats({f"t{i}": x for i, x in enumerate(tensors)})
    assert list(found) == [f"t{i}" for i in range(len(tensors))]
    for figures, x in zip(found.values(), map(widened, tensors), strict=True):
        flat = x.flatten()
        bad = (~flat.isfinite()).nonzero().flatten().tolist()
        extremes = (None, None) if x.is_complex() else (math.inf, -math.inf)
        if len(flat) and not x.is_complex():
            extremes = (flat.min().item(), flat.max().item())
        counts = [int(each.sum()) for each in (flat.isnan(), flat.isinf(), flat == 0)]
        want = (flat.norm().item(), flat.mean().item(), *extremes, *counts, [*bad, -1][0])
        assert tuple(figures) == tuple(map(about, want))
    return found


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_each_type(dtype):
    assert check_stats(random(dtype=dtype)).nonfinite == []


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_the_first_nan_or_inf_is_in_c_order(dtype):
    images, matrix, vector = random([(4, 3, 5, 6), (30, 20), (100_000,)], dtype)
    images = images.to(memory_format=torch.channels_last)
    images[1, 0, 4, 4], images[1, 2, 0, 0] = math.inf, math.nan
    vector[77_777:] = -math.inf
    matrix[3] = 0
    assert check_stats([images, matrix.T, vector]).nonfinite == ["t0", "t2"]


def test_all_that_a_state_dict_can_hold():
    tensors = [x for dtype in TYPES for x in random([(5, 3)], dtype)]
    tensors += [tensor(2**60, torch.int64), tensor([True, False], torch.bool)]
    tensors += [tensor([2.0]).to(torch.float8_e4m3fn), tensor([-1.0]).expand(3, 2)]
    tensors += [torch.nn.Parameter(tensor([1.0])), torch.ones(3), tensors[0]]
    z = tensor([1 + 2j, 3j], torch.complex64)
    check_stats([*tensors, z.conj(), z.conj().imag])


def test_a_sparse_tensor_counts_its_zeros():
    indices = tensor([[3, 1, 3]], torch.int64)
    values = tensor([[1, 2], [3, 4], [5, 6]])
    bad = values.clone()
    bad[2, 1] = math.nan
    check_stats([torch.sparse_coo_tensor(indices, x, (5, 2)) for x in (values, -values, bad)])


def test_pairs_and_none():
    assert list(stats(iter([("b", tensor([1])), ("unused", None), ("a", tensor(2))]))) == ["b", "a"]
    assert stats({}) == {}
    assert "0 tensors" in str(stats({}))


def test_refusals():
    with refused("mapping", "pairs"):
        stats([tensor([1, 2])])
    with refused("two tensors", "'w'"):
        stats([("w", tensor(1)), ("w", tensor(2))])
    with refused("'w' is a list"):
        stats({"w": [1.0]})
    with refused():
        stats({"w": torch.empty(3, device="meta")})


def test_the_table():
    named = {
        "a\x1b[2J": torch.zeros(1500, dtype=torch.bfloat16),
        "b": torch.tensor([[1, 2], [math.inf, math.nan]]),
        "z": torch.tensor([3 + 4j]),
    }
    assert str(stats(named)).splitlines() == [
        r"tensor    type  shape   nrm2  mean  min  max  NaN  Inf   zero",
        r"a\x1b[2J  bf16  [1500]     0     0    0    0    0    0  1,500",
        r"b         f32   [2, 2]   NaN   NaN  NaN  NaN    1    1      0"
        "  <- first NaN or Inf at [1, 0], element 2",
        r"z         c64   [1]        5  3+4j    -    -    0    0      0",
        "",
        "3 tensors, 1,505 elements, global nrm2 NaN",
        "1 NaN and 1 Inf in 1 tensor: b",
    ]
