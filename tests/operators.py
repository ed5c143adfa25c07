"""One call of each operator, for the tests that apply to them all."""

from functools import partial

import tilesparse as ts

# It has a duplicate, an empty row and an empty column.
A = ts.from_coo([2, 0, 2, 0, 2, 3, 2], [1, 3, 0, 1, 1, 1, 3], shape=(4, 5))
SQUARE, FOR_VECTORS = ts.plan_spgemm(A, A.T), ts.plan(A, 1, strategy="amb")
X, Y, E = (5, 2, 3), (4, 2, 3), (7, 2, 1)


def _attention(query, key, value, bias=None, **options):
    return ts.attention(A, query, key, value, bias=bias, **options)


def _graph_conv(x, weight, root_weight, bias, **options):
    return ts.graph_conv(A, x, weight, root_weight=root_weight, bias=bias, **options)


def _spgemm(a, b):
    return SQUARE(a, b).values


def _spmv(values, x):
    return ts.spmv(FOR_VECTORS.with_values(values), x)


# For each name, a function of arrays and their shapes.
OPERATORS = {
    **{
        f"aggregate-{op}-{reduce}": (partial(ts.aggregate, A, op=op, reduce=reduce), [X, E])
        for op in ("add", "sub", "mul", "div")
        for reduce in ("sum", "max")
    },
    "aggregate-mean": (partial(ts.aggregate, A, reduce="mean"), [X, (7,)]),
    "aggregate-alone": (partial(ts.aggregate, A), [X]),
    "aggregate-outer": (partial(ts.aggregate, A, reduce="mean"), [(5, 1, 3), E]),
    "aggregate-moved": (partial(ts.aggregate, A, reduce="min"), [(5, 3, 2), (7, 2)]),
    **{f"sddmm-{op}": (partial(ts.sddmm, A, op=op), [Y, X]) for op in ("dot", "add", "sub", "mul", "div")},
    "edge_softmax": (partial(ts.edge_softmax, A, over="col"), [(7, 6)]),
    "attention-dot": (partial(_attention, dropout=0.25, seed=3), [Y, X, X, (7, 2)]),
    "attention-additive": (partial(_attention, score="additive"), [(4, 2), (5, 2), X]),
    "segment-mean": (partial(ts.segment_reduce, indptr=[0, 2, 2, 5], reduce="mean"), [X]),
    "segment-max": (partial(ts.segment_reduce, indptr=[0, 2, 2, 5], reduce="max"), [X]),
    "segment_gather": (partial(ts.segment_gather, indptr=[0, 2, 2, 3, 3, 6], size=6), [X]),
    **{
        f"scatter-{reduce}": (partial(ts.scatter, index=[2, 0, 2, 3, 2], size=4, reduce=reduce), [X])
        for reduce in ("mean", "mul", "min", "std", "softmax", "log_softmax", "logsumexp")
    },
    "gather": (partial(ts.gather, index=[2, 0, 2]), [X]),
    "gatv2_scores": (partial(ts.gatv2_scores, A), [Y, X, (2, 3)]),
    "segment_mm": (partial(ts.segment_mm, indptr=[0, 1, 1, 3]), [(3, 5), (3, 5, 7)]),
    "segment_mm-heads": (partial(ts.segment_mm, indptr=[0, 1, 1, 3]), [(3, 2, 3), (3, 2, 3, 2)]),
    "gather_mm": (partial(ts.gather_mm, index=[1, 0, 1]), [(3, 5), (3, 5, 7)]),
    "spmm-max": (lambda values, x: ts.spmm(A.with_values(values), x, reduce="max"), [(7,), X]),
    "graph_conv-widens": (partial(_graph_conv, activation="relu"), [(5, 2), (2, 3), (2, 3), (3,)]),
    "graph_conv-narrows": (partial(_graph_conv, reduce="mean"), [(5, 3), (3, 2), (3, 2), (2,)]),
    "spmv": (_spmv, [(7,), (5,)]),
    "spgemm": (_spgemm, [(7,), (7,)]),
    "add_sample": (ts.ops_gnn.add_sample, [X, X]),
}


def every_operator(make):
    """Each function with its arguments, which `make` makes from their shapes."""
    return [(function, [make(shape) for shape in shapes]) for function, shapes in OPERATORS.values()]


def use_every_structure_operator(ids, floats):
    """With arrays that `ids` and `floats` make from lists. Returns every array that comes of it."""
    weights, rows = floats([1, 2, 0, 4, 5, 6, 7]), ids([2, 0])
    B = ts.from_coo(ids([2, 0, 2, 0, 2, 3, 2]), ids([1, 3, 0, 1, 1, 1, 3]), weights)
    C = ts.from_csr(*B.csr()[:2])
    arrays = [*B.T.csr(), *C.coo(), *C.T.csr(), ts.row_nnz(B), *ts.row_entries(B, 2), ts.find_entries(B, rows, rows)]
    arrays += [*ts.topk_rows(B, rows, 2, weights), *(each for level in ts.bfs(B, ids([2])) for each in level)]
    for replace in (False, True):
        arrays += ts.sample_rows(B, rows, 2, replace=replace)
        arrays += ts.sample_rows(B, rows, 2, replace=replace, weights=weights, exclude=ids([0]))
    parts = [ts.sort(B), ts.slice_rows(B, slice(1, 3)), ts.submatrix(B, rows, ids([3, 1]))]
    parts += [ts.to_block(side, rows, ts.sample_rows(side, rows, 2).entry_ids) for side in (B, C)]
    for matrix in (*(part[0] for part in parts), ts.coalesce(B), ts.block_diag([B, C]), B @ C.T):
        arrays += [*matrix.coo(), *matrix.csr(), matrix.values]
    return [*arrays, *(part[1] for part in parts), ts.graclus(B), ts.graclus(B, weights=weights)]


def use_every_point_operator(floats):
    """With points that `floats` makes from a list. Returns every array that comes of it."""
    points, indptr = floats([[0, 1], [3, 1], [1, 1], [2, 5], [2, 2]]), [0, 3, 5]
    arrays = [ts.farthest_points(points, 2, indptr=indptr), ts.grid_cluster(points, 2)]
    for metric in ("euclidean", "cosine"):
        near = ts.knn(points, points, 2, indptr=indptr, metric=metric, exclude_self=True, distances=True)
        arrays += [*near.coo(), near.values, *ts.radius(points, points, 2, metric=metric).coo()]
    return arrays
