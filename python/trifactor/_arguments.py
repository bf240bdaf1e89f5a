"""Checks a call's arrays, with the exceptions that torch raises."""

import sys
from typing import Any

import numpy

from ._errors import HAS_TORCH
from ._library import Arrays, CuPy, Library, NumPy

if HAS_TORCH:
    from torch import Tensor

    from ._torch import TORCH

_NUMPY = NumPy()


def library_of(caller: str, name: str, array: Any) -> Library:
    if HAS_TORCH and isinstance(array, Tensor):
        return TORCH
    # A masked array would be computed with the very elements that it hides.
    if isinstance(array, numpy.ndarray) and not hasattr(array, "mask"):
        return _NUMPY
    cupy = sys.modules.get("cupy")
    if cupy and isinstance(array, cupy.ndarray):
        return CuPy(cupy)
    found = type(array).__name__
    raise TypeError(f"trifactor.{caller}: {name} must be a torch tensor or a CuPy or NumPy array, not {found}")


def accept(caller: str, may_be_vector: str = "", **arrays: Any) -> tuple[Library, Arrays]:
    """The arrays' library, and the arrays in the type that they are computed in."""
    accepted: list[Any] = []
    for name, array in arrays.items():
        own = library_of(caller, name, array)
        if array.ndim < (1 if name == may_be_vector else 2):
            least = "1 dimension" if name == may_be_vector else "2 dimensions"
            raise RuntimeError(f"trifactor.{caller}: {name} must have at least {least}, but has {array.ndim}")
        if array.dtype != own.module.float32 and array.dtype != own.module.float64:
            array = own.widened(array)
            if array.dtype != own.module.float32 and array.dtype != own.module.float64:
                kinds = "float16, bfloat16, float32 or float64"
                raise RuntimeError(f"trifactor.{caller}: expected {name} to be {kinds}, but got {array.dtype}")
        if not accepted:
            library = own
        else:
            check_alike(caller, name, array, library, accepted[0])
        accepted.append(array)
    return library, accepted


def check_alike(caller: str, name: str, array: Any, library: Library, first: Any) -> None:
    """Requires the library and the device of `first`, and its type."""
    if library_of(caller, name, array).module is not library.module:
        raise TypeError(f"trifactor.{caller}: expected {name} to be an array of {library.module.__name__} too")
    if library is not _NUMPY and array.device != first.device:
        raise RuntimeError(f"trifactor.{caller}: expected {name} to be on {first.device}, but it is on {array.device}")
    if array.dtype != first.dtype:
        raise RuntimeError(f"trifactor.{caller}: expected {name} to have dtype {first.dtype}, but got {array.dtype}")


def deliver(caller: str, library: Library, results: Arrays, out: Any) -> Arrays:
    """The results, which are first copied to `out` if it is given."""
    if out is None:
        return results
    outs = out if isinstance(out, tuple | list) else (out,)
    if len(outs) != len(results):
        raise TypeError(f"trifactor.{caller}: out must hold {len(results)} arrays, but holds {len(outs)}")
    for target, result in zip(outs, results, strict=True):
        check_alike(caller, "out", target, library, result)
    for target, result in zip(outs, results, strict=True):
        library.store(target, result)
    return outs
