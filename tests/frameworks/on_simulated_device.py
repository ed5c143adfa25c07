"""Matrices and products away from the host. `test_torch_devices.py` runs these in a process of their own."""

import pickle

import numpy as np
import pytest
import torch
from frameworks.simulated_device import DEVICE, Active, transfers
from operators import use_every_point_operator, use_every_structure_operator
from reference import as_numbers, assert_product

import tilesparse as ts


@pytest.fixture(autouse=True)
def active():
    with Active(), torch.autograd.set_multithreading_enabled(False):
        yield


def there(numbers, dtype=torch.float32):
    return torch.as_tensor(numbers).to(dtype).to(DEVICE)


@pytest.fixture
def A():
    """[[1, 2], [0, 3]], made of the device's tensors."""
    return ts.from_coo(there([0, 0, 1], torch.int32), there([0, 1, 1], torch.int32), there([1, 2, 3]))


@pytest.mark.parametrize("strategy", [None, "rows", "tiles"])
def test_the_structure_follows_the_operand_once(make_entries, rng, strategy):
    entries, X = make_entries(dtype=np.float32), there(rng.normal(size=(9, 5)))
    side = entries.matrix() if strategy is None else ts.plan(entries.matrix(), strategy=strategy)
    values, constants = there(entries.values).requires_grad_(), there(entries.values)
    for _ in range(2):
        transfers.clear()
        results = side @ X, side.with_values(constants) @ X, side.with_values(values) @ X.requires_grad_()
        results[2].sum().backward()
    assert transfers == ["flag"] * 4 * (strategy == "tiles")
    for Y in results:
        assert Y.device == values.grad.device == DEVICE
        assert_product(Y, entries, X)


def test_accessors_and_derived_matrices_answer_on_the_device(A):
    assert A.device == DEVICE
    arrays = [*A.coo(), *A.csr(), A.values, A.with_values(None).values, A.with_values([4.0, 5, 6]).values]
    assert {array.device for array in arrays} == {DEVICE}
    for found, expected in [
        (A.sum(0), [1, 5]),
        (A.astype("int32").sum(1), [3, 3]),
        (A.diagonal(), [1, 3]),
        ((2 * A - A.T).to_dense(), [[1, 4], [-2, 3]]),
        (ts.add_self_loops(A).to_dense(), [[2, 2], [0, 4]]),
        (ts.normalize(A, "col").values, [1, 0.4, 0.6]),
    ]:
        assert found.device == DEVICE
        np.testing.assert_allclose(as_numbers(found), expected, rtol=1e-6)
    assert A.to_scipy().toarray().tolist() == [[1, 2], [0, 3]]


def test_a_matrix_moves_between_the_host_and_the_device(A):
    on_host = A.to("cpu", framework="numpy")
    assert (on_host.device, on_host.values.tolist()) == ("cpu", [1, 2, 3])
    assert on_host.to("sim").values.device == on_host.to(DEVICE).coo().row.device == DEVICE
    assert (A @ np.ones(2)).tolist() == (A @ torch.ones(2)).tolist() == [3, 3]


def test_live_values_on_the_host_get_their_gradient_from_the_device():
    weight = torch.nn.Parameter(torch.ones(2))
    A = ts.from_coo([0, 1], [1, 0], weight)
    for side in (A, A.to("sim")):
        (side @ there([5, 7])).sum().backward()
    assert weight.grad.tolist() == [14, 10]
    assert A.to("sim").values.device == DEVICE


def test_a_plan_is_for_the_device_of_its_matrix_unless_told(A, tmp_path):
    assert [ts.plan(A, **options).stats.model for options in ({}, {"device": "cpu"})] == ["portable", "cpu"]
    P = ts.plan(A.to("cpu", framework="numpy"), device="sim", strategy="tiles")
    P.save(tmp_path / "plan")
    for Q in (P, ts.load_plan(tmp_path / "plan"), pickle.loads(pickle.dumps(P))):
        assert (Q.stats.model, as_numbers(Q @ there([1, 1])).tolist()) == ("portable", [3, 3])


