"""The GPU handler with no GPU: xla_caller.cc plays XLA from jaxlib's own header, and a mock plays the driver."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

jax = pytest.importorskip("jax")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the mock is Linux's")

HERE = Path(__file__).parent

# The library has the driver's name, so trifactor finds it in place of any real one. It stays out of pytest's process.
SCRIPT = """
import ctypes, sys
from trifactor import _native
ctypes.CDLL(sys.argv[1]).play(ctypes.c_void_p(dict(_native.xla_handlers())["CUDA"]))
"""


def test_the_handler_uses_xlas_device_stream_and_memory(tmp_path):
    mock, caller = tmp_path / "libmock.so", tmp_path / "libcuda.so.1"
    source = HERE / "../../tests/mock/libcuda.rs"
    subprocess.run(["rustc", "--edition=2021", "--crate-type=cdylib", source, "-o", mock], check=True)
    flags = "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-isystem", jax.ffi.include_dir()
    subprocess.run([os.environ.get("CXX", "c++"), *flags, HERE / "xla_caller.cc", mock, "-o", caller], check=True)
    run = subprocess.run([sys.executable, "-c", SCRIPT, caller], stdout=subprocess.PIPE, text=True, check=True)
    assert run.stdout.splitlines() == [
        "accepted",
        "success, after launches",
        "XLA's own error, after no launch",
        "error 13: trifactor: cannot launch, after launches",
        "error 9: trifactor: there is no cuda:2: the last GPU is cuda:1, after no launch",
    ]
