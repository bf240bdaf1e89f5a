"""What each operation takes and gives. Its inputs are matrices whose batch axes broadcast."""

from collections.abc import Callable
from typing import NamedTuple

Shape = tuple[int, ...]


class Settings(NamedTuple):
    """The variant of an operation. The compiled module and torch's operators take these in this order."""

    precision: str
    upper: bool = False
    transposed: bool = False
    right: bool = False
    unit_diagonal: bool = False
    rcond: float | None = None
    #: Whether to wait for the statuses and raise on a failure.
    check: bool = False


class Operation(NamedTuple):
    inputs: tuple[str, ...]
    #: The outputs' shapes after their batch axes, from the rows and columns of the first input and of the last.
    shapes: Callable[[int, int, int, int], tuple[Shape, ...]]
    #: Whether an int32 status for each matrix follows those outputs.
    has_info: bool


def _as_last(_m: int, _n: int, rows: int, columns: int) -> tuple[Shape, ...]:
    return ((rows, columns),)


OPERATIONS = {
    "geqrf": Operation(("A",), lambda m, n, *_: ((m, n), (min(m, n),)), False),
    "qr_reduced": Operation(("A",), lambda m, n, *_: ((m, min(m, n)), (min(m, n), n)), False),
    "qr_complete": Operation(("A",), lambda m, n, *_: ((m, m), (m, n)), False),
    "qr_r": Operation(("A",), lambda m, n, *_: ((min(m, n), n),), False),
    "ormqr": Operation(("H", "tau", "C"), _as_last, False),
    "lstsq": Operation(("A", "B"), lambda _m, n, _rows, sides: ((n, sides), (sides,)), True),
    "cholesky": Operation(("A",), _as_last, True),
    "cholesky_solve": Operation(("L", "B"), _as_last, False),
    "solve_triangular": Operation(("A", "B"), _as_last, False),
}