def test_out_is_checked_on_the_device(A):
    whole = there(np.ones((4, 3)))
    assert as_numbers(ts.spmm(A, whole[:2], out=whole[2:], beta=1)).tolist() == [[4] * 3] * 2
    with pytest.raises(ValueError, match="out must not overlap X"):
        ts.spmm(A, whole[:2], out=whole[1:3])
    with pytest.raises(ValueError, match="out must be on sim:0, as X is, got cpu"):
        ts.spmm(A, whole[:2], out=torch.ones(2, 3))


@pytest.mark.parametrize(("backend", "message"), [("cpu", "takes operands in host memory"), ("triton", "cuda or npu")])
def test_a_forced_back_end_never_copies_an_operand_to_suit_itself(A, backend, message):
    with ts.use_backend(backend), pytest.raises(ValueError, match=message):
        A @ there([1, 1])


def test_a_matrix_derived_from_live_values_neither_reads_nor_sends_in_a_product():
    A, weight, X = ts.from_coo([0, 1], [1, 0], [2.0, 8.0]), there([1, 4]).requires_grad_(), there([1, 1])
    live = A.with_values(weight)
    for derived, expected in [(ts.normalize(live), [1, 1]), (A * weight[1], [8, 32]), (live + A, [3, 12])]:
        derived = derived.astype("float32")
        derived @ X
        transfers.clear()
        Y = derived @ X
        assert transfers == []
        assert as_numbers(Y).tolist() == expected


def test_message_passing_stays_on_the_device(entries, rng):
    A, X = ts.plan(entries.matrix()), there(rng.normal(size=(9, 2, 3))).requires_grad_()
    Q, E = (there(rng.normal(size=shape)).requires_grad_() for shape in [(13, 2, 3), (A.nnz, 2, 1)])
    for _ in range(2):
        transfers.clear()
        results = [ts.aggregate(A, X, E, reduce=reduce) for reduce in ("mean", "max")]
        results += [ts.sddmm(A, Q, X, op="div"), ts.edge_softmax(A, E), ts.attention(A, Q, X, X, dropout=0.5)]
        sum(result.sum() for result in results).backward()
    assert (transfers, {result.device for result in results}) == ([], {DEVICE})


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda A: ts.aggregate(A, there([1, 1]), torch.ones(3)), "E must be on sim:0, as X is, got cpu"),
        (lambda A: ts.sddmm(A, torch.ones(2), there([1, 1])), "Y must be on cpu, as X is, got sim:0"),
        (
            lambda A: ts.segment_reduce(torch.ones(2), there([0, 2], torch.int64)),
            "indptr must be on the host or on cpu",
        ),
    ],
)
def test_operands_on_two_devices_are_refused(A, use, message):
    with pytest.raises(ValueError, match=message):
        use(A)


def test_operators_on_a_structure_bring_only_sizes_to_the_host():
    transfers.clear()
    results = use_every_structure_operator(lambda numbers: there(numbers, torch.int32), there)
    assert {result.device for result in results} == {DEVICE}
    assert "down" not in transfers
    assert "flag" in transfers


def test_operators_on_points_leave_their_results_on_the_device():
    assert {result.device for result in use_every_point_operator(there)} == {DEVICE}


def test_the_sizes_read_do_not_grow_with_the_rows_asked_for(rng):
    A, reads = ts.from_coo(*rng.integers(0, 200, (2, 3000))).to("sim"), []
    for count in (5, 5, 150):
        rows = there(np.arange(count), torch.int64)
        transfers.clear()
        ts.to_block(A, rows, ts.sample_rows(A, rows, 3).entry_ids), ts.submatrix(A, rows, rows)
        reads.append(list(transfers))
    assert reads[1] == reads[2] == ["flag"] * len(reads[1])


def test_ids_on_a_device_do_not_go_back_to_a_matrix_on_the_host():
    with pytest.raises(ValueError, match="rows must be on the host or on cpu, as the matrix is, got sim:0"):
        ts.slice_rows(ts.from_coo([0], [0]), there([0], torch.int64))
