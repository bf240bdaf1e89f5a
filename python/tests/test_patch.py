"""torch's own calls under `patch_torch`. Without a GPU the same kernels stand in for those of the CPU."""

import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
import torch
from calls import CALLS, as_tuple, inputs_for
from torch import distributions, func
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.nn.utils import parametrizations
from torch.testing import assert_close

import trifactor
from trifactor._torch import TORCH

pytestmark = pytest.mark.skipif(not hasattr(torch.library, "get_kernel"), reason="torch is too old")

TORCHS = {"geqrf", "qr", "ormqr", "householder_product", "cholesky", "cholesky_ex", "cholesky_solve", "lstsq"}
TORCHS |= {"cholesky_inverse", "solve_triangular"}
NAMES = [name for name in CALLS if name.split("-")[0] in TORCHS and not ("weights" in name or "ridge" in name)]
K = [[4.0, 2.0], [2.0, 5.0]]


@pytest.fixture
def ran(monkeypatch):
    """The names of trifactor's operators, as they run."""
    names, run = [], TORCH.runner.run

    class Spy:
        def run(self, library, name, *arguments):
            names.append(name)
            return run(library, name, *arguments)

    monkeypatch.setattr(TORCH, "runner", Spy())
    return names


@pytest.fixture
def patched(device, ran):
    """A patch of the test's device, which checks whether trifactor took any call."""

    @contextmanager
    def patch(takes=True):
        ran.clear()
        with trifactor.patch_torch(_device_type=device):
            yield
        assert bool(ran) == takes

    return patch


def outcome(function, *arguments):
    try:
        return as_tuple(function(*arguments))
    except Exception as error:
        return type(error), str(error).splitlines()[0]


def assert_alike(found, expected, **tolerances):
    if isinstance(expected[0], type):
        assert found == expected
    else:
        assert_close(found, expected, equal_nan=True, **tolerances)
        assert [x.stride() for x in found] == [x.stride() for x in expected]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64])
@pytest.mark.parametrize("batch", [(), (3,), (2, 1, 3)])
@pytest.mark.parametrize("name", NAMES)
def test_results_have_torchs_values_types_and_strides(patched, name, batch, dtype):
    inputs, tolerance = inputs_for(name, batch, dtype), 1000 * torch.finfo(dtype).eps
    for view in [lambda x: x, lambda x: x.mH.contiguous().mH if x.ndim > 1 else x]:
        viewed = [*map(view, inputs)]
        expected = as_tuple(CALLS[name].torchs(*viewed))
        with patched():
            found = as_tuple(CALLS[name].torchs(*viewed))
        assert_alike(found, expected, rtol=tolerance, atol=tolerance * expected[0].abs().sum().item() + tolerance)


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("lstsq")])
def test_strides_are_those_that_the_compiler_expects(patched, name):
    inputs = inputs_for(name, (2, 3))
    expected = outcome(CALLS[name].torchs, *(tensor.to("meta") for tensor in inputs))
    if expected[0] is NotImplementedError:
        pytest.skip("torch has no meta function")
    with patched():
        assert [x.stride() for x in as_tuple(CALLS[name].torchs(*inputs))] == [x.stride() for x in expected]


