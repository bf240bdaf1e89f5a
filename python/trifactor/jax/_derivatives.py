"""The operations with their derivatives, on batches of matrices of one floating type.

Each rule is linear in the tangents, which reach only products and solves. JAX can transpose those, and so has reverse
mode. The rules call these same functions, so derivatives of any order follow.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import zero_from_primal

from ._primitive import StandIn, aligned, call

# JAX's default would round float32 to TF32 on a GPU.
_times = partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


def _adjoint(a: Array) -> Array:
    return a.mT.conj()


def _lower_half(a: Array) -> Array:
    """The lower triangle, with half the diagonal."""
    return (jnp.tril(a) + jnp.tril(a, -1)) / 2


def _mirrored(a: Array) -> Array:
    """The Hermitian matrix with this lower triangle, but for the imaginary part of its diagonal."""
    half = _lower_half(a)
    return half + _adjoint(half)


def solve_triangular(
    a: Array,
    b: Array,
    precision: str,
    upper: bool,
    transposed: bool = False,
    adjoint: bool = False,
    unit: bool = False,
    right: bool = False,
) -> Array:
    """The X of T·X = B, or of X·T = B, where T is a triangle of A, or its transpose or its adjoint."""
    a, b = aligned(a, b)

    def multiply(x: Array) -> Array:
        triangle = jnp.triu(a, int(unit)) if upper else jnp.tril(a, -int(unit))
        triangle = _adjoint(triangle) if adjoint else triangle.mT if transposed else triangle
        product = _times(x, triangle) if right else _times(triangle, x)
        return product + x if unit else product

    def solve(transposed: bool, _: object, sides: Array) -> Array:
        variant: dict[str, Any] = {"upper": upper, "transposed": transposed, "adjoint": adjoint, "right": right}
        return call("solve_triangular", a, sides, precision=precision, unit_diagonal=unit, **variant)[0]

    x: Array = jax.lax.custom_linear_solve(multiply, b, partial(solve, transposed), partial(solve, not transposed))
    return x


def cholesky_solve(factor: Array, b: Array, precision: str, upper: bool) -> Array:
    factor, b = aligned(factor, b)

    def multiply(x: Array) -> Array:
        lower = jnp.tril(_adjoint(factor) if upper else factor)
        return _times(lower, _times(_adjoint(lower), x))

    return _hermitian_solve(multiply, b, partial(call, "cholesky_solve", factor, precision=precision, upper=upper))


def solve_positive_definite(a: Array, b: Array, precision: str, upper: bool) -> Array:
    """The X of A·X = B, from one triangle of a positive definite A."""
    a, b = aligned(a, b)

    def multiply(x: Array) -> Array:
        return _times(_mirrored(_adjoint(a) if upper else a), x)

    return _hermitian_solve(multiply, b, partial(call, "solve", a, precision=precision, upper=upper))


def _hermitian_solve(multiply: Callable[[Array], Array], b: Array, solve: Callable[[Array], list[Array]]) -> Array:
    # JAX transposes without conjugating, and the transpose of a Hermitian matrix is its conjugate.
    x: Array = jax.lax.custom_linear_solve(
        multiply, b, lambda _, sides: solve(sides)[0], lambda _, sides: solve(sides.conj())[0].conj()
    )
    return x


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def cholesky(a: Array, precision: str) -> Array:
    """L, from A's lower triangle."""
    return call("cholesky", a, precision=precision)[0]


