"""The calls that measure and clip gradients."""

import math
import types
import warnings
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor

from blasd._errors import Error, calling_frame, invalid
from blasd.torch import _ranks
from blasd.torch._operators import run
from blasd.torch._parts import Task, each_once

Tensors: TypeAlias = Tensor | Iterable[Tensor]

_NORMS = {2.0: "nrm2", 1.0: "asum", math.inf: "amax"}


class NonFiniteError(Error, RuntimeError):
    """What `error_if_nonfinite` raises. PyTorch's is a RuntimeError too."""

    __module__ = "blasd.torch"


class Unscaled(NamedTuple):
    norm: Tensor
    """After unscaling, and before clipping."""
    found_inf: Tensor
    """1 if nothing was written because of a NaN or an Inf, and else 0. It is a 0-d float32."""


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
    *,
    reproducible: bool = False,
) -> Tensor:
    """Scales the gradients so that their global norm is at most `max_norm`, and gives that norm.

    With a NaN or an Inf among them, nothing is written. `foreach` changes nothing. With
    `reproducible`, the norm has the same bits however the gradients are sharded, on any device.
    """
    task = Task(_norm(norm_type), float(max_norm), None, error_if_nonfinite, bool(reproducible))
    found = _run_on_gradients(parameters, task)
    if error_if_nonfinite and found[1]:
        raise _not_finite(norm_type, ", so it cannot be clipped")
    return found[0]


def get_total_norm(
    tensors: Tensors,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
    *,
    reproducible: bool = False,
) -> Tensor:
    """The norm of all the tensors' elements together. `foreach` changes nothing."""
    given = [tensors] if isinstance(tensors, Tensor) else each_once(tensors)
    norm = run(given, Task(_norm(norm_type), None, None, False, bool(reproducible)))[0]
    if error_if_nonfinite and not norm.isfinite():
        raise _not_finite(norm_type, "")
    return norm


def unscale_and_clip_(
    parameters: Tensors,
    inv_scale: float | Tensor,
    max_norm: float,
    norm_type: float | str = 2.0,
    *,
    reproducible: bool = False,
) -> Unscaled:
    """Multiplies the gradients by `inv_scale` and clips them, with one factor.

    If an element is not finite, or `inv_scale` is not, nothing is written.
    """
    if not isinstance(inv_scale, Tensor):
        inv_scale = float(inv_scale)
    elif inv_scale.numel() != 1 or inv_scale.is_complex():
        raise invalid(
            f"inv_scale has {inv_scale.numel()} of {inv_scale.dtype}; it must be one real number"
        )
    task = Task(_norm(norm_type), float(max_norm), inv_scale, True, bool(reproducible))
    norm, found_inf = _run_on_gradients(parameters, task)
    return Unscaled(norm, found_inf)


def _norm(norm_type: float | str) -> str:
    try:
        return _NORMS[float(norm_type)]
    except (KeyError, TypeError, ValueError):
        raise invalid(f"norm_type is {norm_type}; it must be 1, 2 or inf") from None


def _run_on_gradients(parameters: Tensors, task: Task) -> list[Tensor]:
    if isinstance(parameters, Tensor):
        parameters = [parameters]
    elif isinstance(parameters, types.GeneratorType) and not (parameters := list(parameters)):
        message = "`parameters` is an empty generator, so nothing is clipped"
        warnings.warn(message, stacklevel=calling_frame()[1] + 1)
    # An operator cannot tell a parameter that comes twice from two that share their gradients.
    given = list(dict.fromkeys(parameters) if torch.compiler.is_compiling() else parameters)
    try:
        grads = [grad for parameter in given if (grad := parameter.grad) is not None]
    except AttributeError as error:
        kind = type(error.obj).__name__
        raise invalid(f"`parameters` holds a {kind}; give tensors, as parameters() does") from None
    if len(grads) < len(given) and _ranks.dtensor_type():
        grads = [grad for each in given if (grad := _ranks.gradient_of(each)) is not None]
    return run(grads, task, given)


def _not_finite(norm_type: float | str, outcome: str) -> NonFiniteError:
    return NonFiniteError(
        "CHECK_NUMERICS_FAIL",
        f"the total norm of order {float(norm_type)} is non-finite{outcome}; "
        "blasd.torch.stats shows where that comes from",
    )
