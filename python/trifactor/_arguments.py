"""Checks a call's arrays, with the exceptions that torch raises."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy

from ._library import Arrays, CuPy, Library, NumPy

_NUMPY = NumPy()
#: The library of each type of array that is known to be one, which spares a small call the search.
LIBRARIES: dict[type, Library] = {numpy.ndarray: _NUMPY}
#: The arguments that are never matrices, and always real.
_FEWEST_AXES = {"weights": 1, "ridge": 0}
_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def also_spelt(**names: str) -> Callable[[Callable[_Parameters, _Result]], Callable[_Parameters, _Result]]:
    """Lets a call take torch's keywords, which are not those of its manual, for the arguments that they name."""

    def decorate(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        @wraps(function)
        def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
            return function(*arguments, **respelt(function.__name__, keywords, names))

        return call

    return decorate


def respelt(caller: str, keywords: dict[str, Any], names: dict[str, str]) -> Any:
    if not keywords:
        return keywords
    for theirs, ours in names.items():
        if theirs in keywords and ours in keywords:
            raise TypeError(f"trifactor.{caller}: got both {ours} and {theirs}")
    return {names.get(keyword, keyword): value for keyword, value in keywords.items()}


def library_of(array: Any) -> Library | None:
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):
        from ._torch import TORCH

        if not torch.compiler.is_compiling():
            LIBRARIES[torch.Tensor] = TORCH
        return TORCH
    # A masked array would be computed with the very elements that it hides.
    if isinstance(array, numpy.ndarray) and not hasattr(array, "mask"):
        return _NUMPY
    cupy = sys.modules.get("cupy")
    return CuPy(cupy) if cupy and isinstance(array, cupy.ndarray) else None


def accept(caller: str, may_be_vector: str = "", **arrays: Any) -> tuple[Library, Arrays]:
    """The arrays' library, and the arrays in the type that they are computed in."""
    accepted: list[Any] = []
    for name, array in arrays.items():
        own = LIBRARIES.get(type(array)) or library_of(array)
        if own is None:
            own, array = _NUMPY, _converted(caller, name, array)
        if array.ndim < 2 and array.ndim < (fewest := 1 if name == may_be_vector else _FEWEST_AXES.get(name, 2)):
            least = "1 dimension" if fewest == 1 else "2 dimensions"
            raise RuntimeError(f"trifactor.{caller}: {name} must have at least {least}, but has {array.ndim}")
        if array.dtype not in own.floats:
            array = own.widened(array)
            if array.dtype not in own.floats:
                kinds = "float16, bfloat16, float32, float64, complex64 or complex128"
                raise RuntimeError(f"trifactor.{caller}: expected {name} to be {kinds}, but got {array.dtype}")
        if name in _FEWEST_AXES and array.dtype not in own.floats[:2]:
            raise RuntimeError(f"trifactor.{caller}: {name} must be real, but got {array.dtype}")
        if not accepted:
            library = own
        elif (
            own is not library
            or array.dtype != accepted[0].dtype
            or (own is not _NUMPY and array.device != accepted[0].device)
        ):
            if array.dtype != accepted[0].dtype and own.module is library.module:
                # torch 2.11's compiler would make a tuple of a starred name.
                promoted = library.promoted([*accepted, array], [each in _FEWEST_AXES for each in arrays])
                accepted, array = list(promoted[:-1]), promoted[-1]
            _check_alike(caller, name, array, own, accepted[0].real if name in _FEWEST_AXES else accepted[0], library)
        accepted.append(array)
    return library, accepted


def _converted(caller: str, name: str, data: Any) -> Any:
    """Nested sequences, or a table such as pandas', as a NumPy array."""
    # Another library's array may be on a GPU, and the results would not be of its kind.
    if not isinstance(data, list | tuple | range) and (not hasattr(data, "__array__") or hasattr(data, "__dlpack__")):
        kinds = "a torch tensor, a CuPy or NumPy array, a nested list or a table"
        raise TypeError(f"trifactor.{caller}: {name} must be {kinds}, not {type(data).__name__}")
    try:
        array = numpy.asarray(data)
        if array.dtype != object:
            return array
        # A table whose columns differ in kind comes as objects.
        is_complex = any(issubclass(kind, complex | numpy.complexfloating) for kind in set(map(type, array.flat)))
        return array.astype(numpy.complex128 if is_complex else numpy.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"trifactor.{caller}: {name} is not a rectangular array of numbers: {error}") from None


def _check_alike(caller: str, name: str, array: Any, own: Library | None, first: Any, library: Library) -> None:
    """Requires the library and the device of `first`, and its type."""
    if own is None or own.module is not library.module:
        raise TypeError(f"trifactor.{caller}: expected {name} to be an array of {library.module.__name__} too")
    if library is not _NUMPY and array.device != first.device:
        raise RuntimeError(f"trifactor.{caller}: expected {name} to be on {first.device}, but it is on {array.device}")
    if array.dtype != first.dtype:
        raise RuntimeError(f"trifactor.{caller}: expected {name} to have dtype {first.dtype}, but got {array.dtype}")


def holds_vectors(a: Any, b: Any) -> bool:
    """torch's rule for whether `b` holds vectors."""
    return b.ndim == 1 or b.shape == a.shape[:-1]  # type: ignore[no-any-return]


def rcond_of(given: float | None) -> float | None:
    """A negative `rcond`, such as NumPy's -1, asks for the default."""
    return None if given is not None and given < 0 else given


def deliver(caller: str, library: Library, results: Arrays, out: Any) -> Arrays:
    """The results, which are first copied to `out` if it is given."""
    if out is None:
        return results
    outs = out if isinstance(out, tuple | list) else (out,)
    if len(outs) != len(results):
        raise TypeError(f"trifactor.{caller}: out must hold {len(results)} arrays, but holds {len(outs)}")
    for target, result in zip(outs, results, strict=True):
        _check_alike(caller, "out", target, library_of(target), result, library)
    for target, result in zip(outs, results, strict=True):
        library.store(target, result)
    return outs
