"""Puts the functions of `_aten` in the place of torch's kernels, and takes them out again.

Each operator gets two kernels. The device's is reached by every call, from compiled graphs and from torch's own
derivative formulas too. Autograd's comes before that, and records an eager call under trifactor's rule. Either one
passes what it does not take to the kernel that it replaced.
"""

import threading
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

import torch
from torch import Tensor

from ._aten import OPERATORS, Operator
from ._derivatives.rule import Compute
from ._torch import TORCH, are_plain, is_watched


class Overrides:
    """The kernels of one type of device. They are registered once, for as long as any patch holds them."""

    _ALL: ClassVar[dict[str, "Overrides"]] = {}
    _LOCK = threading.Lock()

    def __init__(self, device_type: str) -> None:
        self._key = device_type.upper()
        #: The precision of each patch that is in force. The last one counts.
        self._holders: dict[object, str] = {}
        self._precision = "full"
        self._library: torch.library.Library | None = None

    @classmethod
    def of(cls, device_type: str) -> "Overrides":
        if not hasattr(torch.library, "get_kernel"):
            raise RuntimeError(f"trifactor.patch_torch needs torch 2.9 or later, but this is {torch.__version__}")
        return cls._ALL.setdefault(device_type, cls(device_type))

    def hold(self, patch: object, precision: str) -> None:
        with self._LOCK:
            self._library = self._library or self._registered()
            self._holders[patch] = self._precision = precision

    def release(self, patch: object) -> None:
        with self._LOCK:
            self._holders.pop(patch, None)
            if self._holders:
                *_, self._precision = self._holders.values()
            else:
                # torch removes a library's kernels when the last reference to it goes.
                self._library = None
                # Its compiler would still look for them, find no autograd kernel, and drop the gradients in silence.
                for name in OPERATORS:
                    getattr(torch.ops.aten, name).default._dispatch_cache.clear()

    def _registered(self) -> torch.library.Library:
        library = torch.library.Library("aten", "IMPL")
        if self._key == "CUDA" and not torch.version.cuda:
            return library  # This build has no such kernels, or else they are AMD's, which go by the same name.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for name, operator in OPERATORS.items():
                library.impl(name, self._kernel(name, operator, self._key), self._key, with_keyset=True)
                if operator.is_recorded:
                    key = f"Autograd{self._key}"
                    library.impl(name, self._kernel(name, operator, key), key, with_keyset=True)
        return library

    def _kernel(self, name: str, operator: Operator, key: str) -> Callable[..., Any]:
        replaced = torch.library.get_kernel(getattr(torch.ops.aten, name).default, key)
        is_recorded = None if key == self._key else operator.is_recorded
        compute: Compute = TORCH.eagerly if is_recorded else TORCH.run

        def kernel(keys: Any, *arguments: Any, **keywords: Any) -> Any:
            # Transforms and tracers get torch's formulas. No compiled graph then depends on whether there was a patch.
            is_torchs = is_recorded and (is_watched() or not is_recorded(*arguments, **keywords))
            if not is_torchs and _are_taken(arguments[: operator.inputs]):
                results = operator.function(compute, self._precision, *arguments, **keywords)
                if results is not None:
                    return results
            return replaced.call_boxed(keys, *arguments, **keywords)

        # Dynamo would otherwise trace this function when a compiled one calls the operator between two graphs.
        untraced: Callable[..., Any] = torch.compiler.disable(kernel)
        return untraced


def _are_taken(tensors: tuple[Tensor, ...]) -> bool:
    if not are_plain(tensors):
        return False
    first = tensors[0]
    dtype, device = first.dtype, first.device
    for tensor in tensors:
        if tensor.dtype != dtype or tensor.device != device or not tensor.numel():
            return False
    return dtype in TORCH.floats and first.ndim >= 2 and _is_supported(device)


@cache
def _is_supported(device: torch.device) -> bool:
    return device.type == "cpu" or torch.cuda.get_device_capability(device) >= (8, 0)
