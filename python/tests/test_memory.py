"""How the compiled module reaches a tensor's memory."""

import itertools
import math
import sys

import pytest
import torch
from calls import CALLS, ONE_OF_EACH, inputs_for
from torch.testing import assert_close

import trifactor
from trifactor._native import Runner
from trifactor._torch import TORCH

needs_table = pytest.mark.skipif(not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"), reason="torch is too old")


@needs_table
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_capsules_give_what_the_exchange_table_gives(device, monkeypatch, name):
    inputs = [tensor[1:].transpose(0, 1) for tensor in inputs_for(name, (3, 2))]
    assert TORCH.runner.has_table
    expected = CALLS[name].ours(*inputs)
    monkeypatch.setattr(TORCH, "runner", Runner(None))
    assert_close(CALLS[name].ours(*inputs), expected, rtol=0, atol=0)


@needs_table
def test_a_repeated_call_runs_no_python_inside_the_compiled_module(device):
    a, settings, calls = torch.eye(4).repeat(2, 4, 1, 1), trifactor._settings.Settings("full"), []
    with torch._C.DisableTorchFunction():
        TORCH.runner.run(TORCH, "qr_reduced", (a,), settings)
        sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
        try:
            TORCH.runner.run(TORCH, "qr_reduced", (a,), settings)
        finally:
            sys.setprofile(None)
    assert calls == []


def test_batch_axes_are_copied_only_where_no_stride_reaches_them_all(device, monkeypatch):
    copied, flattened = [], TORCH.flattened
    monkeypatch.setattr(TORCH, "flattened", lambda *arguments: copied.append(1) or flattened(*arguments))
    b = torch.randn(2, 3, 2, 2, 1)
    for batch, order in itertools.product(itertools.product([1, 2], [1, 3], [1, 2]), itertools.permutations(range(3))):
        a = (torch.randn(*batch, 2, 2) + 5).movedim((0, 1, 2), order).contiguous().movedim(order, (0, 1, 2))
        copied.clear()
        assert_close(trifactor.solve_triangular(a, b, upper=True), torch.linalg.solve_triangular(a, b, upper=True))
        is_viewed = math.prod(batch) == 1 or a.expand(2, 3, 2, 2, 2).reshape(12, 2, 2).data_ptr() == a.data_ptr()
        assert bool(copied) != is_viewed


def test_results_are_ordinary_tensors(device):
    for result in trifactor.qr_pivoted(torch.randn(2, 4, 3)):
        assert result.is_contiguous() and result._base is None
        assert result.resize_(1000).shape == (1000,)


def test_calls_work_on_after_the_plans_are_dropped():
    for jitter in range(1, 1100):
        assert trifactor.cholesky(torch.zeros(1, 1, dtype=torch.float64), jitter=jitter**2).item() == jitter
