"""What a rule is, and the rule of the product, which all the others use."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from .._settings import Settings

Derivatives = tuple[Tensor | None, ...]
#: Runs the operator of that name.
Compute = Callable[[str, Sequence[Tensor], Settings], Sequence[Tensor]]


class Context(NamedTuple):
    """One call, as its rule sees it."""

    compute: Compute
    settings: Settings
    #: Which inputs need a gradient.
    needed: Sequence[bool]

    def run(self, name: str, *inputs: Tensor, **settings: Any) -> Tensor:
        """The first output of an operator, at the call's precision."""
        return self.compute(name, inputs, Settings(self.settings.precision, **settings))[0]

    def again(self, name: str, *inputs: Tensor, **changes: Any) -> Tensor:
        """Like `run`, with all the call's settings."""
        return self.compute(name, inputs, self.settings._replace(checked_by="", **changes))[0]

    def times(self, left: Tensor, right: Tensor) -> Tensor:
        return self.run("product", left.mH, right)


class Rule:
    """In each method, `tensors` begins with the inputs and the outputs."""

    #: How many axes the first output has after the batch's.
    result_axes = 2

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        """The inputs and outputs, with None for each that `backward` and `failed` can do without."""
        raise NotImplementedError

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        """Which matrices failed, in this call or in the factorisation that made its input. None if none can have."""
        return None

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        raise NotImplementedError

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        raise NotImplementedError


class WithStatus(Rule):
    """An operator whose last output is `info`."""

    def failed(self, call: Context, *tensors: Tensor) -> Tensor | None:
        return None if call.settings.checked_by else tensors[-1] != 0


class Product(Rule):
    """The adjoint of the left input, times the right one."""

    def kept(self, needed: Sequence[bool], *tensors: Tensor) -> Derivatives:
        left, right, _ = tensors
        return left if needed[1] else None, right if needed[0] else None, None

    def backward(self, call: Context, *tensors: Tensor) -> Derivatives:
        left, right, _, d_product = tensors
        d_left = call.times(right, d_product.mH) if call.needed[0] else None
        return d_left, call.times(left, d_product) if call.needed[1] else None

    def forward(self, call: Context, *tensors: Tensor) -> Derivatives:
        left, right, _, d_left, d_right = tensors
        return (call.times(d_left.mH, right) + call.times(left.mH, d_right),)
