"""Times `blasd check` and `blasd diff` as processes, beside a script on the format's library.

blasd_bench runs this. It prints each command and its seconds, and the same for its script.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

ROW = 1024
LAYERS = 64
MAX_RUNS = 3  # The slowest scripts take over ten seconds.
BYTES = {"f32": 4, "i32": 4, "f16": 2, "bf16": 2, "fp8": 1, "u8": 1, "q8_0": 34 / 32}

VECS = """import numpy as np
def load(path):
    length = np.fromfile(path, "i4", 1)[0]
    x = np.fromfile(path, "{0}")
    rows = x.reshape(-1, length + 4 // x.itemsize)[:, 4 // x.itemsize:]
    return dict(enumerate(np.array_split(rows, 64)))  # All at once, they would take 16 GiB."""
GGUF = """import gguf, numpy as np
def load(path):
    return {{t.name: {0} for t in gguf.GGUFReader(path).tensors}}"""
TORCH_FILE = "import torch\nload = torch.load"
TORCH_SAFETENSORS = "import torch\nfrom safetensors.torch import load_file as load"

# Each defines load(path), which gives the tensors by name.
LOADERS = {
    "npy f32": "import numpy as np\ndef load(path): return {'x': np.load(path)}",
    "npz f32": "import numpy as np\nload = np.load",
    "fvecs f32": VECS.format("f4"),
    "ivecs i32": VECS.format("i4"),
    "bvecs u8": VECS.format("u1"),
    "safetensors f32": "import numpy as np\nfrom safetensors.numpy import load_file as load",
    "safetensors bf16": TORCH_SAFETENSORS,
    "safetensors fp8": TORCH_SAFETENSORS,
    "pt f32": TORCH_FILE,
    "pt bf16": TORCH_FILE,
    "gguf f16": GGUF.format("t.data"),
    # Only the scales, which is all that `check` looks at.
    "gguf q8_0": GGUF.format("t.data.reshape(-1, 34)[:, :2].copy().view('f2')"),
}

# The same figures as blasd gives, in f32.
NUMPY_CHECK = """for name, x in load(sys.argv[1]).items():
    x = x.astype("f4", copy=False)
    print(name, np.linalg.norm(x), np.abs(x).max(), np.isnan(x).sum(), np.isinf(x).sum(),
          (x == 0).sum())"""
NUMPY_DIFF = """in_b = load(sys.argv[2])
for name, a in load(sys.argv[1]).items():
    a, b = a.astype("f4", copy=False), in_b[name].astype("f4", copy=False)
    d = a - b
    print(name, np.array_equal(a, b), np.linalg.norm(d), np.linalg.norm(b), np.abs(d).max())"""
TORCH_CHECK = """for name, x in load(sys.argv[1]).items():
    x = x.float()
    print(name, x.norm(), x.abs().max(), x.isnan().sum(), x.isinf().sum(), (x == 0).sum())"""
TORCH_DIFF = """in_b = load(sys.argv[2])
for name, a in load(sys.argv[1]).items():
    a, b = a.float(), in_b[name].float()
    d = a - b
    print(name, torch.equal(a, b), d.norm(), b.norm(), d.abs().max())"""
BYTES_DIFF = """in_b = {t.name: t.data for t in gguf.GGUFReader(sys.argv[2]).tensors}
for t in gguf.GGUFReader(sys.argv[1]).tensors:
    print(t.name, (t.data != in_b[t.name]).reshape(-1, 34).any(axis=1).sum())"""


def script(kind: str, command: str) -> str:
    check, diff = (
        (TORCH_CHECK, TORCH_DIFF) if "torch" in LOADERS[kind] else (NUMPY_CHECK, NUMPY_DIFF)
    )
    body = check if command == "check" else BYTES_DIFF if kind.endswith("q8_0") else diff
    return f"import sys\n{LOADERS[kind]}\n{body}"


def save(path: Path, dtype: str, arrays: Arrays) -> None:
    """With the format's own library."""
    if path.suffix == ".pt" or dtype in ("bf16", "fp8"):
        torch = importlib.import_module("torch")
        stored = {"f32": torch.float32, "bf16": torch.bfloat16, "fp8": torch.float8_e4m3fn}[dtype]
        tensors = {name: torch.tensor(x, dtype=stored) for name, x in arrays.items()}
        if path.suffix == ".pt":
            torch.save(tensors, path)
        else:
            importlib.import_module("safetensors.torch").save_file(tensors, path)
    elif path.suffix == ".safetensors":
        importlib.import_module("safetensors.numpy").save_file(arrays, path)
    elif path.suffix == ".gguf":
        gguf = importlib.import_module("gguf")
        writer = gguf.GGUFWriter(path, "llama")
        ggml_type = gguf.GGMLQuantizationType[dtype.upper()]
        quantised = {id(x): x for x in arrays.values()}
        quantised = {key: gguf.quants.quantize(x, ggml_type) for key, x in quantised.items()}
        for name, x in arrays.items():
            writer.add_tensor(name, quantised[id(x)], raw_dtype=ggml_type)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
    elif path.suffix == ".npz":
        np.savez(path, **arrays, allow_pickle=False)
    elif path.suffix == ".npy":
        np.save(path, np.concatenate(list(arrays.values())))
    else:
        with path.open("wb") as file:
            for x in arrays.values():
                rows = x.astype({"f32": "f4", "i32": "i4", "u8": "u1"}[dtype]).view("u1")
                np.hstack([np.full((len(x), 1), ROW, "i4").view("u1"), rows]).tofile(file)


def seconds(command: list[Any], status: int) -> float:
    start = time.perf_counter()
    ended = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if ended.returncode != status:
        raise RuntimeError(f"exit status {ended.returncode}: {ended.stderr.splitlines()[-1:]}")
    return time.perf_counter() - start


def verify(command: list[Any], dtype: str, x: NDArray[Any], copies: int) -> None:
    """A holds `copies` of x, whose numbers every type has, and B as many of 2x."""
    found = json.loads(subprocess.run([*command, "--json"], capture_output=True).stdout)["tensors"]
    if dtype == "q8_0":
        assert len(found) == copies
        assert all(t.get("checked") == "scales" or t["differing"] == x.size // 32 for t in found)
        return
    norm = np.linalg.norm([t["nrm2"] for t in found])
    np.testing.assert_allclose(norm, np.linalg.norm(x.astype("f8")) * copies**0.5, rtol=1e-9)
    assert max(t["amax"] for t in found) == x.max()


def measure(options: argparse.Namespace, folder: Path) -> None:
    extension, dtype = options.kind.split()
    copies = options.tensors or LAYERS
    shape = (4, 4) if options.tensors else (int(options.bytes / BYTES[dtype]) // copies // ROW, ROW)
    # With a few zeros, as weights have.
    x = np.random.default_rng(0).integers(1, 16, shape, "u1").astype("f4")
    x.flat[::100_003] = 0
    paths = [folder / f"{side}.{extension}" for side in "ab"]
    for path, data in zip(paths, [x, 2 * x] if "diff" in options.commands else [x], strict=False):
        save(path, dtype, {f"model.layers.{i}.weight": data for i in range(copies)})
    os.sync()
    for command in options.commands:
        files = paths if command == "diff" else paths[:1]
        ours = [options.program, command, *files]
        theirs = [sys.executable, "-c", script(options.kind, command), *files]
        verify(ours, dtype, x, copies)
        turns = [
            (seconds(ours, status=len(files) - 1), seconds(theirs, status=0))
            for _ in range(min(options.runs, MAX_RUNS))
        ]
        print(command, statistics.median(turn[0] for turn in turns))
        print(f"{command}_script", statistics.median(turn[1] for turn in turns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("kind", choices=LOADERS)
    parser.add_argument("commands", nargs="+", choices=["check", "diff"])
    parser.add_argument("--runs", type=int, default=MAX_RUNS)
    parser.add_argument("--bytes", type=int, default=1 << 30)
    parser.add_argument("--tensors", type=int, help="That many small ones instead")
    options = parser.parse_intermixed_args()
    os.environ.pop("BLASD_SERVER", None)
    try:
        with tempfile.TemporaryDirectory() as folder:
            measure(options, Path(folder))
    except (ModuleNotFoundError, AssertionError, RuntimeError) as error:
        text = "absent" if isinstance(error, ModuleNotFoundError) else " ".join(repr(error).split())
        for command in options.commands:
            print(command, text)


if __name__ == "__main__":
    main()
