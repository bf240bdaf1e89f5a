"""The calls on lists give what the single calls give."""

import numpy as np
import pytest
import torch

import trifactor
from trifactor import foreach

SIZES = [(5, 3), (6, 3), (3, 7), (4, 4), (40, 33), (0, 2), (9, 1), (41, 34)]


def general():
    return [torch.randn(size, dtype=torch.float64) for size in SIZES] + [torch.randn(2, 5, 4, dtype=torch.float64)]


def definite():
    return [a @ a.mT + torch.eye(a.shape[-2]) for a in general()]


def factors():
    return [torch.linalg.cholesky(a) for a in definite()]


def sides(matrices):
    """Vectors and matrices by turns."""
    return [a.new_ones(a.shape[-2]) if i % 2 else torch.randn_like(a) for i, a in enumerate(matrices)]


def with_sides(matrices):
    return matrices, sides(matrices)


CALLS = [
    ("geqrf", lambda: [general()], {}),
    ("qr", lambda: [general()], {}),
    ("qr", lambda: [general()], {"mode": "r"}),
    ("qr", lambda: [general()], {"mode": "complete"}),
    ("cholesky_ex", lambda: [[*definite(), -torch.eye(3, dtype=torch.float64)]], {"upper": True, "jitter": 0.5}),
    ("lstsq_ex", lambda: with_sides(general()), {}),
    ("cholesky_solve", lambda: with_sides(factors())[::-1], {}),
    ("solve_triangular", lambda: with_sides(factors()), {"upper": False}),
    ("solve_triangular", lambda: with_sides(factors()), {"upper": False, "left": False, "unitriangular": True}),
]


@pytest.mark.parametrize(("name", "make", "options"), CALLS)
def test_a_list_is_one_plan_with_the_single_calls_results(device, monkeypatch, name, make, options):
    lists = make()
    expected = [getattr(trifactor, name)(*arrays, **options) for arrays in zip(*lists, strict=True)]
    monkeypatch.delattr(trifactor._linalg, name)
    found = getattr(foreach, name)(*lists, **options)
    assert list(map(type, found)) == list(map(type, expected))
    torch.testing.assert_close(found, expected, equal_nan=True)


def test_gradients_and_mixed_types_go_one_by_one(device):
    matrices = [a.requires_grad_() for a in definite()[:3]]
    assert torch.autograd.gradcheck(
        lambda *each: [it.L for it in foreach.cholesky_ex(a + a.mT for a in each)], matrices
    )
    mixed = foreach.qr([torch.ones(3, 2), torch.ones(2, 2, dtype=torch.float64), [[3], [4]]])
    assert [each.R.dtype for each in mixed] == [torch.float32, torch.float64, np.float64]


def test_numpy_arrays_and_short_lists():
    found = foreach.cholesky_ex([np.array([[4.0]]), np.array([[9.0, 0.0], [0.0, -1.0]])])
    assert found[0].L.tolist() == [[2.0]] and [each.info for each in found] == [0, 2]
    assert foreach.qr([np.array([[3.0], [4.0]])])[0].R.tolist() == [[-5.0]]
    assert foreach.qr([]) == foreach.lstsq_ex([], []) == []


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="expected a list"):
        foreach.qr(torch.ones(2, 3, 3))
    with pytest.raises(RuntimeError, match="2 matrices and 1 right-hand"):
        foreach.lstsq_ex([torch.eye(2)] * 2, [torch.ones(2)])
    with pytest.raises(RuntimeError, match="at index 1 of the list"):
        foreach.cholesky_ex([torch.eye(2), torch.ones(2, 3)])
    with pytest.raises(RuntimeError, match="at least 2 dimensions"):
        foreach.qr([torch.eye(2), torch.ones(2)])
