"""Batched QR, Cholesky and least squares on NVIDIA GPUs, under torch.linalg's names.

Every call takes torch tensors, CuPy arrays or NumPy arrays, computes on the device that holds them, and returns
arrays of the same library.
"""

import sys
from typing import TYPE_CHECKING

from . import _arguments, _linalg, _native
from . import foreach as foreach
from ._errors import LinAlgError as LinAlgError
from ._linalg import *  # noqa: F403
from ._patch import patch_torch as patch_torch

__version__ = _native.VERSION

# torch takes seconds to import, so the operators otherwise wait for the first tensor.
if _torch_module := sys.modules.get("torch"):
    _arguments.library_of(_torch_module.empty(0, device="cpu"))

# A type checker cannot follow this list, and would take every call to be private.
if not TYPE_CHECKING:
    __all__ = ["LinAlgError", "__version__", "foreach", "patch_torch", *_linalg.__all__]
