"""Each public call beside torch's, with inputs that suit it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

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
    return [root @ root.mT]


def triangular(random):
    """Well conditioned, with rubbish in the triangle that is not read."""
    matrix = random(5, 5)
    return matrix / 3 + 3 * torch.eye(5, dtype=matrix.dtype, device=matrix.device)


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
        lambda factor: torch.logdet(factor.tril() @ factor.tril().mT),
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
}
NO_DERIVATIVE = ["geqrf-6x4", "geqrf-3x5", "qr-complete-6x4"]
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
]


def inputs_for(name, batch=(2,), dtype=torch.float64):
    return CALLS[name].inputs(lambda *shape: torch.randn(*batch, *shape, dtype=dtype))


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple) else (result,)
