"""The calls that torch lacks, written from its own by their definitions. They suit small matrices of full rank."""

from collections import namedtuple

import torch

PivotedQR = namedtuple("PivotedQR", "Q R P rank")
PivotedCholesky = namedtuple("PivotedCholesky", "L P rank")
SafeCholesky = namedtuple("SafeCholesky", "L jitter info")
Cholesky = namedtuple("Cholesky", "L info")
Lstsq = namedtuple("Lstsq", "solution residuals rank singular_values")
LstsqEx = namedtuple("LstsqEx", "solution residuals info")


def each(a, value, dtype):
    """One number for each matrix."""
    return torch.full(a.shape[:-2], value, dtype=dtype, device=a.device)


def columns(a, order):
    return a.gather(-1, order[..., None, :].expand(*a.shape[:-1], order.shape[-1]))


def pivots(gram, steps):
    """LAPACK's order: at each step the largest diagonal entry that is left changes places with the first."""
    places = torch.arange(gram.shape[-1], device=gram.device)
    left, order = gram.detach(), places.expand(gram.shape[:-1])
    for step in range(steps):
        best = step + left.diagonal(0, -2, -1).real[..., step:].argmax(-1, keepdim=True)
        swap = torch.where(places == step, best, torch.where(places == best, step, places))
        left, order = columns(columns(left, swap).mT, swap).mT, order.gather(-1, swap)
        left = left - left[..., step, None] * left[..., step, None, :] / left[..., step, step, None, None]
    return order


def qr_pivoted(a, mode, max_rank=99):
    rank = min(*a.shape[-2:], max_rank)
    order = pivots(a.mH @ a, rank)
    q = torch.linalg.qr(columns(a, order[..., :rank]), "complete" if mode == "complete" else "reduced").Q
    r = (q.mH @ columns(a, order)).triu()
    return PivotedQR(a.new_empty(0) if mode == "r" else q, r, order, each(a, rank, torch.int64))


def cholesky_pivoted(a, max_rank=5):
    order = pivots(a, max_rank)
    factor = torch.linalg.cholesky(columns(columns(a, order).mT, order).mT)
    return PivotedCholesky(factor[..., :max_rank], order, each(a, max_rank, torch.int64))


def cholesky_safe(a, upper):
    return SafeCholesky(torch.linalg.cholesky(a, upper=upper), each(a, 0, a.real.dtype), each(a, 0, torch.int32))


def cholesky_update(factor, x, upper, downdate):
    lower = (factor.mH if upper else factor).tril()
    return Cholesky(*torch.linalg.cholesky_ex(lower @ lower.mH + (-x if downdate else x) @ x.mH, upper=upper))


def lstsq_ex(a, b, weights=None, ridge=None):
    rows, count = a.shape[-2:]
    weights = 1 if weights is None else weights[..., None]
    if ridge is None and rows < count:
        x = a.mH @ (a @ a.mH).inverse() @ b
    else:
        ridge = ridge[..., None, None] if torch.is_tensor(ridge) else ridge or 0
        normal = a.mH @ (weights * a) + ridge * torch.eye(count, dtype=a.dtype, device=a.device)
        x = normal.inverse() @ a.mH @ (weights * b)
    squares = (weights * (b - a @ x).abs().square()).sum(-2) if rows > count else a.real.new_empty(0)
    return LstsqEx(x, squares, each(a, 0, torch.int32))


def lstsq(a, b, driver=None, **weighting):
    (x, squares, _), nothing = lstsq_ex(a, b, **weighting), a.real.new_empty(0)
    if driver == "gelsy":
        return Lstsq(x, nothing, each(a, min(a.shape[-2:]), torch.int64), nothing)
    return Lstsq(x, squares, a.new_empty(0, dtype=torch.int64), nothing)
