"""Runs an operation on the arrays of any library, with that library's allocator and stream."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy

from ._errors import raise_on_failure
from ._native import Runner
from ._native import outputs as ports
from ._settings import Settings

Arrays = Sequence[Any]
Shape = tuple[int, ...]
#: The operators whose second output is the norms of the residuals, of which torch gives the squares.
_WITH_RESIDUALS = {"lstsq", "lstsq_weighted"}


class Library(ABC):
    """What trifactor needs of an array library.

    The runner calls `capsule`, `address` and `stream` only if it does not have the library's DLPack exchange table.
    """

    #: The library's module, for its types and `broadcast_to`.
    module: Any
    #: Its types that are computed in: the two real ones, and then the two complex ones.
    floats: tuple[Any, ...]
    runner: Runner

    @abstractmethod
    def widened(self, array: Any) -> Any:
        """The array in one of `floats`, if it is of a type that is converted, and otherwise itself."""

    def promoted(self, arrays: Arrays, stay_real: Sequence[bool]) -> Arrays:
        """The arrays in one type, or in the type of its parts, if the library mixes types."""
        return arrays

    def is_conjugated(self, array: Any, /) -> bool:
        """Whether a complex array's values are the conjugates of what its memory holds."""
        return False

    @abstractmethod
    def empty(self, like: Any, shape: Shape, dtype: Any = None) -> Any:
        """A new row-major array on the device of `like`, and by default of its type."""

    @abstractmethod
    def filled(self, like: Any, shape: Shape, value: float) -> Any:
        """A new array of one value, of the device and type of `like`."""

    @abstractmethod
    def allocator(self, like: Any, shape: Shape, strides: Shape | None, dtype: str) -> Callable[[], Any]:
        """A function that makes such an array on the device of `like`, which it must not keep alive.

        Without strides it is row-major.
        """

    @abstractmethod
    def capsule(self, array: Any, /) -> object:
        """The array's DLPack capsule. Nothing is synchronised, since the work goes on the library's own stream."""

    @abstractmethod
    def address(self, array: Any, /) -> int: ...

    @abstractmethod
    def stream(self, array: Any, /) -> int:
        """The current stream of the array's device."""

    def flattened(self, array: Any, batch: list[int]) -> Any:
        """A copy with one batch axis, of an array whose strides allow no such view of the whole batch."""
        matrix = tuple(array.shape[-2:])
        return self.module.broadcast_to(array, (*batch, *matrix)).reshape((math.prod(batch), *matrix))

    def store(self, out: Any, result: Any) -> None:
        """Copies a result to the caller's `out`."""
        if out.shape != result.shape:
            raise RuntimeError(f"trifactor: expected out to have the shape {result.shape}, but got {out.shape}")
        out[...] = result

    def run(self, name: str, inputs: Arrays, settings: Settings) -> Arrays:
        """Runs the plan of an operator on the inputs' memory."""
        outputs = self.runner.run(self, name, tuple(inputs), settings)
        if name in _WITH_RESIDUALS:
            lengths = outputs[1]
            lengths *= lengths
        if settings.checked_by:
            raise_on_failure(settings.checked_by, name, outputs[-1])
        return outputs

    def compute(self, name: str, inputs: Arrays, settings: Settings) -> Arrays:
        """The outputs of an operator on inputs of one of `floats`, each of which has two axes after the batch's."""
        return self.run(name, inputs, settings)

    def at_once(self, name: str, inputs: tuple[Any, ...], settings: Settings) -> Arrays | None:
        """The outputs of a call that needs nothing but its plan, and otherwise None."""
        return None

    def go_together(self, arrays: Arrays) -> bool:
        """Whether one plan can take these arrays of one type as they are, with nothing to record."""
        return True

    def run_each(self, name: str, inputs: Arrays, settings: Settings) -> Arrays:
        """Runs one plan for several calls. Inputs and outputs are those of one call after another."""
        return self.runner.run(self, name, tuple(inputs), settings)

    def square_each(self, arrays: Arrays) -> None:
        """Squares the arrays in place."""
        for array in arrays:
            array *= array


def describe_outputs(
    name: str, module: Any, dtype: Any, inputs: Sequence[Shape], settings: Settings
) -> list[tuple[Shape, Any]]:
    """Each output's shape after its batch axes, and its type. Lengths may be symbolic."""
    return [
        (
            tuple(min([*(inputs[index][axis] for index, axis in sources), *limits]) for sources, limits in axes),
            getattr(module, own),
        )
        for own, axes in ports(name, str(dtype).removeprefix("torch."), settings)
    ]


class NumPy(Library):
    module = numpy
    floats = tuple(map(numpy.dtype, ["float32", "float64", "complex64", "complex128"]))
    runner = Runner(None)

    def widened(self, array: Any) -> Any:
        if array.dtype.kind not in "fc":
            return array.astype(numpy.float64) if array.dtype.kind in "biu" else array
        return array.astype(numpy.promote_types(array.dtype, numpy.float32), copy=False)

    def promoted(self, arrays: Arrays, stay_real: Sequence[bool]) -> Arrays:
        common = numpy.result_type(*(array.dtype for array in arrays))
        pairs = zip(arrays, stay_real, strict=False)
        return [array.astype(numpy.finfo(common).dtype if is_real else common, copy=False) for array, is_real in pairs]

    def empty(self, like: Any, shape: Shape, dtype: Any = None) -> Any:
        return self.module.empty(shape, dtype or like.dtype)

    def filled(self, like: Any, shape: Shape, value: float) -> Any:
        return self.module.full(shape, value, like.dtype)

    def allocator(self, like: Any, shape: Shape, strides: Shape | None, dtype: str) -> Callable[[], Any]:
        # Only torch's own operators ask for strides. CuPy's current device is that of the call.
        return partial(self.module.empty, shape, dtype)

    def capsule(self, array: Any, /) -> object:
        # NumPy aligns a complex number only as it does its parts.
        if array.dtype.kind == "c" and math.gcd(array.ctypes.data, *array.strides) % array.itemsize:
            array = array.copy()
        # This form of DLPack cannot describe an array that is read-only or misaligned, so those are copied.
        return numpy.require(array, requirements=["ALIGNED", "WRITEABLE"]).__dlpack__()

    def address(self, array: Any, /) -> int:
        return int(array.ctypes.data)

    def stream(self, array: Any, /) -> int:
        return 0


class CuPy(NumPy):
    runner = Runner(None)

    def __init__(self, cupy: Any) -> None:
        self.module = cupy

    def empty(self, like: Any, shape: Shape, dtype: Any = None) -> Any:
        with like.device:
            return super().empty(like, shape, dtype)

    def filled(self, like: Any, shape: Shape, value: float) -> Any:
        with like.device:
            return super().filled(like, shape, value)

    def capsule(self, array: Any, /) -> object:
        return array.__dlpack__(stream=-1)

    def address(self, array: Any, /) -> int:
        return int(array.data.ptr)

    def stream(self, array: Any, /) -> int:
        return int(self.module.cuda.get_current_stream().ptr)

    def compute(self, name: str, inputs: Arrays, settings: Settings) -> Arrays:
        with inputs[0].device:
            return super().compute(name, inputs, settings)

    def go_together(self, arrays: Arrays) -> bool:
        return all(array.device == arrays[0].device for array in arrays)

    def run_each(self, name: str, inputs: Arrays, settings: Settings) -> Arrays:
        with inputs[0].device:
            return super().run_each(name, inputs, settings)
