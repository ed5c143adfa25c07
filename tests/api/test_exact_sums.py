"""No count stalls in float32, no narrow integer wraps beside a pattern, and no gradient is summed in a half type."""

import numpy as np
import pytest

import tilesparse as ts

NARROW = [("uint8", "uint64"), ("int8", "int64"), ("int16", "int64"), ("uint32", "uint64"), ("int32", "int64")]


@pytest.mark.parametrize(("narrow", "wide"), NARROW)
def test_a_pattern_sums_narrow_integers_in_64_bits(narrow, wide):
    row, most = ts.from_coo([0] * 300, range(300)), np.iinfo(narrow).max
    x = np.full(300, most, narrow)
    column = ts.from_coo(range(300), [0] * 300, x)
    products = [row @ x, x @ row.T, ts.spmv(ts.plan(row, 1), x), ts.spmm(row, x[:, None])[0], (row @ column).values]
    for found in [*products, (column.T @ row.T).values, ts.segment_reduce(x, [0, 300])]:
        assert (found.dtype, found.tolist()) == (wide, [300 * int(most)])


def test_a_tensor_of_narrow_integers_is_summed_as_by_pytorch():
    torch = pytest.importorskip("torch")
    found = ts.segment_reduce(torch.ones(300, dtype=torch.uint8), [0, 300])
    assert (found.dtype, found.tolist()) == (torch.int64, [300])


def cell_of(A):
    """The one cell of a matrix, by each way of summing its duplicates."""
    return [A.to_scipy().data[0], A.to_dense()[0, 0], A.diagonal()[0], ts.coalesce(A).values[0]]


@pytest.mark.parametrize(("narrow", "wide"), NARROW)
def test_duplicates_widen_only_where_their_sum_would_wrap(narrow, wide):
    most = int(np.iinfo(narrow).max)
    for values, expected in [([most - 1, 1], (narrow, most)), ([most, 1], (wide, most + 1))]:
        A = ts.from_coo([0, 0], [0, 0], np.array(values, narrow))
        assert [(each.dtype, int(each)) for each in cell_of(A)] == [expected] * 4


def test_a_patterns_ones_do_not_wrap_in_a_sum_of_matrices():
    one, A = ts.from_coo([0], [0]), ts.from_coo([0], [0], np.uint8([255]))
    assert [C.values.item() for C in (A + one, one - A, 0 * A - one, A - one)] == [256, -254, -1, 254]


def test_paths_are_counted_past_what_float32_holds():
    def paths(first, second):
        return (ts.from_coo([0] * first, [0] * first) @ ts.from_coo([0] * second, [0] * second)).values

    assert [(each.dtype, each.item()) for each in (paths(5000, 4000), paths(4097, 4097))] == [
        ("float32", 20_000_000),
        ("float64", 4097**2),
    ]


def test_duplicates_are_counted_past_what_float32_holds():
    count = 2**24 + 3
    A = ts.from_csr([0, count], np.zeros(count, np.int32))
    found = [A.to_scipy().data[0], A.to_dense()[0, 0], A.diagonal()[0], A.sum(), A.sum(1)[0]]
    assert [int(each) for each in found] == [count] * 5
    assert A.astype("float32").to_scipy().data.tolist() == [count + 1]  # The nearest that the type holds.


@pytest.mark.long
def test_merged_and_added_duplicates_are_counted_past_what_float32_holds():
    count = 2**24 + 3
    A, one = ts.from_csr([0, count], np.zeros(count, np.int32)), ts.from_coo([0, 0], [0, 0])
    assert [int(each.values[0]) for each in (ts.coalesce(A), A + one)] == [count, count + 2]


@pytest.mark.parametrize("element", ["float16", "bfloat16"])
def test_an_entry_that_is_taken_many_times_has_its_whole_gradient(element):
    torch = pytest.importorskip("torch")
    values = torch.ones(1, dtype=getattr(torch, element), requires_grad=True)
    ts.slice_rows(ts.from_coo([0], [0], values), [0] * 4096).matrix.values.sum().backward()
    assert values.grad.tolist() == [4096]


@pytest.mark.parametrize("element", ["float16", "bfloat16"])
def test_a_learnt_factor_of_half_values_has_its_whole_gradient(element):
    torch = pytest.importorskip("torch")
    count, factor = 70_001, torch.tensor(1.0, requires_grad=True)
    A = ts.from_coo(torch.zeros(count).int(), torch.arange(count), torch.ones(count, dtype=getattr(torch, element)))
    assert (factor * A).dtype == A.dtype
    found = [torch.autograd.grad((B @ torch.ones(count)).sum(), factor)[0].item() for B in (factor * A, A / factor)]
    assert found == [count, -count]
