"""Streams, CUDA graphs and several devices. These run only with a GPU."""

import gc
import math

import pytest
import torch
from gradients import assert_same_bits, assert_scaled, copies, exact_norm, holding, random, tensor

import blasd
from blasd.torch import clip_grad_norm_, get_total_norm, stats, unscale_and_clip_

# About half a second, which is far longer than a call takes to queue its work.
BUSY_CYCLES = 1 << 30
# The plan of the second is kept on the device, and the table of the third goes by the copy engine.
LISTS = {"few": [(7, 5), (300_000,)], "many": [(1000,)] * 448, "thousands": [(9,)] * 3000}

CALLS = {
    "clip_grad_norm_": lambda grads, _: clip_grad_norm_(holding(grads), 1),
    "unscale_and_clip_": lambda grads, one: unscale_and_clip_(holding(grads), one, 1).norm,
    "get_total_norm": lambda grads, _: get_total_norm(grads),
}


def check(name, norm, grads, before):
    want = exact_norm(before)
    assert norm.item() == pytest.approx(want, 5e-7)
    joined = [[torch.cat([x.flatten() for x in each])] for each in (grads, before)]
    assert_scaled(*joined, 1 if name == "get_total_norm" else 1 / want)


@pytest.mark.parametrize("name", CALLS)
def test_it_is_queued_on_the_current_stream_and_does_not_wait(name):
    source, one = random(LISTS["few"]), tensor(1)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        # Loading a kernel, or an allocator's first request to the driver, may wait for the device.
        for _ in range(2):
            grads = copies(source)
            CALLS[name](grads, one)
        torch.cuda._sleep(BUSY_CYCLES)
        grads = copies(source)
        norm = CALLS[name](grads, one)
        assert not stream.query()
        check(name, norm, grads, source)


@pytest.mark.parametrize("shapes", LISTS)
@pytest.mark.parametrize("name", CALLS)
def test_a_captured_call_follows_its_data(name, shapes):
    grads, one = random(LISTS[shapes]), tensor(1)
    CALLS[name](grads, one)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        norm = CALLS[name](grads, one)
    for seed in (1, 2):
        clip_grad_norm_(holding(random([(100_000 * seed,), (5,)])), 1)  # It takes other tables.
        source = random(LISTS[shapes], seed=seed)
        torch._foreach_copy_(grads, source)
        graph.replay()
        check(name, norm, grads, source)


def test_a_captured_call_follows_its_scale_and_skips_bad_steps():
    grad, inv_scale = tensor([3, 4]), tensor(1)
    unscale_and_clip_(holding([grad]), inv_scale, 100)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        norm, found_inf = unscale_and_clip_(holding([grad]), inv_scale, 100)
    inv_scale.fill_(2)
    graph.replay()
    assert (norm.item(), found_inf.item(), grad.tolist()) == (10, 0, [6, 8])
    grad[0] = math.inf
    graph.replay()
    assert (found_inf.item(), grad.tolist()) == (1, [math.inf, 8])


def test_the_helpers_that_do_not_wait_can_be_captured_too():
    x = tensor([[3, 4], [5, 12]])
    blasd.nrm2(x, 1)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        norms = blasd.nrm2(x, 1)
        with pytest.raises(blasd.Error, match="being captured"):
            blasd.normalize(x)
    x *= 2
    graph.replay()
    assert norms.tolist() == [10, 26]


def test_graphs_that_have_gone_hold_no_memory():
    grads = random(LISTS["many"])
    get_total_norm(grads)
    with blasd.local("gpu") as client:
        used = []
        for _ in range(8):
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                get_total_norm(grads)
            graph.replay()
            torch.cuda.synchronize()
            used.append(client.info().memory_used)
            del graph
            gc.collect()
            get_total_norm(grads).item()
        assert used[-1] <= used[1]


def test_cuda_graphs_of_torch_compile():
    parameters = holding(random(LISTS["few"]))
    grads = [p.grad for p in parameters]
    for grad in grads:
        torch._dynamo.mark_static_address(grad)
    compiled = torch.compile(lambda: clip_grad_norm_(parameters, 1.0), mode="reduce-overhead")
    for seed in range(4):
        source = random(LISTS["few"], seed=seed)
        torch._foreach_copy_(grads, source)
        check("clip_grad_norm_", compiled(), grads, source)


@pytest.mark.parametrize("first", ["cuda", "cpu"])
def test_several_devices(first):
    gpus = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    grads = [x for device in [first, "cpu", *gpus] for x in random(device=device)]
    before, want = copies(grads), exact_norm(grads)
    norm, found_inf = unscale_and_clip_(holding(grads), tensor(2), want / 2)
    assert (norm.item(), found_inf.item()) == (pytest.approx(2 * want, 5e-7), 0)
    assert norm.device.type == first
    assert_scaled(grads, before, 0.5)

    grads[-1][0, 0] = math.nan
    before = copies(grads)
    assert clip_grad_norm_(holding(grads), 1e-3).isnan()
    assert_same_bits(grads, before)
    assert stats(dict(enumerate(grads))).nonfinite == [len(grads) - 1]
