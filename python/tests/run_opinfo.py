"""Runs a script that holds trifactor to torch's operator samples: `run_opinfo.py SCRIPT ARGUMENTS`.

torch's own tangent of `cholesky_inverse` is wrong for a factor that is not diagonal (pytorch/pytorch#196682). So in
forward mode the reference is the inverse of the product instead.
"""

import runpy
import sys

import torch
from torch.autograd import forward_ad

stock = torch.cholesky_inverse


def cholesky_inverse(factor, upper=False, **options):
    if forward_ad.unpack_dual(factor).tangent is None:
        return stock(factor, upper, **options)
    return (factor.mH @ factor if upper else factor @ factor.mH).inverse()


if __name__ == "__main__":
    torch.cholesky_inverse = cholesky_inverse
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
