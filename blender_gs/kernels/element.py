"""How element kernels are declared.

An element kernel is a small function that runs once for each element of a grid, such as each pixel or each
splat, on any back end. docs/developers/kernels.md says how to write one.
"""

import ctypes
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, NamedTuple, dataclass_transform, get_args, get_type_hints

import numpy as np
from numpy.typing import ArrayLike

from .array import Array
from .job import Address

MOST_ARRAYS = 8  # WebGPU binds no more to one kernel


class ArrayKind(NamedTuple):
    name: str  # in the headers
    dtypes: tuple[str, ...]


_FLOATS, _WORDS, _BYTES = ("float32",), ("uint32", "int32"), ("uint8", "bool")
Floats = Annotated[Array, ArrayKind("Floats", _FLOATS)]
Words = Annotated[Array, ArrayKind("Words", _WORDS)]
Bytes = Annotated[Array, ArrayKind("Bytes", _BYTES)]
FloatsOut = Annotated[Array, ArrayKind("FloatsOut", _FLOATS)]
WordsOut = Annotated[Array, ArrayKind("WordsOut", _WORDS)]
BytesOut = Annotated[Array, ArrayKind("BytesOut", _BYTES)]
Counters = Annotated[Array, ArrayKind("Counters", _WORDS)]
Signed = Annotated[int, ctypes.c_int32]
# A few numbers that travel with the launch. Any other length is declared in the same way.
Float3 = Annotated[ArrayLike, ctypes.c_float * 3]
Float4 = Annotated[ArrayLike, ctypes.c_float * 4]
Float12 = Annotated[ArrayLike, ctypes.c_float * 12]

_SCALARS = {int: ctypes.c_uint32, bool: ctypes.c_uint32, float: ctypes.c_float}


class Signature(NamedTuple):
    """A kernel as the build and the back ends see it."""

    family: str  # the name that its Python module and its header share
    function: str
    arrays: dict[str, ArrayKind]
    values: dict[str, Any]  # ctypes' types
    structure: type[ctypes.Structure]  # the arrays' addresses and then the values


@dataclass_transform(frozen_default=True, eq_default=False)
class ElementKernel:
    """A subclass declares a kernel, and an instance holds the arguments of one launch.

    `class BoxMean` in `elements/filters.py` runs the function `box_mean` of `elements/filters.h`.
    """

    signature: ClassVar[Signature]

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)
        cls.signature = _signature(cls)

    def arrays(self) -> list[Array]:
        return [getattr(self, name) for name in self.signature.arrays]

    def packed(self) -> ctypes.Structure:
        declared = self.signature
        packed = declared.structure()
        for (name, kind), array in zip(declared.arrays.items(), self.arrays(), strict=True):
            if not isinstance(array, Array) or array.dtype not in kind.dtypes:
                raise TypeError(f"{declared.function}: {name} must be an Array of {' or '.join(kind.dtypes)}")
            setattr(packed, name, array.data_ptr())
        for name, ctype in declared.values.items():
            value = getattr(self, name)
            if issubclass(ctype, ctypes.Array):
                getattr(packed, name)[:] = np.ravel(value).tolist()
                continue
            setattr(packed, name, value.item() if isinstance(value, np.generic) else value)
            if ctype is not ctypes.c_float and getattr(packed, name) != value:
                raise ValueError(f"{declared.function}: {name} cannot hold {value}")
        return packed


def _signature(kernel: type) -> Signature:
    hints = get_type_hints(kernel, include_extras=True)
    kinds = {
        field.name: _SCALARS.get(hints[field.name]) or get_args(hints[field.name])[1]
        for field in fields(kernel)
    }
    arrays = {name: kind for name, kind in kinds.items() if isinstance(kind, ArrayKind)}
    values = {name: kind for name, kind in kinds.items() if name not in arrays}
    if len(arrays) > MOST_ARRAYS:
        raise TypeError(f"{kernel.__name__} has more than {MOST_ARRAYS} arrays")
    members = [*((name, Address) for name in arrays), *values.items()]
    function = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in kernel.__name__)
    structure = type(kernel.__name__, (ctypes.Structure,), {"_fields_": members})
    return Signature(kernel.__module__.rpartition(".")[2], function.lstrip("_"), arrays, values, structure)
