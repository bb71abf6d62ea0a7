"""The form that a task takes under torch.compile: an operator, or else a break in the graph."""

from typing import Any

import torch
from torch import Tensor

from blasd.torch import _parts
from blasd.torch._parts import Task, norm_dtype

_run_eagerly = torch.compiler.disable(_parts.run)


def run(tensors: list[Tensor], task: Task, owners: list[Tensor] | None = None) -> list[Tensor]:
    if not (torch.compiler.is_compiling() and _fits_an_operator(tensors, task)):
        found: list[Tensor] = _run_eagerly(tensors, task, owners)
        return found
    with torch.no_grad():
        if task.max_norm is None:
            return [torch.ops.blasd.total_norm(tensors, task.norm, task.reproducible)]
        alpha = task.alpha
        if isinstance(alpha, float):  # As an argument, each new value would be compiled anew.
            alpha = torch.ones((), dtype=torch.float64, device=tensors[0].device) * alpha
        return list(
            torch.ops.blasd.clip_(tensors, task.norm, task.max_norm, alpha, task.reproducible)
        )


def _fits_an_operator(tensors: list[Tensor], task: Task) -> bool:
    if not tensors or not all(map(_is_dense, tensors)):
        return False
    # For an operator that writes, Inductor copies the views of a bucket, and in PyTorch 2.10 it
    # reads those that have an offset from the wrong place. Its cache on disk also takes a graph
    # whose inputs share memory for one whose inputs do not.
    with torch.no_grad():
        return task.max_norm is None or len(torch.ops.blasd.count_views(tensors)) == 0


def _is_dense(x: Tensor) -> bool:
    return type(x) in (Tensor, torch.nn.Parameter) and x.layout == torch.strided


def _count_views(tensors: list[Tensor]) -> Tensor:
    """The count is the result's length, since the tracer sees shapes but not storages."""
    at_start = {x.untyped_storage()._cdata for x in tensors if not x.storage_offset()}
    return tensors[0].new_empty(len(tensors) - len(at_start))


def _total_norm(tensors: list[Tensor], norm: str, reproducible: bool) -> Tensor:
    return _parts.run(tensors, Task(norm, None, None, False, reproducible))[0]


def _clip(
    tensors: list[Tensor], norm: str, max_norm: float, alpha: Tensor | None, reproducible: bool
) -> tuple[Tensor, Tensor]:
    total, found_inf = _parts.run(tensors, Task(norm, max_norm, alpha, True, reproducible))
    return total, found_inf


def _fake_norm(tensors: list[Tensor], *_: object) -> Tensor:
    return tensors[0].new_empty((), dtype=norm_dtype(tensors))


def _fake_clip(tensors: list[Tensor], *_: object) -> tuple[Tensor, Tensor]:
    return _fake_norm(tensors), tensors[0].new_empty((), dtype=torch.float32)


def _define(name: str, schema: str, real: Any, fake: Any, written: tuple[str, ...] = ()) -> None:
    operator = torch.library.custom_op(f"blasd::{name}", real, mutates_args=written, schema=schema)
    operator.register_fake(fake)


_define("count_views", "(Tensor[] tensors) -> Tensor", _count_views, _count_views)
_define(
    "total_norm",
    "(Tensor[] tensors, str norm, bool reproducible) -> Tensor",
    _total_norm,
    _fake_norm,
)
_define(
    "clip_",
    "(Tensor(a!)[] tensors, str norm, float max_norm, Tensor? alpha, bool reproducible)"
    " -> (Tensor, Tensor)",
    _clip,
    _fake_clip,
    written=("tensors",),
)
