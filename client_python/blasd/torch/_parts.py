"""Takes a list of tensors to the C++, which works on the dense memory of one device.

Any other list is cut into parts of that kind. Each part gives the partial of its norm, and is then
scaled by the partials of all, from every device and rank.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from blasd import _core
from blasd._errors import Error, invalid
from blasd._graph import check_max_norm
from blasd._host import PARTIAL
from blasd._operand import Operand
from blasd._reducing import reduce
from blasd._scaling import check_operand, uninterrupted, written_twice
from blasd.torch import _ranks
from blasd.torch._sharing import sharing_memory

_TYPES = {
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.complex64, torch.complex128),
}


class Task(NamedTuple):
    norm: str
    max_norm: float | None
    """None writes nothing."""
    alpha: float | Tensor | None
    gives_flag: bool
    reproducible: bool

    def only_measuring(self) -> "Task":
        return Task(self.norm, None, None, False, self.reproducible)


def run(tensors: list[Tensor], task: Task, owners: list[Tensor] | None = None) -> list[Tensor]:
    """Gives the norm and, if the task asks, whether anything was not finite.

    `owners` are the parameters, if the tensors are their gradients.
    """
    norm, max_norm, alpha, _, _ = task
    if max_norm is not None:
        check_max_norm(max_norm)
    try:
        if tensors and (found := _core.clip_list(tensors, norm, None, None, *task[1:])):
            return found
    except Error as error:
        if not _may_be_an_overlap(error):
            raise
    with torch.no_grad():
        if not tensors:
            device = alpha.device if isinstance(alpha, Tensor) else None
            tensors = [torch.empty(0, dtype=torch.float32, device=device)]
        return _run_in_parts(_counted(tensors, owners), task)


def _counted(tensors: list[Tensor], owners: list[Tensor] | None) -> list[Tensor]:
    """What comes twice counts once, but one gradient that two parameters have counts for each."""
    once = each_once(tensors)
    if owners is None or len(once) == len(tensors):
        return once
    return [grad for owner in each_once(owners) if (grad := _ranks.gradient_of(owner)) is not None]


def each_once(tensors: Iterable[Tensor]) -> list[Tensor]:
    if torch.compiler.is_compiling():
        return [x for x in dict.fromkeys(tensors) if x is not None]
    # Hashing a tensor runs Python code, which takes several times as long.
    return list({id(x): x for x in tensors if x is not None}.values())


def norm_dtype(tensors: list[Tensor]) -> Any:
    is_wide = {x.dtype for x in tensors} & {torch.float64, torch.complex128}
    return torch.float64 if is_wide else torch.float32


def summed(x: Tensor) -> Tensor:
    """A copy of a sparse tensor with one value at each index. 16-bit sums could overflow."""
    wide = torch.promote_types(x.dtype, torch.float32)
    return x.to_sparse().to(wide, copy=True).coalesce()


def readable(x: Tensor) -> Tensor:
    """A dense tensor, or else a copy, in a form that the C++ takes."""
    if x.dtype not in _TYPES:
        return x.to(torch.complex64 if x.is_complex() else torch.float64).contiguous()
    return x.contiguous() if 0 in x.stride() else x


def _run_in_parts(tensors: list[Tensor], task: Task) -> list[Tensor]:
    first = tensors[0].device
    partials = []
    for mesh, members in _ranks.by_mesh(tensors).items():
        given = [tensors[i] for i in members]
        shares = _ranks.shares(given, mesh)
        if mesh is not None:
            held = zip(_ranks.held(given), shares, strict=True)
            shares += _if_not_finite([x for x, share in held if x.numel() > share.numel()])
        own = [_partial(part, task) for part in _cut(shares, _values)]
        if mesh is None:
            partials += own
        else:
            partials.append(_ranks.gathered(_merged(own, task), mesh))
    words = _joined(partials, first)
    dtype = np.float64 if norm_dtype(tensors) == torch.float64 else np.float32

    def finish(part: list[Tensor], task: Task) -> list[Tensor]:
        device = part[0].device if part else first
        alpha = task.alpha
        if isinstance(alpha, Tensor):
            alpha = _moved(readable(_ranks.held([alpha])[0].resolve_neg()), device)
        there = _moved(words, device)
        return _call(part, task._replace(alpha=alpha), dtype, there)

    if task.max_norm is None:
        return finish([], task)
    parts = _cut(_ranks.held(tensors), _stored_values)
    # So that none is refused after another has been written, each is first scaled by 1.
    for part in parts[1:]:
        finish(part, task._replace(max_norm=np.inf, alpha=None))
    with uninterrupted() if len(parts) > 1 else contextlib.nullcontext():
        results = [finish(part, task) for part in parts]
    return results[0]


def _if_not_finite(replicas: list[Tensor]) -> list[Tensor]:
    """What later replicas add to the norm: zero, unless they hold a NaN or an Inf."""
    if not replicas:
        return []
    (largest,) = run(replicas, Task("amax", None, None, False, False))
    return [torch.where(largest.isfinite(), 0, largest)]


def _cut(tensors: list[Tensor], values_of: Callable[[Tensor], Tensor]) -> list[list[Tensor]]:
    """By device. Sparse tensors go apart, since their lengths change, and with them the plan."""
    parts: dict[tuple[Any, bool], list[Tensor]] = {}
    for (device, layout), run in itertools.groupby(tensors, attrgetter("device", "layout")):
        is_dense, xs = layout == torch.strided, list(run)
        parts.setdefault((device, is_dense), []).extend(xs if is_dense else map(values_of, xs))
    return list(parts.values())


def _values(x: Tensor) -> Tensor:
    return summed(x).values()


def _stored_values(x: Tensor) -> Tensor:
    return x._values() if x.is_sparse else x.values()


def _partial(part: list[Tensor], task: Task) -> Tensor:
    task = task.only_measuring()
    if found := _core.clip_list(part, task.norm, PARTIAL, None, *task[1:]):
        return found[0]
    if task.norm != "nrm2":  # BLAS's magnitude is |re| + |im|.
        part = [_moduli(x, task.reproducible) if x.is_complex() else x for x in part]
    return _call(list(map(readable, part)), task, PARTIAL, None)[0]


def _moduli(x: Tensor, reproducible: bool) -> Tensor:
    """The last bit of PyTorch's own depends on the device, and on an element's place."""
    if not reproducible:
        return x.to(torch.complex128).abs()
    pairs = torch.view_as_real(readable(x).resolve_conj().resolve_neg().reshape(-1))
    (moduli,), _ = reduce((("nrm2", np.float64),), [pairs], [], False, 1, reproducible=True)
    return torch.as_tensor(moduli, device=x.device)


def _merged(partials: list[Tensor], task: Task) -> Tensor:
    if len(partials) == 1:
        return partials[0]
    words = _joined(partials, partials[0].device)
    return _call([], task.only_measuring(), PARTIAL, words)[0]


def _call(part: list[Tensor], task: Task, dtype: Any, partials: Tensor | None) -> list[Tensor]:
    try:
        if found := _core.clip_list(part, task.norm, dtype, partials, *task[1:]):
            return found
    except Error as error:
        if not _may_be_an_overlap(error) or not (shared := sharing_memory(part)):
            raise
        # An element that several have is scaled in a copy of each, and gets one value from all.
        apart = list(part)
        for i in shared:
            apart[i] = part[i].clone()
        with uninterrupted():
            found = _call(apart, task, dtype, partials)
            torch._foreach_copy_([part[i] for i in shared], [apart[i] for i in shared])
        return found
    for x in part:
        check_operand(Operand(x), writes=task.max_norm is not None)
        if not Operand(x).is_viewable and x.numel() > 1 and 0 in x.stride():
            raise written_twice()
    raise invalid("blasd cannot compute on tensors with these layouts; make them contiguous")


def _may_be_an_overlap(error: Error) -> bool:
    """Such a refusal comes before any write."""
    return error.status == "INVALID_VALUE"


def _joined(partials: list[Tensor], device: Any) -> Tensor:
    moved = [_moved(each, device) for each in partials]
    return moved[0] if len(moved) == 1 else torch.cat(moved)


def _moved(x: Tensor, device: Any) -> Tensor:
    """Only a copy to the host waits, as it must before the CPU reads it."""
    return x.to(device, non_blocking=device.type != "cpu")
