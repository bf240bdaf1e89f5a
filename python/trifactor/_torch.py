"""torch tensors: the operators `torch.ops.trifactor.*`, and a way round them when nothing is watching.

The dispatcher and a Python operator cost more than a small factorisation, so a plain eager call goes straight to
the plan. Autograd, torch.compile, vmap, tracers and tensor subclasses get the operator. Importing this module
defines the operators.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import _C, Tensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling
from torch.fx.node import has_side_effect
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from ._autograd import as_tuple, differentiable
from ._derivatives import RULES
from ._errors import join_torchs_errors, raise_on_failure
from ._library import Arrays, Library, Shape, describe_outputs
from ._native import Call, operators
from ._settings import Settings

_SETTINGS = (
    "str precision, bool upper, bool transposed, bool right, bool unit_diagonal, float? rcond, float jitter, "
    "str checked_by"
)


class Torch(Library):
    module = torch
    floats = torch.float32, torch.float64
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
            return Library.run(self, call, outputs, like)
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
        if is_compiling():
            outputs = as_tuple(getattr(torch.ops.trifactor, name).default(*inputs, *settings[:-1], ""))
            if settings.checked_by:
                torch.ops.trifactor.check.default(outputs[-1], settings.checked_by, name)
            return outputs
        if not _is_unobserved(inputs):
            return as_tuple(getattr(torch.ops.trifactor, name).default(*inputs, *settings))
        return (_product(*inputs),) if name == "product" else Library.compute(self, name, inputs, settings)


TORCH = Torch()


def _is_unobserved(inputs: Arrays) -> bool:
    """Whether the tensors are no more than their memory, and nothing records what is done with them."""
    if _C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
        return False
    for tensor in inputs:
        if type(tensor) is not Tensor or (tensor.requires_grad and torch.is_grad_enabled()) or tensor.is_neg():
            return False
        # Autograd's zero tensors have no memory, and nor have the wrappers of vmap and grad.
        if tensor.is_meta or tensor._is_zerotensor() or not _C._has_storage(tensor):
            return False
    return not (_C._len_torch_dispatch_stack() or _C._get_tracing_state())


def _product(left: Tensor, right: Tensor) -> Tensor:
    """A matrix product as accurate as its type, whatever autocast and the TF32 flags say."""
    if left.dtype == torch.float32 and not _are_products_exact():
        # The flags belong to the whole process, so changing them for a moment would affect other threads.
        return (left.double() @ right.double()).float()
    return torch.matmul(left, right, out=left.new_empty(0))  # Autocast leaves alone a call with `out`.


def _are_products_exact() -> bool:
    try:
        return torch.get_float32_matmul_precision() == "highest"
    except RuntimeError:  # torch has no single answer once a backend's own flag has been set.
        return False


def _register(name: str, count: int, output_count: int) -> None:
    """Defines the operator of one operation."""

    def returned(outputs: Arrays) -> Any:
        return tuple(outputs) if output_count > 1 else outputs[0]

    def run(*arguments: Any) -> Any:
        if name == "product":
            return _product(*arguments[:count])
        return returned(Library.compute(TORCH, name, arguments[:count], Settings(*arguments[count:])))

    def fake(*arguments: Any) -> Any:
        first, shapes = arguments[0], [tensor.shape for tensor in arguments[:count]]
        batch = torch.broadcast_shapes(*(shape[:-2] for shape in shapes))
        if name == "product":
            return TORCH.empty(first, (*batch, shapes[0][-2], shapes[1][-1]))
        outputs = describe_outputs(name, torch, first.dtype, shapes)
        return returned([TORCH.empty(first, batch + shape, dtype) for shape, dtype in outputs])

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


def _register_check() -> None:
    """Defines the operator that raises for a compiled call. The compiler would drop a call whose results go unused."""

    def run(info: Tensor, caller: str, name: str) -> None:
        raise_on_failure(caller, name, info)

    def batched(_info: Any, axes: Any, info: Tensor, *names: str) -> tuple[None, None]:
        return torch.ops.trifactor.check.default(info.movedim(axes[0], 0), *names), None

    qualified = _define("check", "(Tensor info, str caller, str name) -> ()", run, lambda *_: None)
    torch.library.register_vmap(qualified, batched)
    has_side_effect(torch.ops.trifactor.check.default)


def _define(name: str, schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> str:
    # `custom_op` would import torch's compiler on the first call, which takes seconds.
    qualified = f"trifactor::{name}"
    torch.library.define(qualified, schema, tags=[torch.Tag.pt2_compliant_tag])
    torch.library.impl(qualified, "default", run)
    torch.library.register_fake(qualified, fake)
    return qualified


for _operator in [*operators(), ("product", 2, 1)]:
    _register(*_operator)
_register_check()
join_torchs_errors()
