"""The settings of an operation."""

import operator
from typing import Any, NamedTuple, get_args

import numpy


class Settings(NamedTuple):
    """The variant of an operation. torch's operators take these in this order.

    All but the last two are settings of the Rust library, under its names.
    """

    precision: str
    upper: bool = False
    adjoint: bool = False
    right: bool = False
    unit_diagonal: bool = False
    downdate: bool = False
    jitter: float = 0.0
    rcond: float | None = None
    tolerance: float | None = None
    max_rank: int | None = None
    tries: int | None = None
    #: Whether the results are stored as torch's own are.
    column_major: bool = False
    #: The name of the call that is to wait for the statuses and raise on a failure, if any.
    checked_by: str = ""

    def as_text(self) -> list[tuple[str, str]]:
        """The names and values for Rust's `Options::set`."""
        settings = [(name, value, *KINDS[name]) for name, value in zip(self._fields[:-2], self, strict=False)]
        return [
            (name, _text(name, value, kind))
            for name, value, kind, may_be_none in settings
            if not (may_be_none and value is None)
        ]


#: The type of each setting, and whether it may be None instead.
KINDS: dict[str, tuple[type, bool]] = {
    name: ((get_args(kind) or [kind])[0], bool(get_args(kind))) for name, kind in Settings.__annotations__.items()
}


def _text(name: str, value: Any, kind: type) -> str:
    if kind is bool and isinstance(value, bool | numpy.bool_):
        return "true" if value else "false"
    if kind is int and hasattr(value, "__index__"):
        return str(operator.index(value))
    if kind is float and hasattr(value, "__float__"):
        return repr(float(value))
    if kind is str and isinstance(value, str):
        return value
    raise TypeError(f"trifactor: {name} must be of type {kind.__name__}, not {type(value).__name__}")
