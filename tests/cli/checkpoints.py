"""Writes PyTorch and GGUF files without their libraries, and so can write wrong ones too."""

import io
import pickle
import struct
import zipfile
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

STORAGES = {"f2": "Half", "f4": "Float", "f8": "Double", "c8": "ComplexFloat", "i8": "Long"}


@dataclass(eq=False)
class Global:
    """Is pickled as a reference to `name`, which need not exist."""

    name: str

    def __call__(self):
        raise NotImplementedError


@dataclass(eq=False)
class Call:
    """Is pickled as a call of `name`, and then a __setstate__."""

    name: str
    arguments: tuple = ()
    state: object = None

    def __reduce__(self):
        return Global(self.name), self.arguments, self.state


@dataclass(eq=False)
class Storage:
    data: np.ndarray


def view(storage, shape, strides, offset=0, *more):
    arguments = (storage, offset, shape, strides, False, OrderedDict(), *more)
    return Call("torch._utils._rebuild_tensor_v2", arguments)


def tensor(x):
    x = np.array(x, order="C")
    return view(Storage(x.ravel()), x.shape, tuple(step // x.itemsize for step in x.strides))


class TorchPickler(pickle._Pickler):
    def __init__(self, file, protocol, legacy):
        super().__init__(file, protocol)
        self.legacy = legacy
        self.storages = {}

    def save(self, value, *rest, **options):
        if not isinstance(value, Global):
            return super().save(value, *rest, **options)
        return self.write(b"c%b\n%b\n" % tuple(value.name.encode().rsplit(b".", 1)))

    def persistent_id(self, value):
        if not isinstance(value, Storage):
            return None
        key = self.storages.setdefault(value, str(len(self.storages)))
        kind = Global(f"torch.{STORAGES.get(value.data.dtype.str[1:], 'Byte')}Storage")
        return ("storage", kind, key, "cpu", value.data.size, *[None] * self.legacy)


def pickled(value, protocol=2, legacy=False):
    """Gives the pickle, and the storages by their keys."""
    file = io.BytesIO()
    pickler = TorchPickler(file, protocol, legacy)
    pickler.dump(value)
    return file.getvalue(), {key: storage.data for storage, key in pickler.storages.items()}


def torch_zip(data, storages=(), method=zipfile.ZIP_STORED, byteorder="little"):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr("archive/data.pkl", data)
        archive.writestr("archive/byteorder", byteorder)
        for key in storages:
            archive.writestr(f"archive/data/{key}", storages[key].tobytes())
    return file.getvalue()


def torch_legacy(data, storages):
    first = [pickle.dumps(x, 2) for x in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True})]
    last = [struct.pack("<q", x.size) + x.tobytes() for x in storages.values()]
    return b"".join([*first, data, pickle.dumps(list(storages), 2), *last])


def save_torch(path, value, protocol=2, legacy=False, **options):
    pack = torch_legacy if legacy else torch_zip
    Path(path).write_bytes(pack(*pickled(value, protocol, legacy), **options))
    return path


@dataclass
class Blocks:
    """A quantised tensor."""

    ggml_type: int
    shape: tuple
    data: bytes


def gguf_bytes(tensors, keys=(), order="<", alignment=32):
    """`keys` are (name, value type, bytes)."""

    def text(string):
        return struct.pack(f"{order}Q", len(string)) + string.encode()

    words = struct.pack(f"{order}IQ", 8, 2) + text("a") + text("the")
    keys = [
        ("tokens", 9, words),
        ("general.alignment", 4, struct.pack(f"{order}I", alignment)),
        *keys,
    ]
    header = b"GGUF" + struct.pack(f"{order}IQQ", 3, len(tensors), len(keys))
    for name, kind, value in keys:
        header += text(name) + struct.pack(f"{order}I", kind) + value
    data = b""
    for name, x in tensors.items():
        if not isinstance(x, Blocks):
            code = x.dtype.str[1:]
            kind = {"f4": 0, "f2": 1, "i4": 26, "f8": 28}[code]
            x = Blocks(kind, x.shape, x.astype(order + code).tobytes())
        data += bytes(-len(data) % alignment)
        fields = (len(x.shape), *x.shape[::-1], x.ggml_type, len(data))
        header += text(name) + struct.pack(f"{order}I{len(x.shape)}QIQ", *fields)
        data += x.data
    return header + bytes(-len(header) % alignment) + data


def save_gguf(path, tensors, **options):
    Path(path).write_bytes(gguf_bytes(tensors, **options))
    return path


def split_keys(index, count, tensors):
    return [
        ("split.no", 2, struct.pack("<H", index)),
        ("split.count", 2, struct.pack("<H", count)),
        ("split.tensors.count", 5, struct.pack("<i", tensors)),
    ]
