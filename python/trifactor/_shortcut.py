"""The usual call goes straight to its plan: checking it in Python would take as long as a small factorisation."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from ._arguments import LIBRARIES, respelt
from ._library import Route
from ._settings import Settings

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def shortcut(
    name: str, result: Any = None, inputs: int = 1, step: int = 1, **spellings: str
) -> Callable[[Callable[_Parameters, _Result]], Callable[_Parameters, _Result]]:
    """Marks a call that is just the operator `name`, if it is given only matrices and keywords that are settings.

    `result` is the named tuple of its outputs, if there are several. `spellings` are as for `also_spelt`.
    """

    def decorate(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        parameters = inspect.signature(function).parameters
        defaults = {key: each.default for key, each in parameters.items() if key in Settings._fields}
        # A setting with no default is refused for its type, and the function then says that it is missing.
        route = Route(name, result, inputs, step, defaults, Settings(**defaults))

        @wraps(function)
        def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
            library = LIBRARIES.get(type(arguments[0])) if arguments else None
            results: _Result | None = library.at_once(route, arguments, keywords) if library else None
            if results is None:
                return function(*arguments, **respelt(function.__name__, keywords, spellings))
            return results

        return call

    return decorate
