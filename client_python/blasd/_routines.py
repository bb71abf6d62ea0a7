"""One call for each common job, on host arrays or resident ones.

Each takes one array or a list of them. With `axis` it works on each vector along that axis of one
array, and otherwise on each array as a whole. Host arrays go through `client`, or else through a
connection made for the call. Integers are computed as float64.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from blasd._array import Array
from blasd._client import Client, connect
from blasd._errors import Error, entry_point, invalid, warn
from blasd._graph import Graph, Vectors, check_max_norm
from blasd._host import HostData, as_numpy, computing_type
from blasd._layout import checked_axis
from blasd._result import CheckMode, Outputs
from blasd._value import Term

Data = HostData | Array | Sequence[HostData | Array]


@dataclass(frozen=True)
class Figures:
    """What `check` found, with one number in each field for each vector. True if all is finite."""

    nrm2: Any
    """In float64, as is `amax`."""
    amax: Any
    nan: Any
    inf: Any
    zero: Any
    subnormal: Any
    first_nonfinite: Any
    """From 0, in C order; -1 where there is none."""

    def __bool__(self) -> bool:
        return not (np.any(self.nan) or np.any(self.inf))


class Clipped(NamedTuple):
    data: Any
    norm: Any
    """Before scaling, in float64: the global norm, or with `axis` one for each vector."""


@entry_point
def nrm2(
    x: Data,
    axis: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    client: Client | None = None,
) -> Any:
    """The Euclidean norm, in `dtype` or else BLAS's result type. It overflows only if that does."""
    with _staged(x, axis, client) as data:
        norm = data.graph.nrm2(data.vectors)
        return data.run({"nrm2": norm if dtype is None else norm.astype(dtype)})["nrm2"]


@entry_point
def asum(x: Data, axis: int | None = None, *, client: Client | None = None) -> Any:
    """The sum of magnitudes. That of a complex number is |re| + |im|."""
    with _staged(x, axis, client) as data:
        return data.run({"asum": data.graph.asum(data.vectors)})["asum"]


@entry_point
def iamax(x: Data, axis: int | None = None, *, client: Client | None = None) -> Any:
    """The position, from 1, of the first NaN or else the first largest magnitude; 0 if empty."""
    with _staged(x, axis, client, in_order=True) as data:
        return data.run({"iamax": data.graph.iamax(data.vectors)})["iamax"]


@entry_point
def iamin(x: Data, axis: int | None = None, *, client: Client | None = None) -> Any:
    """The same for the smallest."""
    with _staged(x, axis, client, in_order=True) as data:
        return data.run({"iamin": data.graph.iamin(data.vectors)})["iamin"]


@entry_point
def check(x: Data, axis: int | None = None, *, client: Client | None = None) -> Figures:
    """The norm, the peak, and the counts of NaN, Inf, zero and subnormal elements, in one pass."""
    with _staged(x, axis, client, in_order=True) as data:
        return Figures(**data.run(figures_of(data.graph, data.vectors), "off"))


@entry_point
def scal(
    x: Data,
    alpha: HostData | Array,
    axis: int | None = None,
    *,
    inplace: bool = False,
    check: CheckMode | None = None,
    client: Client | None = None,
) -> Any:
    """x * alpha, which is one number, or one for each vector.

    As with `normalize` and `clip`, a resident array is changed and returned. A host array gives a
    new NumPy array, or with `inplace` is itself overwritten.
    """
    with _staged(x, axis, client, inplace=inplace) as data:
        data.graph.scal(data.vectors, data.term(alpha))
        data.run({}, check)
        return data.written()


@entry_point
def normalize(
    x: Data, axis: int | None = -1, *, inplace: bool = False, client: Client | None = None
) -> Any:
    """Scales each vector to norm 1. Those that are zero or not finite stay, with a warning."""
    with _staged(x, axis, client, inplace=inplace) as data:
        norms, left_alone = data.graph.normalize(data.vectors)
        if count := data.run({"left_alone": left_alone})["left_alone"]:
            warn_left_alone(count, norms.size)
        return data.written()


@entry_point
def clip(
    x: Data,
    max_norm: float,
    axis: int | None = None,
    *,
    inplace: bool = False,
    client: Client | None = None,
) -> Clipped:
    """Scales x so that its global norm, or with `axis` each vector's, is at most `max_norm`.

    If a norm is not finite, it writes nothing and raises CHECK_NUMERICS_FAIL.
    """
    check_max_norm(max_norm)
    with _staged(x, axis, client, inplace=inplace) as data:
        g = data.graph
        if axis is None:
            norm = g.clip(data.vectors, max_norm).global_norm
        else:
            norm = g.nrm2(data.vectors)
            factors = g._shrinking(norm, max_norm)
            g.scal(data.vectors, g.where(g.isfinite(g.amax(norm)), factors, 1))
        found = data.run({"norm": norm.astype(np.float64)}, "off")["norm"]
        check_clippable(found)
        return Clipped(data.written(), found)


