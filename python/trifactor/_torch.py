"""torch tensors: the operators `torch.ops.trifactor.*`, and a way round them when nothing is watching.

The dispatcher and a Python operator cost more than a small factorisation, so an eager call on plain tensors goes
straight to the plan, or to autograd. torch.compile, vmap, tracers and tensor subclasses get the operator. Importing
this module defines the operators.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import _C, Tensor, is_grad_enabled
from torch.autograd import forward_ad
from torch.compiler import is_compiling, is_dynamo_compiling
from torch.fx.node import has_side_effect
from torch.nn import Parameter
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from ._autograd import as_tuple, differentiable, recorded
from ._composites import COMPOSITES
from ._derivatives import RULES
from ._errors import join_torchs_errors
from ._library import Arrays, Library, Shape, describe_outputs
from ._native import Runner, operators
from ._settings import KINDS, Settings

_SETTINGS = ", ".join(f"{kind.__name__}{'?' * may_be_none} {name}" for name, (kind, may_be_none) in KINDS.items())
#: Each operator as a function that autograd records, for tensors that nothing else watches.
_RECORDED: dict[str, Callable[..., Arrays]] = {}


class Torch(Library):
    module = torch
    floats = torch.float32, torch.float64, torch.complex64, torch.complex128
    runner = Runner(Tensor)
    capsule = staticmethod(to_dlpack)
    address = staticmethod(Tensor.data_ptr)
    is_conjugated = staticmethod(Tensor.is_conj)

    def widened(self, array: Tensor) -> Tensor:
        return array.float() if array.dtype in (torch.float16, torch.bfloat16) else array

    def empty(self, like: Tensor, shape: Shape, dtype: torch.dtype | None = None) -> Tensor:
        return like.new_empty(shape, dtype=dtype)

    def filled(self, like: Tensor, shape: Shape, value: float) -> Tensor:
        return like.new_full(shape, value)

    def allocator(self, like: Tensor, shape: Shape, strides: Shape | None, dtype: str) -> Callable[[], Any]:
        # Tensors from the exchange table's allocator could not be resized, and `record_stream` would ignore them.
        # Of torch's other ways, these have the least to parse.
        model = _nothing(like.device, dtype)
        if strides is None and shape:
            return partial(model.new_empty, *shape)
        return partial(model.new_empty_strided, shape, strides or ())

    def stream(self, array: Tensor) -> int:
        # The public `current_stream` builds an object, which takes as long as a launch.
        return _C._cuda_getCurrentRawStream(array.get_device()) if array.is_cuda else 0

    def store(self, out: Tensor, result: Tensor) -> None:
        if result.requires_grad:
            raise RuntimeError("trifactor: functions with out=... arguments don't support automatic differentiation")
        out.resize_(result.shape).copy_(result)

    def compute(self, name: str, inputs: Arrays, settings: Settings) -> Arrays:
        if is_compiling():
            outputs = as_tuple(getattr(torch.ops.trifactor, name).default(*inputs, *settings))
            if settings.checked_by:
                torch.ops.trifactor.keep.default(outputs[-1])
            return outputs
        if is_watched() or not are_plain(inputs):
            return as_tuple(getattr(torch.ops.trifactor, name).default(*inputs, *settings))
        return self.eagerly(name, inputs, settings)

    def at_once(self, name: str, inputs: tuple[Any, ...], settings: Settings) -> Arrays | None:
        if is_dynamo_compiling() or is_watched():
            return None
        # Of the tensors that are not plain, the runner itself refuses those that have no storage.
        for tensor in inputs:
            if type(tensor) is not Tensor or tensor.requires_grad or tensor.is_neg() or tensor._is_zerotensor():
                return None
        try:
            return self.runner.run(self, name, inputs, settings)
        except (RuntimeError, TypeError, BufferError):
            return None  # The long way converts what it can, and words its refusals as torch does.

    def go_together(self, arrays: Arrays) -> bool:
        if not is_direct(arrays) or (is_grad_enabled() and any(array.requires_grad for array in arrays)):
            return False
        return len(set(map(Tensor.get_device, arrays))) == 1

    def square_each(self, arrays: Arrays) -> None:
        torch._foreach_mul_(list(arrays), list(arrays))

    def eagerly(self, name: str, inputs: Arrays, settings: Settings) -> Arrays:
        """`compute` for plain tensors that only autograd may be watching."""
        for tensor in inputs:
            if tensor.requires_grad and is_grad_enabled():
                return _RECORDED[name](settings, *inputs)
        return self.unrecorded(name, inputs, settings)

    def unrecorded(self, name: str, inputs: Arrays, settings: Settings) -> Arrays:
        """`run`, for the composite operators too."""
        if name in COMPOSITES:
            return (COMPOSITES[name].run(self.run, settings, *inputs),)
        return self.run(name, inputs, settings)


TORCH = Torch()


@cache
def _nothing(device: torch.device, dtype: str) -> Tensor:
    return torch.empty(0, dtype=getattr(torch, dtype), device=device)


def is_watched() -> bool:
    """Whether anything but reverse-mode autograd records or changes what is done with tensors."""
    return bool(
        _C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or _C._len_torch_dispatch_stack()
        or _C._is_tracing()
    )


def are_plain(tensors: Arrays) -> bool:
    """Whether the tensors' values are what their memory holds, or its conjugates."""
    for tensor in tensors:
        if (type(tensor) is not Tensor and type(tensor) is not Parameter) or tensor.is_neg():
            return False
        # Autograd's zero tensors have no memory, and nor have the wrappers of vmap and grad.
        if tensor.is_meta or tensor._is_zerotensor() or not _C._has_storage(tensor):
            return False
    return True


