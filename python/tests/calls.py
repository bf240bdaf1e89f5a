"""Each public call beside torch's, with inputs that suit it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import references
import torch

import trifactor


class Call(NamedTuple):
    ours: Callable
    torchs: Callable
    #: Makes the inputs from a function that gives a random batch of matrices.
    inputs: Callable


def dense(*shapes):
    return lambda random: [random(*shape) for shape in shapes]


def positive_definite(random):
    root = random(5, 9)
    return [root @ root.mH]


def triangular(random):
    """Well conditioned, with rubbish in the triangle that is not read."""
    matrix = random(5, 5)
    return matrix / 3 + 3 * torch.eye(5, dtype=matrix.dtype, device=matrix.device)


def with_real_diagonal(random):
    """LAPACK's inverse from a factor is right only for such a one."""
    matrix = triangular(random)
    diagonal = matrix.diagonal(0, -2, -1)
    diagonal.copy_(diagonal.real.clone())
    return [matrix]


def reflectors(left):
    return lambda random: [*torch.geqrf(random(6, 4)), random(6, 3) if left else random(3, 6)]


def first_reflectors(rows, columns, count):
    def inputs(random):
        h, tau = torch.geqrf(random(rows, columns))
        return [h, tau[..., :count].clone()]

    return inputs


def _pair(name, inputs, module=torch.linalg, **options):
    return Call(partial(getattr(trifactor, name), **options), partial(getattr(module, name), **options), inputs)


def _shifted(a, jitter):
    return a + jitter * torch.eye(a.shape[-1], dtype=a.dtype, device=a.device)


def _positive_definite_solve(upper, jitter):
    return Call(
        partial(trifactor.solve_positive_definite, upper=upper, jitter=jitter),
        lambda a, b: torch.linalg.solve(_shifted(a, jitter), b),
        lambda random: [*positive_definite(random), random(5, 2)],
    )


def _new(name, inputs, **options):
    """A call that torch lacks."""
    return _pair(name, inputs, references, **options)


def _weighted(name, shape, given, **options):
    """A fit whose inputs after A and B are those named in `given`."""

    def call(module):
        function = partial(getattr(module, name), **options)
        return lambda a, b, *more, **out: function(a, b, **dict(zip(given, more, strict=True)), **out)

    def inputs(random):
        made = {"weights": random(shape[0]).abs() + 0.5, "ridge": random(1).abs().sum(-1) + 0.5}
        return [random(*shape), random(shape[0], 2), *(made[each] for each in given)]

    return Call(call(trifactor), call(references), inputs)


def _update(upper, downdate):
    def inputs(random):
        return [triangular(random), random(5, 2) / 4]

    return _new("cholesky_update", inputs, upper=upper, downdate=downdate)


