"""Gives autograd an operator's rule, in both modes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function, forward_ad

from ._derivatives.fused import FUSED
from ._derivatives.rule import Compute, Context, Derivatives, Rule
from ._settings import Settings


def differentiable(
    name: str, count: int, rule: Rule, compute: Callable[..., Any], run: Callable[..., Any], vmap: Callable[..., Any]
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """`run`, which takes `count` tensors and then the settings, in a form for autograd and in one for torch.func."""

    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.call = Context(compute, Settings(*inputs[count:]), ctx.needs_input_grad[:count])
        tensors = (*inputs[:count], *as_tuple(output))
        ctx.save_for_backward(*rule.kept(ctx.call.needed, *tensors))
        ctx.save_for_forward(*tensors)  # torch lets go of these when the call returns.

    def backward(ctx: Any, *cotangents: Tensor) -> Derivatives:
        return *_gradients(rule, ctx.call, ctx.saved_tensors, cotangents), *[None] * len(Settings._fields)

    def jvp(ctx: Any, *tangents: Tensor) -> Any:
        # torch turns forward mode off here, which would make the derivative of an enclosing `jvp` zero.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [forward_ad.unpack_dual(tensor, level=0).primal for tensor in ctx.saved_tensors]
            results = rule.forward(ctx.call, *primals, *tangents[:count])
        return results if len(results) > 1 else results[0]

    def run_and_save(ctx: Any, *arguments: Any) -> Any:
        output = run(*arguments)
        setup_context(ctx, arguments, output)
        return output

    # torch.func needs a separate `setup_context`, with which torch inspects the signature on every call.
    function = partial(_function, name, backward=backward, jvp=jvp)
    return function(forward=run_and_save).apply, function(forward=run, setup_context=setup_context, vmap=vmap).apply


def recorded(
    name: str, rule: Rule, compute: Compute, run: Compute, is_direct: Callable[[Sequence[Tensor]], bool]
) -> Callable[..., tuple[Tensor, ...]]:
    """The cheapest form, for an eager call that only reverse mode sees. It takes the `Settings`, and then the tensors.

    `run` does the work of `compute` on tensors that `is_direct` accepts.
    """
    fused = FUSED.get(name)

    def forward(ctx: Any, settings: Settings, *inputs: Tensor) -> Sequence[Tensor]:
        outputs = run(name, inputs, settings)
        ctx.settings = settings
        ctx.save_for_backward(*rule.kept(ctx.needs_input_grad[1:], *inputs, *outputs))
        if fused:
            ctx.set_materialize_grads(False)
        return outputs

    def backward(ctx: Any, *cotangents: Any) -> Derivatives:
        saved, needed = ctx.saved_tensors, ctx.needs_input_grad[1:]
        given = [each for each in cotangents if each is not None]
        if not given:
            return None, *[None] * len(needed)
        is_plain = not torch.is_grad_enabled() and is_direct(given + [each for each in saved if each is not None])
        call = Context(run if is_plain else compute, ctx.settings, needed)
        if fused and is_plain and (gradients := fused(call, *saved, *cotangents)):
            return None, *gradients
        # An operator that is fused and has several outputs keeps them all.
        pairs = zip(cotangents, saved[len(needed) :], strict=True)
        filled = [torch.zeros_like(output) if each is None else each for each, output in pairs]
        return None, *_gradients(rule, call, saved, filled)

    # `Function.apply` itself only prepares for torch.func.
    apply: Callable[..., Any] = super(Function, _function(name, forward=forward, backward=backward)).apply
    return apply


def _function(name: str, **methods: Callable[..., Any]) -> Any:
    return type(name, (Function,), {key: staticmethod(method) for key, method in methods.items()})


def as_tuple(outputs: Any) -> tuple[Tensor, ...]:
    return outputs if isinstance(outputs, tuple) else (outputs,)


def _is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _gradients(rule: Rule, call: Context, saved: Sequence[Any], cotangents: Sequence[Tensor]) -> Derivatives:
    """The rule's gradients, with zero for the NaN of a matrix that failed and whose cotangents are zero.

    A zero cotangent is not reason enough: `functional.jvp` and `hvp` differentiate the backward pass there.
    """
    idle = rule.failed(call, *saved)
    if idle is None:
        return rule.backward(call, *saved, *cotangents)
    batch_axes = cotangents[0].ndim - rule.result_axes
    for cotangent in cotangents:
        if _is_inexact(cotangent):
            own_axes = tuple(range(batch_axes, cotangent.ndim))
            idle = idle & (cotangent.any(own_axes) if own_axes else cotangent).logical_not()

    def masked(tensor: Any, own_axes: int = 2) -> Any:
        if tensor is None or not _is_inexact(tensor):
            return tensor
        return torch.where(idle.reshape((*idle.shape, *[1] * own_axes)), 0, tensor)

    def masked_output(tensor: Any) -> Any:
        return None if tensor is None else masked(tensor, tensor.ndim - batch_axes)

    if torch.is_grad_enabled():
        # This pass may be differentiated in its turn, and the NaN must not get out that way either.
        inputs, outputs = saved[: len(call.needed)], saved[len(call.needed) :]
        saved = [*map(masked, inputs), *map(masked_output, outputs)]
        cotangents = [*map(masked_output, cotangents)]
    return tuple(map(masked, rule.backward(call, *saved, *cotangents)))
