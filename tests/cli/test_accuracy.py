"""However a vector is cut, each reduction holds the accuracy table of docs/numerics.md."""

import json
import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from arrays import bf16, save
from program import Daemon, Program

POOL = 128 << 10
TILE = POOL // 16
SCALE = 1074  # Every f64 is a whole multiple of 2^-SCALE.


@dataclass(frozen=True)
class Type:
    name: str
    held_as: str  # In NumPy.
    size: int
    least: int  # The exponents of the smallest subnormal, of the smallest normal, and of overflow.
    normal: int
    overflow: int
    ulps: int  # Of nrm2 and asum.

    @property
    def is_complex(self) -> bool:
        return self.held_as[0] == "c"

    @property
    def result(self) -> np.finfo:
        return np.finfo("f8" if self.overflow > 128 else "f4")


TYPES = [
    Type("f16", "f2", 2, -24, -14, 16, 4),
    Type("bf16", "f4", 2, -133, -126, 128, 4),
    Type("f32", "f4", 4, -149, -126, 128, 1),
    Type("c64", "c8", 8, -149, -126, 128, 1),
    Type("f64", "f8", 8, -1074, -1022, 1024, 4),
    Type("c128", "c16", 16, -1074, -1022, 1024, 4),
]


@pytest.fixture(scope="module")
def small_tiles() -> Iterator[Program]:
    with tempfile.TemporaryDirectory() as runtime:
        address = f"unix:{runtime}/small.sock"
        client = Program(runtime, BLASD_SERVER=address)
        with Daemon(client, "--listen", address, "--memory", POOL):
            yield client


def draw(generator: np.random.Generator, kind: Type, n: int, low: int, high: int) -> np.ndarray:
    """Numbers under 2^high in magnitude, with exponents spread from `low`."""

    def reals() -> np.ndarray:
        fractions = generator.uniform(0.5, 0.99, n) * generator.choice([-1, 1], n)
        return np.ldexp(fractions, generator.integers(low, high + 1, n))

    x = (reals() + 1j * reals() if kind.is_complex else reals()).astype(kind.held_as)
    return (x.view("u4") >> 16 << 16).view("f4") if kind.name == "bf16" else x


def draw_vector(generator: np.random.Generator, kind: Type, n: int, where: str) -> np.ndarray:
    safe = kind.overflow - n.bit_length() - 1  # No sum overflows below this.
    low, high = {
        "subnormal": (kind.least, kind.least + 3),
        "lowest normal": (kind.normal - 2, kind.normal + 2),
        "highest with a finite sum": (safe - 2, safe),
        "highest": (kind.overflow - 2, kind.overflow),
        "anywhere": (kind.least, safe),
        "not finite": (-2, 2),
    }[where]
    x = draw(generator, kind, n, low, high)
    # Repeating the extremes elsewhere makes ties between tiles.
    for extreme in (x.real.argmax(), x.real.argmin(), magnitudes(kind, x).argmax()):
        x[generator.integers(n)] = x[extreme]
    x[generator.integers(n, size=2)] = 0
    if where == "not finite":
        x[generator.choice(n, 4, replace=False)] = [np.nan, np.nan, np.inf, -np.inf]
    return x


def magnitudes(kind: Type, x: np.ndarray, factor: float = 1) -> np.ndarray:
    with np.errstate(over="ignore"):
        return sum(np.abs(part).astype(kind.result.dtype) * factor for part in (x.real, x.imag))


def exact_answers(kind: Type, x: np.ndarray) -> dict[str, float]:
    """Of the reductions that do not round."""
    size = magnitudes(kind, x)
    # Complex magnitudes that overflow still have an order.
    ranks = magnitudes(kind, x, 0.5) if np.isinf(size).any() else size
    parts = np.abs([x.real, x.imag]).astype("f8")
    bad = np.flatnonzero(~np.isfinite(x))
    answers = {
        "iamax": ranks.argmax() + 1,
        "iamin": size.argmin() + 1,
        "argmax magnitude": ranks.argmax(),
        "argmin magnitude": size.argmin(),
        "amax": size.max(),
        "amin": size.min(),
        "count_nan": np.isnan(x).sum(),
        "count_inf": np.isinf(x).sum(),
        "count_zero": (x == 0).sum(),
        "count_subnormal": ((parts > 0) & (parts < 2.0**kind.normal)).any(0).sum(),
        "first_nonfinite": bad[0] if bad.size else -1,
    }
    if not kind.is_complex:
        answers |= {"max": x.max(), "min": x.min()}
        answers |= {"argmax value": x.argmax(), "argmin value": x.argmin()}
    return {name: float(answer) for name, answer in answers.items()}


def integers(reals: np.ndarray) -> list[int]:
    """Times 2^SCALE."""
    ratios = map(float.as_integer_ratio, reals.astype("f8").tolist())
    return [top << (SCALE + 1 - bottom.bit_length()) for top, bottom in ratios]


