"""The calls on lists of matrices of different shapes, such as the layers of a model.

Each gives the list of what the call of its name would give for each matrix, up to rounding. A GPU takes the whole list
in a few launches, unless derivatives are being recorded or the arrays differ in type or device: those go one by one.
"""

from collections.abc import Iterable
from itertools import chain
from operator import attrgetter
from typing import Any

from . import _linalg
from ._arguments import holds_vectors, library_of, rcond_of
from ._library import Arrays, Library
from ._linalg.results import QR, Array, Cholesky, LstsqEx, Mode, Precision, Reflectors, nothing
from ._settings import Settings

__all__ = ["cholesky_ex", "cholesky_solve", "geqrf", "lstsq_ex", "qr", "solve_triangular"]


def geqrf(input: Iterable[Array], *, precision: Precision = "full") -> list[Reflectors[Array]]:
    """`trifactor.geqrf` of each."""
    matrices = _listed("geqrf", input)
    if not (library := _shared_library(matrices)):
        return [_linalg.geqrf(a, precision=precision) for a in matrices]
    outputs = library.run_each("geqrf", matrices, Settings(precision))
    return list(map(Reflectors, outputs[::2], outputs[1::2]))


def qr(A: Iterable[Array], mode: Mode = "reduced", *, precision: Precision = "full") -> list[QR[Array]]:
    """`trifactor.qr` of each."""
    matrices = _listed("qr", A)
    if mode not in ("reduced", "complete", "r") or not (library := _shared_library(matrices)):
        return [_linalg.qr(a, mode, precision=precision) for a in matrices]
    outputs = library.run_each(f"qr_{mode}", matrices, Settings(precision))
    if mode == "r":
        return [QR(nothing(library, r), r) for r in outputs]
    return list(map(QR, outputs[::2], outputs[1::2]))


def cholesky_ex(
    A: Iterable[Array], *, upper: bool = False, jitter: float = 0.0, precision: Precision = "full"
) -> list[Cholesky[Array]]:
    """`trifactor.cholesky_ex` of each."""
    matrices = _listed("cholesky_ex", A)
    if not (library := _shared_library(matrices)):
        return [_linalg.cholesky_ex(a, upper=upper, jitter=jitter, precision=precision) for a in matrices]
    outputs = library.run_each("cholesky", matrices, Settings(precision, upper, jitter=jitter))
    return list(map(Cholesky, outputs[::2], outputs[1::2]))


def lstsq_ex(
    A: Iterable[Array], B: Iterable[Array], rcond: float | None = None, *, precision: Precision = "full"
) -> list[LstsqEx[Array]]:
    """`trifactor.lstsq_ex` of each pair."""
    pairs = _paired("lstsq_ex", A, B)
    if not (library := _shared_library(*zip(*pairs, strict=True))):
        return [_linalg.lstsq_ex(a, b, rcond, precision=precision) for a, b in pairs]
    inputs = [each for a, b in pairs for each in (a, b[..., None] if holds_vectors(a, b) else b)]
    outputs = library.run_each("lstsq", inputs, Settings(precision, rcond=rcond_of(rcond)))
    library.square_each(outputs[1::3])
    return [
        LstsqEx(x[..., 0] if holds_vectors(a, b) else x, squares if _is_tall(a) else nothing(library, squares), info)
        for (a, b), x, squares, info in zip(pairs, outputs[::3], outputs[1::3], outputs[2::3], strict=True)
    ]


def cholesky_solve(
    B: Iterable[Array], L: Iterable[Array], upper: bool = False, *, precision: Precision = "full"
) -> list[Array]:
    """`trifactor.cholesky_solve` of each pair."""
    pairs = _paired("cholesky_solve", L, B)
    if not (library := _shared_library(*zip(*pairs, strict=True))):
        return [_linalg.cholesky_solve(b, factor, upper, precision=precision) for factor, b in pairs]
    return _solved(library, "cholesky_solve", pairs, Settings(precision, upper))


def solve_triangular(
    A: Iterable[Array],
    B: Iterable[Array],
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
    precision: Precision = "full",
) -> list[Array]:
    """`trifactor.solve_triangular` of each pair."""
    pairs = _paired("solve_triangular", A, B)
    if not (library := _shared_library(*zip(*pairs, strict=True))):
        return [
            _linalg.solve_triangular(a, b, upper=upper, left=left, unitriangular=unitriangular, precision=precision)
            for a, b in pairs
        ]
    settings = Settings(precision, upper, right=not left, unit_diagonal=unitriangular)
    return _solved(library, "solve_triangular", pairs, settings)


def _listed(caller: str, arrays: Iterable[Any]) -> list[Any]:
    if library_of(arrays):
        raise TypeError(
            f"trifactor.foreach.{caller}: expected a list of arrays; for one batch, call trifactor.{caller}"
        )
    return list(arrays)


def _paired(caller: str, first: Iterable[Any], second: Iterable[Any]) -> list[tuple[Any, Any]]:
    matrices, sides = _listed(caller, first), _listed(caller, second)
    if len(matrices) != len(sides):
        lengths = f"{len(matrices)} matrices and {len(sides)} right-hand sides"
        raise RuntimeError(f"trifactor.foreach.{caller}: the lists must be of one length, but have {lengths}")
    return list(zip(matrices, sides, strict=True))


def _shared_library(matrices: Arrays = (), sides: Arrays = ()) -> Library | None:
    """The library of arrays that one plan can take as they are. Any others are for the single calls to judge."""
    arrays = list(chain(matrices, sides))
    if len(set(map(type, arrays))) != 1 or not (library := library_of(arrays[0])):
        return None
    if arrays[0].dtype not in library.floats or len(set(map(attrgetter("dtype"), arrays))) != 1:
        return None
    axes = attrgetter("ndim")
    have_axes = min(map(axes, matrices)) > 1 and all(map(axes, sides))
    return library if have_axes and library.go_together(arrays) else None


def _is_tall(a: Any) -> bool:
    return bool(a.shape[-2] > a.shape[-1])


def _solved(library: Library, name: str, pairs: list[tuple[Any, Any]], settings: Settings) -> list[Any]:
    """Solves with triangles, in which a B of one axis is a vector."""
    added, removed = ((None,), (..., 0, slice(None))) if settings.right else ((..., None), (..., 0))
    inputs = [each for a, b in pairs for each in (a, b if b.ndim > 1 else b[added])]
    solutions = library.run_each(name, inputs, settings)
    return [x if b.ndim > 1 else x[removed] for (_, b), x in zip(pairs, solutions, strict=True)]
