"""clip_grad_norm_, get_total_norm and unscale_and_clip_ in one process."""

import math
import mmap
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from gradients import (
    DEVICE,
    NORMS,
    REALS,
    TYPES,
    assert_same_bits,
    assert_scaled,
    copies,
    exact_norm,
    holding,
    random,
    refused,
    tensor,
    widened,
)

from blasd.torch import NonFiniteError, clip_grad_norm_, get_total_norm, unscale_and_clip_


def check_clip(grads, norm_type=2):
    """Halves the norm, and then does so again while unscaling."""
    before = list(map(widened, grads))
    norm = exact_norm(grads, norm_type)
    assert get_total_norm(grads, norm_type).item() == pytest.approx(norm, 5e-7)
    found = clip_grad_norm_(holding(grads), norm / 2, norm_type)
    assert found.item() == pytest.approx(norm, 5e-7)
    assert_scaled(grads, before, 0.5)

    before = list(map(widened, grads))
    norm = exact_norm(grads, norm_type)
    unscaled, found_inf = unscale_and_clip_(holding(grads), tensor(4), norm / 2, norm_type)
    assert (unscaled.item(), found_inf.item()) == (pytest.approx(4 * norm, 5e-7), 0)
    assert_scaled(grads, before, 0.5)
    return found


@pytest.fixture(params=["together", "in parts"])
def others(request):
    """A sparse gradient of zeros sends a list the way of those that lie on several devices."""
    return [] if request.param == "together" else holding([tensor([0, 0]).to_sparse()])


@pytest.mark.parametrize("norm_type", NORMS)
@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_each_type(dtype, norm_type):
    norm = check_clip(random(dtype=dtype), norm_type)
    assert norm.dtype == (torch.float64 if torch.finfo(dtype).bits == 64 else torch.float32)
    assert (type(norm), norm.shape, norm.device.type) == (torch.Tensor, (), DEVICE)


@pytest.mark.parametrize("norm_type", NORMS)
def test_mixed_types(norm_type):
    grads = [x for dtype in TYPES[:3] for x in random(dtype=dtype)]
    assert check_clip(grads, norm_type).dtype == torch.float32
    before, wide = copies(grads), [tensor([100], torch.float64)]
    norm = exact_norm(grads + wide, norm_type)
    assert clip_grad_norm_(holding(grads + wide), norm / 2, norm_type).dtype == torch.float64
    assert_scaled(grads, before, 0.5)


@pytest.mark.parametrize("norm_type", [1, 2.0, "inf"])
def test_it_agrees_with_pytorch(norm_type):
    ours, theirs = holding(random()), holding(random())
    del ours[1], theirs[1]  # PyTorch has no infinity norm of an empty tensor.
    want = torch.nn.utils.clip_grad_norm_(theirs, 0.3, norm_type)
    got = clip_grad_norm_(iter(ours), 0.3, norm_type, False, True)
    torch.testing.assert_close(got, want, rtol=1e-4, atol=0)
    for a, b in zip(ours, theirs, strict=True):
        torch.testing.assert_close(a.grad, b.grad, rtol=1e-4, atol=0)


def test_the_factor_has_no_epsilon(others):
    grad = tensor([3 * 2**-30, 4 * 2**-30])
    clip_grad_norm_(holding([grad]) + others, 2.5 * 2**-30)
    assert (grad * 2**30).tolist() == [1.5, 2]


