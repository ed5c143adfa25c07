import itertools
import math

import pytest

torch = pytest.importorskip("torch")

from tilesparse.pyg import pyg_lib, torch_scatter  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")
FOLDS = {"sum": sum, "mul": math.prod, "mean": lambda items: sum(items) / len(items), "min": min, "max": max}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_a_large_sum_is_ours_and_agrees_with_a_small_one(monkeypatch):
    src, index = torch.randn(2, 9, 3), torch.randint(4, (2, 9))
    small = torch_scatter.scatter_sum(src, index, 1)
    monkeypatch.setattr("tilesparse.pyg.torch_scatter.reductions._NUMBERS", 0)
    monkeypatch.delattr("tilesparse.pyg.torch_scatter.reductions._added_by_torch")
    torch.testing.assert_close(torch_scatter.scatter_sum(src, index, 1), small)


def by_loops(src, index, dim, size, reduce):
    """For an index of the shape of `src`."""
    members = {}
    for place in itertools.product(*map(range, src.shape)):
        members.setdefault((*place[:dim], int(index[place]), *place[dim + 1 :]), []).append(src[place])
    result = src.new_full((*src.shape[:dim], size, *src.shape[dim + 1 :]), float(reduce == "mul"))
    for place, items in members.items():
        result[place] = FOLDS[reduce](items)
    return result


def with_gradient(result, src):
    return result, torch.autograd.grad(result.sin().sum(), src)


@pytest.mark.parametrize("reduce", FOLDS)
@pytest.mark.parametrize(
    ("shape", "dim"), [((5,), 1), ((3,), 2), ((2, 5), 1), ((1, 5, 3), 1), ((2, 5, 3), 0), ((2, 1, 3), 2)]
)
def test_an_index_broadcasts_along_any_axis(reduce, shape, dim):
    src, index = torch.randn(2, 5, 3, dtype=torch.float64, requires_grad=True), torch.randint(3, shape)
    expected = by_loops(src, torch_scatter.utils.broadcast(index, src, dim), dim, 4, reduce)
    found = torch_scatter.scatter(src, index, dim - 3, dim_size=4, reduce=reduce)
    assert found.is_contiguous()
    torch.testing.assert_close(with_gradient(found, src), with_gradient(expected, src))


@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max"])
def test_segments_differ_between_batches_and_need_not_cover_the_axis(reduce):
    src, indptr = (
        torch.randn(2, 5, 3, dtype=torch.float64, requires_grad=True),
        torch.tensor([[0, 2, 2, 5], [1, 2, 4, 4]]),
    )
    index = torch.tensor([[0, 0, 2, 2, 2], [3, 0, 1, 1, 3]])
    expected = by_loops(src, index[..., None].expand(src.shape), 1, 4, reduce)[:, :3]
    found = torch_scatter.segment_csr(src, indptr, reduce=reduce)
    torch.testing.assert_close(with_gradient(found, src), with_gradient(expected, src))
    torch.testing.assert_close(torch_scatter.segment_coo(src[:1], index[:1], reduce=reduce), expected[:1])


def test_positions_count_along_the_axis_and_an_empty_group_has_its_length():
    src = torch.tensor([[2, 7, 7], [5, 1, 3]])
    found = torch_scatter.scatter_max(src, torch.tensor([[0, 2, 2], [1, 1, 1]]))
    assert [each.tolist() for each in found] == [[[2, 0, 7], [0, 5, 0]], [[0, 3, 1], [3, 0, 3]]]
    found = torch_scatter.segment_min_csr(src, torch.tensor([[1, 1, 3]]))
    assert [each.tolist() for each in found] == [[[0, 7], [0, 1]], [[3, 1], [3, 1]]]


@pytest.mark.parametrize(
    ("reduce", "expected"),
    [("sum", [10, 4, 5]), ("mul", [32, 4, 4]), ("mean", [5, 4, 5]), ("max", [4, 4, 4]), ("min", [2, 4, 1])],
)
def test_out_takes_part_in_a_scatter(reduce, expected):
    out, src = torch.tensor([4.0, 4, 1]), torch.tensor([2.0, 4, 4])
    assert torch_scatter.scatter(src, torch.tensor([0, 0, 2]), out=out, reduce=reduce) is out
    assert out.tolist() == expected


