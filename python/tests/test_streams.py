"""On a GPU the work goes on the caller's stream, and can be captured."""

import pytest
import torch
from conftest import needs_gpu
from torch.testing import assert_close

import trifactor

pytestmark = needs_gpu


def chain(a):
    """Several calls that depend on each other, none of which waits for the GPU."""
    q, r = trifactor.qr(a)
    factor = trifactor.cholesky_ex(r.mT @ r).L
    return q, factor, trifactor.cholesky_solve(r, factor), trifactor.lstsq_ex(a, q).solution


@pytest.mark.parametrize("shape", [(50, 12, 8), (3, 400, 200)])
def test_a_side_stream_and_a_graph_give_the_same_bits(shape):
    a, other = torch.randn(2, *shape, device="cuda")
    expected = chain(a)
    side, late = torch.cuda.Stream(), torch.zeros_like(a)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(500_000_000)
        found = chain(late.copy_(a))
    side.synchronize()
    assert_close(found, expected, rtol=0, atol=0)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = chain(other)
    other.copy_(a)
    graph.replay()
    assert_close(captured, expected, rtol=0, atol=0)


def test_a_call_does_not_wait():
    a = torch.randn(3, 400, 200, device="cuda")
    for _ in range(3):
        chain(a)
    torch.cuda._sleep(1_000_000_000)
    asleep = torch.cuda.Event()
    asleep.record()
    chain(a)
    assert not asleep.query()


def test_a_first_call_can_be_captured():
    a, graph = torch.randn(7, 19, 13, device="cuda", dtype=torch.float64), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        h, tau = trifactor.geqrf(a)
    graph.replay()
    assert_close((h, tau), tuple(torch.geqrf(a)))


def test_cupy_arrays_use_cupys_stream():
    cupy = pytest.importorskip("cupy")
    a = torch.randn(5, 40, 30, device="cuda")
    expected = (*trifactor.qr(a.mT), trifactor.lstsq(a, a[0, :, 0]).solution)
    torch.cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        array = cupy.from_dlpack(a).copy()
        found = (*trifactor.qr(array.transpose(0, 2, 1)), trifactor.lstsq(array, array[0, :, 0]).solution)
        with pytest.raises(trifactor.LinAlgError):
            trifactor.cholesky(cupy.ones((2, 2)))
        stream.synchronize()
    assert all(isinstance(result, cupy.ndarray) for result in found)
    assert_close(tuple(map(torch.from_dlpack, found)), expected, rtol=0, atol=0)
