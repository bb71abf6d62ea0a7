"""Gradients on the device in $BLASD_TEST_BACKEND, and their exact norms."""

import contextlib
import math
import os

import pytest
import torch

import blasd

ON_GPU = os.environ.get("BLASD_TEST_BACKEND", "cpu") == "gpu"
DEVICE = "cuda" if ON_GPU else "cpu"
REALS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
TYPES = [*REALS, torch.complex64, torch.complex128]
NORMS = [1, 2, math.inf]
SHAPES = [(), (0, 3), (1,), (7, 5), (1001,), (3, 40_000)]


def tensor(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


def random(shapes=SHAPES, dtype=torch.float32, seed=0, device=DEVICE):
    generator = torch.Generator().manual_seed(seed)
    wide = torch.complex128 if dtype.is_complex else torch.float64
    return [torch.randn(s, dtype=wide, generator=generator).to(dtype).to(device) for s in shapes]


def holding(grads):
    """Parameters with these very gradients."""
    parameters = []
    for grad in grads:
        parameters.append(torch.empty(grad.shape, dtype=grad.dtype, device=grad.device))
        parameters[-1].grad = grad
    return parameters


def widened(x):
    """A dense copy on the host."""
    wide = torch.complex128 if x.is_complex() else torch.float64
    return x.detach().to("cpu", wide, copy=True).to_dense().resolve_conj().resolve_neg()


def exact_norm(tensors, norm_type=2):
    magnitudes = torch.cat([widened(x).abs().flatten() for x in tensors])
    return float(torch.linalg.vector_norm(magnitudes, norm_type))


def assert_scaled(grads, before, factor):
    """To within the rounding of the factor, and one of the element."""
    for got, old in zip(grads, before, strict=True):
        info = torch.finfo(got.dtype)
        rtol = info.eps / 2 + (3e-7 if info.bits < 64 else 1e-14)
        atol = info.tiny * info.eps
        torch.testing.assert_close(widened(got), widened(old) * factor, rtol=rtol, atol=atol)


def assert_same_bits(grads, before):
    for got, old in zip(grads, before, strict=True):
        got, old = (x.cpu().reshape(-1).contiguous().view(torch.uint8) for x in (got, old))
        assert torch.equal(got, old)


def copies(tensors):
    return [x.clone() for x in tensors]


@contextlib.contextmanager
def refused(*words):
    with pytest.raises(blasd.Error) as caught:
        yield
    assert caught.value.status == "INVALID_VALUE", caught.value
    for word in words:
        assert word in str(caught.value)