def bounded_answers(
    kind: Type, x: np.ndarray, y: np.ndarray
) -> dict[str, tuple[list[Fraction], Fraction | None]]:
    """Of the sums: the exact parts, and the error that the table allows, if it sets one."""
    a, b, c, d = map(integers, (x.real, x.imag, y.real, y.imag))
    unit = Fraction(1, 1 << SCALE)
    eps, largest = Fraction(float(kind.result.eps)), Fraction(float(kind.result.max))
    least = Fraction(float(kind.result.smallest_subnormal))

    def dot(p: list[int], q: list[int]) -> Fraction:
        return sum(map(int.__mul__, p, q)) * unit**2

    def in_ulps(exact: Fraction) -> tuple[list[Fraction], Fraction]:
        exponent = (exact // unit).bit_length() - 1 - SCALE
        return [exact], kind.ulps * max(eps * Fraction(2) ** exponent, least)

    def like_dot(
        parts: list[Fraction], weights: np.ndarray | int
    ) -> tuple[list[Fraction], Fraction | None]:
        total = (np.abs(x.astype(np.clongdouble)) * weights).sum()
        size = Fraction(*total.as_integer_ratio())
        if kind.overflow > 128 and size > largest:
            return parts, None
        # A subnormal product of f64 is rounded, and so is a subnormal result of any type.
        products = 0 if isinstance(weights, int) else x.size * (2 if kind.is_complex else 1)
        return parts[: 1 + kind.is_complex], 4 * eps * size + products * unit / 2 + least / 2

    squares = (dot(a, a) + dot(b, b)) / unit**2
    ac, ad, bc, bd = dot(a, c), dot(a, d), dot(b, c), dot(b, d)
    weights = np.abs(y.astype(np.clongdouble))
    return {
        "nrm2": in_ulps(Fraction(math.isqrt(int(squares) << 128), 1 << 64) * unit),
        "asum": in_ulps(sum(map(abs, a + b)) * unit),
        "sum": like_dot([sum(a) * unit, sum(b) * unit], 1),
        "dot": like_dot([ac - bd, ad + bc], weights),
        "dotc": like_dot([ac + bd, ad - bc], weights),
    }


def is_within(kind: Type, got: float, exact: Fraction, bound: Fraction) -> bool:
    if math.isinf(got):
        return (exact if got > 0 else -exact) + bound > Fraction(float(kind.result.max))
    return not math.isnan(got) and abs(Fraction(got) - exact) <= bound


def reduce(
    program: Program, names: list[str], vectors: list[dict[str, int]], merge: bool
) -> dict[str, list[float]]:
    """The parts of each reduction's first result, over those vectors of the inputs x and y."""
    nodes: list[dict[str, Any]] = []
    for name in names:
        op, *by = name.split()
        node = {"name": f"parts of {name}" if merge else name, "op": op}
        for side in "xy" if op.startswith("dot") else "x":
            node[side] = [{"in": side, **each} for each in vectors]
        nodes.append(node | ({"by": by[0]} if by else {}))
        if merge:
            nodes.append({"name": name, "op": "merge", "x": node["name"]})
    Path("graph.json").write_text(json.dumps({"nodes": nodes, "outputs": names}))
    inputs = [f"{path.stem}={path}" for path in Path().glob("[xy].*")]
    outputs = program.json("run", "graph.json", "--in", *inputs)["outputs"]
    return {each["name"]: [*map(float, np.ravel(each["values"][0]))] for each in outputs}


@pytest.mark.parametrize(
    ("seed", "where"),
    enumerate(
        [
            "subnormal",
            "lowest normal",
            "highest with a finite sum",
            "highest",
            "anywhere",
            "not finite",
        ]
    ),
)
@pytest.mark.parametrize("kind", TYPES, ids=lambda kind: kind.name)
def test_a_vector_cut_anywhere(small_tiles: Program, kind: Type, seed: int, where: str) -> None:
    generator = np.random.default_rng([seed, TYPES.index(kind)])
    rows = int(generator.integers(2, 6))
    length = int(generator.integers(TILE, 3 * TILE)) // kind.size
    n = rows * length
    x, y = draw_vector(generator, kind, n, where), draw(generator, kind, n, -3, -1)

    # Each file has its vector three times: plain, as the columns of a matrix, and as the first of
    # several columns, whose number decides the length of a tile.
    width = int(generator.integers(2, 4))
    for name, vector in (("x", x), ("y", y)):
        stored = np.concatenate([vector, vector.reshape(rows, -1).T.ravel(), vector.repeat(width)])
        if kind.name == "bf16":
            save(f"{name}.safetensors", bf16(stored))
        else:
            save(f"{name}.npy", stored)
    cuts = sorted([0, n, *generator.integers(n, size=5).tolist()])
    routes = {
        "whole": ([{"n": n}], False),
        "cut at random": ([{"offset": a, "n": b - a} for a, b in pairwise(cuts)], True),
        "rows": ([{"n": length, "batch_count": rows}], True),
        "columns": (
            [{"offset": n, "n": length, "incx": rows, "stride": 1, "batch_count": rows}],
            True,
        ),
        "a column": (
            [{"offset": 2 * n, "n": n, "incx": width, "stride": 1, "batch_count": width}],
            False,
        ),
    }

    exact = exact_answers(kind, x)
    sums = ["nrm2", "asum", "sum", "dot", "dotc"]
    bounded = {} if where == "not finite" else bounded_answers(kind, x, y)
    for route, (vectors, merge) in routes.items():
        got = reduce(small_tiles, [*exact, *sums], vectors, merge)
        np.testing.assert_equal({name: got[name][0] for name in exact}, exact, route)
        if not bounded:
            assert all(math.isnan(got[name][0]) for name in sums), route
        for name, (parts, bound) in bounded.items():
            if bound is None:
                continue
            for number, part in zip(got[name], parts, strict=True):
                assert is_within(kind, number, part, bound), (route, name, number)
