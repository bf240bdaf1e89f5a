"""The derivatives of each operator. They are made of operators, so they can be differentiated again in either mode.

A rule takes the inputs and the outputs, and then `backward` takes the outputs' cotangents and `forward` the inputs'
tangents. Autograd sums gradients over any batch axes that were broadcast. Products go through the operator `product`
and never through `@`, whose precision follows autocast and the TF32 flags. Permutations and ranks count as constants.

The formulas are for complex matrices, by torch's convention: a gradient G stands for the change Re⟨G, dA⟩.
"""

from .cholesky import Cholesky, CholeskyGradient, CholeskyPivoted, CholeskySafe, CholeskyUpdate
from .least_squares import LeastSquares, PseudoInverse
from .qr import Geqrf, Qr, QrPivoted, QrPivotedWithoutQ, QrWithoutQ
from .reflectors import ApplyQ, HouseholderProduct
from .rule import Product, Rule
from .solves import CholeskyInverse, CholeskySolve, LogDeterminant, Solve, SolveTriangular

RULES: dict[str, Rule] = {
    "product": Product(),
    "pseudo_inverse": PseudoInverse(),
    "geqrf": Geqrf(),
    "qr_reduced": Qr(),
    "qr_complete": Qr(),
    "qr_r": QrWithoutQ(),
    "qr_pivoted_reduced": QrPivoted(),
    "qr_pivoted_complete": QrPivoted(),
    "qr_pivoted_r": QrPivotedWithoutQ(),
    "apply_q": ApplyQ(),
    "householder_product": HouseholderProduct(),
    "lstsq": LeastSquares(any_rank=False),
    "lstsq_weighted": LeastSquares(any_rank=False),
    "least_norm": LeastSquares(any_rank=True),
    "least_norm_weighted": LeastSquares(any_rank=True),
    "cholesky": Cholesky(),
    "cholesky_gradient": CholeskyGradient(),
    "cholesky_safe": CholeskySafe(),
    "cholesky_pivoted": CholeskyPivoted(),
    "cholesky_update": CholeskyUpdate(),
    "solve": Solve(),
    "cholesky_solve": CholeskySolve(),
    "cholesky_inverse": CholeskyInverse(),
    "solve_triangular": SolveTriangular(),
    "log_determinant": LogDeterminant(),
}
