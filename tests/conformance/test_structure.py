"""Operators on a structure are exact, so every back end gives the reference's own lists."""

from typing import NamedTuple

import numpy as np
import pytest
import reference_structure as reference
from reference import as_numbers

import tilesparse as ts

# Triton has no kernels for these, and what MindSpore's tensors add on the cpu back end needs no more than a few cases.
pytestmark = pytest.mark.rigs(where=lambda rig: rig.backend != "triton" and rig[:2] != ("cpu", "mindspore"))
everywhere = pytest.mark.rigs(where=lambda rig: not rig.as_ascend)

_RANDOM = [tuple(pair) for pair in np.random.default_rng(0).integers(0, [9, 7], (60, 2)).tolist()]
GRAPHS = {
    "sorted": ((9, 7), sorted(_RANDOM)),
    "unsorted": ((9, 7), _RANDOM),
    "reversed": ((9, 7), sorted(_RANDOM, reverse=True)),
    "duplicates": ((2, 2), [(1, 0), (0, 1), (1, 0), (1, 1), (1, 0), (0, 1), (1, 0), (1, 0)]),
    "gaps": ((40, 1000), [(30, 999), (2, 17), (30, 0), (2, 500), (38, 17)]),
    "no entries": ((3, 3), []),
    "no rows": ((0, 0), []),
    "one entry": ((3, 3), [(1, 2)]),
    "one row": ((1, 5), [(0, 4), (0, 0), (0, 2)]),
    "one column": ((5, 1), [(4, 0), (0, 0), (2, 0)]),
}


class Graph(NamedTuple):
    """Entry `k` has the value `k + 1`, so values show where entries went."""

    A: ts.SparseMatrix
    pairs: list
    index_type: str

    def ids(self, array):
        assert str(array.dtype).lower().endswith(self.index_type)
        assert type(array) is type(self.A.values)
        return as_numbers(array).astype(int).tolist()

    def holds(self, matrix, shape, pairs, entry_ids):
        assert (matrix.shape, matrix.device) == (shape, self.A.device)
        assert list(zip(*map(self.ids, matrix.coo()), strict=True)) == pairs
        assert as_numbers(matrix.values).tolist() == [k + 1 for k in entry_ids]


@pytest.fixture(
    params=[(name, ("int32", "int64")[(at + turn) % 2], turn) for at, name in enumerate(GRAPHS) for turn in (0, 1)],
    ids=str,
)
def graph(request, rig):
    """Each graph with each index type: once as given, and once as the transpose of its transpose's coordinates."""
    name, index_type, is_turned = request.param
    shape, pairs = GRAPHS[name]
    row, col = (rig.integers([pair[axis] for pair in pairs], index_type) for axis in (0, 1))
    values = rig.array(np.arange(len(pairs)) + 1)
    A = ts.from_coo(col, row, values, shape=shape[::-1]).T if is_turned else ts.from_coo(row, col, values, shape=shape)
    return Graph(A, pairs, index_type)


def selections(count):
    everything = list(range(count))
    return [everything, everything[::-1], [], everything[-1:], everything[1::2] + everything[:1]]


def test_between_coordinates_and_compressed_rows(rig, graph):
    for A, pairs in [(graph.A, graph.pairs), (graph.A.T, [pair[::-1] for pair in graph.pairs])]:
        indptr, indices, entry_ids = A.csr()
        assert (graph.ids(indptr), graph.ids(indices), graph.ids(entry_ids)) == reference.csr(pairs, A.shape[0])
        B, ordered = ts.from_csr(indptr, indices, shape=A.shape), [pairs[k] for k in graph.ids(entry_ids)]
        assert list(zip(*map(graph.ids, B.coo()), strict=True)) == ordered
        assert tuple(map(graph.ids, B.T.csr())) == reference.csr([pair[::-1] for pair in ordered], A.shape[1])


@pytest.mark.parametrize("columns", [False, True])
def test_sort(rig, graph, columns):
    order = sorted(range(len(graph.pairs)), key=lambda k: graph.pairs[k][: 1 + columns])
    matrix, entry_ids = ts.sort(graph.A, columns=columns)
    assert graph.ids(entry_ids) == order
    graph.holds(matrix, graph.A.shape, [graph.pairs[k] for k in order], order)


