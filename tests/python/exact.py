"""Random vectors at the ends of each type's range, and exact answers to judge blasd's by.

The bounds are those of the accuracy table in docs/numerics.md.
"""

import itertools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np

TYPES = [np.dtype(t) for t in ("f2", ml_dtypes.bfloat16, "f4", "f8", "c8", "c16")]
RANGES = ["smallest", "largest", "whole", "ordinary"]

BY_VALUE = ["max_value", "min_value", "argmax_value", "argmin_value"]
BY_MAGNITUDE = ["amax", "amin", "iamax", "iamin", "argmax_magnitude", "argmin_magnitude"]
COUNTS = ["count_nan", "count_inf", "count_zero", "count_subnormal", "first_nonfinite"]


def reductions_of(dtype):
    """All but dot and dotc."""
    return ["nrm2", "asum", "sum", *BY_MAGNITUDE, *COUNTS, *(BY_VALUE * (dtype.kind != "c"))]


def working_type(dtype):
    return np.dtype("f8" if dtype in ("f8", "c16") else "f4")


def random_array(rng, shape, dtype, where, *, finite=False):
    """Some elements repeat, so that extremes tie. Now and then there are zeros, NaNs and Infs."""
    info, size = ml_dtypes.finfo(dtype), math.prod(shape)
    lowest, highest = info.minexp - info.nmant, info.maxexp - 1
    low, high = {
        "smallest": (lowest, lowest + rng.choice([2, info.nmant + 2])),
        "largest": (highest - 9, highest - rng.choice([0, 8])),
        "whole": (lowest, highest),
        "ordinary": (-3, 3),
    }[where]
    signs = rng.choice([-1, 1], (2, size))
    parts = signs * np.ldexp(
        rng.uniform(1, 1.99, (2, size)), rng.integers(low, high + 1, (2, size))
    )
    parts = parts[:, rng.integers(0, size, size)] if size else parts
    for special in [0.0] if finite else [0.0, np.nan, np.inf]:
        if rng.random() < 0.2:
            parts = np.where(rng.random((2, size)) < 0.05, signs * special, parts)
    x = parts[0].astype(dtype)
    if dtype.kind == "c":
        x.imag = parts[1]
    return x.reshape(shape)


def random_cuts(rng, n, most):
    """The ends of up to `most` parts, which are uneven, and some of them empty."""
    edges = [0, *sorted(rng.integers(0, n + 1, rng.integers(1, most)).tolist()), n]
    return list(itertools.pairwise(edges))


def assert_reduced(name, got, x):
    """Holds `got` to the reduction of the vector x."""
    got, working = np.asarray(got), working_type(x.dtype)
    if name == "sum":
        assert_product(got, x, None)
    elif name in ("nrm2", "asum"):
        assert_size(name, got, x)
    else:
        with np.errstate(over="ignore"):
            want = _selected(name, x)
            want = np.int64(want) if isinstance(want, int) else want.astype(got.dtype)
        assert got.dtype in (np.int64, working, np.float64)
        np.testing.assert_array_equal(got, want, name, strict=True)


def assert_size(name, got, x):
    """For nrm2 and asum. A norm that was asked for in float64 is as good as one that was not."""
    parts, working = _parts(x).ravel(), working_type(x.dtype)
    if not np.isfinite(parts).all():
        np.testing.assert_array_equal(got, abs(parts).max(), name)
        return
    want = norm_of(x) if name == "nrm2" else sum(map(abs, _fractions(parts)))
    allowed = (1 if x.dtype in ("f4", "c8") else 4) * _ulp(want, working)
    _assert_within(got, want, allowed, name)


