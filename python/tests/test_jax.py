"""trifactor.jax against JAX's own calls, on JAX's default device. The batches are sharded over four host devices."""

import re
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

jax = pytest.importorskip("jax")
jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_disable_most_optimizations", True)  # The time goes into compiling.

import jax.numpy as jnp  # noqa: E402
from jax.sharding import AxisType, NamedSharding  # noqa: E402

import trifactor.jax as ours  # noqa: E402


def solve_from_triangle(a, b, upper=False):
    half = jnp.triu(a) if upper else jnp.tril(a)
    return jnp.linalg.solve(half + half.mT.conj() - half.real * np.eye(a.shape[-1], dtype=a.dtype), b)


P = jax.P
theirs = SimpleNamespace(
    qr=jnp.linalg.qr,
    cholesky=jnp.linalg.cholesky,
    lstsq=jnp.linalg.lstsq,
    cho_solve=jax.scipy.linalg.cho_solve,
    solve_positive_definite=solve_from_triangle,
    solve_triangular=jax.scipy.linalg.solve_triangular,
)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def dominant(*shape):
    """Not symmetric, but either triangle is well conditioned and positive definite."""
    return normal(*shape) + 3 * shape[-1] * np.eye(shape[-1])


def with_imaginary_part(x):
    return x + 0.5j * normal(*x.shape, seed=3)


def of_rank_two(library, left, right, b):
    return library.lstsq(left @ right, b)[:3]


#: A function of a library and of arrays, and those arrays.
CASES = {
    "qr tall": (lambda it, a: tuple(it.qr(a)), normal(2, 5, 3)),
    "qr wide": (lambda it, a: tuple(it.qr(a)), normal(3, 5)),
    "qr complete": (lambda it, a: tuple(it.qr(a, "complete")), normal(5, 3)),
    "qr r": (lambda it, a: it.qr(a, mode="r"), normal(4, 4)),
    "cholesky": (lambda it, a: it.cholesky(a), dominant(2, 4, 4)),
    "cholesky upper": (lambda it, a: it.cholesky(a, upper=True, symmetrize_input=False), dominant(4, 4)),
    "cho_solve": (lambda it, c, b: it.cho_solve((c, True), b), dominant(4, 4), normal(3, 4, 2)),
    "cho_solve upper": (lambda it, c, b: it.cho_solve((c, False), b), dominant(2, 4, 4), normal(4)),
    "definite": (lambda it, a, b: it.solve_positive_definite(a, b), dominant(2, 4, 4), normal(4, 3)),
    "definite upper": (lambda it, a, b: it.solve_positive_definite(a, b, upper=True), dominant(4, 4), normal(4)),
    "triangular": (lambda it, a, b: it.solve_triangular(a, b), dominant(2, 1, 4, 4), normal(3, 4, 2)),
    "triangular unit": (lambda it, a, b: it.solve_triangular(a, b, "T", True, True), normal(4, 4), normal(4, 5)),
    "triangular adjoint": (lambda it, a, b: it.solve_triangular(a, b, "C"), dominant(4, 4), normal(4, 2)),
    "lstsq tall": (lambda it, a, b: it.lstsq(a, b)[:3], normal(6, 3), normal(6)),
    "lstsq wide": (lambda it, a, b: it.lstsq(a, b)[:3], normal(3, 5), normal(3, 2)),
}
each_case = pytest.mark.parametrize("case", CASES)


def assert_close(actual, expected, tolerance=1e-10):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for x, y in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(x, y, rtol=tolerance, atol=tolerance, equal_nan=False, strict=True)


def assert_agree(transform, function, *arrays, tolerance=1e-10):
    assert_close(*(jax.jit(transform(partial(function, it)))(*arrays) for it in (ours, theirs)), tolerance)


def loss(function):
    """A number that depends on every floating result, and not linearly."""

    def total(*arrays):
        results = [y for y in jax.tree.leaves(function(*arrays)) if jnp.issubdtype(y.dtype, jnp.inexact)]
        return sum(jnp.sin(y + normal(*y.shape, seed=1).astype(y.dtype)).real.sum() for y in results)

    return total


def forward(function):
    def tangent(x):
        return (with_imaginary_part if jnp.iscomplexobj(x) else np.asarray)(normal(*x.shape, seed=2))

    return lambda *arrays: jax.jvp(function, arrays, tuple(map(tangent, arrays)))[1]


def reverse(function):
    return lambda *arrays: jax.grad(loss(function), range(len(arrays)))(*arrays)


def to_second_order(function):
    total = loss(function)
    modes = function, forward(total), reverse(function), forward(reverse(function)), reverse(reverse(function))
    return lambda *arrays: [mode(*arrays) for mode in modes]


@each_case
def test_results_and_derivatives_match(case):
    assert_agree(to_second_order, *CASES[case])


@each_case
def test_complex_results_and_derivatives_match(case):
    function, *arrays = CASES[case]
    assert_agree(
        lambda f: lambda *x: (f(*x), forward(loss(f))(*x), reverse(f)(*x)), function, *map(with_imaginary_part, arrays)
    )