def is_direct(tensors: Arrays) -> bool:
    """Whether a plan may run on the tensors' memory, as far as all but reverse-mode autograd goes."""
    return not (is_compiling() or is_watched()) and are_plain(tensors)


def _register(name: str, count: int, output_count: int) -> None:
    """Defines the operator of one operation."""

    def returned(outputs: Arrays) -> Any:
        return tuple(outputs) if output_count > 1 else outputs[0]

    def run(*arguments: Any) -> Any:
        return returned(TORCH.unrecorded(name, arguments[:count], Settings(*arguments[count:])))

    def fake(*arguments: Any) -> Any:
        first, shapes = arguments[0], [tensor.shape for tensor in arguments[:count]]
        batch = torch.broadcast_shapes(*(shape[:-2] for shape in shapes))
        if name in COMPOSITES:
            return TORCH.empty(first, (*batch, *COMPOSITES[name].shape(*shapes)))
        settings = Settings(*arguments[count:])

        def output(shape: Shape, dtype: torch.dtype) -> Tensor:
            if settings.column_major and len(shape) == 2:
                return TORCH.empty(first, (*batch, *shape[::-1]), dtype).mT
            return TORCH.empty(first, (*batch, *shape), dtype)

        return returned([output(*each) for each in describe_outputs(name, torch, first.dtype, shapes, settings)])

    def batched(_info: Any, axes: Any, *arguments: Any) -> Any:
        # The mapped axis goes first, and axes of one after it line the rest up for broadcasting.
        pairs = zip(arguments[:count], axes, strict=False)
        moved = [tensor[None] if axis is None else tensor.movedim(axis, 0) for tensor, axis in pairs]
        most = max(tensor.ndim for tensor in moved)
        aligned = [tensor[(slice(None), *[None] * (most - tensor.ndim))] for tensor in moved]
        return operator(*aligned, *arguments[count:]), 0

    def below_autograd(*arguments: Any) -> Any:
        with _C._AutoDispatchBelowAutograd():
            return operator(*arguments)

    tensors = ", ".join(f"Tensor input{index}" for index in range(count))
    results = f"({', '.join(['Tensor'] * output_count)})" if output_count > 1 else "Tensor"
    qualified = _define(name, f"({tensors}, {_SETTINGS}) -> {results}", run, fake)
    operator = getattr(torch.ops.trifactor, name).default

    # `register_autograd` has no forward mode, which it ignores in silence, and torch.func refuses it. These two kernels
    # are inside the operator, so they also serve graphs that were compiled, traced or exported.
    for_autograd, for_transforms = differentiable(name, count, RULES[name], TORCH.compute, below_autograd, batched)
    torch.library.impl(qualified, "Autograd", for_autograd)
    torch.library.impl(qualified, "FuncTorchDynamicLayerFrontMode", for_transforms)
    _RECORDED[name] = recorded(name, RULES[name], TORCH.compute, TORCH.unrecorded, is_direct)


def _register_keep() -> None:
    """Defines an operator that does nothing. It keeps the compiler from dropping an unused call that may raise."""

    def batched(_info: Any, _axes: Any, info: Tensor) -> tuple[None, None]:
        return torch.ops.trifactor.keep.default(info), None

    qualified = _define("keep", "(Tensor info) -> ()", lambda _: None, lambda _: None)
    torch.library.register_vmap(qualified, batched)
    has_side_effect(torch.ops.trifactor.keep.default)


def _define(name: str, schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> str:
    # `custom_op` would import torch's compiler on the first call, which takes seconds.
    qualified = f"trifactor::{name}"
    torch.library.define(qualified, schema, tags=[torch.Tag.pt2_compliant_tag])
    torch.library.impl(qualified, "default", run)
    torch.library.register_fake(qualified, fake)
    return qualified


for _operator in [*operators(), *((name, composite.inputs, 1) for name, composite in COMPOSITES.items())]:
    if _operator[0] in RULES:  # The others are fused backward passes.
        _register(*_operator)
_register_keep()
join_torchs_errors()