def test_with_nothing_to_do_nothing_is_written(tmp_path):
    """A write to this memory would end the process."""
    (tmp_path / "ones").write_bytes(torch.ones(1 << 18).numpy().tobytes())
    with (tmp_path / "ones").open("rb") as file:
        memory = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    with pytest.warns(UserWarning, match="not writable"):
        flat = torch.frombuffer(memory, dtype=torch.float32)
    for grads in ([flat], [flat[:4]], flat.split(50_000)):
        norm = math.sqrt(sum(map(len, grads)))
        assert clip_grad_norm_(holding(grads), norm) == norm
        assert unscale_and_clip_(holding(grads), 1, math.inf).norm == norm


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("norm_type", NORMS)
@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_a_nan_or_an_inf_leaves_all_as_it_was(dtype, norm_type, bad, others):
    grads = random(dtype=dtype)
    grads[-1][1, 777] = bad
    before, parameters = copies(grads), holding(grads) + others
    want = pytest.approx(abs(bad), nan_ok=True)
    assert clip_grad_norm_(parameters, 1, norm_type).item() == want
    norm, found_inf = unscale_and_clip_(parameters, 0.5, 1, norm_type)
    assert (norm.item(), found_inf.item(), found_inf.dtype) == (want, 1, torch.float32)
    with pytest.raises(RuntimeError, match="non-finite, so it cannot be clipped"):
        clip_grad_norm_(parameters, 1, norm_type, error_if_nonfinite=True)
    with pytest.raises(NonFiniteError, match="non-finite"):
        get_total_norm(grads, norm_type, error_if_nonfinite=True)
    assert_same_bits(grads, before)


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_finite_gradients_are_clipped_even_if_their_norm_overflows(dtype, others):
    largest = torch.finfo(dtype).max
    grads = [tensor([largest] * 8, dtype), tensor([-largest] * 8, dtype)]
    norm = clip_grad_norm_(holding(copy := copies(grads)) + others, 2, error_if_nonfinite=True)
    assert norm.item() == pytest.approx(4 * largest if dtype == torch.float16 else math.inf)
    assert_scaled(copy, [tensor([1] * 8), tensor([-1] * 8)], 0.5)

    for max_norm, size in ((2, 0.5), (math.inf, largest / 1024)):
        parameters = holding(copy := copies(grads)) + others
        norm, found_inf = unscale_and_clip_(parameters, 2**-10, max_norm)
        assert (norm.item(), found_inf.item()) == (pytest.approx(largest / 256, 1e-6), 0)
        assert_scaled(copy, [tensor([1] * 8), tensor([-1] * 8)], size)


@pytest.mark.parametrize("max_norm", [0, 0.01, 1e9])
@pytest.mark.parametrize("inv_scale", [2**-12, 1 / 3, -0.5, 0])
@pytest.mark.parametrize("form", ["number", "f32", "f64 of shape (1,)", "on the host"])
def test_unscaling_rounds_once(form, inv_scale, max_norm, others):
    given = {
        "number": inv_scale,
        "f32": tensor(inv_scale),
        "f64 of shape (1,)": tensor([inv_scale], torch.float64),
        "on the host": torch.tensor(inv_scale),
    }[form]
    grads = random(dtype=torch.float16)
    before, want = copies(grads), exact_norm(grads) * abs(inv_scale)
    result = unscale_and_clip_(holding(grads) + others, given, max_norm)
    assert (result.norm.item(), result.found_inf.item()) == (pytest.approx(want, 5e-7), 0)
    assert_scaled(grads, before, inv_scale * (max_norm / want if want > max_norm else 1))


@pytest.mark.parametrize("inv_scale", [math.inf, math.nan])
def test_an_inv_scale_that_is_not_finite_skips_the_step(inv_scale, others):
    grad = tensor([3, 0])
    for given in (inv_scale, tensor(inv_scale)):
        assert unscale_and_clip_(holding([grad]) + others, given, 1).found_inf == 1
    assert grad.tolist() == [3, 0]


def test_an_integer_inv_scale():
    grad = tensor([3, 4])
    assert unscale_and_clip_(holding([grad]), tensor(2, torch.int64), 100).norm == 10
    assert grad.tolist() == [6, 8]


