"""The calls give torch's results, for any batch axes, strides and library, and its exceptions."""

import multiprocessing
import subprocess
import sys

import numpy
import pytest
import torch
from calls import CALLS, ONE_OF_EACH, as_tuple, inputs_for
from torch.testing import assert_close

import trifactor


@pytest.mark.parametrize("batch", [(), (3,), (2, 1, 3), (0,)])
@pytest.mark.parametrize("name", CALLS)
def test_results_and_their_fields_match_torch(device, name, batch):
    inputs = inputs_for(name, batch)
    before = [tensor.clone() for tensor in inputs]
    ours, theirs = CALLS[name].ours(*inputs), CALLS[name].torchs(*inputs)
    assert_close(inputs, before, rtol=0, atol=0)
    if name.startswith("lstsq") and batch == (0,):
        ours, theirs = ours.solution, theirs.solution  # torch drops the batch axes of the other results.
    assert_close(as_tuple(ours), as_tuple(theirs), rtol=1e-10, atol=1e-10)
    for field in getattr(ours, "_fields", ()):
        assert getattr(ours, field).shape == getattr(theirs, field).shape


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", CALLS)
def test_narrow_types_are_computed_in_float32(device, name, dtype):
    inputs = [tensor.to(dtype) for tensor in inputs_for(name)]
    exact = as_tuple(CALLS[name].torchs(*(tensor.double() for tensor in inputs)))
    rounded = tuple(tensor.float() if tensor.is_floating_point() else tensor for tensor in exact)
    assert_close(as_tuple(CALLS[name].ours(*inputs)), rounded, rtol=1e-4, atol=1e-4)


