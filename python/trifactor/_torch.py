"""torch tensors: the operators `torch.ops.trifactor.*`, and a way round them when nothing is watching.

The dispatcher and a Python operator cost more than a small factorisation, so a plain eager call goes straight to
the plan. Autograd, torch.compile, vmap, tracers and tensor subclasses get the operator.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import _C, Tensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from ._gradients import GRADIENTS
from ._library import Arrays, Library, Shape, describe_outputs
from ._native import Call, operators
from ._settings import Settings

_SETTINGS = (
    "str precision, bool upper, bool transposed, bool right, bool unit_diagonal, float? rcond, float jitter, "
    "str checked_by"
)


class Torch(Library):
    module = torch
    capsule = staticmethod(to_dlpack)
    address = staticmethod(Tensor.data_ptr)

    def widened(self, array: Tensor) -> Tensor:
        return array.float() if array.dtype in (torch.float16, torch.bfloat16) else array

    def empty(self, like: Tensor, shape: Shape, dtype: torch.dtype | None = None) -> Tensor:
        # torch parses the shape sooner as a keyword.
        return like.new_empty(size=shape, dtype=dtype) if dtype else like.new_empty(size=shape)

    def allocate(self, like: Tensor, wanted: list[tuple[Shape, Any]]) -> list[Tensor]:
        # A call of `empty` for each would be felt in a small operation.
        new = like.new_empty
        return [new(size=shape, dtype=dtype) if dtype else new(size=shape) for shape, dtype in wanted]

    def stream(self, array: Tensor) -> int:
        # The public `current_stream` builds an object, which takes as long as a launch.
        return _C._cuda_getCurrentRawStream(array.get_device()) if array.is_cuda else 0

    def run(self, call: Call, outputs: list[int], like: Tensor) -> None:
        if not like.is_cuda or like.get_device() != _C._cuda_getDevice():
            return super().run(call, outputs, like)
        # The same allocator, without the cost of a tensor.
        stream = self.stream(like)
        workspace = _C._cuda_cudaCachingAllocator_raw_alloc(call.workspace_bytes or 1, stream)
        try:
            call.run(outputs, workspace, stream)
        finally:
            _C._cuda_cudaCachingAllocator_raw_delete(workspace)

    def store(self, out: Tensor, result: Tensor) -> None:
        if result.requires_grad:
            raise RuntimeError("trifactor: functions with out=... arguments don't support automatic differentiation")
        out.resize_(result.shape).copy_(result)

    def compute(self, name: str, inputs: Arrays, settings: Settings) -> Arrays:
        if not is_compiling():
            if _C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
                return _as_tuple(_FUNCTIONS[name](*inputs, *settings))
            if _is_unobserved(inputs):
                return Library.compute(self, name, inputs, settings)
        return _as_tuple(getattr(torch.ops.trifactor, name).default(*inputs, *settings))


TORCH = Torch()


def _is_unobserved(inputs: Arrays) -> bool:
    for tensor in inputs:
        if type(tensor) is not Tensor or tensor.is_meta or tensor.is_neg():
            return False
        if tensor.requires_grad and torch.is_grad_enabled():
            return False
    return not (_C._len_torch_dispatch_stack() or _C._get_tracing_state())


def _as_tuple(outputs: Any) -> tuple[Tensor, ...]:
    return outputs if isinstance(outputs, tuple) else (outputs,)


def _register(name: str, count: int, output_count: int) -> Callable[..., Any]:
    """Defines one operator, and returns the form of it that the transforms of torch.func can differentiate."""

    def returned(outputs: Arrays) -> Any:
        return tuple(outputs) if output_count > 1 else outputs[0]

    def run(*arguments: Any) -> Any:
        return returned(Library.compute(TORCH, name, arguments[:count], Settings(*arguments[count:])))

    def fake(*arguments: Any) -> Any:
        first, shapes = arguments[0], [tensor.shape for tensor in arguments[:count]]
        batch = torch.broadcast_shapes(*(shape[:-2] for shape in shapes))
        outputs = describe_outputs(name, torch, first.dtype, shapes)
        return returned([TORCH.empty(first, batch + shape, dtype) for shape, dtype in outputs])

    def batched(_info: Any, axes: Any, *arguments: Any) -> Any:
        # The mapped axis goes first, and axes of one after it line the rest up for broadcasting.
        pairs = zip(arguments[:count], axes, strict=False)
        moved = [tensor[None] if axis is None else tensor.movedim(axis, 0) for tensor, axis in pairs]
        most = max(tensor.ndim for tensor in moved)
        aligned = [tensor[(slice(None), *[None] * (most - tensor.ndim))] for tensor in moved]
        return operator(*aligned, *arguments[count:]), 0

    def save(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.settings = Settings(*inputs[count:])
        ctx.save_for_backward(*inputs[:count], *_as_tuple(output))

    def backward(ctx: Any, *gradients: Any) -> Any:
        saved, needed = ctx.saved_tensors, ctx.needs_input_grad[:count]
        results = GRADIENTS[name](TORCH.compute, ctx.settings, needed, *saved, *gradients)
        return (*results, *[None] * len(ctx.settings))

    tensors = ", ".join(f"Tensor input{index}" for index in range(count))
    results = f"({', '.join(['Tensor'] * output_count)})" if output_count > 1 else "Tensor"
    # `custom_op` would import torch's compiler on the first call, which takes seconds.
    qualified = f"trifactor::{name}"
    torch.library.define(qualified, f"({tensors}, {_SETTINGS}) -> {results}", tags=[torch.Tag.pt2_compliant_tag])
    torch.library.impl(qualified, "default", run)
    torch.library.register_fake(qualified, fake)
    torch.library.register_vmap(qualified, batched)
    torch.library.register_autograd(qualified, backward, setup_context=save)
    operator = getattr(torch.ops.trifactor, name).default

    # torch.func refuses the function that `register_autograd` makes, and forward mode would ignore it in silence.
    members = {"forward": lambda *arguments: operator(*arguments), "setup_context": save, "backward": backward}
    methods = {key: staticmethod(member) for key, member in members.items()}
    function: Any = type(name, (torch.autograd.Function,), {"generate_vmap_rule": True, **methods})
    return function.apply  # type: ignore[no-any-return]


_FUNCTIONS = {name: _register(name, *counts) for name, *counts in operators()}