@cholesky.defjvp
def _cholesky_jvp(precision: str, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # S = L⁻¹·dA·L⁻ᴴ is the sum of the lower triangle L⁻¹·dL and its adjoint.
    factor, da = cholesky(*primals, precision), _mirrored(tangents[0])
    half = solve_triangular(factor, da, precision, upper=False)
    s = solve_triangular(factor, half, precision, upper=False, adjoint=True, right=True)
    return factor, _times(factor, _lower_half(s))


@partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def qr(a: Array, mode: str, precision: str) -> list[Array]:
    """Q and R, or in the mode "r" R alone."""
    return call("qr", a, mode=mode, precision=precision)[:-1]


@qr.defjvp
def _qr_jvp(
    mode: str, precision: str, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[list[Array], list[Array]]:
    (a,), (da,) = primals, tangents
    q, r = qr(a, "reduced" if mode == "r" else mode, precision)
    k = min(a.shape[-2:])
    q1, r1 = q[..., :k], r[..., :k, :]
    # Over the first k columns, Qᴴ·dA·R⁻¹ is the skew Qᴴ·dQ plus the upper triangle dR·R⁻¹.
    b = solve_triangular(r1[..., :k], da[..., :k], precision, upper=True, right=True)
    c = _times(_adjoint(q1), b)
    skew = _lower_half(c) - _adjoint(_lower_half(c))
    dq = b + _times(q1, skew - c)
    dr = _times(c - skew, r1) if k == a.shape[-1] else jnp.triu(_times(_adjoint(q1), da) - _times(skew, r1))
    if q.shape[-1] > k:
        dq = jnp.concatenate([dq, jax.jvp(_complement, (q1,), (dq,))[1]], axis=-1)
        dr = jnp.pad(dr, [(0, 0)] * (a.ndim - 2) + [(0, q.shape[-1] - k), (0, 0)])
    return ([r], [dr]) if mode == "r" else ([q, r], [dq, dr])


def _complement(q1: Array) -> Array:
    """The last columns of Q − I, as a function of Q's first k columns.

    Q is made of k reflectors, so Q − I has rank k, and its first k rows and columns determine the rest.
    """
    m, k = q1.shape[-2:]
    d = q1 - jnp.expand_dims(jnp.eye(m, k, dtype=q1.dtype), range(q1.ndim - 2))
    return _times(d, jnp.linalg.solve(_adjoint(d[..., :k, :]), _adjoint(d[..., k:, :])))


@partial(jax.custom_jvp, nondiff_argnums=(2, 3))
def least_norm(a: Array, b: Array, rcond: float | None, precision: str) -> tuple[Array, Array, Array]:
    """X, the squared norms of the residuals, and the rank. The derivatives hold the rank fixed."""
    stand_in = _without_pivots_first(precision) if rcond is None and a.shape[-2] > a.shape[-1] else None
    x, norms, rank, _ = call("least_norm", *aligned(a, b), stand_in=stand_in, rcond=rcond, precision=precision)
    return x, jnp.square(norms), rank


@cache
def _without_pivots_first(precision: str) -> StandIn:
    """Pivots only if some matrix of the batch fails without. Across devices, that question would need a collective."""

    def solve(a: Array, b: Array) -> list[Array]:
        x, norms, status = call("lstsq", a, b, precision=precision)
        plain = [x, norms, jnp.full_like(status, a.shape[-1], dtype=int), status]

        def mended() -> list[Array]:
            pairs = zip(call("least_norm", a, b, precision=precision), plain, strict=True)
            return [jnp.where(jnp.expand_dims(status, range(status.ndim, new.ndim)), new, old) for new, old in pairs]

        results: list[Array] = jax.lax.cond(status.any(), mended, lambda: plain)
        return results

    return solve


@least_norm.defjvp
def _least_norm_jvp(
    rcond: float | None, precision: str, primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[tuple[Array, Array, Array], tuple[Array, Array, Any]]:
    (a, b), (da, db) = primals, tangents
    x, squares, rank = least_norm(a, b, rcond, precision)
    inverse, _ = _pseudoinverse(a, rcond, precision)
    residual, change = b - _times(a, x), db - _times(da, x)
    dx = _times(inverse, change) + _turning(a, da, inverse, rank, x, _times(_adjoint(da), residual))
    return (x, squares, rank), (dx, 2 * (residual.conj() * change).real.sum(axis=-2), zero_from_primal(rank))


@partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def _pseudoinverse(a: Array, rcond: float | None, precision: str) -> tuple[Array, Array]:
    """A⁺ and the rank. A tall A is reduced to its R first, so that nothing is m × m."""
    m, n = a.shape[-2:]
    q, r = qr(a, "reduced", precision) if m > n else (None, a)
    inverse, _, rank = least_norm(r, jnp.eye(min(m, n), dtype=a.dtype), rcond, precision)
    return inverse if q is None else _times(inverse, _adjoint(q)), rank


@_pseudoinverse.defjvp
def _pseudoinverse_jvp(
    rcond: float | None, precision: str, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[tuple[Array, Array], tuple[Array, Any]]:
    # This is the rule of least_norm for B = I.
    (a,), (da,) = primals, tangents
    inverse, rank = _pseudoinverse(a, rcond, precision)
    within, pull = _chain(inverse, da, inverse), _adjoint(da) - _chain(_adjoint(da), a, inverse)
    return (inverse, rank), (_turning(a, da, inverse, rank, inverse, pull) - within, zero_from_primal(rank))


def _turning(a: Array, da: Array, inverse: Array, rank: Array, x: Array, pull: Array) -> Array:
    """What X = A⁺·B gains as A's range and null space turn: A⁺·A⁺ᴴ·pull + (I − A⁺·A)·dAᴴ·A⁺ᴴ·X.

    `pull` is dAᴴ times the residual. A term that vanishes at this rank is dropped, since its rounding errors do not.
    """
    (m, n), rank = a.shape[-2:], rank[..., None, None]
    of_range = _chain(inverse, _adjoint(inverse), pull)
    turned = _chain(_adjoint(da), _adjoint(inverse), x)
    return jnp.where(rank < m, of_range, 0) + jnp.where(rank < n, turned - _chain(inverse, a, turned), 0)


def _chain(left: Array, middle: Array, right: Array) -> Array:
    """A product of three, in the order that keeps the smaller matrix in between."""
    if left.shape[-2] * middle.shape[-1] < middle.shape[-2] * right.shape[-1]:
        return _times(_times(left, middle), right)
    return _times(left, _times(middle, right))