def test_coalesce(rig, graph):
    cells = sorted(set(graph.pairs))
    sums = [sum(k + 1 for k, pair in enumerate(graph.pairs) if pair == cell) for cell in cells]
    graph.holds(ts.coalesce(graph.A), graph.A.shape, cells, [each - 1 for each in sums])
    counted = ts.coalesce(graph.A.with_values(None))
    assert as_numbers(counted.values).tolist() == [graph.pairs.count(cell) for cell in cells]
    assert counted.is_pattern == (len(cells) == len(graph.pairs))


def test_block_diag(rig, graph):
    (rows, cols), pairs, count = graph.A.shape, graph.pairs, len(graph.pairs)
    joined = ts.block_diag([graph.A, graph.A.T.with_values(None), graph.A])
    shifted = [(j + rows, i + cols) for i, j in pairs] + [(i + rows + cols, j + rows + cols) for i, j in pairs]
    graph.holds(
        joined, (2 * rows + cols, rows + 2 * cols), pairs + shifted, [*range(count), *[0] * count, *range(count)]
    )


def test_questions_about_rows(rig, graph):
    A, pairs = graph.A, graph.pairs
    own = [reference.row_entries(pairs, row) for row in range(A.shape[0])]
    assert graph.ids(ts.row_nnz(A)) == list(map(len, own))
    for rows in selections(A.shape[0]):
        assert graph.ids(ts.row_nnz(A, rig.integers(rows))) == [len(own[row]) for row in rows]
    for row in range(A.shape[0])[:3]:
        assert ts.row_nnz(A, row) == len(own[row])
        assert tuple(map(graph.ids, ts.row_entries(A, row))) == ([pairs[k][1] for k in own[row]], own[row])


def test_find_entries(rig, graph):
    queries = [(i, j) for i in range(graph.A.shape[0]) for j in {0, 1, 2, 6, 17, 999} & {*range(graph.A.shape[1])}]
    found = ts.find_entries(graph.A, *(rig.integers([query[axis] for query in queries]) for axis in (0, 1)))
    assert graph.ids(found) == [graph.pairs.index(query) if query in graph.pairs else -1 for query in queries]


def test_slice_rows(rig, graph):
    count, cols = graph.A.shape
    slices = [slice(None), slice(1, -1), slice(None, None, -2), slice(2, 1), slice(-1, 10**20)]
    for rows in [*selections(count), [0, 0] * bool(count), *slices]:
        listed = list(range(count))[rows] if isinstance(rows, slice) else rows
        pairs, expected = reference.submatrix(graph.pairs, listed, range(cols))
        matrix, entry_ids = ts.slice_rows(graph.A, rows if isinstance(rows, slice) else rig.integers(rows, "int32"))
        assert graph.ids(entry_ids) == expected
        graph.holds(matrix, (len(listed), cols), pairs, expected)


def test_submatrix(rig, graph):
    every_row, every_col = map(selections, graph.A.shape)
    for rows, cols in [*zip(every_row, every_col, strict=True), (every_row[1], []), (every_row[0], every_col[3])]:
        pairs, expected = reference.submatrix(graph.pairs, rows, cols)
        matrix, entry_ids = ts.submatrix(graph.A, rig.integers(rows), cols)
        assert graph.ids(entry_ids) == expected
        graph.holds(matrix, (len(rows), len(cols)), pairs, expected)


@pytest.mark.parametrize("is_compressed", [False, True])
def test_to_block(rig, graph, is_compressed):
    if is_compressed:
        pairs = sorted(graph.pairs, key=lambda pair: pair[0])
        graph = graph._replace(A=ts.sort(graph.A, columns=False).matrix.with_values(graph.A.values), pairs=pairs)
    for rows in selections(graph.A.shape[0]):
        entry_ids = [k for k, pair in enumerate(graph.pairs) if pair[0] in rows][::-1]
        pairs, expected = reference.to_block(graph.pairs, rows, entry_ids)
        matrix, col_ids = ts.to_block(graph.A, rig.integers(rows), rig.integers(entry_ids))
        assert graph.ids(col_ids) == expected
        graph.holds(matrix, (len(rows), len(expected)), pairs, entry_ids)


