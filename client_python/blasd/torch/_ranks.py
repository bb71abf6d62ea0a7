"""Which elements of a DTensor each rank counts, and how their partials reach the other ranks.

A function that takes a mesh is collective over it. With None for a mesh, the tensors are plain.
"""

import sys
from typing import Any

import torch
from torch import Tensor

Mesh = Any


def is_distributed(x: Tensor) -> bool:
    """It imports nothing, since a build of PyTorch may have no torch.distributed."""
    return isinstance(x, getattr(sys.modules.get("torch.distributed.tensor"), "DTensor", ()))


def by_mesh(tensors: list[Tensor]) -> dict[Mesh, list[int]]:
    """The positions of each mesh's tensors. Plain ones count as replicated over the largest."""
    meshes = [x.device_mesh if is_distributed(x) else None for x in tensors]
    distinct = [mesh for mesh in dict.fromkeys(meshes) if mesh is not None]
    ours = [mesh for mesh in distinct if mesh.get_coordinate() is not None]
    largest = max(ours, key=lambda mesh: mesh.size(), default=None)
    members: dict[Mesh, list[int]] = {}
    for i, mesh in enumerate(meshes):
        members.setdefault(largest if mesh is None else mesh, []).append(i)
    return members


def local(x: Tensor) -> Tensor:
    """What this rank holds of x."""
    if not is_distributed(x):
        return x
    from torch.distributed._functional_collectives import AsyncCollectiveTensor

    held = x.to_local()
    return held.wait() if isinstance(held, AsyncCollectiveTensor) else held


def shares(tensors: list[Tensor], mesh: Mesh) -> list[Tensor]:
    """For each tensor, the elements that this rank counts. Only the first of replicas has any."""
    coordinate = None if mesh is None else mesh.get_coordinate()
    if coordinate is None:
        return list(map(local, tensors))
    from torch.distributed.tensor import Replicate

    found = []
    for x in tensors:
        placements = x.placements if is_distributed(x) else [Replicate()] * mesh.ndim
        if any(each.is_partial() for each in placements):  # The ranks hold the terms of a sum.
            placements = [Replicate() if each.is_partial() else each for each in placements]
            x = x.redistribute(placements=placements)
        is_copy = any(
            at > 0 and each.is_replicate() for at, each in zip(coordinate, placements, strict=True)
        )
        found.append(torch.empty(0, dtype=x.dtype, device=x.device) if is_copy else local(x))
    return found


def gathered(words: Tensor, mesh: Mesh) -> Tensor:
    """Every rank's vector of words, end to end, and in the same order on each."""
    if mesh is None or mesh.get_coordinate() is None:
        return words
    if words.device.type != mesh.device_type:
        words = words.to(mesh.device_type)
    for axis in range(mesh.ndim):
        if mesh.size(axis) > 1:
            own, words = words, words.new_empty(mesh.size(axis) * len(words))
            torch.distributed.all_gather_into_tensor(words, own, mesh.get_group(axis))
    return words