VIEWS = {
    "transposed": lambda x: x.mT.contiguous().mT,
    "sliced": lambda x: torch.stack([x, x], dim=-1)[..., 1],
    "batch axes swapped": lambda x: x.transpose(0, 1).contiguous().transpose(0, 1),
    "negated lazily": lambda x: torch.complex(x, -x).conj().imag,
    "parameter": lambda x: torch.nn.Parameter(x, requires_grad=False),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", CALLS)
def test_a_view_gives_the_result_of_its_copy(device, name, view):
    inputs = inputs_for(name, (2, 3))
    assert_close(CALLS[name].ours(*map(VIEWS[view], inputs)), CALLS[name].ours(*inputs), rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("batches", [((), (3,)), ((3,), ()), ((2, 1), (3,)), ((1, 1), (1,)), ((1,), (0,))])
def test_batch_axes_broadcast(device, batches):
    a, b = (torch.randn(*batch, 4, 4, dtype=torch.float64) for batch in batches)
    a = a + 5 * torch.eye(4)
    assert_close(trifactor.solve_triangular(a, b, upper=True), torch.linalg.solve_triangular(a, b, upper=True))
    assert_close(trifactor.lstsq(a, b).solution, torch.linalg.inv(a) @ b)


def test_lstsq_takes_vectors(device):
    a, b = torch.randn(2, 6, 3, dtype=torch.float64), torch.randn(2, 6, dtype=torch.float64)
    assert_close(tuple(trifactor.lstsq(a, b)), tuple(torch.linalg.lstsq(a, b, driver="gels")))
    assert_close(trifactor.lstsq(a, b[1]).solution[1], trifactor.lstsq(a[1], b[1]).solution)


def test_a_positive_definite_solve_takes_vectors_and_reads_one_triangle(device):
    (a,), b = inputs_for("cholesky-upper=False"), torch.randn(2, 5, dtype=torch.float64)
    spoilt = a + torch.full_like(a, torch.nan).triu(1)
    for sides in [b, b[0]]:
        assert_close(trifactor.solve_positive_definite(spoilt, sides), torch.linalg.solve(a, sides))
        assert_close(trifactor.solve_positive_definite(spoilt.mT, sides, upper=True), torch.linalg.solve(a, sides))


def test_each_jitter_has_its_own_result(device):
    a, b = torch.zeros(2, 2), torch.ones(2)
    for jitter in [4.0, 16.0]:
        assert_close(trifactor.cholesky(a, jitter=jitter), jitter**0.5 * torch.eye(2))
        assert_close(trifactor.solve_positive_definite(a, b, jitter=jitter), b / jitter)
    with pytest.raises(trifactor.LinAlgError, match=r"trifactor\.solve_positive_definite: .*order 1"):
        trifactor.solve_positive_definite(a, b)


def test_out_receives_the_results(device):
    a, out = torch.randn(4, 3), (torch.empty(0), torch.empty(0))
    assert trifactor.qr(a, out=out).R is out[1]
    assert_close(out, tuple(trifactor.qr(a)))


@pytest.mark.parametrize("name", CALLS)
def test_numpy_arrays_of_any_kind_work(name):
    tensors = inputs_for(name)
    expected = [tensor.numpy() for tensor in as_tuple(CALLS[name].ours(*tensors))]
    for kind in [
        lambda x: x,
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: numpy.broadcast_to(x, x.shape),
        lambda x: x[..., ::-1].copy()[..., ::-1],
        lambda x: numpy.rec.fromarrays([x, x.astype("i1")])["f0"],
    ]:
        results = as_tuple(CALLS[name].ours(*(kind(tensor.numpy()) for tensor in tensors)))
        for found, wanted in zip(results, expected, strict=True):
            numpy.testing.assert_array_equal(found, wanted, strict=True)


def test_a_failed_matrix_raises_or_is_reported(device):
    batch = torch.stack([torch.eye(3), torch.ones(3, 3), torch.eye(3)])
    for error in [trifactor.LinAlgError, torch.linalg.LinAlgError, numpy.linalg.LinAlgError]:
        with pytest.raises(error, match=r"Batch element 1.*order 2"):
            trifactor.cholesky(batch)
    with pytest.raises(trifactor.LinAlgError):
        trifactor.cholesky_ex(batch, check_errors=True)
    with pytest.raises(trifactor.LinAlgError, match="first 2 columns"):
        trifactor.lstsq(batch, batch)
    with pytest.raises(trifactor.LinAlgError, match="not finite"):
        trifactor.lstsq(batch[0], batch[0] * torch.nan)
    for result in [trifactor.cholesky_ex(batch), trifactor.lstsq_ex(batch, batch)]:
        assert result.info.tolist() == [0, 2, 0]
        assert result[0][1].isnan().all()
        assert_close(result[0][::2], batch[::2])


def test_a_solution_that_overflows_raises_or_is_reported(device):
    a, b = 1e-30 * torch.eye(2), torch.full((2, 1), 1e30)
    assert trifactor.lstsq_ex(a, b).info.item() == -2
    for call in [trifactor.lstsq, trifactor.solve_positive_definite]:
        with pytest.raises(trifactor.LinAlgError, match="overflows"):
            call(a, b)


def test_rcond_sets_what_counts_as_dependent(device):
    a = torch.tensor([[1.0, 1.0], [1.0, 1.001]])
    assert [trifactor.lstsq_ex(a, a, rcond).info.item() for rcond in [None, 0.01]] == [0, 2]


@pytest.mark.parametrize(
    ("misuse", "error", "words"),
    [
        (lambda x: trifactor.qr("A"), TypeError, "not str"),
        (lambda x: trifactor.qr(numpy.ma.masked_less(x.numpy(), 0)), TypeError, "not MaskedArray"),
        (lambda x: trifactor.lstsq(x, x.numpy()), TypeError, "array of torch"),
        (lambda x: trifactor.qr(x[0, 0]), RuntimeError, "at least 2 dimensions"),
        (lambda x: trifactor.qr(x.int()), RuntimeError, "got torch.int32"),
        (lambda x: trifactor.lstsq(x, x.cfloat()), RuntimeError, "got torch.complex64"),
        (lambda x: trifactor.qr(x, "economic"), RuntimeError, "mode must be"),
        (lambda x: trifactor.qr(x, precision="half"), RuntimeError, "not 'half'"),
        (lambda x: trifactor.cholesky(x), RuntimeError, "must be square"),
        (lambda x: trifactor.cholesky_ex(x[:, :3], out=x), TypeError, "out must hold 2"),
        (lambda x: trifactor.cholesky(x[:, :3], jitter=1e39), RuntimeError, "jitter must be finite"),
        (lambda x: trifactor.cholesky_logdet(x), RuntimeError, "must be square"),
        (lambda x: trifactor.solve_positive_definite(x[:, :3], x), RuntimeError, "needs 3 rows"),
        (lambda x: trifactor.lstsq(x, x.double()), RuntimeError, "dtype"),
        (lambda x: trifactor.lstsq(x, x.to("meta")), RuntimeError, "on meta"),
        (lambda x: trifactor.lstsq(x, x.mT), RuntimeError, "needs 4 rows"),
        (lambda x: trifactor.lstsq(x, torch.ones(3, 4, 1)), RuntimeError, "do not broadcast"),
        (lambda x: trifactor.lstsq(x, x, driver="gelsd"), RuntimeError, "only driver"),
        (lambda x: trifactor.lstsq(x, x, float("nan")), RuntimeError, "rcond"),
        (lambda x: trifactor.lstsq(x, x, weights=x[0, 0]), RuntimeError, "each row needs one weight"),
        (lambda x: trifactor.lstsq(x, x, weights=x[0, :0, 0]), RuntimeError, "each row needs one weight"),
        (lambda x: trifactor.lstsq(x, x, weights=x.sum()), RuntimeError, "weights must have at least 1 dimension"),
        (lambda x: trifactor.lstsq(x, x, weights=x[0, :, 0].double()), RuntimeError, "weights to have dtype"),
        (lambda x: trifactor.lstsq(x, x, ridge=-1), RuntimeError, "ridge must be finite and at least 0"),
        (lambda x: trifactor.lstsq(x, x, ridge=torch.nan), RuntimeError, "ridge must be finite and at least 0"),
        (lambda x: trifactor.lstsq(x, x, ridge=x[0, 0]), RuntimeError, "do not broadcast"),
        (lambda x: trifactor.lstsq(x, x, ridge="1"), TypeError, "not str"),
        (lambda x: trifactor.qr_pivoted(x, "economic"), RuntimeError, "qr_pivoted: mode must be"),
        (lambda x: trifactor.qr_pivoted(x, "complete", max_rank=2), RuntimeError, "cannot be complete"),
        (lambda x: trifactor.qr_pivoted(x, max_rank=-1), RuntimeError, "max_rank is a whole number"),
        (lambda x: [trifactor.qr_pivoted(x, max_rank=k) for k in [2, 2.0]], TypeError, "max_rank must be of type int"),
        (lambda x: [trifactor.cholesky_ex(x[:, :3], upper=u) for u in [True, 1]], TypeError, "upper must be of type"),
        (lambda x: trifactor.cholesky_ex(x[:, :3], jitter="1"), TypeError, "jitter must be of type float"),
        (lambda x: trifactor.cholesky_pivoted(x), RuntimeError, "must be square"),
        (lambda x: trifactor.cholesky_safe(x[:, :3], tries=-1), RuntimeError, "tries is a whole number"),
        (lambda x: trifactor.cholesky_update(x[:, :3], x), RuntimeError, "needs 3 rows"),
        (lambda x: trifactor.cholesky_inverse(x), RuntimeError, "must be square"),
        (lambda x: trifactor.householder_product(x.mT, x[:, 0]), RuntimeError, "no more columns than rows"),
        (lambda x: trifactor.householder_product(x, x[..., 0]), RuntimeError, "at most 3"),
        (lambda x: trifactor.householder_product(x, x[:1, 0]), RuntimeError, "same batch axes"),
        (lambda x: trifactor.ormqr(x, torch.ones(2, 4), x), RuntimeError, "at most 3"),
    ],
)
def test_misuse_raises_what_torch_raises(misuse, error, words):
    with pytest.raises(error, match=words):
        misuse(torch.randn(2, 4, 3))


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_every_call_fills_out(name):
    call, inputs = CALLS[name].ours, inputs_for(name)
    expected = as_tuple(call(*inputs))
    out = tuple(tensor.new_empty(0) for tensor in expected)
    assert all(found is target for found, target in zip(as_tuple(call(*inputs, out=out)), out, strict=True))
    assert_close(out, expected)


@pytest.mark.parametrize(
    ("name", "torchs", "released"),
    [
        ("qr-reduced-6x4", "A", "A"),
        ("geqrf-6x4", "input", "input"),
        ("ormqr-left=True-transpose=False", "input input2 input3", "input tau other"),
        ("householder_product-6x4-4", "input tau", "A tau"),
        ("cholesky-upper=True", "input", "A"),
        ("cholesky_ex-upper=True", "input", "A"),
        ("cholesky_solve-upper=True", "input input2", "B L"),
        ("cholesky_inverse-upper=True", "input", "L"),
        ("solve_triangular-upper=True-left=True-unit=False", "input B", "A B"),
        ("lstsq-7x3", "input b", "A B"),
    ],
)
def test_both_spellings_of_the_keywords_work(name, torchs, released):
    inputs = inputs_for(name)
    spellings = [dict(zip(keys.split(), inputs, strict=True)) for keys in [torchs, released]]
    for keywords in spellings:
        assert_close(as_tuple(CALLS[name].ours(**keywords)), as_tuple(CALLS[name].torchs(**spellings[0])))
    if torchs != released:
        with pytest.raises(TypeError, match="got both"):
            CALLS[name].ours(**spellings[0] | spellings[1])


def test_torch_is_optional():
    program = """
import sys
sys.modules["torch"] = None
import numpy, trifactor
assert trifactor.cholesky(4 * numpy.eye(2)).tolist() == [[2, 0], [0, 2]]
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_computes_too():
    a = numpy.ones((8, 5, 5))
    expected = trifactor.qr(a).R
    with multiprocessing.get_context("fork").Pool(1) as pool:
        numpy.testing.assert_array_equal(pool.apply_async(trifactor.qr, [a]).get(timeout=60).R, expected)