@pytest.mark.parametrize("largest", [False, True])
def test_topk_rows(rig, graph, rng, largest):
    weights = rng.choice([-np.inf, -2.5, -0.0, 0, 1, np.inf], len(graph.pairs))
    for rows, k in zip(selections(graph.A.shape[0]), [2, -1, 1, 0, 5], strict=True):
        indptr, entry_ids = map(
            graph.ids, ts.topk_rows(graph.A, rig.integers(rows), k, rig.array(weights), largest=largest)
        )
        found = [entry_ids[indptr[at] : indptr[at + 1]] for at in range(len(rows))]
        assert (found, len(indptr)) == (
            [reference.topk(graph.pairs, row, k, weights, largest) for row in rows],
            len(rows) + 1,
        )


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_sample_has_the_right_number_of_eligible_entries(rig, graph, rng, replace, is_weighted):
    count = len(graph.pairs)
    weights = rng.choice([0, 0.5, 3], count) if is_weighted else np.ones(count)
    for rows, fanout, exclude in zip(
        selections(graph.A.shape[0]), [2, -1, 1, 0, 5], [None, *[range(0, count, 3)] * 4], strict=True
    ):
        options = {"weights": rig.array(weights) if is_weighted else None, "replace": replace, "exclude": exclude}
        indptr, entry_ids = map(graph.ids, ts.sample_rows(graph.A, rig.integers(rows), fanout, **options))
        assert (len(indptr), indptr[0], indptr[-1]) == (len(rows) + 1, 0, len(entry_ids))
        for at, row in enumerate(rows):
            eligible = [k for k in reference.row_entries(graph.pairs, row) if weights[k] and k not in (exclude or ())]
            drawn = entry_ids[indptr[at] : indptr[at + 1]]
            assert set(drawn) <= set(eligible)
            if fanout < 0:
                assert drawn == eligible
            elif replace:
                assert len(drawn) == fanout * bool(eligible)
            else:
                assert len(drawn) == len(set(drawn)) == min(fanout, len(eligible))


def test_bfs(rig, graph):
    nodes = max(graph.A.shape)
    A = ts.from_coo(*graph.A.coo(), shape=(nodes, nodes))
    for sources in selections(min(nodes, 40)):
        levels = ts.bfs(A, rig.integers(sources))
        assert [tuple(map(graph.ids, level)) for level in levels] == reference.bfs(graph.pairs, sources)


@everywhere
def test_values_of_every_type_come_along_and_are_summed_in_one_order(rig, dtype):
    A = ts.from_coo(
        rig.integers([1, 0, 1, 1, 1]), rig.integers([0] * 5), rig.array([2**-11, 7, 1, 2**15, -(2**15)], dtype)
    )
    merged, part = ts.coalesce(A).values, ts.slice_rows(A, [0]).matrix.values
    assert (merged.dtype, part.dtype, as_numbers(part).tolist()) == (A.dtype, A.dtype, [7])
    assert as_numbers(merged).tolist() == as_numbers(rig.array([7, 1 + 2**-11], dtype)).tolist()


@everywhere
def test_integer_values_and_weights_are_exact(rig):
    huge = rig.integers([2**62, 2**62 + 1, -5])
    A = ts.from_coo(rig.integers([0] * 3), rig.integers([1, 0, 1]), huge)
    assert ts.coalesce(A).to("cpu", framework="numpy").values.tolist() == [2**62 + 1, 2**62 - 5]
    assert as_numbers(ts.topk_rows(A, [0], 3, huge).entry_ids).tolist() == [1, 0, 2]


@pytest.mark.rigs(where=lambda rig: rig.framework != "numpy" and not rig.as_ascend)
def test_gradients_follow_the_entries(rig):
    A = ts.from_coo(rig.integers([1, 0, 1]), rig.integers([0, 1, 0]))

    def rearranged(values):
        B = A.with_values(values)
        return ts.block_diag([ts.coalesce(B), ts.slice_rows(B, [0, 0]).matrix]).values

    [found] = rig.gradients(rearranged, [rig.array([1, 2, 3])], rig.array([1, 10, 100, 1000]))
    assert found.tolist() == [10, 1101, 10]


