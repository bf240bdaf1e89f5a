"""Parts and rearrangements of batches of matrices."""

from torch import Tensor


def triangle(matrix: Tensor, upper: bool, strict: bool = False) -> Tensor:
    return matrix.triu(int(strict)) if upper else matrix.tril(-int(strict))


def turned(matrix: Tensor, is_turned: bool) -> Tensor:
    return matrix.mH if is_turned else matrix


def mirrored(matrix: Tensor) -> Tensor:
    """The Hermitian matrix with this lower triangle."""
    return _with_real_diagonal(matrix.tril() + matrix.tril(-1).mH)


def folded(matrix: Tensor) -> Tensor:
    """The upper triangle with a real diagonal that differs from the matrix by a skew-Hermitian one."""
    return _with_real_diagonal(matrix.triu() + matrix.tril(-1).mH)


def _with_real_diagonal(matrix: Tensor) -> Tensor:
    return matrix - 1j * diagonal(matrix).imag.diag_embed() if matrix.is_complex() else matrix


def real_products(left: Tensor, right: Tensor) -> Tensor:
    """The terms of the real inner product."""
    return (left.conj() * right).real


def hermitian_part(matrix: Tensor) -> Tensor:
    return (matrix + matrix.mH) / 2


def diagonal(matrix: Tensor) -> Tensor:
    return matrix.diagonal(0, -2, -1)


def is_failed_factor(factor: Tensor) -> Tensor:
    return diagonal(factor).isnan().any(-1)


def split(matrix: Tensor, columns: int) -> tuple[Tensor, Tensor]:
    return matrix.narrow(-1, 0, columns), matrix.narrow(-1, columns, matrix.shape[-1] - columns)


def lower_half(matrix: Tensor) -> Tensor:
    """The lower triangle, with half the diagonal. A Hermitian matrix is the sum of this and its adjoint."""
    return (matrix.tril() + matrix.tril(-1)) / 2


def columns_in(order: Tensor, matrix: Tensor) -> Tensor:
    """`matrix[:, order]`, for each matrix of the batch."""
    return matrix.gather(-1, order.unsqueeze(-2).expand(*matrix.shape[:-1], order.shape[-1]))


def rows_in(order: Tensor, matrix: Tensor) -> Tensor:
    return columns_in(order, matrix.mT).mT
