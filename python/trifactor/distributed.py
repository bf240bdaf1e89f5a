"""Work spread over the ranks of a `torch.distributed` group.

Every rank of the group makes each call, with tensors on its own device. If one rank fails, all of them raise. The
results have no gradients.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from . import _linalg
from ._linalg import QR, Lstsq, Precision

__all__ = ["lstsq", "map_batch", "qr"]

_Result = TypeVar("_Result", bound=Tensor | tuple[Tensor, ...])
_Group = dist.ProcessGroup | None


def map_batch(function: Callable[..., _Result], *tensors: Tensor, group: _Group = None, **options: Any) -> _Result:
    """`function(*tensors, **options)`, with each rank computing its share of the first axis, which is a batch axis.

    Every rank passes the whole batch and gets the whole result. The batch need not divide evenly.
    """
    result: Any = None

    def own_share() -> tuple[Tensor, ...]:
        nonlocal result
        _check_tensors(*tensors)
        if not tensors or tensors[0].ndim < 3 or len({tensor.shape[:1] for tensor in tensors}) > 1:
            shapes = [tuple(tensor.shape) for tensor in tensors]
            raise RuntimeError(f"trifactor.distributed: the tensors must share a first batch axis, but are {shapes}")
        shares = (tensor.tensor_split(dist.get_world_size(group))[dist.get_rank(group)] for tensor in tensors)
        result = function(*shares, **options)
        return (result,) if isinstance(result, Tensor) else tuple(result)

    wholes: Any = [torch.cat(parts) for parts in _gather(own_share, 0, group)]
    whole: _Result = wholes[0] if isinstance(result, Tensor) else getattr(result, "_make", type(result))(wholes)
    return whole


def qr(
    A: Tensor, mode: Literal["reduced", "r"] = "reduced", *, precision: Precision = "full", group: _Group = None
) -> QR[Tensor]:
    """The QR factorisation of the matrix whose rows are every rank's `A`, in the order of the ranks.

    Returns this rank's rows of Q, and the whole of R. A rank may hold any number of rows, even none. Each factors its
    own, and then all factor the stack of those small triangles, which is all that they exchange (TSQR).
    """
    reflectors: list[Tensor] = []

    def own_triangle() -> tuple[Tensor]:
        _check_tensors(A)
        if mode not in ("reduced", "r"):
            raise RuntimeError(f"trifactor.distributed.qr: mode must be 'reduced' or 'r', not {mode!r}")
        reflectors.extend(_linalg.geqrf(A, precision=precision))
        return (reflectors[0][..., : A.shape[-1], :].triu(),)

    (triangles,) = _gather(own_triangle, -2, group)
    stack = _linalg.qr(torch.cat(triangles, dim=-2), mode, precision=precision)
    if mode == "r":
        return stack
    top = stack.Q.split([triangle.shape[-2] for triangle in triangles], dim=-2)[dist.get_rank(group)]
    padded = _padded(top, -2, A.shape[-2])
    return QR(_linalg.ormqr(reflectors[0], reflectors[1], padded, precision=precision), stack.R)


def lstsq(
    A: Tensor, B: Tensor, rcond: float | None = None, *, precision: Precision = "full", group: _Group = None
) -> Lstsq[Tensor]:
    """Least squares on the rows of every rank's `A` and `B`. Every rank gets the whole result of `trifactor.lstsq`.

    Each rank replaces its rows of [A B] by their R, which changes no residual's norm, and all solve the stack of those.
    """

    def own_triangle() -> tuple[Tensor, Tensor]:
        _check_tensors(A, B)
        b = B[..., None] if A.ndim > B.ndim else B
        if A.ndim < 2 or (b.shape[:-1], b.dtype) != (A.shape[:-1], A.dtype):
            found = f"{tuple(A.shape)} of {A.dtype} and {tuple(B.shape)} of {B.dtype}"
            raise RuntimeError(f"trifactor.distributed.lstsq: A and B must match but for their columns: {found}")
        r = _linalg.qr(torch.cat([A, b], dim=-1), "r", precision=precision).R
        return r[..., : A.shape[-1]], r[..., A.shape[-1] :]

    a, b = (torch.cat(parts, dim=-2) for parts in _gather(own_triangle, -2, group))
    return _linalg.lstsq(a, b[..., 0] if A.ndim > B.ndim else b, rcond, precision=precision)


def _check_tensors(*tensors: Tensor) -> None:
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"trifactor.distributed: expected a torch tensor, not {type(tensor).__name__}")
        if tensor.requires_grad and torch.is_grad_enabled():
            raise RuntimeError("trifactor.distributed has no gradients: detach the input, or use torch.no_grad()")


def _gather(work: Callable[[], tuple[Tensor, ...]], axis: int, group: _Group) -> list[list[Tensor]]:
    """For each tensor that `work` returns, every rank's. They may differ in the length of `axis`, and in nothing else.

    The ranks first compare notes, since one that raised or sent another size would leave the others waiting.
    """
    report: Any
    try:
        tensors = work()
        report = [(tensor.shape[axis], (tuple(_padded_shape(tensor, axis, 0)), tensor.dtype)) for tensor in tensors]
    except Exception as error:
        report = error
    reports: list[Any] = [None] * dist.get_world_size(group)
    dist.all_gather_object(reports, report, group=group)
    for rank, theirs in enumerate(reports):
        if isinstance(theirs, Exception):
            failure = report if rank == dist.get_rank(group) else theirs
            failure.add_note(f"This happened on rank {rank}, and any index counts from the start of its share.")
            raise failure
    if len({tuple(kind for _, kind in theirs) for theirs in reports}) > 1:
        raise RuntimeError("trifactor.distributed: the ranks' tensors differ in their type, batch axes or columns")

    gathered = []
    for index, tensor in enumerate(tensors):
        lengths = [theirs[index][0] for theirs in reports]
        own = _padded(tensor, axis, max(lengths))
        parts = [torch.empty_like(own) for _ in lengths]
        if own.numel():
            dist.all_gather(parts, own, group=group)
        gathered.append([part.narrow(axis, 0, length) for part, length in zip(parts, lengths, strict=True)])
    return gathered


def _padded_shape(tensor: Tensor, axis: int, length: int) -> list[int]:
    shape = list(tensor.shape)
    shape[axis] = length
    return shape


def _padded(tensor: Tensor, axis: int, length: int) -> Tensor:
    """A contiguous copy, with zeros after it that bring `axis` to `length`."""
    padded = tensor.new_zeros(_padded_shape(tensor, axis, length))
    padded.narrow(axis, 0, tensor.shape[axis]).copy_(tensor)
    return padded