def test_frozen_unused_and_tied_parameters(others):
    model = torch.nn.ModuleList(torch.nn.Linear(4, 4, device=DEVICE) for _ in range(4))
    model[0].requires_grad_(False)
    model[2].weight = model[1].weight
    model[2](model[1](model[0](tensor([1, 2, 3, 4])))).sum().backward()
    grads = [model[1].weight.grad, model[1].bias.grad, model[2].bias.grad]
    before, norm = copies(grads), exact_norm(grads)
    with_repeats = [p for layer in model for p in layer.parameters()]
    assert clip_grad_norm_(with_repeats + others, norm / 4).item() == pytest.approx(norm)
    assert_scaled(grads, before, 0.25)
    assert model[0].weight.grad is model[3].weight.grad is None
    assert get_total_norm([p.grad for p in with_repeats]).item() == pytest.approx(norm / 4)


@pytest.mark.parametrize("norm_type", NORMS)
def test_two_parameters_that_autograd_gives_one_gradient_both_count(norm_type):
    a, b = (tensor([0, 0]).requires_grad_() for _ in range(2))
    ((a[None] + b[None]) * tensor([3, 4])).sum().backward()
    assert a.grad.data_ptr() == b.grad.data_ptr()
    check_clip([a.grad, b.grad], norm_type)


def test_a_mistaken_argument_is_named():
    layer = torch.nn.Linear(2, 2)
    with refused("norm_type is fro; it must be 1, 2 or inf"):
        clip_grad_norm_(layer.parameters(), 1, "fro")
    with refused("`parameters` holds a tuple"):
        clip_grad_norm_(layer.named_parameters(), 1)


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
def test_one_gradient_that_two_parameters_have_counts_for_each(compiled):
    clip = torch.compile(clip_grad_norm_, backend="aot_eager") if compiled else clip_grad_norm_
    a, b = (tensor([0, 0]).requires_grad_() for _ in range(2))
    a.grad, b.grad = torch.autograd.grad(((a + b) * tensor([3, 4])).sum(), [a, b])
    assert a.grad is b.grad
    assert clip([a, b, a], 50**0.5 / 2).item() == pytest.approx(50**0.5)
    assert a.grad.tolist() == pytest.approx([1.5, 2])


def test_gradients_that_share_some_elements_are_each_scaled_once():
    matrix, other = random([(5, 8), (7,)])
    check_clip([matrix[0], other, matrix, matrix.T, matrix[2:, ::3]])


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_views_of_one_bucket(dtype):
    (bucket,) = random([(20_000,)], dtype)
    first, *views, last = bucket.split([1, 3, 8, 1001, 5, 18_981, 1])
    ends = copies([first, last])
    check_clip(views)
    assert_same_bits([first, last], ends)
    check_clip(list(bucket.view(100, 200).split([50, 149, 1], dim=1)))


@pytest.mark.parametrize("norm_type", NORMS)
def test_layouts(norm_type):
    images, matrix, wide = random([(4, 3, 5, 6), (30, 20), (6, 7, 40)])
    (z,) = random([(10,)], torch.complex64)
    grads = [images.to(memory_format=torch.channels_last), matrix.T, wide[::2, 1:, 3::3]]
    check_clip([*grads, z.conj(), z.clone().conj().imag], norm_type)