def test_out_is_overwritten_by_segments_and_gathers():
    src, indptr = torch.tensor([1.0, 2.0]), torch.tensor([1, 3, 4])
    assert torch_scatter.segment_csr(src, torch.tensor([0, 0, 2]), torch.ones(2)).tolist() == [0, 3]
    assert torch_scatter.gather_csr(src, indptr, torch.full((5,), 9.0)).tolist() == [9, 1, 1, 2, 9]
    assert torch_scatter.gather_csr(src, indptr).tolist() == [0, 1, 1, 2]
    assert torch_scatter.gather_coo(src.expand(2, 2), torch.tensor([[0, 0, 1], [1, 1, 1]])).tolist() == [
        [1, 1, 2],
        [2] * 3,
    ]
    with pytest.raises(ValueError, match="out must be like the result"):
        torch_scatter.segment_csr(src, torch.tensor([0, 2]), torch.ones(2))


def test_integers_keep_their_type():
    src, index = torch.tensor([-100, -101], dtype=torch.int8), torch.tensor([0, 0])
    assert torch_scatter.scatter_sum(src, index).tolist() == [55]
    assert (torch_scatter.scatter_mean(src, index).item(), torch_scatter.segment_mean_coo(src, index).item()) == (
        -101,
        -100,
    )
    assert torch_scatter.scatter_sum(torch.tensor([1j, 2]), index).tolist() == [2 + 1j]


def test_the_composite_functions():
    src, index = torch.tensor([0.0, math.log(3), 5, -math.inf]), torch.tensor([0, 0, 1, 3])
    assert torch_scatter.scatter_softmax(src, index)[:3].tolist() == pytest.approx([0.25, 0.75, 1])
    assert torch_scatter.scatter_log_softmax(src, index, eps=1)[2].item() == pytest.approx(-math.log(2))
    assert torch_scatter.scatter_logsumexp(src, index).tolist() == pytest.approx([math.log(4), 5, 0, 0])
    out = torch.tensor([0.0, -math.inf, 7, 8])
    assert torch_scatter.scatter_logsumexp(src, index, out=out).tolist() == pytest.approx([math.log(5), 5, 7, 8])
    assert torch_scatter.scatter_std(torch.tensor([1.0, 3]), index[:2], unbiased=False).tolist() == [1]


@pytest.mark.parametrize("bad", [-1, 3])
def test_an_index_out_of_range_never_reaches_another_batch(bad):
    with pytest.raises(ValueError, match="out of range"):
        torch_scatter.scatter_sum(torch.ones(3, 2), torch.tensor([[0, 0], [0, bad], [0, 0]]), dim_size=3)
    with pytest.raises(ValueError, match="must not fall"):
        torch_scatter.segment_csr(torch.ones(3, 2), torch.tensor([[0, 2], [0, bad], [0, 2]]))


def test_a_script_keeps_a_call_whose_result_it_drops():
    def add_into(out: torch.Tensor, src: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
        torch_scatter.scatter_add(src, index, out=out)
        return out

    scripted = torch.jit.script(add_into)
    assert [scripted(torch.zeros(2), torch.ones(2), torch.tensor([1, 1])).tolist() for _ in range(3)] == [[0, 2]] * 3


def test_it_compiles_whole():
    src, index = torch.randn(2, 5, 3, requires_grad=True), torch.tensor([2, 0, 2, 1, 0])

    def largest(src):
        return torch_scatter.scatter_max(src, index, 1, dim_size=4)[0]

    found = torch.compile(largest, fullgraph=True, backend="aot_eager")(src)
    torch.testing.assert_close(with_gradient(found, src), with_gradient(largest(src), src))


def test_pyg_libs_operators_on_segments():
    x, ptr, weights, bias = torch.randn(5, 3), torch.tensor([0, 2, 2, 5]), torch.randn(3, 3, 2), torch.randn(3, 2)
    parts = pyg_lib.ops.grouped_matmul(list(x.split([2, 0, 3])), list(weights), list(bias))
    torch.testing.assert_close(pyg_lib.ops.segment_matmul(x, ptr, weights, bias), torch.cat(parts))
    torch.testing.assert_close(parts[2], x[2:] @ weights[2] + bias[2])
    torch.testing.assert_close(pyg_lib.ops.softmax_csr(x.T, ptr, -1)[:, 2:], x[2:].T.softmax(1))
    for keys in (torch.randint(50, (10_000,)), torch.randint(-5, 2**40, (10_000,))):
        torch.testing.assert_close(pyg_lib.ops.index_sort(keys, 9), tuple(keys.sort(stable=True)))
