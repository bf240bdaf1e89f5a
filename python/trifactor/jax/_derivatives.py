"""The operations with their derivatives, on batches of matrices of one floating type.

Each rule is linear in the tangents, which reach only products and solves. JAX can transpose those, and so has reverse
mode. The rules call these same functions, so derivatives of any order follow.
"""

from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import zero_from_primal

from ._primitive import StandIn, aligned, call

# JAX's default would round float32 to TF32 on a GPU.
_times = partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


def solve_triangular(
    a: Array, b: Array, precision: str, upper: bool, transposed: bool = False, unit: bool = False, right: bool = False
) -> Array:
    """The X of T·X = B, or of X·T = B, where T is a triangle of A or its transpose."""
    a, b = aligned(a, b)

    def multiply(x: Array) -> Array:
        triangle = jnp.triu(a, int(unit)) if upper else jnp.tril(a, -int(unit))
        triangle = triangle.mT if transposed else triangle
        product = _times(x, triangle) if right else _times(triangle, x)
        return product + x if unit else product

    def solve(transposed: bool, _: object, sides: Array) -> Array:
        variant: dict[str, Any] = {"upper": upper, "transposed": transposed, "unit_diagonal": unit, "right": right}
        return call("solve_triangular", a, sides, precision=precision, **variant)[0]

    x: Array = jax.lax.custom_linear_solve(multiply, b, partial(solve, transposed), partial(solve, not transposed))
    return x


def cholesky_solve(factor: Array, b: Array, precision: str, upper: bool) -> Array:
    factor, b = aligned(factor, b)

    def multiply(x: Array) -> Array:
        lower = jnp.tril(factor.mT if upper else factor)
        return _times(lower, _times(lower.mT, x))

    def solve(_: object, sides: Array) -> Array:
        return call("cholesky_solve", factor, sides, precision=precision, upper=upper)[0]

    x: Array = jax.lax.custom_linear_solve(multiply, b, solve, symmetric=True)
    return x


def solve_positive_definite(a: Array, b: Array, precision: str, upper: bool) -> Array:
    """The X of A·X = B, from one triangle of a positive definite A."""
    a, b = aligned(a, b)

    def multiply(x: Array) -> Array:
        lower = jnp.tril(a.mT if upper else a)
        return _times(lower + jnp.tril(lower, -1).mT, x)

    def solve(_: object, sides: Array) -> Array:
        return call("solve", a, sides, precision=precision, upper=upper)[0]

    x: Array = jax.lax.custom_linear_solve(multiply, b, solve, symmetric=True)
    return x


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def cholesky(a: Array, precision: str) -> Array:
    """L, from A's lower triangle."""
    return call("cholesky", a, precision=precision)[0]


@cholesky.defjvp
def _cholesky_jvp(precision: str, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # S = L⁻¹·dA·L⁻ᵀ is the sum of the lower triangle L⁻¹·dL and its transpose.
    factor, da = cholesky(*primals, precision), jnp.tril(tangents[0]) + jnp.tril(tangents[0], -1).mT
    half = solve_triangular(factor, da, precision, upper=False)
    s = solve_triangular(factor, half, precision, upper=False, transposed=True, right=True)
    return factor, _times(factor, (jnp.tril(s) + jnp.tril(s, -1)) / 2)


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
    # Over the first k columns, Qᵀ·dA·R⁻¹ is the skew Qᵀ·dQ plus the upper triangle dR·R⁻¹.
    b = solve_triangular(r1[..., :k], da[..., :k], precision, upper=True, right=True)
    c = _times(q1.mT, b)
    skew = jnp.tril(c, -1) - jnp.tril(c, -1).mT
    dq = b + _times(q1, skew - c)
    dr = _times(c - skew, r1) if k == a.shape[-1] else jnp.triu(_times(q1.mT, da) - _times(skew, r1))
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
    return _times(d, jnp.linalg.solve(d[..., :k, :].mT, d[..., k:, :].mT))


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
    dx = _times(inverse, change) + _turning(a, da, inverse, rank, x, _times(da.mT, residual))
    return (x, squares, rank), (dx, 2 * (residual * change).sum(axis=-2), zero_from_primal(rank))


@partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def _pseudoinverse(a: Array, rcond: float | None, precision: str) -> tuple[Array, Array]:
    """A⁺ and the rank. A tall A is reduced to its R first, so that nothing is m × m."""
    m, n = a.shape[-2:]
    q, r = qr(a, "reduced", precision) if m > n else (None, a)
    inverse, _, rank = least_norm(r, jnp.eye(min(m, n), dtype=a.dtype), rcond, precision)
    return inverse if q is None else _times(inverse, q.mT), rank


@_pseudoinverse.defjvp
def _pseudoinverse_jvp(
    rcond: float | None, precision: str, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[tuple[Array, Array], tuple[Array, Any]]:
    # This is the rule of least_norm for B = I.
    (a,), (da,) = primals, tangents
    inverse, rank = _pseudoinverse(a, rcond, precision)
    within, pull = _chain(inverse, da, inverse), da.mT - _chain(da.mT, a, inverse)
    return (inverse, rank), (_turning(a, da, inverse, rank, inverse, pull) - within, zero_from_primal(rank))


def _turning(a: Array, da: Array, inverse: Array, rank: Array, x: Array, pull: Array) -> Array:
    """What X = A⁺·B gains as A's range and null space turn: A⁺·A⁺ᵀ·pull + (I − A⁺·A)·dAᵀ·A⁺ᵀ·X.

    `pull` is dAᵀ times the residual. A term that vanishes at this rank is dropped, since its rounding errors do not.
    """
    (m, n), rank = a.shape[-2:], rank[..., None, None]
    of_range = _chain(inverse, inverse.mT, pull)
    turned = _chain(da.mT, inverse.mT, x)
    return jnp.where(rank < m, of_range, 0) + jnp.where(rank < n, turned - _chain(inverse, a, turned), 0)


def _chain(left: Array, middle: Array, right: Array) -> Array:
    """A product of three, in the order that keeps the smaller matrix in between."""
    if left.shape[-2] * middle.shape[-1] < middle.shape[-2] * right.shape[-1]:
        return _times(_times(left, middle), right)
    return _times(left, _times(middle, right))
