"""Times blasd.torch beside PyTorch, from the call until the device is done.

blasd_bench runs this. Each case is JOB:MODEL. Each line of output is CASE/LIBRARY, and then its
median seconds, "absent", or what went wrong. CASE/bytes is the size of the gradients.
"""

import argparse
import math
import random
import time
from collections.abc import Callable
from typing import Any

import torch_peer  # First, since it exits if there is no PyTorch.

# isort: split
import torch
from helper_times import PEER_TOLERANCE, eviction, medians

import blasd.torch

Shape = tuple[int, ...]

LOSS_SCALE = 1024.0
# The norms are in the thousands, so only the last leaves the gradients alone.
MAX_NORMS = {"clip": 1.0, "unscale": 0.125, "within": 1e9}


def llama_shapes() -> list[Shape]:
    """Those of Llama 3.2 1B."""
    attention: list[Shape] = [(2048, 2048), (512, 2048), (512, 2048), (2048, 2048)]
    layer = [*attention, (8192, 2048), (8192, 2048), (2048, 8192), (2048,), (2048,)]
    return [(128256, 2048), *layer * 16, (2048,)]


MODELS: dict[str, tuple[Any, list[Shape]]] = {
    "gpt2": (
        torch.float32,
        [(n // 768, 768) if n > 3072 else (n,) for n in torch_peer.gpt2_sizes()],
    ),
    "lora": (torch.float32, [(16, 4096), (4096, 16)] * 224),
    "llama": (torch.bfloat16, llama_shapes()),
}


class Step:
    """A model's gradients, and each job on them as a user of either library would write it."""

    def __init__(self, model: str, device: str, shrink: int) -> None:
        dtype, shapes = MODELS[model]
        shapes = [(*shape[:-1], max(shape[-1] // shrink, 1)) for shape in shapes]
        self.device = device
        self.originals = [torch.empty(s, dtype=dtype, device=device) for s in shapes]
        self.parameters = [torch.empty_like(x.uniform_(-1, 1)) for x in self.originals]
        self.names = [f"layer.{i}" for i in range(len(shapes))]
        self.norm = math.hypot(*(float(x.double().norm()) for x in self.originals))
        self.inv_scale = torch.tensor(1 / LOSS_SCALE, device=device)
        self.optimizer = torch.optim.SGD(self.parameters)

    def renew(self) -> None:
        """As after a backward pass, each gradient is at a new address."""
        for i in random.sample(range(len(self.parameters)), len(self.parameters)):
            self.parameters[i].grad = self.originals[i].clone()
        self.scaler = torch.amp.GradScaler(self.device, LOSS_SCALE)
        self.scaler.scale(self.inv_scale)  # Its first use makes its tensors.

    def by_blasd(self, job: str) -> Any:
        if job == "stats":
            grads = [parameter.grad for parameter in self.parameters]
            return blasd.torch.stats(zip(self.names, grads, strict=True)).values()
        if job == "unscale":
            return blasd.torch.unscale_and_clip_(self.parameters, self.inv_scale, MAX_NORMS[job])[0]
        return blasd.torch.clip_grad_norm_(self.parameters, MAX_NORMS[job])

    def by_torch(self, job: str) -> Any:
        if job == "stats":
            grads = [parameter.grad for parameter in self.parameters]
            rows = [(x.norm(), x.sum(), x.min(), x.max(), x.isfinite().all()) for x in grads]
            columns = [torch.stack(column).tolist() for column in zip(*rows, strict=True)]
            return zip(*columns, strict=True)
        if job == "unscale":
            self.scaler.unscale_(self.optimizer)
        return torch.nn.utils.clip_grad_norm_(self.parameters, MAX_NORMS[job])

    def verify(self, job: str, library: str) -> None:
        """Against the same job in 64 bits."""
        self.renew()
        result = getattr(self, f"by_{library}")(job)
        is_ours = library == "blasd"
        tolerance = 5e-7 if is_ours else PEER_TOLERANCE
        if job == "stats":
            for (norm, mean, least, most, *_), x in zip(result, self.originals, strict=True):
                wide, mean = x.double(), mean if is_ours else mean / x.numel()
                want = [float(each) for each in (wide.norm(), wide.mean(), wide.min(), wide.max())]
                got = [norm, mean, least, most]
                torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance)
            return
        alpha = 1 / LOSS_SCALE if job == "unscale" else 1
        torch.testing.assert_close(float(result), self.norm * alpha, rtol=tolerance, atol=0)
        factor = min(alpha, MAX_NORMS[job] / self.norm)
        for parameter, x in zip(self.parameters, self.originals, strict=True):
            want = x.double() * factor
            allowed = want.abs() * (tolerance + torch.finfo(x.dtype).eps / 2)
            if not ((parameter.grad - want).abs() <= allowed).all():
                raise ArithmeticError(f"a gradient is {parameter.grad}, not {want}")

    def timer(self, job: str, library: str) -> Callable[[], float]:
        call = getattr(self, f"by_{library}")
        wait = torch.cuda.synchronize if self.device == "cuda" else lambda: None

        def seconds() -> float:
            self.renew()
            if self.device == "cuda":
                eviction().sum()
            wait()
            start = time.perf_counter()
            call(job)
            wait()
            return time.perf_counter() - start

        return seconds


def measure(job: str, step: Step, runs: int, with_torch: bool) -> dict[str, float | str]:
    size = sum(x.nbytes for x in step.originals)
    lines: dict[str, float | str] = {"blasd": "absent", "torch": "absent", "bytes": size}
    timers = {}
    for library in ["blasd"] + ["torch"] * with_torch:
        try:
            step.verify(job, library)
            timers[library] = step.timer(job, library)
        except Exception as error:  # One library's failure must not cost the other.
            lines[library] = " ".join(repr(error).split())
    return lines | medians(timers, runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, required=True)
    parser.add_argument("--device", choices=["cpu", "cuda"], required=True)
    parser.add_argument("--shrink", type=int, default=1, help="divides each tensor's last axis")
    parser.add_argument("--torch", action="store_true", help="time PyTorch too")
    parser.add_argument("cases", nargs="+")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.exit(torch_peer.ABSENT)

    for case in args.cases:
        job, model = case.split(":")
        step = Step(model, args.device, args.shrink)
        for name, line in measure(job, step, args.runs, args.torch).items():
            print(f"{case}/{name}", line, flush=True)


if __name__ == "__main__":
    main()
