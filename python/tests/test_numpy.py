"""What NumPy's users pass: lists, integers, mixed types, tables and vectors."""

import subprocess
import sys

import numpy
import pytest
from calls import CALLS, as_tuple, inputs_for
from numpy.testing import assert_allclose, assert_array_equal

import trifactor

K = [[4, 2], [2, 5]]


@pytest.mark.parametrize("name", CALLS)
def test_lists_integers_and_mixed_types_are_computed_in_float64(name):
    # Adding zero removes the −0 that integers lack, and whose sign a reflector would follow.
    arrays = [numpy.rint(16 * tensor.numpy()) + 0.0 for tensor in inputs_for(name)]
    expected = as_tuple(CALLS[name].ours(*arrays))
    kinds = [[array.tolist() for array in arrays], [array.astype(numpy.int16) for array in arrays]]
    if len(arrays) > 1:
        kinds += [[*arrays[:-1], arrays[-1].astype("f4")], [*(array.astype("f4") for array in arrays[:-1]), arrays[-1]]]
    for inputs in kinds:
        for found, wanted in zip(as_tuple(CALLS[name].ours(*inputs)), expected, strict=True):
            assert_array_equal(found, wanted, strict=True)


def test_a_table_may_have_columns_of_any_numeric_kind():
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"x": [1.5, 2, 4], "flag": [True, False, True], "n": pandas.array([1, 5, 2], "Int64")})
    assert_allclose(trifactor.lstsq(table, pandas.Series([6.5, 17, 12])).solution, [1, 2, 3])
    with pytest.raises(TypeError, match="A is not a rectangular array of numbers"):
        trifactor.qr(table.assign(name=["a", "b", "c"]))
    assert_allclose(trifactor.lstsq(table.assign(x=1j * table.x), [6.5, 17, 12]).solution, [-1j, 2, 3])


def test_every_solve_takes_a_vector():
    factor = trifactor.cholesky([K, K])
    for x in [
        trifactor.lstsq([K, K], [8, 12], rcond=-1).solution,
        trifactor.lstsq_ex([K, K], [8, 12], rcond=-1).solution,
        trifactor.solve_positive_definite([K, K], [8, 12]),
        trifactor.cholesky_solve([8, 12], factor),
        trifactor.solve_triangular(factor, [2, 5], upper=False),
        trifactor.solve_triangular(factor, [4, 4], upper=False, left=False),
    ]:
        assert_allclose(x, [[1.0, 2.0]] * 2)
    assert trifactor.cholesky_solve(K, factor).shape == (2, 2, 2)


def test_what_is_no_array_of_numbers_is_refused():
    with pytest.raises(TypeError, match="not a rectangular array"):
        trifactor.qr([[1, 2], [3]])
    with pytest.raises(RuntimeError, match="got <U1"):
        trifactor.qr([["a"]])
    with pytest.raises(TypeError, match="out to be an array of numpy"):
        trifactor.cholesky(K, out=([[0, 0], [0, 0]],))


@pytest.mark.parametrize(
    "first_use",
    [
        "trifactor.cholesky([[-1]])",
        "trifactor.cholesky(-torch.eye(1))",
        "torch.compile(trifactor.cholesky, fullgraph=True, backend='aot_eager')(-torch.eye(1))",
    ],
)
def test_torch_is_imported_only_by_the_program(first_use):
    program = f"""
import sys, trifactor
assert trifactor.cholesky([[4]]) == 2 and "torch" not in sys.modules
import torch
try:
    {first_use}
except torch.linalg.LinAlgError as error:
    assert type(error) is trifactor.LinAlgError
else:
    sys.exit("nothing was raised")
"""
    subprocess.run([sys.executable, "-c", program], check=True)
