"""Test data, and readers and writers for it that share no code with the program's."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

DTYPES = {
    "F16": "<f2",
    "F32": "<f4",
    "F64": "<f8",
    "C64": "<c8",
    "I64": "<i8",
    "U8": "|u1",
    "BOOL": "|b1",
}


@dataclass
class Raw:
    """A tensor of a type that NumPy lacks."""

    dtype: str
    shape: list
    data: bytes


def f32(*numbers):
    return np.array(numbers, "f4")


def bf16(numbers):
    """For numbers that need no rounding."""
    bits = np.asarray(numbers, "<f4").view("<u4")
    return Raw("BF16", list(bits.shape), (bits >> 16).astype("<u2").tobytes())


def widen_bf16(raw):
    return (np.frombuffer(raw.data, "<u2").astype("<u4") << 16).view("<f4").reshape(raw.shape)


def random(shape, dtype="f4"):
    generator = np.random.default_rng(1)
    x = generator.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        x = x + 1j * generator.standard_normal(shape)
    return x.astype(dtype)


def safetensors_bytes(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    # The data starts on an odd byte, which the format allows.
    text += b" " * (1 - len(text) % 2)
    return struct.pack("<Q", len(text)) + text + data


def save_safetensors(path, tensors, metadata=None):
    header = {"__metadata__": metadata} if metadata else {}
    data = b""
    for name, tensor in tensors.items():
        if not isinstance(tensor, Raw):
            (dtype,) = (key for key, code in DTYPES.items() if code == tensor.dtype.str)
            tensor = Raw(dtype, list(tensor.shape), tensor.tobytes())
        offsets = [len(data), len(data) + len(tensor.data)]
        header[name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": offsets}
        data += tensor.data
    Path(path).write_bytes(safetensors_bytes(header, data))
    return path


def load_safetensors(path):
    """Gives the tensors and the metadata."""
    stored = Path(path).read_bytes()
    start = 8 + struct.unpack_from("<Q", stored)[0]
    header = json.loads(stored[8:start])
    metadata = header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        begin, end = entry["data_offsets"]
        data = stored[start + begin : start + end]
        if entry["dtype"] in DTYPES:
            tensors[name] = np.frombuffer(data, DTYPES[entry["dtype"]]).reshape(entry["shape"])
        else:
            tensors[name] = Raw(entry["dtype"], entry["shape"], data)
    return tensors, metadata


def save(path, array):
    """Writes one array, in the format that `path` names."""
    path = Path(path)
    if path.suffix.lower() == ".safetensors":
        save_safetensors(path, {path.stem: array})
    elif path.suffix.lower() == ".npz":
        with path.open("wb") as file:
            np.savez_compressed(file, **{path.stem: array})
    elif path.suffix.lower() == ".fvecs":
        np.insert(array.view("<i4"), 0, array.shape[1], axis=1).tofile(path)
    else:
        with path.open("wb") as file:
            np.save(file, array)
    return path


def load(path):
    path = Path(path)
    if path.suffix.lower() == ".safetensors":
        (array,) = load_safetensors(path)[0].values()
        return widen_bf16(array) if isinstance(array, Raw) else array
    if path.suffix.lower() == ".fvecs":
        words = np.fromfile(path, "<i4")
        rows = words.reshape(-1, words[0] + 1)
        assert (rows[:, 0] == words[0]).all()
        return rows[:, 1:].view("<f4")
    if path.suffix.lower() == ".npz":
        with np.load(path) as archive:
            (array,) = archive.values()
        return array
    return np.load(path)


def wide(x):
    """In more precision than any type of blasd's, so that a reference's own error is nothing."""
    return x.astype(np.clongdouble if np.iscomplexobj(x) else np.longdouble)


def nrm2(x, **axes):
    return np.sqrt((np.abs(wide(x)) ** 2).sum(**axes))


def ulps(got, want, dtype):
    """The worst error of `got`, in units in the last place of `dtype`."""
    got, want = np.asarray(got, np.longdouble), np.asarray(want, np.longdouble)
    assert got.shape == want.shape
    finite = np.isfinite(want)
    np.testing.assert_array_equal(got[~finite], want[~finite])
    got, want = got[finite], want[finite]
    return float((np.abs(got - want) / np.spacing(np.abs(want).astype(dtype))).max(initial=0))


def assert_same(got, want):
    """Equal in type, shape and every bit, apart from which NaN a NaN is."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_array_equal(got, want)
    for part in (np.real, np.imag):
        zeros = part(want) == 0
        np.testing.assert_array_equal(np.signbit(part(got)[zeros]), np.signbit(part(want)[zeros]))
