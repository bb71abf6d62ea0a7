"""Times PyTorch on the benchmark's jobs, by the rules that blasd is timed by.

blasd_bench runs this. Each case is JOB:N:TYPE:dense|half_zeros:eager|compiled, and each line of
output is a case and then its median seconds, or else what went wrong. It exits with 127 if there
is no PyTorch for the device.
"""

import argparse
import functools
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import dataclass

ABSENT = 127

try:
    import torch
    from torch import Tensor
    from torch.linalg import vector_norm
except ImportError:
    sys.exit(ABSENT)

ALPHA = 1.7
TYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c64": torch.complex64,
}
# Several times any card's L2 cache.
EVICTION_BYTES = 256 << 20
# Each holds a few operands on the device while it compiles.
MAX_WORKERS = 8

Results = tuple[Tensor, ...]


def norm(x: Tensor) -> Results:
    return (vector_norm(x, dim=-1),)


def norm_and_iamax(x: Tensor) -> Results:
    result_type = torch.promote_types(x.dtype, torch.float32)
    return vector_norm(x, dim=-1, dtype=result_type), x.abs().argmax(dim=-1)


def total(x: Tensor) -> Results:
    return (x.sum(dim=-1, dtype=torch.promote_types(x.dtype, torch.float32)),)


def max_value(x: Tensor) -> Results:
    return (x.amax(dim=-1),)


def argmax_value(x: Tensor) -> Results:
    return (x.argmax(dim=-1),)


def columns(x: Tensor) -> Results:
    return vector_norm(x, dim=0), x.abs().argmax(dim=0)


def scale_norm_and_iamax(x: Tensor) -> Results:
    return norm_and_iamax(x.mul_(ALPHA))


def normalize(x: Tensor) -> Results:
    return (x.div_(vector_norm(x, dim=-1, keepdim=True)),)


def nearest_row(x: Tensor) -> Results:
    query = x[0]
    cosines = torch.mv(x, query) / (vector_norm(x, dim=-1) * vector_norm(query))
    return cosines, cosines.argmax()


def gpt2_sizes() -> list[int]:
    width = 768
    layer = [width] * 2 + [3 * width * width, 3 * width, width * width, width]
    layer += [width] * 2 + [4 * width * width, 4 * width, 4 * width * width, width]
    return [50257 * width, 1024 * width, *layer * 12, width, width]


def many_sizes(count: int) -> list[int]:
    return [64 * (1 + i * 37 % 143) for i in range(count)]


JOBS = {
    job.__name__: job
    for job in (
        norm,
        norm_and_iamax,
        total,
        max_value,
        argmax_value,
        columns,
        scale_norm_and_iamax,
        normalize,
        nearest_row,
    )
}


@dataclass(frozen=True)
class Case:
    """One job on one kind of data. It is timed in the process that compiled it."""

    job: str
    n: int
    element: str
    half_zeros: bool
    compiled: bool
    device: str
    size: int
    shrink: int
    runs: int

    def tensor_sizes(self) -> list[int]:
        if self.job == "clip_many":
            return many_sizes(self.n // self.shrink)
        scale = self.size / (1 << 30)
        return [max(int(size * scale), 1) for size in gpt2_sizes()]

    def operand(self) -> Tensor:
        element = TYPES[self.element]
        length = self.size // element.itemsize
        shape: tuple[int, ...] = (max(length // self.n, 1), self.n) if self.n else (length,)
        if self.job not in JOBS:
            shape = (sum(self.tensor_sizes()),)
        x = torch.empty(shape, dtype=element, device=self.device).uniform_(-1, 1)
        return x.mul_(torch.rand_like(x) < 0.5) if self.half_zeros else x

    def bind(self, x: Tensor) -> Callable[[], Results]:
        if self.job in JOBS:
            return functools.partial(compile_job(self) if self.compiled else JOBS[self.job], x)
        parameters = []
        for gradient in x.split(self.tensor_sizes()):
            parameters.append(torch.empty_like(gradient))
            parameters[-1].grad = gradient
        return lambda: (torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True),)


@functools.cache
def compile_job(case: Case) -> Callable[[Tensor], Results]:
    compiled: Callable[[Tensor], Results] = torch.compile(JOBS[case.job], dynamic=False)
    return compiled


def start_worker() -> None:
    # Past the usual limit of shapes for a function, it would quietly run eagerly.
    torch._dynamo.config.cache_size_limit = 64


def compile_case(case: Case) -> None:
    case.bind(case.operand())()
    torch.cuda.empty_cache()


def device_seconds(run: Callable[[], Results], eviction: Tensor) -> float:
    """The device is still busy when the work is queued, so no launch gap is timed."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    eviction.sum()
    start.record()
    run()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3


def wall_seconds(run: Callable[[], Results], device: str) -> float:
    synchronize = torch.cuda.synchronize if device == "cuda" else lambda: None
    synchronize()
    start = time.perf_counter()
    run()
    synchronize()
    return time.perf_counter() - start


def median_seconds(case: Case) -> float:
    original = case.operand()
    x = original.clone()
    run = case.bind(x)
    wide = original.to(torch.promote_types(x.dtype, torch.float64), copy=True)
    want = JOBS.get(case.job, norm)(wide)[0].flatten()[-1].item()
    del wide
    got = run()[0].flatten()[-1].item()
    # PyTorch's f32 sums are not held to blasd's accuracy.
    if not abs(got - want) <= 0.05 * abs(want) + 1e-6:
        raise ArithmeticError(f"its result is {got}, not {want}")

    eviction = torch.ones(EVICTION_BYTES // 4, device=case.device)
    times = []
    for _ in range(case.runs):
        x.copy_(original)
        if case.device == "cuda" and case.job != "clip_many":
            times.append(device_seconds(run, eviction))
        else:
            times.append(wall_seconds(run, case.device))
    return statistics.median(times)


def time_case(case: Case) -> float:
    try:
        return median_seconds(case)
    finally:
        torch.cuda.empty_cache()


def has_gpu() -> bool:
    return bool(torch.cuda.is_available())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    for name in ("--bytes", "--shrink", "--runs"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("cases", nargs="+")
    args = parser.parse_args()

    cases = {}
    for name in args.cases:
        job, n, element, data, mode = name.split(":")
        options = (args.device, args.bytes, args.shrink, args.runs)
        cases[name] = Case(job, int(n), element, data == "half_zeros", mode == "compiled", *options)
    compiled = [case for case in cases.values() if case.compiled]

    # Compiling takes most of the time, so it is done side by side. Timing is not. Only workers
    # touch the device, since a process that has done so cannot fork.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    count = max(min(len(compiled), len(os.sched_getaffinity(0)), MAX_WORKERS), 1)
    fork = multiprocessing.get_context("fork")
    workers = [ProcessPoolExecutor(1, fork, start_worker) for _ in range(count)]
    worker_of = {case: workers[i % count] for i, case in enumerate(compiled)}
    compiling = [worker.submit(compile_case, case) for case, worker in worker_of.items()]
    if args.device == "cuda" and not workers[0].submit(has_gpu).result():
        return ABSENT
    print("version", torch.__version__, flush=True)
    wait(compiling)

    for name, case in cases.items():
        try:
            print(
                name, worker_of.get(case, workers[0]).submit(time_case, case).result(), flush=True
            )
        except Exception as error:  # One case must not cost the others.
            print(name, repr(error), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
