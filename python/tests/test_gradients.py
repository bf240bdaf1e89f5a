"""Derivatives in unusual conditions: failed matrices, zeros without memory, lowered precision and compilers."""

from contextlib import contextmanager

import pytest
import torch
from calls import CALLS, NO_DERIVATIVE, ONE_OF_EACH, as_tuple, inputs_for
from torch import func
from torch.autograd import functional
from torch.testing import assert_close

import trifactor

DIFFERENTIABLE = [name for name in ONE_OF_EACH if name not in NO_DERIVATIVE]
K = [[4.0, 2.0], [2.0, 5.0]]


def total(name, *inputs):
    return sum(x.sin().sum() for x in as_tuple(CALLS[name].ours(*inputs)) if x.is_floating_point())


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_zero_tensor_without_memory_is_zeros(device, name):
    *others, last = inputs_for(name)
    shape = (3, *last.shape[1:])
    found, expected = (
        make(shape, dtype=last.dtype, device=device)[1:] for make in [torch._efficientzerotensor, torch.zeros]
    )
    if name == "cholesky-upper=False":
        with pytest.raises(trifactor.LinAlgError):
            CALLS[name].ours(found)
    else:
        assert_close(CALLS[name].ours(*others, found), CALLS[name].ours(*others, expected), equal_nan=True)


def test_the_second_derivative_of_a_piecewise_linear_function_is_zero(device):
    def function(b):
        return torch.cat([b, trifactor.solve_triangular(torch.eye(2), b, upper=False)]).abs().sum()

    assert_close(functional.vhp(function, torch.ones(2, 2), torch.ones(2, 2))[1], torch.zeros(2, 2))