SOLVES = [
    lambda a, b: torch.linalg.lstsq(a, b, driver="gels"),
    lambda a, b: torch.linalg.solve_triangular(a, b, upper=True),
    lambda a, b: torch.linalg.solve_triangular(a, b, upper=False, left=False),
    lambda a, b: torch.cholesky_solve(b, a),
    torch.linalg.householder_product,
    lambda a, b: torch.ormqr(a, a[..., 0], b),
    lambda a, b: torch.ormqr(a, b, a, left=False),
    lambda a, _: torch.linalg.cholesky_ex(a),
    lambda a, _: torch.cholesky_inverse(a),
    lambda a, _: torch.linalg.qr(a, "complete"),
    lambda a, _: torch.linalg.qr(a, "economic"),
    lambda a, _: torch.geqrf(a),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("call", SOLVES)
def test_any_shapes_give_torchs_results_or_exceptions(device, call):
    shapes = [
        (3,),
        (1, 1),
        (3, 1),
        (2, 3),
        (3, 2),
        (3, 3),
        (3, 0),
        (1, 3, 3),
        (2, 3, 3),
        (3, 3, 2),
        (2, 1, 3, 3),
        (0, 3, 3),
    ]
    arrays = [torch.rand(shape).double() + (4 * torch.eye(*shape[-2:]) if shape[1:] else 0) for shape in shapes]
    expected = [outcome(call, a, b) for a in arrays for b in arrays]
    with trifactor.patch_torch(_device_type=device):
        found = [outcome(call, a, b) for a in arrays for b in arrays]
    for one, other in zip(found, expected, strict=True):
        assert_alike(one, other)


@pytest.mark.parametrize("name", NAMES)
def test_gradients_of_both_orders_and_tangents_are_torchs(device, patched, name):
    inputs = inputs_for(name)

    def loss(*inputs):
        return sum(x.sin().sum() for x in as_tuple(CALLS[name].torchs(*inputs)) if x.is_floating_point())

    def backward():
        leaves = [tensor.clone().requires_grad_() for tensor in inputs]
        first = torch.autograd.grad(loss(*leaves), leaves, create_graph=True)
        return *first, *torch.autograd.grad(sum(x.sin().sum() for x in first), leaves)

    def forward():
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(loss(*(forward_ad.make_dual(x, x.cos()) for x in inputs)))

    for derivatives in [backward, forward, lambda: torch.vmap(func.grad(loss))(*inputs)]:
        expected = outcome(derivatives)
        if isinstance(expected[0], type):
            with trifactor.patch_torch(_device_type=device):
                assert outcome(derivatives)[0] is expected[0]
        else:
            with patched():
                assert_close(as_tuple(derivatives()), expected)


@pytest.mark.parametrize(
    ("name", "ours"),
    [
        ("lstsq-7x3", "product"),
        ("householder_product-6x4-4", "householder_gradient"),
        ("ormqr-left=True-transpose=False", "product"),
    ],
)
def test_backward_passes_leave_out_torchs_slow_formulas(patched, ran, name, ours):
    inputs = [tensor.requires_grad_() for tensor in inputs_for(name)]
    with patched():
        assert gradcheck(lambda *inputs: as_tuple(CALLS[name].torchs(*inputs))[0], inputs, fast_mode=True)
        assert gradgradcheck(lambda *inputs: as_tuple(CALLS[name].torchs(*inputs))[0], inputs, fast_mode=True)
        result = as_tuple(CALLS[name].torchs(*inputs))[0]
    # The graph outlives the patch.
    ran.clear()
    with torch.profiler.profile() as profile:
        result.sum().backward()
    called = {event.name for event in profile.events()}
    assert ours in ran and called and not called & {"aten::linalg_pinv", "aten::select", "aten::matmul"}


def test_failures_have_torchs_info_and_exceptions(patched):
    batch = torch.stack([torch.eye(3), torch.ones(3, 3), -torch.eye(3)])
    calls = [
        torch.linalg.cholesky,
        lambda a: torch.linalg.cholesky(a[1], upper=True),
        lambda a: torch.linalg.cholesky_ex(a, check_errors=True),
        lambda a: torch.linalg.cholesky_ex(a[2], check_errors=True),
        lambda a: torch.linalg.cholesky_ex(a).info,
    ]
    for call in calls:
        expected = outcome(call, batch)
        with patched():
            assert_alike(outcome(call, batch), expected)


def test_a_failed_matrix_that_is_not_used_has_a_zero_gradient(patched):
    s = torch.ones((), requires_grad=True)
    with patched():
        factor, info = torch.linalg.cholesky_ex(s * torch.tensor([K, [[1, 2], [2, 1]]]))
        total = factor[info == 0].sum() + torch.linalg.solve_triangular(factor, torch.eye(2), upper=False)[0].sum()
        assert torch.autograd.grad(total, s)[0].item() == pytest.approx(2.5 - 0.375)


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_least_squares_tests_no_rank(patched, needs_gradient):
    def fit(a):
        return torch.linalg.lstsq(a.double().requires_grad_(needs_gradient), torch.ones(3).double(), driver="gels")

    nearly = torch.tensor([[1, 1], [0, 2.0**-70], [0, 0]])
    assert trifactor.lstsq_ex(nearly.double(), torch.ones(3).double()).info == 2
    for a in [nearly, nearly * torch.tensor([1, 0]), nearly * torch.nan]:
        expected = outcome(fit, a)
        with patched():
            assert_alike(outcome(fit, a), expected)


class Subclass(torch.Tensor):
    pass


@pytest.mark.parametrize(
    "call",
    [
        lambda a: torch.linalg.cholesky(a.half()),
        lambda a: torch.linalg.qr(a.int()),
        lambda a: torch.linalg.cholesky(a.as_subclass(Subclass)),
        lambda a: torch.linalg.cholesky(a.to_sparse()),
        lambda a: torch.linalg.cholesky(a, out=a.new_empty(0)),
        lambda a: torch.linalg.lstsq(a, a, driver="gelsd"),
        lambda a: torch.linalg.lstsq(a, a.double(), driver="gels"),
        lambda a: torch.linalg.solve_triangular(torch.complex(a, a).conj().imag, a, upper=True),
    ],
)
def test_what_is_not_taken_goes_to_torch(patched, call):
    expected = outcome(call, torch.tensor(K))
    with patched(takes=False):
        assert_alike(outcome(call, torch.tensor(K)), expected, rtol=0, atol=0)


def test_the_public_patch_leaves_the_cpu_alone(ran):
    def kernel():
        return repr(torch.library.get_kernel("aten::linalg_cholesky_ex", "AutogradCUDA"))

    before = kernel()
    with trifactor.patch_torch():
        assert (kernel() != before) == bool(torch.version.cuda)
        assert torch.linalg.cholesky(torch.tensor(K)).tolist() == [[2, 0], [1, 2]]
    assert kernel() == before and not ran


def test_patches_nest_and_are_undone_in_any_order(device, ran):
    def is_patched():
        ran.clear()
        thread = threading.Thread(target=torch.linalg.cholesky, args=[torch.tensor(K)])
        thread.start()
        thread.join()
        return bool(ran)

    first, second = (trifactor.patch_torch(_device_type=device) for _ in range(2))
    first.undo()
    first.undo()
    assert is_patched()
    second.undo()
    assert not is_patched()
    with pytest.raises(ZeroDivisionError), trifactor.patch_torch(_device_type=device):
        assert is_patched() / 0
    with pytest.raises(RuntimeError, match="not 'half'"):
        trifactor.patch_torch(precision="half", _device_type=device)
    assert not is_patched()


def test_the_last_patch_sets_the_precision(device, monkeypatch):
    precisions, run = [], TORCH.runner.run
    spy = type("Spy", (), {"run": lambda _, *arguments: precisions.append(arguments[-1].precision) or run(*arguments)})
    monkeypatch.setattr(TORCH, "runner", spy())
    with trifactor.patch_torch(_device_type=device):
        with trifactor.patch_torch(precision="tf32", _device_type=device):
            torch.geqrf(torch.tensor(K))
        torch.geqrf(torch.tensor(K))
    assert precisions == ["tf32", "full"]


def test_one_line_is_enough_and_says_nothing():
    program = """
import trifactor
trifactor.patch_torch(_device_type="cpu")
import gc, torch
gc.collect()
assert torch.linalg.cholesky_ex(-torch.eye(2)).L.isnan().all()
"""
    assert subprocess.run([sys.executable, "-c", program], check=True, capture_output=True).stderr == b""


def test_results_may_be_changed_in_place_and_made_in_inference_mode(patched):
    a = torch.nn.Parameter(torch.tensor(K))
    with patched():
        assert torch.linalg.cholesky(a).mul_(2).tolist() == [[4, 0], [2, 4]]
    for mode in [torch.inference_mode, torch.no_grad]:
        with patched(), mode():
            assert not torch.linalg.cholesky(a).requires_grad


def covariance(x):
    return x @ x.mT + torch.eye(x.shape[-2], device=x.device)


def densities(x):
    normal = distributions.MultivariateNormal(x[..., 0], covariance(x))
    other = distributions.MultivariateNormal(x[0, :, 1], precision_matrix=covariance(x.cos()))
    low_rank = distributions.LowRankMultivariateNormal(x[..., 2], x[..., :2], x[..., 3].exp())
    wishart = distributions.Wishart(torch.tensor(7.0).double(), covariance(x))
    divergences = distributions.kl_divergence(normal, other) + distributions.kl_divergence(low_rank, normal)
    logarithms = normal.log_prob(x[..., 1]) + wishart.log_prob(other.covariance_matrix) + low_rank.entropy()
    return (divergences + logarithms + normal.precision_matrix.sum() + normal.rsample((2,)).sum()).sum()


def orthogonal_layer(x, use_trivialization):
    layer = torch.nn.Linear(4, 6, bias=False, dtype=x.dtype)
    parametrizations.orthogonal(layer, orthogonal_map="householder", use_trivialization=use_trivialization)
    ((name, weight),) = layer.named_parameters()
    return func.functional_call(layer, {name: weight + x[0].mT.tril(-1) / 4}, x[1].mT).sin().sum()


def whitened_fit(x):
    whitened = torch.linalg.solve_triangular(torch.linalg.cholesky(covariance(x)), x, upper=False)
    q, r = torch.linalg.qr(whitened.mT.cos())
    return (q @ torch.cholesky_solve(r, r, upper=True)).sin().sum()


def with_a_graph_break(x):
    return torch.linalg.lstsq(x.mT.cos(), x.mT.sin(), driver="gels").solution.square().sum()


def trained(program, x):
    torch.manual_seed(1)
    loss = program(x)
    return loss, *torch.autograd.grad(loss, x)


@pytest.mark.parametrize(
    "program", [densities, lambda x: orthogonal_layer(x, True), lambda x: orthogonal_layer(x, False), whitened_fit]
)
def test_torchs_own_libraries_run_unchanged(patched, program):
    x = torch.randn(2, 4, 6, dtype=torch.float64, requires_grad=True)
    expected = trained(program, x)
    with patched():
        assert_close(trained(program, x), expected)


@pytest.mark.parametrize(("program", "backend"), [(whitened_fit, "inductor"), (with_a_graph_break, "aot_eager")])
@pytest.mark.parametrize("is_compiled_first", [False, True])
def test_a_compiled_program_follows_the_patch(patched, ran, program, backend, is_compiled_first):
    torch.compiler.reset()
    x = torch.randn(2, 4, 6, dtype=torch.float64, requires_grad=True)
    compiled, expected = torch.compile(program, backend=backend, fullgraph=program is whitened_fit), trained(program, x)
    if is_compiled_first:
        trained(compiled, x)
    with patched():
        assert_close(trained(compiled, x), expected)
    ran.clear()
    assert_close(trained(compiled, x), expected)
    assert not ran


def test_a_program_that_is_compiled_after_the_patch_has_its_gradients(patched):
    x = torch.randn(2, 4, 6, dtype=torch.float64, requires_grad=True)
    expected = trained(whitened_fit, x)
    torch.compiler.reset()
    with patched():
        trained(torch.compile(whitened_fit, backend="aot_eager"), x)
    torch.compiler.reset()
    assert_close(trained(torch.compile(whitened_fit, backend="aot_eager"), x), expected)
