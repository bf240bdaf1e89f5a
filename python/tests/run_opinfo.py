"""Runs a script that holds trifactor to torch's operator samples: `run_opinfo.py SCRIPT ARGUMENTS`.

torch's own tangent of `cholesky_inverse` is wrong for a factor that is not diagonal (pytorch/pytorch#196682). So in
forward mode the reference is the inverse of the product instead.

torch's derivatives of `householder_product` divide by 1 − tau·vᴴv, and lose four digits on a complex64 sample. So that
reference is computed in double precision, and rounded.
"""

import runpy
import sys

import torch
from torch.autograd import forward_ad

stock = torch.cholesky_inverse
stock_product = torch.linalg.householder_product


def cholesky_inverse(factor, upper=False, **options):
    if forward_ad.unpack_dual(factor).tangent is None:
        return stock(factor, upper, **options)
    return (factor.mH @ factor if upper else factor @ factor.mH).inverse()


def householder_product(reflectors, tau, **options):
    if options or not reflectors.dtype == tau.dtype == torch.complex64:
        return stock_product(reflectors, tau, **options)
    return stock_product(reflectors.cdouble(), tau.cdouble()).cfloat()


if __name__ == "__main__":
    torch.cholesky_inverse = cholesky_inverse
    torch.linalg.householder_product = householder_product  # Before torch's table of operators is imported.
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
