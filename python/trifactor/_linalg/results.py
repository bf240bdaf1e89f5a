"""The types in the calls' signatures."""

from typing import Any, Generic, Literal, NamedTuple, TypeVar

from .._library import Library

#: A torch tensor, a CuPy array or a NumPy array.
Array = TypeVar("Array")
Precision = Literal["full", "split-bf16", "tf32"]
Mode = Literal["reduced", "complete", "r"]


class Reflectors(NamedTuple, Generic[Array]):
    a: Array
    tau: Array


class QR(NamedTuple, Generic[Array]):
    Q: Array
    R: Array


class Cholesky(NamedTuple, Generic[Array]):
    L: Array
    info: Array


class Lstsq(NamedTuple, Generic[Array]):
    solution: Array
    residuals: Array
    rank: Array
    singular_values: Array


class LstsqEx(NamedTuple, Generic[Array]):
    solution: Array
    residuals: Array
    info: Array


class PivotedQR(NamedTuple, Generic[Array]):
    Q: Array
    R: Array
    P: Array
    rank: Array


class PivotedCholesky(NamedTuple, Generic[Array]):
    L: Array
    P: Array
    rank: Array


class SafeCholesky(NamedTuple, Generic[Array]):
    L: Array
    jitter: Array
    info: Array


def nothing(library: Library, like: Any) -> Any:
    """torch's stand-in for a result that was not computed."""
    return library.empty(like, (0,))
