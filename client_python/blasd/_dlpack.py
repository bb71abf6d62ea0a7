"""Views other libraries' CPU tensors as NumPy arrays, without a copy."""

import ctypes
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from blasd._errors import invalid

# From dlpack.h: the devices whose memory the CPU can read, and two type codes.
_HOST_DEVICES = {1, 3, 11, 13}
_UNSIGNED, _BFLOAT = 1, 4

# Where the DLTensor lies in each kind of capsule.
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _TensorHead(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
    )


def head_of(capsule: object) -> _TensorHead:
    name = _capsule_name(capsule)
    return _TensorHead.from_address(_capsule_pointer(capsule, name) + _TENSOR_OFFSETS[name])


class _Disguised:
    """Exports a tensor as it is, but bf16, which NumPy does not import, as uint16."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor
        self.was_bf16 = False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._tensor.__dlpack__(**options)
        head = head_of(capsule)
        if head.code == _BFLOAT:
            head.code, self.was_bf16 = _UNSIGNED, True
        return capsule


def from_dlpack(tensor: Any) -> NDArray[Any]:
    if tensor.__dlpack_device__()[0] not in _HOST_DEVICES:
        raise invalid("the tensor is not in host memory; move it to the CPU first")
    if hasattr(tensor, "is_neg"):
        # PyTorch exports neither autograd's state nor the signs that it applies lazily.
        tensor = tensor.detach()
        if tensor.is_neg() or tensor.is_conj():
            copy = from_dlpack(tensor.resolve_neg().resolve_conj())
            copy.flags.writeable = False
            return copy
    disguised = _Disguised(tensor)
    try:
        array = np.from_dlpack(disguised)
    except (BufferError, RuntimeError) as error:
        raise invalid(f"cannot read this {type(tensor).__name__} through DLPack: {error}") from None
    return array.view(ml_dtypes.bfloat16) if disguised.was_bf16 else array