@pytest.mark.parametrize("norm_type", NORMS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_sparse_embedding_gradients(dtype, norm_type):
    embedding = torch.nn.Embedding(50, 8, sparse=True, dtype=dtype, device=DEVICE)
    rows = tensor([3, 7, 3, 3, 49], torch.int64)
    (embedding(rows) * random([(5, 8)], dtype)[0].abs()).sum().backward()
    assert not embedding.weight.grad.is_coalesced()
    check_clip([embedding.weight.grad], norm_type)
    check_clip([*random(dtype=dtype), embedding.weight.grad], norm_type)


def test_sparse_16_bit_values_whose_sum_overflows():
    values = tensor([60_000, 60_000], torch.float16)
    grad = torch.sparse_coo_tensor(tensor([[1, 1]], torch.int64), values, (3,))
    assert clip_grad_norm_(holding([grad]), 1) == 120_000
    assert grad.to_dense().tolist() == [0, 1, 0]


def test_tensors_that_are_only_read_may_be_of_any_kind():
    tensors = [tensor([2.0]).expand(4), tensor([1, 2], torch.int32), None]
    tensors += [tensor([2.0]).to(torch.float8_e4m3fn), torch.nn.Parameter(tensor([0.0]))]
    norm = get_total_norm(tensors)
    assert (norm.item(), norm.dtype, norm.requires_grad) == (5, torch.float32, False)
    assert get_total_norm(tensor([3, 4])) == 5


def test_no_gradients():
    assert clip_grad_norm_([torch.ones(3)], 1) == get_total_norm([]) == 0
    assert [x.item() for x in unscale_and_clip_([], tensor(2), 1)] == [0, 0]
    assert clip_grad_norm_(holding([tensor([])]), 1, math.inf) == 0
    with pytest.warns(UserWarning, match="empty generator") as warned:
        clip_grad_norm_((p for p in []), 1)
    assert warned[0].filename == __file__


def test_autograd_sees_the_write(others):
    x = tensor([3.0, 4.0]).requires_grad_()
    (grad,) = torch.autograd.grad((x**2).sum(), x, create_graph=True)
    penalty = (grad**2).sum()
    assert not clip_grad_norm_(holding([grad]) + others, 1).requires_grad
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        penalty.backward()


def test_bad_arguments_change_nothing(others):
    grad = tensor([3, 4])
    good = holding([grad]) + others
    for max_norm in (-1, math.nan):
        with refused("max_norm"):
            clip_grad_norm_(good, max_norm)
    with refused("norm_type is 3", "1, 2 or inf"):
        clip_grad_norm_(good, 1, 3)
    with refused("inv_scale", "one real number"):
        unscale_and_clip_(good, tensor([1, 2]), 1)
    with refused("written twice"):
        clip_grad_norm_(good + holding([tensor([1.0]).expand(3)]), 1)
    with refused("written twice"):
        clip_grad_norm_(others + holding([grad, tensor([1, 2, 3]).unfold(0, 2, 1)]), 1)
    with refused():
        clip_grad_norm_(others + holding([grad, grad.view(torch.bfloat16)]), 1)
    with refused("cannot be scaled in place"):
        clip_grad_norm_(good + holding([tensor([1.0]).to(torch.float8_e4m3fn)]), 1)
    with refused():
        clip_grad_norm_(good + holding([torch.empty(3, device="meta")]), 1)
    assert grad.tolist() == [3, 4]


def test_an_overlap_is_found_anywhere_in_a_long_list():
    views = list(torch.ones(200, 1000, device=DEVICE)) + random([(5,)] * 100)
    for seed in range(10):
        order = torch.randperm(len(views), generator=torch.Generator().manual_seed(seed))
        shuffled = [views[i] for i in order]
        grads = [*shuffled, views[31 * seed][-1:]]
        before = torch.cat(grads)
        clip_grad_norm_(holding(grads), exact_norm([before]) / 2)
        assert_scaled([torch.cat(grads)], [before], 0.5)


def test_a_refusal_of_a_later_part_comes_before_any_write():
    sparse, shared = tensor([3, 4]).to_sparse(), tensor([1, 2, 3])
    with refused("written twice"):
        clip_grad_norm_(holding([sparse, shared.unfold(0, 2, 1)]), 1)
    assert sparse.to_dense().tolist() == [3, 4]


def test_importing_blasd_does_not_import_pytorch():
    code = "import sys, blasd; blasd.nrm2([1.0]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_page_prints_what_it_says(capsys):
    """Its example for several ranks is run by test_ranks.py."""
    page = (Path(__file__).parents[3] / "docs/torch.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    code = "".join(block for block in blocks if "fully_shard" not in block)
    exec(code, {})
    (table,) = re.findall(r"```text\n(.*?)```", page, re.DOTALL)
    promised = re.findall(r"print\(.*\)  +# (.*)", code)
    assert capsys.readouterr().out.splitlines() == promised + table.splitlines()
