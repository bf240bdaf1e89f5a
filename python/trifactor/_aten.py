"""torch's operators in terms of trifactor's, with torch's arguments, strides and exceptions.

Each function is given tensors that are not empty, of one device and of a type that is computed in, of which the first
has two axes or more. It returns None for a call that it leaves to torch, as it does every call that torch would refuse:
the exception is then torch's own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ._arguments import holds_vectors
from ._derivatives.rule import Compute
from ._errors import LinAlgError
from ._settings import Settings

Results = tuple[Tensor, ...] | None


def _cholesky_ex(
    compute: Compute, precision: str, a: Tensor, *, upper: bool = False, check_errors: bool = False
) -> Results:
    if not _is_square(a):
        return None
    factor, info = compute("cholesky", (a,), Settings(precision, upper, column_major=True))
    if check_errors:
        torch.ops.aten._linalg_check_errors(info, "linalg.cholesky_ex", is_matrix=a.ndim == 2)
    return factor, info


def _cholesky_solve(compute: Compute, precision: str, b: Tensor, factor: Tensor, upper: bool = False) -> Tensor | None:
    if not _is_system(factor, b):
        return None
    return compute("cholesky_solve", (factor, b), Settings(precision, upper, column_major=True))[0]


def _cholesky_inverse(compute: Compute, precision: str, factor: Tensor, upper: bool = False) -> Tensor | None:
    if not _is_square(factor):
        return None
    return compute("cholesky_inverse", (factor,), Settings(precision, upper, column_major=True))[0]


def _solve_triangular(
    compute: Compute,
    precision: str,
    a: Tensor,
    b: Tensor,
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
) -> Tensor | None:
    if not _is_system(a, b, left):
        return None
    # torch solves the transposed system for a conjugate view that is column-major, and then its result is row-major.
    is_turned = a.is_conj() and a.expand(*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), -1, -1).mT.is_contiguous()
    settings = Settings(precision, upper, right=not left, unit_diagonal=unitriangular, column_major=not is_turned)
    return compute("solve_triangular", (a, b), settings)[0]


def _qr(compute: Compute, precision: str, a: Tensor, mode: str = "reduced") -> Results:
    if mode not in ("reduced", "complete", "r"):
        return None
    factors = compute(f"qr_{mode}", (a,), Settings(precision, column_major=True))
    return (a.new_empty(0), *factors) if mode == "r" else tuple(factors)


def _geqrf(compute: Compute, precision: str, a: Tensor) -> Results:
    return tuple(compute("geqrf", (a,), Settings(precision, column_major=True)))


def _householder_product(compute: Compute, precision: str, h: Tensor, tau: Tensor) -> Tensor | None:
    if not _are_reflectors(h, tau) or h.shape[-2] < h.shape[-1]:
        return None
    return compute("householder_product", (h, tau.unsqueeze(-1)), Settings(precision, column_major=True))[0]


def _ormqr(
    compute: Compute, precision: str, h: Tensor, tau: Tensor, c: Tensor, left: bool = True, transpose: bool = False
) -> Tensor | None:
    if not _are_reflectors(h, tau) or c.ndim != h.ndim or c.shape[:-2] != h.shape[:-2]:
        return None
    if c.shape[-2 if left else -1] != h.shape[-2] or tau.shape[-1] != min(h.shape[-2:]):
        return None
    settings = Settings(precision, adjoint=transpose, right=not left, column_major=True)
    return compute("apply_q", (h, tau.unsqueeze(-1), c), settings)[0]


def _lstsq(
    compute: Compute, precision: str, a: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None
) -> Results:
    """The driver "gels", which ignores `rcond` and tests no rank."""
    if driver != "gels" and (driver is not None or a.is_cpu):
        return None
    is_vector = holds_vectors(a, b)
    sides, (rows, columns) = b.unsqueeze(-1) if is_vector else b, a.shape[-2:]
    if sides.ndim != a.ndim or sides.shape[-2] != rows or not _broadcast(a, sides):
        return None
    try:
        # torch waits for its own statuses too.
        x, squares, _ = compute("lstsq", (a, sides), Settings(precision, rcond=0.0, checked_by="lstsq"))
    except LinAlgError:
        # On a singular or non-finite problem torch raises for some shapes, and for others returns infinities.
        return None
    # torch's solution is the top of a column-major copy of B.
    height = max(rows, columns)
    strides = [height * x.shape[axis + 1 : -2].numel() * x.shape[-1] for axis in range(x.ndim - 2)]
    if is_vector:
        solution = x.new_empty_strided(x.shape[:-1], (*strides, 1)).copy_(x.squeeze(-1))
    else:
        solution = x.new_empty_strided(x.shape, (*strides, 1, height)).copy_(x)
    nothing = squares.new_empty
    return solution, squares if rows > columns else nothing(0), nothing(0, dtype=torch.int64), nothing(0)


def _is_square(a: Tensor) -> bool:
    return a.ndim >= 2 and a.size(-2) == a.size(-1)


def _is_system(a: Tensor, b: Tensor, left: bool = True) -> bool:
    return _is_square(a) and b.ndim >= 2 and b.size(-2 if left else -1) == a.size(-1) and _broadcast(a, b)


def _broadcast(a: Tensor, b: Tensor) -> bool:
    """Whether the batch axes do."""
    of_a, of_b = a.shape[-3::-1], b.shape[-3::-1]
    return of_a == of_b or all(one == other or 1 in (one, other) for one, other in zip(of_a, of_b, strict=False))


def _are_reflectors(h: Tensor, tau: Tensor) -> bool:
    return tau.ndim == h.ndim - 1 and tau.shape[:-1] == h.shape[:-2] and tau.shape[-1] <= min(h.shape[-2:])


class Operator(NamedTuple):
    #: Takes the function that runs trifactor's operators, the precision, and the arguments of torch's operator.
    function: Callable[..., Any]
    #: How many tensors those arguments begin with.
    inputs: int
    #: Whether trifactor's rule stands in for torch's at these arguments. None if it never does.
    is_recorded: Callable[..., bool] | None = lambda *_, **__: True


#: `linalg.cholesky` and `orgqr` are made of these.
OPERATORS = {
    "linalg_cholesky_ex": Operator(_cholesky_ex, 1),
    # torch gives these two factors a gradient in the triangle that is not read, too.
    "cholesky_solve": Operator(_cholesky_solve, 2, is_recorded=None),
    "cholesky_inverse": Operator(_cholesky_inverse, 1, is_recorded=None),
    "linalg_solve_triangular": Operator(_solve_triangular, 2),
    # torch refuses a derivative without Q.
    "linalg_qr": Operator(_qr, 1, is_recorded=lambda _, mode="reduced": mode != "r"),
    "geqrf": Operator(_geqrf, 1, is_recorded=None),
    "linalg_householder_product": Operator(_householder_product, 2),
    "ormqr": Operator(_ormqr, 3),
    "linalg_lstsq": Operator(_lstsq, 2),
}