@each_case
def test_float32_without_64_bit_types(case):
    function, *arrays = CASES[case]
    with jax.enable_x64(False):
        assert_agree(lambda f: f, function, *(x.astype(np.float32) for x in arrays), tolerance=2e-5)


@pytest.mark.parametrize("case", ["qr tall", "cho_solve", "triangular", "lstsq tall"])
def test_vmap_over_each_input_and_any_axis(case):
    function, *arrays = CASES[case]

    def mapped(index, f):
        def run(*arrays):
            many = jnp.stack([arrays[index], arrays[index] + 0.5, 2 * arrays[index]], axis=1)
            return jax.vmap(lambda x: f(*arrays[:index], x, *arrays[index + 1 :]), 1)(many)

        return run

    for index in range(len(arrays)):
        assert_agree(partial(mapped, index), function, *arrays)


def test_a_hessian_nests_vmap_and_both_modes():
    def likelihood(it, a, y):
        factor = it.cholesky(a)
        return y @ it.cho_solve((factor, True), y) + 2 * jnp.log(jnp.diag(factor)).sum()

    assert_agree(partial(jax.hessian, argnums=(0, 1)), likelihood, dominant(3, 3), normal(3))


@pytest.mark.parametrize("shape", [(6, 4), (3, 5)])
def test_lstsq_at_a_deficient_rank(shape):
    # Whole numbers keep the product exactly deficient. JAX's second derivative goes through a singular SVD, so ours is
    # held to differences of the first.
    arrays = np.rint(3 * normal(shape[0], 2)), np.rint(3 * normal(2, shape[1])), normal(shape[0], 2, seed=3)
    assert_agree(lambda f: lambda *x: (f(*x), reverse(f)(*x)), of_rank_two, *arrays)
    gradient = jax.jit(reverse(lambda left, right, b: ours.lstsq(left @ right, b, rcond=1e-9)[:2]))
    ends = [gradient(*(x + step * normal(*x.shape, seed=2) for x in arrays)) for step in (1e-5, -1e-5)]
    assert_close(forward(gradient)(*arrays), jax.tree.map(lambda y, z: (y - z) / 2e-5, *ends), 1e-6)


def test_lstsq_pivots_for_the_deficient_members_of_a_batch_and_leaves_the_others_alone():
    a, b = normal(3, 7, 3), normal(3, 7, 2)
    spoilt = a.copy()
    spoilt[1, :, 2] = spoilt[1, :, 0]
    sound, mixed = (jax.vmap(ours.lstsq)(each, b)[:3] for each in (a, spoilt))
    assert mixed[2].tolist() == [3, 2, 3]
    assert_close(mixed[:2], jax.vmap(theirs.lstsq)(spoilt, b)[:2])
    assert all((x[::2] == y[::2]).all() for x, y in zip(sound, mixed, strict=True))


def test_lstsq_heeds_its_options():
    a, b = np.array([[1.0, 1.0], [0.0, 1e-6], [0.0, 0.0]]), np.array([1.0, 1.0, 2.0])
    _, squares, rank, values = ours.lstsq(a, b, numpy_resid=True)
    assert (squares.tolist(), rank, values.shape) == (pytest.approx([4]), 2, (0,))
    _, squares, rank, _ = ours.lstsq(a, b, 1e-3, numpy_resid=True)
    assert (squares.shape, rank) == ((0,), 1)
    assert ours.lstsq(a, b, -1)[2] == 2


def test_raw_qr_integers_and_no_jit():
    a = np.array([[3, 1], [4, 2], [0, 5]], np.int32)
    assert_close(tuple(ours.qr(a, "raw")), tuple(theirs.qr(a, "raw")), 1e-5)
    with jax.disable_jit():
        assert_close(ours.qr(a.astype(np.int64)).R, theirs.qr(a.astype(np.int64)).R)


def test_a_batch_of_vectors():
    a, b = dominant(2, 3, 3), normal(2, 3)
    assert_close(ours.solve_triangular(a, b), theirs.solve_triangular(a, b[..., None])[..., 0])


@pytest.mark.parametrize("shape", [(0, 3, 2), (2, 0, 3), (2, 3, 0)])
def test_empty_matrices(shape):
    assert_agree(lambda f: f, lambda it, a: tuple(it.qr(a, "complete")), np.zeros(shape))
    a = dominant(shape[1], shape[1])
    assert ours.cho_solve((a, True), np.zeros(shape)).shape == shape


def test_a_failed_matrix_is_nan_and_the_unread_triangle_may_be():
    a = np.array([[[4, np.nan], [2, 5]], [[1, 1], [1, 1]]])
    factor = ours.cholesky(a, symmetrize_input=False)
    assert factor[0].tolist() == [[2, 0], [1, 2]] and np.isnan(factor[1]).all()
    gradient = jax.grad(lambda a: ours.solve_triangular(a, np.ones(2), lower=True).sum())(a[0])
    assert np.isfinite(gradient).all() and gradient[0, 1] == 0


def test_subnormal_numbers_are_kept_though_xla_flushes_them():
    tiny = np.array([[1e-310]])
    assert ours.qr(tiny, "r").item() == 1e-310


