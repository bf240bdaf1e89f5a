"""QR, Cholesky and their solves for JAX, under the names of jax.numpy.linalg and jax.scipy.linalg.

The calls run on the CPU and on NVIDIA GPUs, and work under jit, vmap, jvp, grad and JAX's partitioning. A matrix that
fails gets NaN. `precision` says how a GPU multiplies float32 and complex64 matrices: "full", "split-bf16" or "tf32".
"""

from ._linalg import QRResult, cho_solve, cholesky, lstsq, qr, solve_positive_definite, solve_triangular

__all__ = ["QRResult", "cho_solve", "cholesky", "lstsq", "qr", "solve_positive_definite", "solve_triangular"]
