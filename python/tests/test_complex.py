"""Complex matrices: LAPACK's results, torch's conjugate views and gradients, and NumPy's mixed types."""

import numpy
import pytest
import scipy.linalg
import torch
from calls import CALLS, NO_DERIVATIVE, ONE_OF_EACH, SYMMETRIC, as_tuple, inputs_for
from torch import func
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import trifactor
from trifactor import foreach


def complex_inputs(name, batch=(2,)):
    return inputs_for(name, batch, torch.complex128)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.complex128, 1e-10), (torch.complex64, 1e-4)])
@pytest.mark.parametrize("name", CALLS)
def test_results_and_their_types_match_torch(device, name, dtype, tolerance):
    def narrowed(tensor):
        if tensor.is_complex():
            return tensor.to(dtype)
        return tensor.to(dtype.to_real()) if tensor.is_floating_point() else tensor

    inputs = complex_inputs(name)
    expected = tuple(map(narrowed, as_tuple(CALLS[name].torchs(*inputs))))
    assert_close(as_tuple(CALLS[name].ours(*map(narrowed, inputs))), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("shape", [(1, 1), (5, 1), (1, 4), (7, 7), (64, 16), (40, 90), (130, 130), (300, 130)])
def test_reflectors_are_those_of_zgeqrf(device, shape):
    a = torch.randn(shape, dtype=torch.complex128)
    # Unlike LAPACK's, MKL's may skip a last reflector that has no tail. A row of zeros gives it one.
    h, tau, _, _ = scipy.linalg.lapack.zgeqrf(numpy.pad(a.cpu().numpy(), [(0, 1), (0, 0)]))
    h, tau = h[:-1], tau[: min(shape)]
    found = trifactor.geqrf(a)
    assert_close((found.a.cpu().numpy(), found.tau.cpu().numpy()), (h, tau), rtol=1e-11, atol=1e-11)
    assert not found.a.diagonal().imag.any()


@pytest.mark.parametrize("upper", [False, True])
def test_the_imaginary_part_of_a_hermitian_diagonal_is_ignored(device, upper):
    (a,) = complex_inputs("cholesky-upper=False")
    factor = trifactor.cholesky(a + 3j * torch.eye(5), upper=upper)
    assert_close(factor, trifactor.cholesky(a, upper=upper), rtol=0, atol=0)
    assert not factor.diagonal(0, -2, -1).imag.any()


@pytest.mark.parametrize("name", CALLS)
def test_a_conjugate_view_gives_the_result_of_its_copy(device, name):
    inputs = complex_inputs(name)
    for index, tensor in enumerate(inputs):
        viewed = [*inputs[:index], tensor.conj_physical().conj(), *inputs[index + 1 :]]
        assert viewed[index].is_conj() == tensor.is_complex()
        assert_close(CALLS[name].ours(*viewed), CALLS[name].ours(*inputs), rtol=1e-12, atol=1e-12)


def test_a_conjugate_view_is_not_copied(device):
    a = torch.randn(3, 4, 6, dtype=torch.complex64).mH
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        trifactor.qr(a)
    names = {event.name for event in profile.events()}
    assert "aten::new_empty" in names
    assert not names & {"aten::copy_", "aten::clone", "aten::resolve_conj"}


def test_a_conjugate_view_under_a_dispatch_mode(device):
    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments, keywords=None):
            return function(*arguments, **(keywords or {}))

    a = torch.randn(6, 4, dtype=torch.complex128).conj()
    with Watching():
        found = trifactor.qr(a)
    assert_close(tuple(found), tuple(torch.linalg.qr(a)))


def differentiable(name):
    def function(first, *rest):
        first = (first + first.mH) / 2 if name.startswith(SYMMETRIC) else first
        outputs = as_tuple(CALLS[name].ours(first, *rest))
        return tuple(y for y in outputs if y.numel() and (y.is_complex() or y.is_floating_point()))

    return function


