"""The settings of an operation."""

from typing import NamedTuple


class Settings(NamedTuple):
    """The variant of an operation. The compiled module and torch's operators take these in this order."""

    precision: str
    upper: bool = False
    transposed: bool = False
    right: bool = False
    unit_diagonal: bool = False
    rcond: float | None = None
    jitter: float = 0.0
    #: The name of the call that is to wait for the statuses and raise on a failure, if any.
    checked_by: str = ""
