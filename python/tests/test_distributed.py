"""trifactor.distributed on three gloo processes. pytest starts this file again under torchrun."""

import subprocess
import sys
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch.testing import assert_close

import trifactor
from trifactor import distributed


def test_three_ranks():
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=3"]
    subprocess.run([sys.executable, *launcher, __file__], check=True, timeout=300)


def check_batches():
    for batch in [7, 2]:
        a, b = torch.randn(batch, 6, 4), torch.randn(batch, 6)
        assert_close(distributed.map_batch(trifactor.qr, a, mode="r"), trifactor.qr(a, "r"))
        assert_close(distributed.map_batch(trifactor.lstsq, a, b).solution, trifactor.lstsq(a, b).solution)
        assert_close(distributed.map_batch(trifactor.cholesky, a.mT @ a), trifactor.cholesky(a.mT @ a))


def check_rows(rank):
    for batch, rows in [((), [40, 3, 17]), ((2,), [0, 30, 5]), ((), [1, 2, 1])]:
        a, b = torch.randn(*batch, sum(rows), 5), torch.randn(*batch, sum(rows), 2)
        own_a, own_b = a.split(rows, dim=-2)[rank], b.split(rows, dim=-2)[rank]
        (q, r), (whole_q, whole_r) = distributed.qr(own_a), torch.linalg.qr(a)
        signs = (r.diagonal(0, -2, -1) * whole_r.diagonal(0, -2, -1)).sign()
        assert_close(r * signs[..., None], whole_r)
        assert_close(q * signs[..., None, :], whole_q.split(rows, dim=-2)[rank])
        assert_close(distributed.qr(own_a, "r").R, r)
        for own, whole in [(own_b, b), (own_b[..., 0], b[..., 0])]:
            assert_close(tuple(distributed.lstsq(own_a, own)), tuple(torch.linalg.lstsq(a, whole, driver="gels")))


def check_that_all_ranks_raise(rank):
    with pytest.raises(trifactor.LinAlgError, match="rank 2"):
        distributed.map_batch(trifactor.cholesky, torch.stack([torch.eye(2), torch.eye(2), torch.ones(2, 2)]))
    with pytest.raises(trifactor.LinAlgError):
        distributed.lstsq(torch.ones(4, 2), torch.ones(4))
    with pytest.raises(RuntimeError, match="differ"):
        distributed.qr(torch.ones(4, 2 + rank))
    with pytest.raises(RuntimeError, match="no gradients"):
        distributed.qr(torch.ones(4, 2, requires_grad=rank == 1))


if __name__ == "__main__":
    dist.init_process_group("gloo", timeout=timedelta(seconds=120))
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    check_batches()
    check_rows(dist.get_rank())
    check_that_all_ranks_raise(dist.get_rank())
    dist.destroy_process_group()
