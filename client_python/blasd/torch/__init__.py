"""The gradient step of a PyTorch training loop. docs/torch.md has the rules.

from blasd.torch import clip_grad_norm_     # In place of torch.nn.utils's.
"""

from blasd.torch._clipping import (
    NonFiniteError,
    Unscaled,
    clip_grad_norm_,
    get_total_norm,
    unscale_and_clip_,
)
from blasd.torch._stats import Figures, Stats, stats

__all__ = [
    "Figures",
    "NonFiniteError",
    "Stats",
    "Unscaled",
    "clip_grad_norm_",
    "get_total_norm",
    "stats",
    "unscale_and_clip_",
]
