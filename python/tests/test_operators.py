"""Autograd, torch.compile, vmap and torch's own checks of an operator."""

import pytest
import torch
from calls import CALLS, NO_DERIVATIVE, ONE_OF_EACH, SYMMETRIC, as_tuple, inputs_for
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import trifactor

DIFFERENTIABLE = [name for name in CALLS if name not in NO_DERIVATIVE]


def with_gradients(name, batch=(2,)):
    inputs = inputs_for(name, batch)
    for tensor in inputs:
        tensor.requires_grad_(name in DIFFERENTIABLE)
    return inputs


def smooth(name):
    """The call's differentiable results. Cholesky's gradient holds only for changes that keep its input symmetric."""

    def function(*inputs):
        if name.startswith(SYMMETRIC):
            inputs = [(inputs[0] + inputs[0].mT) / 2, *inputs[1:]]
        return tuple(x for x in as_tuple(CALLS[name].ours(*inputs)) if x.is_floating_point() and x.numel())

    return function


def loss(name):
    return lambda *inputs: sum(result.sin().sum() for result in smooth(name)(*inputs))


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_first_and_second_derivatives(device, name):
    assert gradcheck(smooth(name), with_gradients(name), check_batched_grad=True, check_forward_ad=True)
    assert gradgradcheck(smooth(name), with_gradients(name), fast_mode=True, check_fwd_over_rev=True)


@pytest.mark.parametrize(
    "name", ["lstsq-7x3", "lstsq-3x7", "cholesky_solve-upper=False", "solve_positive_definite-lower"]
)
@pytest.mark.parametrize("shared", [0, 1])
def test_a_shared_input_gets_the_sum_of_its_gradients(device, name, shared):
    inputs = inputs_for(name, (4,))
    inputs[shared] = inputs[shared][0]
    assert gradcheck(
        smooth(name), [tensor.requires_grad_() for tensor in inputs], fast_mode=True, check_forward_ad=True
    )


def test_the_gradient_of_cholesky_is_torchs(device):
    (a,) = with_gradients("cholesky-upper=False")
    ours, theirs = (torch.autograd.grad(f(a).sin().sum(), a) for f in [trifactor.cholesky, torch.linalg.cholesky])
    assert_close(ours, theirs)


@pytest.mark.parametrize("shared", [0, 1])
def test_a_householder_product_has_gradients_for_any_tau(device, shared):
    # With tau·vᵀv = 1 the factor is singular, and with tau = 0 it is the identity.
    inputs = [torch.ones(2, 4, 3, dtype=torch.float64), torch.tensor([[0.25, 0, -3.0]] * 2, dtype=torch.float64)]
    inputs[shared] = inputs[shared][0]
    assert gradcheck(trifactor.householder_product, [tensor.requires_grad_() for tensor in inputs])


def test_a_positive_definite_solve_has_the_gradients_of_its_two_steps(device):
    a, b = with_gradients("solve_positive_definite-lower")
    solutions = [trifactor.solve_positive_definite(a, b), torch.cholesky_solve(b, torch.linalg.cholesky(a))]
    assert_close(*(torch.autograd.grad(x.sin().sum(), (a, b)) for x in solutions))


@pytest.mark.parametrize("name", CALLS)
def test_shapes_and_types_need_no_data(name):
    inputs = inputs_for(name, (3, 2), torch.float32)
    found, expected = (as_tuple(CALLS[name].ours(*(x.to(place) for x in inputs))) for place in ["meta", "cpu"])
    assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in expected]


@pytest.mark.parametrize("name", NO_DERIVATIVE)
def test_a_missing_derivative_raises(name):
    (a,) = inputs_for(name)
    with pytest.raises(RuntimeError, match="derivative|differentiable"):
        loss(name)(a.clone().requires_grad_()).backward()
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="derivative|differentiable"):
        CALLS[name].ours(forward_ad.make_dual(a, a))


@pytest.mark.parametrize("name", CALLS)
def test_vmap_matches_a_batch(device, name):
    inputs = inputs_for(name, (3, 2))
    mapped = torch.vmap(smooth(name), in_dims=1, out_dims=1)(*inputs)
    assert_close(mapped, smooth(name)(*inputs))


def test_vmap_over_one_input(device):
    a, b = torch.randn(2, 5, 3, dtype=torch.float64), torch.randn(4, 5, 1, dtype=torch.float64)
    mapped = torch.vmap(lambda b: trifactor.lstsq(a, b).solution)(b)
    assert_close(mapped, trifactor.lstsq(a, b[:, None]).solution)


@pytest.mark.parametrize("name", ["qr-reduced-6x4", "cholesky-upper=True", "lstsq-7x3"])
def test_gradients_for_each_sample(device, name):
    inputs = with_gradients(name)
    (expected,) = torch.autograd.grad(loss(name)(*inputs), inputs[0])
    assert_close(torch.vmap(torch.func.grad(loss(name)))(*inputs), expected)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_opcheck(device, name):
    inputs = with_gradients(name)
    graph = make_fx(lambda *inputs: CALLS[name].ours(*inputs))(*inputs).graph
    (node,) = (node for node in graph.nodes if getattr(node.target, "namespace", None) == "trifactor")
    if name.startswith(("ormqr", "householder_product")):
        inputs[1] = inputs[1].detach()[..., None].requires_grad_(inputs[1].requires_grad)
    if name.startswith("cholesky_solve"):
        inputs.reverse()
    if "weights" in name:
        ridge = inputs[3][:, None, None] if "ridge" in name else inputs[0].new_empty(0, 1)
        inputs[2:] = (column.detach().requires_grad_(column.requires_grad) for column in [inputs[2][..., None], ridge])
    torch.library.opcheck(node.target, (*inputs, *node.args[len(inputs) :]))


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_compiles_as_one_graph_for_any_batch(device, name):
    torch.compiler.reset()
    compiled = torch.compile(loss(name), fullgraph=True, dynamic=True, backend="aot_eager")
    for batch in [(2,), (9,)]:
        inputs = with_gradients(name, batch)
        found, expected = compiled(*inputs), loss(name)(*inputs)
        assert_close(found, expected)
        if name in DIFFERENTIABLE:
            assert_close(torch.autograd.grad(found, inputs[-1]), torch.autograd.grad(expected, inputs[-1]))


def test_inductor_passes_strided_inputs_and_failures_on(device):
    def whiten(x):
        return trifactor.solve_triangular(trifactor.cholesky(x.mT @ x), x.mT, upper=False) * 2

    compiled, x = torch.compile(whiten, fullgraph=True), torch.randn(3, 20, 4)
    assert_close(compiled(x), whiten(x))
    with pytest.raises(trifactor.LinAlgError):
        compiled(0 * x)