def test_a_shared_matrix_is_not_copied():
    solve = jax.jit(jax.vmap(partial(ours.solve_triangular), (None, 0)))
    assert not re.search(r"\[100,7,7\]", solve.lower(dominant(7, 7), normal(100, 7)).compile().as_text())


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, "must be square", lambda: ours.cholesky(normal(3, 2))),
        (ValueError, "expected a matrix", lambda: ours.qr(normal(3))),
        (ValueError, "not 'economic'", lambda: ours.qr(normal(3, 2), "economic")),
        (ValueError, "not 'fp8'", lambda: ours.qr(normal(3, 2), precision="fp8")),
        (ValueError, "B needs 3 rows", lambda: ours.cho_solve((normal(3, 3), True), normal(1, 2))),
        (ValueError, "B needs 3 rows", lambda: ours.solve_triangular(normal(3, 3), 1.0)),
        (ValueError, "broadcast", lambda: ours.solve_triangular(normal(2, 3, 3), normal(4, 3, 1))),
        (ValueError, "trans is", lambda: ours.solve_triangular(normal(3, 3), normal(3), 3)),
        (ValueError, "B needs 3 rows", lambda: ours.lstsq(normal(3, 2), normal(4))),
        (ValueError, "rcond must", lambda: ours.lstsq(normal(3, 2), normal(3), 2.0)),
        (TypeError, "cannot be traced", lambda: jax.jit(ours.lstsq)(normal(3, 2), normal(3), 0.1)),
        (TypeError, "use vmap", lambda: ours.lstsq(normal(2, 3, 2), normal(3))),
        (TypeError, "not float16", lambda: ours.qr(np.ones((2, 2), np.float16))),
    ],
)
def test_misuse_is_refused_while_tracing(error, words, call):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize(
    ("words", "outputs", "operation"),
    [("the outputs must be", [((2, 2), "f8")], "cholesky"), ("no known operation", [((2, 2), "f8")], "lu")],
)
def test_the_handler_refuses_buffers_that_do_not_fit(words, outputs, operation):
    call = jax.ffi.ffi_call("trifactor", [jax.ShapeDtypeStruct(*output) for output in outputs])
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=f"trifactor: .*{words}"):
        jax.block_until_ready(call(np.eye(2), operation=operation))


def test_the_package_does_not_import_jax():
    subprocess.run([sys.executable, "-c", "import sys, trifactor; assert 'jax' not in sys.modules"], check=True)


def everything(it, a, b, shared):
    """Each call on a batch of A and B, and a solve with one matrix for the whole batch."""
    factor = it.cholesky(a)
    solutions = it.cho_solve((factor, True), b), it.solve_triangular(a, b), it.solve_triangular(shared, b)
    return *it.qr(b), *solutions, *jax.vmap(it.lstsq)(b, a)[:2]


@pytest.mark.parametrize("how", ["auto", "explicit", "shard_map"])
def test_a_sharded_batch_stays_where_it_is(how):
    kind = AxisType.Auto if how == "auto" else AxisType.Explicit
    mesh = jax.make_mesh((4,), ("batch",), (kind,), devices=jax.devices("cpu"))
    arrays, specs = (dominant(12, 5, 5), normal(12, 5, 2), dominant(5, 5)), (P("batch"), P("batch"), P())

    def with_gradients(it, a, b, shared):
        results, pull = jax.vjp(lambda a, b: everything(it, a, b, shared), a, b)
        return results, pull(results)

    expected, function = jax.jit(partial(with_gradients, theirs))(*arrays), partial(with_gradients, ours)
    if how == "shard_map":
        function = jax.shard_map(function, mesh=mesh, in_specs=specs, out_specs=P("batch"))
    with jax.set_mesh(mesh):
        placed = [jax.device_put(x, NamedSharding(mesh, spec)) for x, spec in zip(arrays, specs, strict=True)]
        program = jax.jit(function).lower(*placed).compile()
        results = program(*placed)
    assert_close(results, expected)
    assert all(y.sharding.shard_shape(y.shape)[0] == 3 for y in jax.tree.leaves(results))
    text = program.as_text()
    assert not re.search("all-gather|all-reduce|all-to-all|collective-permute", text)
    assert set(re.findall(r'= \(?f64\[(\d+),.*custom_call_target="trifactor"', text)) == {"3"}


def test_a_sharded_matrix_is_gathered_and_a_second_batch_axis_is_not():
    mesh = jax.make_mesh((2, 2), ("batch", "rows"), (AxisType.Auto,) * 2, devices=jax.devices("cpu"))
    a, b = dominant(4, 4), normal(3, 6, 4, 2)
    placed = jax.device_put(b, NamedSharding(mesh, P(None, "batch", "rows")))
    program = jax.jit(ours.solve_triangular).lower(a, placed).compile()
    assert_close(program(a, placed), theirs.solve_triangular(a, b))
    assert "all-gather" in program.as_text()
    assert re.search(r'f64\[3,3,4,2\].*custom_call_target="trifactor"', program.as_text())