@everywhere
def test_known_faults(rig):
    A = ts.from_coo(rig.integers([2, 0, 1, 0]), rig.integers([1, 2, 0, 1]))
    assert [as_numbers(each).tolist() for each in ts.row_entries(A, 0)] == [[2, 1], [1, 3]]
    B = ts.from_edge_index(rig.integers([[1, 2], [0, 0]]))
    assert [as_numbers(each).tolist() for each in ts.sample_rows(B, [1], 3, replace=True)] == [[0, 0], []]
    assert as_numbers(ts.sample_rows(B, [0] * 50, 1, exclude=[0]).entry_ids).tolist() == [1] * 50


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (
            lambda A, rig: ts.row_nnz(A, rig.integers([0, 3])),
            IndexError,
            r"rows\[1\] is 3, which is out of range.*3 rows",
        ),
        (lambda A, rig: ts.slice_rows(A, rig.integers([-1])), IndexError, r"rows\[0\] is -1"),
        (lambda A, rig: ts.find_entries(A, [0], rig.integers([2**40])), IndexError, r"cols\[0\] is 1099511627776"),
        (lambda A, rig: ts.submatrix(A, rig.integers([0, 0, 1]), [0]), ValueError, r"rows\[1\] is 0 again"),
        (lambda A, rig: ts.submatrix(A, [0], rig.integers([2, 1, 2])), ValueError, r"cols\[2\] is 2 again"),
        (lambda A, rig: ts.to_block(A, rig.integers([1, 1]), []), ValueError, r"rows\[1\] is 1 again"),
        (
            lambda A, rig: ts.to_block(A, [0], rig.integers([1, 0])),
            ValueError,
            r"entry_ids\[1\] is 0, whose row 2 is not",
        ),
        (lambda A, rig: ts.to_block(A, [0], rig.integers([4])), IndexError, r"entry_ids\[0\] is 4.*4 entries"),
        (lambda A, rig: ts.bfs(A, rig.integers([2, 2])), ValueError, r"sources\[1\] is 2 again"),
        (lambda A, rig: ts.sample_rows(A, [0], 1, exclude=rig.integers([9])), IndexError, r"exclude\[0\] is 9"),
        (lambda A, rig: ts.sample_rows(A, [0], 1, weights=rig.array([1, 1, 1, -2])), ValueError, r"weights\[3\] is -2"),
        (
            lambda A, rig: ts.sample_rows(A, [0], 1, weights=rig.array([1, np.nan, 1, 1])),
            ValueError,
            r"weights\[1\] is nan",
        ),
        (
            lambda A, rig: ts.sample_rows(A, [0], 1, weights=rig.array([1, np.inf, 1, 1])),
            ValueError,
            r"weights\[1\] is inf",
        ),
        (
            lambda A, rig: ts.topk_rows(A, [0], 1, rig.array([1, 1, 1, np.nan])),
            ValueError,
            r"not be NaN, but weights\[3\]",
        ),
        (lambda A, rig: ts.from_coo(rig.integers([0, -4]), rig.integers([0, 0])), ValueError, r"row\[1\] is -4"),
        (lambda A, rig: ts.from_csr(rig.integers([0, 2, 1]), rig.integers([0])), ValueError, "indptr must not fall"),
    ],
)
def test_a_bad_id_or_weight_is_named(rig, use, error, message):
    with pytest.raises(error, match=message):
        use(ts.from_coo(rig.integers([2, 0, 1, 0]), rig.integers([1, 2, 0, 1])), rig)


@pytest.mark.parametrize("cols", [slice(None), slice(1, 3), slice(5, 2), slice(None, None, -2)])
def test_columns_may_be_a_slice(rig, graph, cols):
    rows, listed = list(range(graph.A.shape[0]))[::-1], list(range(graph.A.shape[1]))[cols]
    pairs, expected = reference.submatrix(graph.pairs, rows, listed)
    graph.holds(ts.submatrix(graph.A, rows, cols).matrix, (len(rows), len(listed)), pairs, expected)


@pytest.mark.rigs(where=lambda rig: "float64" in rig.types)
def test_weights_that_float32_cannot_tell_apart_are_ranked(rig):
    A, weights = (
        ts.from_coo(rig.integers([0] * 4), rig.integers(range(4))),
        1.7e9 * np.array([1, 1, -1, -1]) + [1, 2, 4, 3],
    )
    assert as_numbers(ts.topk_rows(A, [0], 4, rig.array(weights, "float64")).entry_ids).tolist() == [1, 0, 2, 3]
