"""Runs an operation on the arrays of any library, with that library's allocator and stream."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy

from ._errors import raise_on_failure
from ._native import Call
from ._native import outputs as ports
from ._settings import Settings

Arrays = Sequence[Any]
Shape = tuple[int, ...]
_SHAPE = attrgetter("shape")


class Library(ABC):
    """What trifactor needs of an array library."""

    #: The library's module, for its types and `broadcast_to`.
    module: Any
    #: Its types that are computed in.
    floats: tuple[Any, ...]

    @abstractmethod
    def widened(self, array: Any) -> Any:
        """The array as float32 or float64, if it is of a type that is converted, and otherwise itself."""

    def promoted(self, arrays: Arrays) -> Arrays:
        """Arrays of float32 and of float64 in one type, if the library mixes types."""
        return arrays

    @abstractmethod
    def empty(self, like: Any, shape: Shape, dtype: Any = None) -> Any:
        """A new row-major array on the device of `like`, and by default of its type."""

    @abstractmethod
    def capsule(self, array: Any, /) -> object:
        """The array's DLPack capsule. Nothing is synchronised, since the work goes on the library's own stream."""

    @abstractmethod
    def address(self, array: Any, /) -> int: ...

    @abstractmethod
    def stream(self, array: Any, /) -> int:
        """The current stream of the array's device."""

    def allocate(self, like: Any, wanted: list[tuple[Shape, Any]]) -> list[Any]:
        """An `empty` array of each shape and type."""
        return [self.empty(like, shape, dtype) for shape, dtype in wanted]

    def store(self, out: Any, result: Any) -> None:
        """Copies a result to the caller's `out`."""
        if out.shape != result.shape:
            raise RuntimeError(f"trifactor: expected out to have the shape {result.shape}, but got {out.shape}")
        out[...] = result

    def run(self, call: Call, outputs: list[int], like: Any) -> None:
        """Runs the call with a workspace on the device of `like`."""
        workspace = self.empty(like, (call.workspace_bytes,), self.module.uint8)
        call.run(outputs, self.address(workspace), self.stream(like))

    def compute(self, name: str, inputs: Arrays, settings: Settings) -> Arrays:
        """The outputs of an operation on float32 or float64 inputs."""
        first = inputs[0]
        batch, needs_views, wanted = _prepare(name, self.module, first.dtype, *map(_SHAPE, inputs))
        if needs_views:
            inputs = [self._with_one_batch_axis(array, batch) for array in inputs]
        call = Call(name, settings, [*map(self.capsule, inputs)])

        outputs = self.allocate(first, wanted)
        self.run(call, [*map(self.address, outputs)], first)

        if name == "lstsq":
            outputs[1] *= outputs[1]  # torch gives the squares of the residuals' norms.
        if settings.checked_by:
            raise_on_failure(settings.checked_by, name, outputs[-1])
        return outputs

    def _with_one_batch_axis(self, array: Any, batch: Shape) -> Any:
        """A view where the strides allow one. A lone matrix stays alone, and the plan shares it."""
        matrix = tuple(array.shape[-2:])
        if math.prod(array.shape[:-2]) == 1:
            return array if array.ndim <= 3 else array.reshape(matrix)
        if array.shape[:-2] != batch:
            array = self.module.broadcast_to(array, batch + matrix)
        return array if array.ndim == 3 else array.reshape((math.prod(batch), *matrix))


def describe_outputs(name: str, module: Any, dtype: Any, inputs: Sequence[Shape]) -> list[tuple[Shape, Any]]:
    """Each output's shape after its batch axes, and its type if that is not the inputs'. Lengths may be symbolic."""
    element = str(dtype).removeprefix("torch.")
    return [
        (
            tuple(min(inputs[index][axis] for index, axis in sources) for sources in axes),
            None if own == element else getattr(module, own),
        )
        for own, axes in ports(name, element)
    ]


@lru_cache(maxsize=1024)
def _prepare(name: str, module: Any, dtype: Any, *inputs: Shape) -> tuple[Shape, bool, list[tuple[Shape, Any]]]:
    """The batch axes of these inputs, whether they have yet to become one, and each output's shape and type."""
    batches = [tuple(shape[:-2]) for shape in inputs]
    try:
        batch = numpy.broadcast_shapes(*batches)
    except ValueError:
        raise RuntimeError(f"trifactor: the batch axes {batches} do not broadcast") from None
    # A plan takes one batch axis or none, and itself shares a lone matrix.
    return batch, len(batch) > 1, [(batch + shape, own) for shape, own in describe_outputs(name, module, dtype, inputs)]


class NumPy(Library):
    module = numpy
    floats = numpy.dtype("float32"), numpy.dtype("float64")

    def widened(self, array: Any) -> Any:
        if array.dtype.kind != "f":
            return array.astype(numpy.float64) if array.dtype.kind in "biu" else array
        return array.astype(numpy.promote_types(array.dtype, numpy.float32), copy=False)

    def promoted(self, arrays: Arrays) -> Arrays:
        return [array.astype(numpy.float64, copy=False) for array in arrays]

    def empty(self, like: Any, shape: Shape, dtype: Any = None) -> Any:
        return self.module.empty(shape, dtype or like.dtype)

    def capsule(self, array: Any, /) -> object:
        # This form of DLPack cannot describe an array that is read-only or misaligned, so those are copied.
        return numpy.require(array, requirements=["ALIGNED", "WRITEABLE"]).__dlpack__()

    def address(self, array: Any, /) -> int:
        return int(array.ctypes.data)

    def stream(self, array: Any, /) -> int:
        return 0


class CuPy(NumPy):
    def __init__(self, cupy: Any) -> None:
        self.module = cupy

    def capsule(self, array: Any, /) -> object:
        return array.__dlpack__(stream=-1)

    def address(self, array: Any, /) -> int:
        return int(array.data.ptr)

    def stream(self, array: Any, /) -> int:
        return int(self.module.cuda.get_current_stream().ptr)

    def compute(self, name: str, inputs: Arrays, settings: Settings) -> Arrays:
        with inputs[0].device:
            return super().compute(name, inputs, settings)