@contextmanager
def lowered_products():
    torch.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_autocast_and_the_precision_of_products_change_no_derivative(device, name):
    inputs = tuple(inputs_for(name, dtype=torch.float32))

    def derivatives():
        leaves = [tensor.clone().requires_grad_() for tensor in inputs]
        first = torch.autograd.grad(total(name, *leaves), leaves, create_graph=True)
        second = torch.autograd.grad(sum(x.sin().sum() for x in first), leaves)
        return first, second, func.jvp(lambda *inputs: total(name, *inputs), inputs, inputs)

    expected = derivatives()
    with torch.autocast(device, torch.bfloat16):
        assert_close(derivatives(), expected, rtol=0, atol=0)
    with lowered_products():
        assert_close(derivatives()[0], expected[0], rtol=2e-5, atol=2e-5)


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("order", [7, 141])
def test_the_gradient_of_cholesky_and_its_own_are_torchs(device, order, upper):
    root, weights = torch.randn(2, order, 2 * order, dtype=torch.float64), torch.randn(order, order)

    def derivatives(cholesky):
        a = (root @ root.mT).requires_grad_()
        (first,) = torch.autograd.grad((cholesky(a, upper=upper) * weights).sum(), a, create_graph=True)
        return first, torch.autograd.grad(first.sin().sum(), a)

    assert_close(derivatives(trifactor.cholesky), derivatives(torch.linalg.cholesky), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("unitriangular", [False, True])
@pytest.mark.parametrize("varied", [[0], [1], [0, 1]])
@pytest.mark.parametrize("batches", [((), ()), ((3,), (3,)), ((), (3,)), ((2, 1), (3,))])
def test_the_fused_gradients_of_a_triangular_solve_are_torchs(device, upper, left, unitriangular, varied, batches):
    a = torch.randn(*batches[0], 6, 6, dtype=torch.float64) / 4 + 2 * torch.eye(6)
    inputs = a, torch.randn(*batches[1], *((6, 5) if left else (5, 6)), dtype=torch.float64)
    leaves = [inputs[index].requires_grad_() for index in varied]

    def gradients(solve):
        return torch.autograd.grad(
            solve(*inputs, upper=upper, left=left, unitriangular=unitriangular).sin().sum(), leaves
        )

    assert_close(gradients(trifactor.solve_triangular), gradients(torch.linalg.solve_triangular))


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize(("shape", "count"), [((7, 7), 7), ((3, 90, 70), 70), ((2, 9, 5), 3), ((4, 2), 0)])
def test_the_fused_gradients_of_reflectors_are_those_of_the_rule(device, dtype, shape, count):
    h, weights = torch.randn(2, *shape, dtype=dtype) / shape[-2] ** 0.5
    tau = torch.randn(*shape[:-2], count, dtype=dtype)
    tau[..., 1:2] = 0
    leaves = h.requires_grad_(), tau.requires_grad_()

    def gradients(create_graph):
        return torch.autograd.grad(trifactor.householder_product(h, tau), leaves, weights, create_graph=create_graph)

    assert_close(gradients(create_graph=False), gradients(create_graph=True))


def spoilt(a):
    """A batch whose second matrix fails in QR."""
    return a + torch.tensor([0, torch.nan])[:, None, None]


#: Each gives a batch of two results, of which the second has failed.
FAILURES = {
    "cholesky_ex": lambda a: trifactor.cholesky_ex(a).L,
    "logdet": lambda a: trifactor.cholesky_logdet(trifactor.cholesky_ex(a).L),
    "cholesky_solve": lambda a: trifactor.cholesky_solve(a[0], trifactor.cholesky_ex(a).L),
    "solve_triangular": lambda a: trifactor.solve_triangular(trifactor.cholesky_ex(a, upper=True).L, a, upper=True),
    "lstsq_ex": lambda a: trifactor.lstsq_ex(a, a[0, 0].cos()).solution,
    "residuals": lambda a: trifactor.lstsq_ex(torch.cat([a, a], -2), a[0].reshape(4).cos()).residuals,
    "weighted": lambda a: trifactor.lstsq_ex(a, a[0, 0].cos(), weights=a[0, 1]).solution,
    "ridge": lambda a: trifactor.lstsq_ex(a, a[0, 0].cos(), ridge=a[:, 0, 0] - 2).solution,
    "gelsy": lambda a: trifactor.lstsq(spoilt(a), a[0, 0].cos(), driver="gelsy").solution,
    "cholesky_safe": lambda a: trifactor.cholesky_safe(a - 2 * torch.eye(2)).L,
    "cholesky_pivoted": lambda a: trifactor.cholesky_pivoted(spoilt(a)).L,
    "cholesky_update": lambda a: trifactor.cholesky_update(a, a[0, 0] / 3, downdate=True).L,
    "cholesky_inverse": lambda a: trifactor.cholesky_inverse(trifactor.cholesky_ex(a).L),
    "qr_pivoted": lambda a: trifactor.qr_pivoted(spoilt(a)).R,
    "qr": lambda a: trifactor.qr(spoilt(a)).R,
    "q": lambda a: trifactor.qr(spoilt(a)).Q,
    "qr_r": lambda a: trifactor.qr(spoilt(a), "r").R,
    "ormqr": lambda a: trifactor.ormqr(a, spoilt(a)[:, 0] / 4, a[0]),
    "householder_product": lambda a: trifactor.householder_product(a, spoilt(a)[:, 0] / 4),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_failed_matrix_that_is_not_used_has_a_zero_gradient(device, name):
    batch, one = torch.tensor([K, [[1, 1], [1, 1]]], dtype=torch.float64), torch.ones((), dtype=torch.float64)

    def derivatives(batch):
        def first(s):
            return FAILURES[name](s * batch)[0].sin().sum()

        s = one.clone().requires_grad_()
        gradient = func.grad(first)
        plain = torch.autograd.grad(first(s), s)
        return plain, gradient(one), func.grad(gradient)(one), func.jvp(gradient, (one,), (one,))

    assert FAILURES[name](batch)[1].isnan().any()
    found = derivatives(batch)
    assert_close(found, derivatives(batch[[0, 0]]))
    assert_close(found[0][0], func.jvp(lambda s: FAILURES[name](s * batch)[0].sin().sum(), (one,), (one,))[1])
    assert func.grad(lambda s: FAILURES[name](s * batch).sum())(one).isnan()


@pytest.mark.parametrize(
    ("name", "varied", "unneeded"),
    [
        ("cholesky-upper=False", 0, [0]),
        ("cholesky_ex-upper=True", 0, [0]),
        ("qr-reduced-6x4", 0, [0]),
        ("qr-reduced-3x5", 0, [0]),
        ("cholesky_logdet", 0, [-1]),
        ("householder_product-6x4-4", 0, [-1]),
        ("ormqr-left=True-transpose=False", 2, [2, -1]),
        ("cholesky_solve-upper=True", 0, [0, -1]),
        ("cholesky_solve-upper=True", 1, [0]),
        ("solve_triangular-upper=True-left=True-unit=False", 1, [1, -1]),
        ("solve_positive_definite-lower", 1, [1, -1]),
        ("lstsq-3x7", 1, [1, -1]),
        ("cholesky_safe-upper=False", 0, [0]),
        ("cholesky_pivoted-three", 0, [0]),
        ("cholesky_update-upper=False-down=False", 1, [0]),
    ],
)
def test_what_a_backward_pass_does_not_need_may_be_overwritten(name, varied, unneeded):
    inputs = inputs_for(name)
    leaf = inputs[varied].requires_grad_()

    def gradient(overwritten):
        copies = [tensor.clone() for tensor in inputs]
        result = as_tuple(CALLS[name].ours(*copies))[0]
        summed = result.sum()
        for index in overwritten:
            [*copies, result][index].detach().zero_()
        return torch.autograd.grad(summed, leaf)

    assert_close(gradient(unneeded), gradient([]), rtol=0, atol=0)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
@pytest.mark.parametrize(
    "call",
    [
        trifactor.cholesky,
        torch.vmap(trifactor.cholesky),
        lambda a: trifactor.cholesky_ex(a, check_errors=True),
        lambda a: trifactor.lstsq(a, a),
        lambda a: trifactor.solve_positive_definite(a, a),
    ],
)
def test_a_compiled_call_raises_though_its_results_are_ignored(device, call, backend):
    def function(a):
        call(a)
        return a.mT

    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, backend=backend)
    for needs_gradient in [False, True]:
        compiled(torch.tensor([K], requires_grad=needs_gradient))
        with pytest.raises(trifactor.LinAlgError):
            compiled(torch.ones(1, 2, 2, requires_grad=needs_gradient))


def test_inductor_gives_both_modes_under_autocast(device):
    def both(a):
        _, tangent = func.jvp(trifactor.cholesky, (a,), (torch.eye(2, device=a.device),))
        return tangent, func.grad(lambda a: trifactor.cholesky(a).sum())(a)

    with torch.autocast(device, torch.bfloat16):
        tangent, gradient = torch.compile(both, fullgraph=True)(torch.tensor(K))
    assert_close(tangent, torch.tensor([[0.25, 0], [-0.125, 0.3125]]))
    assert_close(gradient, torch.tensor([[0.1875, 0.125], [0.125, 0.25]]))