def assert_product(got, x, y, *, conjugate=False):
    """For dot, dotc, and with no y, sum."""
    assert got.real.dtype == working_type(x.dtype)
    assert got.dtype.kind == ("c" if x.dtype.kind == "c" else "f")
    a, b = _parts(x)
    if y is None:
        terms = [[(p, 1.0) for p in a], [(p, 1.0) for p in b]]
    else:
        (c, d), b = _parts(y), -b if conjugate else b
        terms = [[*zip(a, c, strict=True), *zip(-b, d, strict=True)]]
        terms += [[*zip(a, d, strict=True), *zip(b, c, strict=True)] * (x.dtype.kind == "c")]
    for part, pairs in zip((got.real, got.imag), terms, strict=True):
        finite = [Fraction(p) * Fraction(q) for p, q in pairs if math.isfinite(p)]
        others = [float(p) * float(q) for p, q in pairs if not math.isfinite(p)]
        size = sum(map(abs, finite))
        if size > np.finfo("f8").max.item() and not np.isfinite(part):
            continue  # A running total has left float64's range, where the table does not hold.
        if others:
            np.testing.assert_array_equal(part, sum(others))
        else:
            _assert_within(part, sum(finite), 4 * _eps(got.dtype) * size, "a sum")


def assert_scaled_to(norm, got, x):
    """`got` is x with this norm. It has the error of a norm, of a quotient and of a product."""
    factor = Fraction(norm) / norm_of(x)
    assert got.dtype == x.dtype
    for part, before in zip(_parts(got).ravel(), _fractions(_parts(x).ravel()), strict=True):
        want = before * factor
        ulps = 6 if working_type(x.dtype) == "f8" else 2
        _assert_within(part, want, ulps * _ulp(want, x.dtype), "an element")


def norm_of(x):
    """To far more digits than any type has."""
    squares = sum(part**2 for part in _fractions(_parts(x).ravel()))
    return Fraction(math.isqrt(int(squares * 4**1200)), 2**1200)


def _selected(name, x):
    """The reductions that have one right answer."""
    parts = _parts(x)
    is_nan = np.isnan(parts).any(0)
    if name in COUNTS:
        is_inf = np.isinf(parts).any(0) & ~is_nan
        is_subnormal = (parts != 0) & (abs(parts) < float(ml_dtypes.finfo(x.dtype).tiny))
        return {
            "count_nan": int(is_nan.sum()),
            "count_inf": int(is_inf.sum()),
            "count_zero": int((parts == 0).all(0).sum()),
            "count_subnormal": int(is_subnormal.any(0).sum()),
            "first_nonfinite": int(next(iter(np.flatnonzero(is_nan | is_inf)), -1)),
        }[name]
    keys = parts[0] if name in BY_VALUE else _magnitudes(parts, working_type(x.dtype))
    at = int(keys.argmax() if "max" in name else keys.argmin()) if x.size else -1
    if name.startswith(("arg", "i")):
        return at + name.startswith("i")
    empty = {"max_value": -np.inf, "min_value": np.inf}.get(name, 0)
    return keys[at] if x.size else np.float64(empty)


def _magnitudes(parts, working):
    """|re| + |im|, with the digits of the working precision but a wider range."""
    re, im = abs(parts).astype(working)
    return np.where(np.isinf(re + im), 2 * (re / 2 + im / 2).astype(np.longdouble), re + im)


def _assert_within(got, want, allowed, what):
    if np.isinf(got):
        sign = 1 if got > 0 else -1
        assert sign * want + allowed > np.finfo(got.dtype).max.item(), f"{what} is {got}"
    else:
        assert abs(Fraction(float(got)) - want) <= allowed, f"{what} is {got}"


def _parts(x):
    wide = x.astype("c16" if x.dtype.kind == "c" else "f8").ravel()
    return np.stack([wide.real, wide.imag])


def _fractions(numbers):
    return map(Fraction, numbers.tolist())


def _eps(dtype):
    return Fraction(float(ml_dtypes.finfo(dtype).eps))


def _ulp(number, dtype):
    number = max(abs(Fraction(number)), Fraction(float(ml_dtypes.finfo(dtype).tiny)))
    power = Fraction(2) ** (number.numerator.bit_length() - number.denominator.bit_length())
    return _eps(dtype) * (power if power <= number else power / 2)
