"""The calls, with JAX's arguments."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple, overload

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from . import _derivatives
from ._primitive import call


class QRResult(NamedTuple):
    Q: Array
    R: Array


def _floating(*inputs: ArrayLike) -> list[Array]:
    """The inputs in the one floating type that JAX would promote them to. The first is of matrices."""
    arrays = [jnp.asarray(x) for x in inputs]
    dtype = jnp.result_type(*arrays)
    if not jnp.issubdtype(dtype, jnp.inexact):
        dtype = jnp.dtype(jnp.float64 if dtype.itemsize == 8 else jnp.float32)
    if dtype not in (jnp.float32, jnp.float64, jnp.complex64, jnp.complex128):
        raise TypeError(f"expected float32, float64, complex64 or complex128 elements, not {dtype}")
    if arrays[0].ndim < 2:
        raise ValueError(f"expected a matrix or a batch of them, not the shape {arrays[0].shape}")
    return [x.astype(dtype) for x in arrays]


@overload
def qr(a: ArrayLike, mode: Literal["reduced", "complete", "raw"] = ..., *, precision: str = ...) -> QRResult: ...
@overload
def qr(a: ArrayLike, mode: Literal["r"], *, precision: str = ...) -> Array: ...
@overload
def qr(a: ArrayLike, mode: str, *, precision: str = ...) -> QRResult | Array: ...
def qr(a: ArrayLike, mode: str = "reduced", *, precision: str = "full") -> QRResult | Array:
    """As jax.numpy.linalg.qr. The mode "raw" has no derivative."""
    factors = _qr(a, "reduced" if mode == "full" else mode, precision)
    result: QRResult | Array = factors[0] if mode == "r" else QRResult(*factors)
    return result


@partial(jax.jit, static_argnums=(1, 2))
def _qr(a: ArrayLike, mode: str, precision: str) -> list[Array]:
    (matrices,) = _floating(a)
    if mode == "raw":
        h, tau, _ = call("geqrf", matrices, precision=precision)
        return [h.mT, tau]
    return _derivatives.qr(matrices, mode, precision)


def cholesky(a: ArrayLike, *, upper: bool = False, symmetrize_input: bool = True, precision: str = "full") -> Array:
    """As jax.numpy.linalg.cholesky. Without `symmetrize_input` it reads the lower triangle, and saves a pass over A."""
    factor: Array = _cholesky(a, bool(upper), bool(symmetrize_input), precision)
    return factor


@partial(jax.jit, static_argnums=(1, 2, 3))
def _cholesky(a: ArrayLike, upper: bool, symmetrize: bool, precision: str) -> Array:
    (matrices,) = _floating(a)
    _check_square(matrices)
    factor = _derivatives.cholesky((matrices + matrices.mT.conj()) / 2 if symmetrize else matrices, precision)
    return factor.mT.conj() if upper else factor


def cho_solve(
    c_and_lower: tuple[ArrayLike, bool],
    b: ArrayLike,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    precision: str = "full",
) -> Array:
    """As jax.scipy.linalg.cho_solve, which also ignores `overwrite_b` and `check_finite`."""
    factor, lower = c_and_lower
    x: Array = _solve(factor, b, _derivatives.cholesky_solve, (precision, not lower))
    return x


def solve_positive_definite(a: ArrayLike, b: ArrayLike, *, upper: bool = False, precision: str = "full") -> Array:
    """`cholesky` and `cho_solve` in one call, which reads one triangle of A. A small factor never leaves the chip."""
    x: Array = _solve(a, b, _derivatives.solve_positive_definite, (precision, bool(upper)))
    return x


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    debug: Any = None,
    check_finite: bool = True,
    *,
    precision: str = "full",
) -> Array:
    """As jax.scipy.linalg.solve_triangular, which also ignores `overwrite_b`, `debug` and `check_finite`."""
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"trans is 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    settings = precision, not lower, trans in (1, "T"), trans in (2, "C"), bool(unit_diagonal)
    x: Array = _solve(a, b, _derivatives.solve_triangular, settings)
    return x


@partial(jax.jit, static_argnums=(2, 3))
def _solve(a: ArrayLike, b: ArrayLike, solver: Callable[..., Array], settings: tuple[str | bool, ...]) -> Array:
    matrices, sides = _floating(a, b)
    _check_square(matrices)
    n = matrices.shape[-1]
    is_vector = sides.ndim == 1 or (sides.ndim == matrices.ndim - 1 and sides.shape[-1] == n)
    columns = sides[..., None] if is_vector else sides
    if columns.shape[-2:-1] != (n,):
        raise ValueError(f"A is {n} × {n}, so B needs {n} rows, and has the shape {sides.shape}")
    jnp.broadcast_shapes(matrices.shape[:-2], columns.shape[:-2])
    x = solver(matrices, columns, *settings)
    return x[..., 0] if is_vector else x


def _check_square(a: Array) -> None:
    if a.shape[-2] != a.shape[-1]:
        raise ValueError(f"A must be square, and is {a.shape[-2]} × {a.shape[-1]}")


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None, *, numpy_resid: bool = False, precision: str = "full"
) -> tuple[Array, Array, Array, Array]:
    """As jax.numpy.linalg.lstsq: the solution of least norm, the squared residuals, the rank, and no singular values.

    The rank is judged by pivoted QR, on columns scaled to unit norm. `rcond` is a plain number, which cannot be traced.
    """
    if isinstance(rcond, jax.core.Tracer):
        raise TypeError("rcond cannot be traced: make it a static argument")
    x, squares, rank, empty = _lstsq(a, b, None if rcond is None else float(rcond), precision)
    m, n = jnp.shape(a)
    return x, empty if numpy_resid and (m <= n or rank < n) else squares, rank, empty


@partial(jax.jit, static_argnums=(2, 3))
def _lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None, precision: str) -> tuple[Array, Array, Array, Array]:
    matrix, sides = _floating(a, b)
    if matrix.ndim != 2 or sides.ndim not in (1, 2):
        raise TypeError(
            f"expected one matrix and its sides, not {matrix.shape} and {sides.shape}: use vmap for a batch"
        )
    if rcond is not None and rcond < 0:
        rcond = float(jnp.finfo(matrix.dtype).eps)
    x, squares, rank = _derivatives.least_norm(matrix, sides[:, None] if sides.ndim == 1 else sides, rcond, precision)
    return x[:, 0] if sides.ndim == 1 else x, squares, rank, jnp.zeros(0, squares.dtype)
