"""The usual call goes straight to its plan: checking it in Python would take as long as a small factorisation."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from ._arguments import LIBRARIES, respelt
from ._settings import Settings

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def shortcut(
    name: str, result: Any = None, inputs: int = 1, is_reversed: bool = False, **spellings: str
) -> Callable[[Callable[_Parameters, _Result]], Callable[_Parameters, _Result]]:
    """Marks a call that is just the operator `name`, if it is given only matrices and keywords that are settings.

    `result` is the named tuple of its outputs, if there are several. If `is_reversed`, the operator takes the
    matrices last first. `spellings` are as for `also_spelt`.
    """

    def decorate(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        parameters = inspect.signature(function).parameters
        defaults = {key: each.default for key, each in parameters.items() if key in Settings._fields}
        # A setting with no default is refused for its type, and the function then says that it is missing.
        usual = Settings(**defaults)

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            library = LIBRARIES.get(type(arguments[0])) if len(arguments) == inputs else None
            if library is not None and (not keywords or keywords.keys() <= defaults.keys()):
                settings = Settings(**(defaults | keywords)) if keywords else usual
                if outputs := library.at_once(name, arguments[::-1] if is_reversed else arguments, settings):
                    return tuple.__new__(result, outputs) if result else outputs[0]
            return function(*arguments, **respelt(function.__name__, keywords, spellings))

        return call

    return decorate