def figures_of(g: Graph, x: Vectors) -> Outputs:
    sizes = {"nrm2": g.nrm2(x).astype(np.float64), "amax": g.amax(x).astype(np.float64)}
    return {**sizes, **g.check(x)._asdict()}


def warn_left_alone(count: int, total: int) -> None:
    warn(f"normalize left {count} of {total} vectors alone, as zero or not finite")


def check_clippable(norms: Any) -> None:
    if not np.isfinite(norms).all():
        raise Error("CHECK_NUMERICS_FAIL", f"a norm is {np.max(norms)}, so nothing was clipped")


class _Staged:
    """The arguments of one call, made resident."""

    def __init__(self, cleanup: contextlib.ExitStack, client: Client, inplace: bool) -> None:
        self.graph = Graph()
        self.vectors: Vectors
        self._cleanup = cleanup
        self._client = client
        self._inplace = inplace
        self._is_list = False
        # What the user gave, its memory if that is on the host, and its resident form.
        self._parts: list[tuple[Any, NDArray[Any] | None, Array]] = []
        self._moved_axis: int | None = None

    def stage(self, parts: list[Any], is_list: bool, axis: int | None, in_order: bool) -> None:
        self._is_list = is_list
        for part in parts:
            if isinstance(part, Array):
                host, resident = None, part
                if in_order and axis is None and not part._layout.vector():
                    resident = self._cleanup.enter_context(part.copy())
            else:
                host = as_numpy(part)
                if self._inplace:
                    _check_writable(part, host)
                # Vectors along a middle axis would take a piece for each index before it.
                if axis is not None and 0 < checked_axis(axis, host.ndim or 1) < host.ndim - 1:
                    self._moved_axis, host, axis = axis, np.moveaxis(host, axis, -1), -1
                resident = self._upload(host, computing_type(host.dtype))
            self._parts.append((part, host, resident))
        residents = [resident for _, _, resident in self._parts]
        if is_list:
            self.vectors = residents
        else:
            self.vectors = residents[0] if axis is None else residents[0].along(axis)

    def term(self, alpha: HostData | Array) -> Term:
        if isinstance(alpha, Array):
            return alpha
        numbers = as_numpy(alpha)
        dtype = computing_type(numbers.dtype)
        if not numbers.ndim:
            return numbers
        return self._upload(numbers, dtype)

    def run(self, outputs: Outputs, check: CheckMode | None = None) -> dict[str, Any]:
        result = self._client.run(self.graph, outputs, check=check)
        return {name: numbers[()] for name, numbers in result.items()}

    def written(self) -> Any:
        results = [self._written(*part) for part in self._parts]
        return results if self._is_list else results[0]

    def _written(self, given: Any, host: NDArray[Any] | None, resident: Array) -> Any:
        if host is None:
            return given
        array = resident.download()
        if self._inplace:
            host[...] = array
            return given
        return array if self._moved_axis is None else np.moveaxis(array, -1, self._moved_axis)

    def _upload(self, host: NDArray[Any], dtype: DTypeLike) -> Array:
        return self._cleanup.enter_context(self._client.upload(host, dtype))


@contextlib.contextmanager
def _staged(
    x: Data,
    axis: int | None,
    client: Client | None,
    *,
    inplace: bool = False,
    in_order: bool = False,
) -> Iterator[_Staged]:
    """`in_order` is for positions, which need a view's elements as one vector."""
    is_list = isinstance(x, list | tuple) and any(map(_is_array, x))
    parts: list[Any] = list(x) if is_list else [x]  # type: ignore[arg-type]
    if is_list and axis is not None:
        raise invalid("a list of arrays is taken array by array, along no axis: pass axis=None")
    with contextlib.ExitStack() as cleanup:
        if resident := [part for part in parts if isinstance(part, Array)]:
            client = Client(resident[0]._buffer.connection)
        staged = _Staged(cleanup, client or cleanup.enter_context(connect()), inplace)
        staged.stage(parts, is_list, axis, in_order)
        yield staged


def _is_array(item: object) -> bool:
    """Whether an item of a list is an array of its own, rather than a number or a row."""
    return isinstance(item, Array) or hasattr(item, "__dlpack_device__")


def _check_writable(given: object, host: NDArray[Any]) -> None:
    if not (_is_array(given) and host.flags.writeable):
        raise invalid(f"inplace needs a writable array, and this {type(given).__name__} is not one")
    if computing_type(host.dtype) != host.dtype.newbyteorder("="):
        raise invalid(f"{host.dtype} data cannot be scaled in place")