@pytest.mark.parametrize("name", [name for name in CALLS if name not in NO_DERIVATIVE])
def test_derivatives_match_finite_differences(device, name):
    inputs = [tensor.requires_grad_() for tensor in complex_inputs(name, ())]
    assert gradcheck(differentiable(name), inputs, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(differentiable(name), inputs, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("name", [name for name in ONE_OF_EACH if name not in NO_DERIVATIVE])
def test_transforms_and_the_compiler_give_the_eager_gradient(device, name):
    def loss(*inputs):
        return sum(y.sin().real.sum() for y in differentiable(name)(*inputs))

    def gradient(function):
        leaves = [tensor.clone().requires_grad_() for tensor in inputs]
        return torch.autograd.grad(function(*leaves), leaves)

    torch.compiler.reset()
    inputs = complex_inputs(name)
    expected = gradient(loss)
    assert_close(func.vmap(func.grad(loss, tuple(range(len(inputs)))))(*inputs), expected)
    assert_close(gradient(torch.compile(loss, fullgraph=True, backend="aot_eager")), expected)


def test_a_failed_matrix_that_is_masked_has_no_gradient(device):
    (a,) = complex_inputs("cholesky-upper=False")
    batch = torch.stack([a[0], -a[1]]).requires_grad_()
    for create_graph in [False, True]:
        loss = trifactor.cholesky_ex(batch).L[0].imag.sum()
        (gradient,) = torch.autograd.grad(loss, batch, create_graph=create_graph)
        assert gradient[0].any() and not gradient[1].any()


def test_lists_take_complex_matrices(device):
    matrices = [torch.randn(columns, rows, dtype=torch.complex128).mH for rows, columns in [(5, 3), (9, 4), (2, 6)]]
    sides = [torch.randn(len(a), 2, dtype=torch.complex128) for a in matrices]
    assert_close(foreach.qr(matrices), list(map(trifactor.qr, matrices)))
    assert_close(foreach.lstsq_ex(matrices, sides), list(map(trifactor.lstsq_ex, matrices, sides)))


@pytest.mark.parametrize(
    ("of_a", "of_b", "of_weights", "common"),
    [("f4", "c8", "f4", "c8"), ("c8", "f8", "f4", "c16"), ("c8", "f4", "f8", "c16"), ("i8", ">c8", "i4", "c16")],
)
def test_numpy_promotes_real_and_complex_input(of_a, of_b, of_weights, common):
    a, b = numpy.array([[1, 0], [1, 1], [1, 2]], of_a), numpy.array([1, 3, 5], of_b)
    x, squares, _ = trifactor.lstsq_ex(a, b, weights=numpy.array([1, 2, 3], of_weights))
    assert (x.dtype, squares.dtype) == (numpy.dtype(common), numpy.finfo(common).dtype)
    numpy.testing.assert_allclose(x, [1, 2], rtol=1e-5)


@pytest.mark.parametrize("keyword", ["weights", "ridge"])
@pytest.mark.parametrize("module", [numpy, torch])
def test_weights_and_ridges_are_real(module, keyword):
    a = module.ones((1, 1, 1), dtype=module.complex128)
    with pytest.raises(RuntimeError, match=f"{keyword} must be real"):
        trifactor.lstsq(a, a, **{keyword: a[0, 0]})


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_numpy_arrays_that_are_aligned_only_as_their_parts_are(dtype):
    a = torch.randn(6, 4, dtype=torch.complex128).numpy().astype(dtype)
    shifted = numpy.zeros(2 * a.size + 1, a.real.dtype)[1:].view(dtype).reshape(a.shape)
    shifted[...] = a
    for awkward in [shifted, numpy.rec.fromarrays([a, a.real])["f0"]]:
        numpy.testing.assert_array_equal(trifactor.qr(awkward).R, trifactor.qr(a).R, strict=True)
