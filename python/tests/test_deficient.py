"""Matrices of deficient rank or nearly so, ignored rows and jitter: their results and their derivatives."""

import pytest
import torch
from references import columns
from torch import func
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import trifactor

#: A batch of three matrices gets the ranks 1, 2 and 3 from factors of three columns.
RANKS = [1, 2, 3]


def random(*shape):
    return torch.randn(*shape, dtype=torch.float64)


def of_ranks(left, right):
    return left * torch.ones(3, 3).tril()[:, None] @ right.mT


def check_derivatives(function, *inputs):
    inputs = [tensor.clone().requires_grad_() for tensor in inputs]
    assert gradcheck(function, inputs, fast_mode=True, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(function, inputs, fast_mode=True, check_fwd_over_rev=True)


def test_an_intercept_beside_all_the_dummies_has_a_least_norm_solution():
    a, b = [[1, 1, 0], [1, 1, 0], [1, 0, 1], [1, 0, 1]], [2, 4, 5, 7]
    with pytest.raises(trifactor.LinAlgError, match='driver="gelsy"'):
        trifactor.lstsq(a, b)
    fit = trifactor.lstsq(a, b, driver="gelsy")
    assert fit.rank == 2 and fit.solution == pytest.approx([3, 0, 3])


@pytest.mark.parametrize("shape", [(7, 4), (4, 4), (4, 6)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_least_norm_solution_has_derivatives_at_a_constant_rank(device, shape, is_weighted):
    inputs = random(3, shape[0], 3), random(3, shape[1], 3), random(3, shape[0], 2), random(shape[0]).exp()

    def fit(left, right, b, weights):
        return trifactor.lstsq(of_ranks(left, right), b, 1e-9, driver="gelsy", weights=weights if is_weighted else None)

    root = inputs[3].sqrt()[:, None] if is_weighted else 1
    assert fit(*inputs).rank.tolist() == RANKS
    assert_close(fit(*inputs).solution, torch.linalg.pinv(root * of_ranks(*inputs[:2]), 1e-9) @ (root * inputs[2]))
    check_derivatives(lambda *inputs: fit(*inputs).solution, *inputs)


def test_a_gradient_keeps_the_rank_that_the_columns_gave(device):
    # The rows of this matrix, scaled to unit norm, look dependent.
    a, b = random(4, 2) * torch.tensor([1, 1e-20], dtype=torch.float64), random(4)
    fits = [lambda b, driver=driver: trifactor.lstsq(a, b, driver=driver).solution for driver in ["gelsy", "gels"]]
    assert_close(func.jacrev(fits[0])(b), func.jacfwd(fits[1])(b))


@pytest.mark.parametrize("driver", ["gels", "gelsy"])
@pytest.mark.parametrize("ridge", [None, 0.5])
def test_a_row_of_weight_zero_is_ignored_by_the_derivatives_too(device, driver, ridge):
    a, b, weights = random(6, 3), random(6, 2), random(6).exp()
    a[4, 1], b[5, 0], weights[3:] = torch.nan, torch.inf, torch.tensor([2, 0, 0])

    def loss(*inputs):
        fit = trifactor.lstsq(*inputs[:2], driver=driver, weights=inputs[2], ridge=ridge)
        return fit.solution.sin().sum() + fit.residuals.sum()

    whole, short = (a, b, weights), (a[:4], b[:4], weights[:4])
    for found, expected in zip(func.grad(loss, (0, 1, 2))(*whole), func.grad(loss, (0, 1, 2))(*short), strict=True):
        assert_close(found, torch.cat([expected, torch.zeros_like(found[4:])]))
    assert_close(func.jvp(loss, whole, whole), func.jvp(loss, short, short))


def test_a_weight_or_ridge_of_zero_has_its_derivative_from_above(device):
    a, b, at = random(6, 3), random(6), torch.tensor([1, 2, 1, 3, 1, 0, 0], dtype=torch.float64)

    def results(point):
        return torch.cat(trifactor.lstsq(a, b, weights=point[:6], ridge=point[6])[:2])

    differences = torch.stack([results(at + step) - results(at) for step in 1e-8 * torch.eye(7).double()], -1) / 1e-8
    for jacobian in [func.jacrev, func.jacfwd]:
        assert_close(jacobian(results)(at), differences, rtol=1e-5, atol=1e-5)


def test_each_ridge_of_a_path_has_its_solution(device):
    path = trifactor.lstsq(torch.ones(2, 1), torch.tensor([1.0, 5]), ridge=torch.tensor([0.0, 1, 4]))
    assert_close(path.solution, torch.tensor([[3.0], [2], [1]]))
    assert_close(path.residuals, torch.tensor([[8.0], [10], [16]]))


def test_a_negative_weight_fails_its_matrix(device):
    a, weights = torch.eye(2), torch.tensor([[1.0, 2], [1, -2]])
    assert trifactor.lstsq_ex(a, a[0], weights=weights).info.tolist() == [0, -1]
    assert trifactor.lstsq(a, a[0], driver="gelsy", weights=weights).solution.isnan().tolist() == [[0, 0], [1, 1]]
    with pytest.raises(trifactor.LinAlgError, match="Batch element 1"):
        trifactor.lstsq(a, a[0], weights=weights)


@pytest.mark.parametrize("mode", ["reduced", "r"])
def test_pivoted_qr_has_derivatives_up_to_the_rank(device, mode):
    left, right = random(3, 6, 3), random(3, 5, 3)
    is_kept = torch.ones(3, 5).tril().bool()

    def leading(left, right):
        # A column of zeros has a pivot of exactly zero.
        q, r, order, rank = trifactor.qr_pivoted(
            of_ranks(left, right) * torch.tensor([1, 0, 1, 1, 1]), mode, rcond=1e-9
        )
        assert rank.tolist() == RANKS
        # Rounding errors order the columns beyond the rank, so they are put back in A's order.
        kept = torch.where(is_kept[..., None], r, 0).take_along_dim(order.argsort()[:, None], -1)
        return kept if mode == "r" else (torch.where(is_kept[:, None], q, 0), kept)

    inputs = [left.requires_grad_(), right.requires_grad_()]
    assert gradcheck(leading, inputs, fast_mode=True, check_forward_ad=True)


def test_pivoted_cholesky_has_derivatives_at_a_constant_rank(device):
    def factored(x):
        return trifactor.cholesky_pivoted(of_ranks(x, x), tol=1e-9, max_rank=4)

    x = random(3, 5, 3)
    factor, order, rank = factored(x)
    assert rank.tolist() == RANKS
    assert_close(factor @ factor.mT, columns(columns(of_ranks(x, x), order).mT, order))
    check_derivatives(lambda x: factored(x).L, x)


def test_each_matrix_gets_the_first_jitter_that_succeeds(device):
    a = torch.tensor([[1, 1], [1, -0.05], [1, -5], [1, -50]], dtype=torch.float64).diag_embed()
    factor, jitter, info = trifactor.cholesky_safe(a, jitter=0.01, tries=4)
    assert info.tolist() == [0, 0, 0, 2] and jitter[:3].tolist() == pytest.approx([0, 0.1, 10])
    assert_close((factor @ factor.mT)[:3], (a + jitter[:, None, None] * torch.eye(2))[:3])
    assert factor[3].isnan().all()


@pytest.mark.parametrize("jitter", [None, 1e-3])
def test_the_derivatives_follow_the_jitter(device, jitter):
    def results(a):
        return trifactor.cholesky_safe((a + a.mT) / 2, jitter=jitter, tries=20)[:2]

    a = torch.tensor([[4, 1, 0], [1, 5, 1], [0, 1, -0.2]], dtype=torch.float64)
    assert results(a)[1] > 0.4
    check_derivatives(results, a)


def test_an_update_adds_a_row_to_a_qr_factorisation_and_a_downdate_takes_it_out(device):
    a = random(7, 3)
    r, info = trifactor.cholesky_update(trifactor.qr(a[:6], "r").R, a[6], upper=True)
    assert_close(r.mT @ r, a.mT @ a)
    back = trifactor.cholesky_update(r, a[6], upper=True, downdate=True).L
    assert_close(back.mT @ back, a[:6].mT @ a[:6])
    assert [info, trifactor.cholesky_update(torch.eye(2), torch.tensor([0, 2.0]), downdate=True).info] == [0, 2]