CALLS = {
    **{f"geqrf-{m}x{n}": _pair("geqrf", dense((m, n)), torch) for m, n in [(6, 4), (3, 5)]},
    **{
        f"qr-{mode}-{m}x{n}": _pair("qr", dense((m, n)), mode=mode)
        for mode in ["reduced", "complete", "r"]
        for m, n in [(6, 4), (4, 4), (3, 5)]
    },
    **{
        f"ormqr-{left=}-{transpose=}": _pair("ormqr", reflectors(left), torch, left=left, transpose=transpose)
        for left in [True, False]
        for transpose in [False, True]
    },
    **{
        f"householder_product-{m}x{n}-{k}": _pair("householder_product", first_reflectors(m, n, k))
        for m, n, k in [(6, 4, 4), (4, 4, 4), (6, 5, 2)]
    },
    **{
        f"{name}-{upper=}": _pair(name, positive_definite, upper=upper)
        for name in ["cholesky", "cholesky_ex"]
        for upper in [False, True]
    },
    "cholesky-jitter": Call(
        partial(trifactor.cholesky, jitter=0.75), lambda a: torch.linalg.cholesky(_shifted(a, 0.75)), positive_definite
    ),
    "cholesky_ex-jitter": Call(
        partial(trifactor.cholesky_ex, upper=True, jitter=2),
        lambda a: torch.linalg.cholesky_ex(_shifted(a, 2), upper=True),
        positive_definite,
    ),
    "solve_positive_definite-lower": _positive_definite_solve(False, 0),
    "solve_positive_definite-upper-jitter": _positive_definite_solve(True, 0.5),
    "cholesky_logdet": Call(
        trifactor.cholesky_logdet,
        lambda factor: torch.logdet(factor.tril() @ factor.tril().mH).real,
        lambda random: [triangular(random)],
    ),
    **{
        f"cholesky_solve-{upper=}": _pair("cholesky_solve", lambda r: [r(5, 2), triangular(r)], torch, upper=upper)
        for upper in [False, True]
    },
    **{
        f"solve_triangular-{upper=}-{left=}-{unit=}": _pair(
            "solve_triangular",
            lambda random, left=left: [triangular(random), random(5, 2) if left else random(2, 5)],
            upper=upper,
            left=left,
            unitriangular=unit,
        )
        for upper in [False, True]
        for left in [True, False]
        for unit in [False, True]
    },
    **{f"lstsq-{m}x{n}": _pair("lstsq", dense((m, n), (m, 2)), driver="gels") for m, n in [(7, 3), (3, 3), (3, 7)]},
    **{
        f"gelsy-{m}x{n}": _pair("lstsq", dense((m, n), (m, 2)), references, driver="gelsy") for m, n in [(7, 3), (3, 7)]
    },
    "lstsq-weights-7x3": _weighted("lstsq", (7, 3), ["weights"]),
    "lstsq-weights-3x5": _weighted("lstsq", (3, 5), ["weights"]),
    "lstsq-ridge-3x5": _weighted("lstsq", (3, 5), ["ridge"]),
    "lstsq-one_ridge-7x3": _weighted("lstsq", (7, 3), [], ridge=0.75),
    "lstsq_ex-weights-ridge": _weighted("lstsq_ex", (7, 3), ["weights", "ridge"]),
    "gelsy-weights": _weighted("lstsq", (3, 5), ["weights"], driver="gelsy"),
    "gelsy-weights-ridge": _weighted("lstsq", (7, 3), ["weights", "ridge"], driver="gelsy"),
    **{
        f"qr_pivoted-{mode}-{m}x{n}": _new("qr_pivoted", dense((m, n)), mode=mode)
        for mode in ["reduced", "complete", "r"]
        for m, n in [(6, 4), (3, 5)]
    },
    **{f"qr_pivoted-{mode}-two": _new("qr_pivoted", dense((6, 4)), mode=mode, max_rank=2) for mode in ["reduced", "r"]},
    "cholesky_pivoted-all": _new("cholesky_pivoted", positive_definite),
    "cholesky_pivoted-three": _new("cholesky_pivoted", positive_definite, max_rank=3),
    **{f"cholesky_safe-{upper=}": _new("cholesky_safe", positive_definite, upper=upper) for upper in [False, True]},
    **{f"cholesky_update-{upper=}-{down=}": _update(upper, down) for upper in [False, True] for down in [False, True]},
    **{
        f"cholesky_inverse-{upper=}": _pair("cholesky_inverse", with_real_diagonal, torch, upper=upper)
        for upper in [False, True]
    },
}
#: These have the derivatives of a function of their first input's symmetric part.
SYMMETRIC = ("cholesky-", "cholesky_ex", "cholesky_safe", "cholesky_pivoted", "solve_positive_definite")
NO_DERIVATIVE = ["geqrf-6x4", "geqrf-3x5", "qr-complete-6x4", "qr_pivoted-complete-6x4"]
ONE_OF_EACH = [
    "geqrf-6x4",
    "qr-reduced-3x5",
    "qr-complete-4x4",
    "qr-r-6x4",
    "ormqr-left=False-transpose=True",
    "householder_product-6x5-2",
    "cholesky-upper=False",
    "cholesky_ex-jitter",
    "solve_positive_definite-upper-jitter",
    "cholesky_logdet",
    "cholesky_solve-upper=True",
    "solve_triangular-upper=True-left=False-unit=True",
    "lstsq-7x3",
    "gelsy-7x3",
    "lstsq_ex-weights-ridge",
    "gelsy-weights",
    "qr_pivoted-reduced-3x5",
    "qr_pivoted-r-two",
    "cholesky_pivoted-three",
    "cholesky_safe-upper=True",
    "cholesky_update-upper=True-down=True",
    "cholesky_inverse-upper=False",
]


def inputs_for(name, batch=(2,), dtype=torch.float64):
    return CALLS[name].inputs(lambda *shape: torch.randn(*batch, *shape, dtype=dtype))


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple) else (result,)
