"""Every operation under every transform and every pair of them, against stock torch."""

import itertools

import pytest
import torch
from calls import CALLS, NO_DERIVATIVE, ONE_OF_EACH, SYMMETRIC, as_tuple, inputs_for
from torch import func
from torch.autograd import forward_ad, functional
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close


def reflected(h, tau, c, left, transpose):
    """`torch.ormqr`, which has no forward mode. The derivatives of `householder_product` cannot be mapped twice."""
    q = torch.eye(h.shape[-2], dtype=h.dtype)
    vectors = h.tril(-1) + torch.eye(*h.shape[-2:], dtype=h.dtype)
    for index in range(tau.shape[-1]):
        v = vectors[..., index, None]
        q = q - tau[..., index, None, None] * (q @ v) @ v.mT
    q = q.mT if transpose else q
    return q @ c if left else c @ q


def least_squares(a, b):
    """`torch.linalg.lstsq` of a tall matrix, whose residuals torch differentiates only in part."""
    x = torch.linalg.pinv(a) @ b
    return x, (b - a @ x).square().sum(-2)


#: torch's own calls, where the namesake lacks a derivative or reads more of its input.
REFERENCES = {
    "qr-r-6x4": lambda a: torch.linalg.qr(a).R,
    "ormqr-left=False-transpose=True": lambda *inputs: reflected(*inputs, left=False, transpose=True),
    "householder_product-6x5-2": lambda h, tau: reflected(h, tau, torch.eye(6, 5, dtype=h.dtype), True, False),
    "cholesky_solve-upper=True": lambda b, factor: torch.cholesky_solve(b, factor.triu(), upper=True),
    "solve_positive_definite-upper-jitter": lambda a, b: (a + torch.eye(5) / 2).inverse() @ b,
    "cholesky_logdet": lambda factor: factor.diagonal(0, -2, -1).square().log().sum(-1),
    "lstsq-7x3": least_squares,
    "cholesky_inverse-upper=False": lambda factor: (factor.tril() @ factor.tril().mT).inverse(),
}


def on_vectors(name, call, inputs):
    """The call as a map between short vectors, which is what each transform takes and gives.

    The vector moves every input along fixed directions, and the result is a few sums of all the outputs.
    """
    directions = [torch.randn(*tensor.shape, 2, dtype=tensor.dtype) / 20 for tensor in inputs]
    if name.startswith(SYMMETRIC):
        directions[0] = directions[0] + directions[0].transpose(0, 1)

    def function(x):
        outputs = as_tuple(call(*[a + (d * x).sum(-1) for a, d in zip(inputs, directions, strict=True)]))
        flat = torch.cat([y.reshape(-1) for y in outputs if y.is_floating_point()])
        return torch.stack([flat.sin().sum(), flat.cos().sum()])

    return function


def backward(f):
    def gradient(x):
        x = x if x.requires_grad else x.clone().requires_grad_()
        return torch.autograd.grad(f(x).sin().sum(), x, create_graph=True)[0]

    return gradient


def dual(f):
    def tangent(x):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(f(forward_ad.make_dual(x, x.cos()))).tangent

    return tangent


TRANSFORMS = {
    "compile": lambda f: torch.compile(f, fullgraph=True, backend="aot_eager"),
    "vmap": lambda f: lambda x: torch.vmap(f)(torch.stack([x, x / 2])).prod(0),
    "grad": lambda f: func.grad(lambda x: f(x).sin().sum()),
    "jvp": lambda f: lambda x: func.jvp(f, (x,), (x.cos(),))[1],
}
OTHERS = {
    "backward": backward,
    "dual": dual,
    "vjp": lambda f: lambda x: func.vjp(f, x)[1](x.cos())[0],
    "jacrev": func.jacrev,
    "jacfwd": func.jacfwd,
    "hessian": func.hessian,
    "jacobian": lambda f: lambda x: functional.jacobian(f, x, vectorize=True),
    "forward_jacobian": lambda f: lambda x: functional.jacobian(f, x, vectorize=True, strategy="forward-mode"),
    "vectorised_hessian": lambda f: lambda x: functional.hessian(lambda x: f(x).sum(), x, vectorize=True),
    "functional_jvp": lambda f: lambda x: functional.jvp(f, x, x.cos())[1],
    "hvp": lambda f: lambda x: functional.hvp(lambda x: f(x).sum(), x, x.cos())[1],
    "traced": lambda f: make_fx(f)(torch.zeros(2, dtype=torch.float64)),
}
#: The outermost transform comes first.
COMPOSITIONS = [
    *[(name,) for name in [*TRANSFORMS, *OTHERS]],
    *itertools.product(TRANSFORMS, ["vmap", "grad", "jvp"]),
    ("backward", "backward"),
    ("backward", "dual"),
    ("backward", "jvp"),
    ("backward", "vmap"),
    ("dual", "backward"),
    ("jvp", "traced"),
    ("grad", "traced"),
    ("jvp", "jvp", "jvp"),
    ("compile", "jvp", "grad"),
]


def transformed(function, composition):
    for transform in reversed(composition):
        function = (TRANSFORMS | OTHERS)[transform](function)
    return function


@pytest.mark.parametrize("composition", COMPOSITIONS, ids="-of-".join)
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_composition_matches_torch(device, name, composition):
    torch.compiler.reset()
    inputs, x = inputs_for(name, ()), torch.randn(2, dtype=torch.float64)
    functions = []
    for call in [CALLS[name].ours, REFERENCES.get(name, CALLS[name].torchs)]:
        torch.manual_seed(1)
        functions.append(on_vectors(name, call, inputs))
    ours = transformed(functions[0], composition)
    if name in NO_DERIVATIVE and not set(composition) <= {"compile", "vmap", "traced"}:
        with pytest.raises(RuntimeError, match="derivative"):
            ours(x)
        return
    expected = transformed(functions[1], [each for each in composition if each not in ("compile", "traced")])(x)
    assert expected.any()
    assert_close(ours(x), expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("outer", ["vmap", "grad", "jvp"])
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_torch_refuses_to_transform_a_compiled_function_from_outside(name, outer):
    torch.compiler.reset()
    function = transformed(on_vectors(name, CALLS[name].ours, inputs_for(name, ())), [outer, "compile"])
    with pytest.raises(RuntimeError, match="functorch"):
        function(torch.ones(2, dtype=torch.float64))
