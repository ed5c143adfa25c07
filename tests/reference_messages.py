"""The message-passing operators by their definitions, in float64. Every back end is held to them."""

import operator

import numpy as np
from reference import as_numbers

OPS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
OPS["dot"] = lambda left, right: np.atleast_1d(left * right).sum(-1)
REDUCTIONS = {"sum": np.sum, "mean": np.mean, "max": np.max, "min": np.min}


def entries_by(owners, count):
    found = [[] for _ in range(count)]
    for k, owner in enumerate(np.asarray(owners).tolist()):
        found[owner].append(k)
    return found


def aggregate(entries, X=None, E=None, *, op="mul", reduce="sum"):
    (rows, _), row, col, _ = entries
    Y = np.zeros((rows, *np.broadcast_shapes(*(each.shape[1:] for each in (X, E) if each is not None))))
    for i, own in enumerate(entries_by(row, rows)):
        messages = [E[k] if X is None else X[col[k]] if E is None else OPS[op](X[col[k]], E[k]) for k in own]
        if messages:
            Y[i] = REDUCTIONS[reduce](messages, axis=0)
    return Y


def graph_conv(entries, X, weight, root_weight=None, bias=None, *, values=None, activation=None, reduce="sum"):
    result = aggregate(entries, X, None if values is None else values[:, None], reduce=reduce) @ weight
    if root_weight is not None:
        result = result + X[: entries[0][0]] @ root_weight
    if bias is not None:
        result = result + bias
    return np.where(result < 0, 0, result) if activation == "relu" else result


def sddmm(entries, X, Y, *, op="dot"):
    _, row, col, _ = entries
    shape = np.broadcast_shapes(X.shape[1:], Y.shape[1:])
    found = [OPS[op](X[i], Y[j]) for i, j in zip(row, col, strict=True)]
    return np.reshape(found, (len(row), *(shape[:-1] if op == "dot" else shape)))


def edge_softmax(entries, scores, *, over="row"):
    (rows, _), row, _, _ = entries if over == "row" else entries.T
    weights = np.zeros(scores.shape)
    for own in filter(None, entries_by(row, rows)):
        terms = np.exp(scores[own] - scores[own].max(0))
        weights[own] = terms / terms.sum(0)
    return weights


def attention(entries, query, key, value, bias=0.0, *, score="dot", scale=None, negative_slope=0.2, kept=1.0):
    """`kept` is what dropout multiplies the weights by."""
    if score == "dot":
        scores = sddmm(entries, query, key) * (query.shape[-1] ** -0.5 if scale is None else scale)
    else:
        sums = sddmm(entries, query, key, op="add")
        scores = np.where(sums > 0, sums, negative_slope * sums)
    return aggregate(entries, value, (edge_softmax(entries, scores + bias) * kept)[:, :, None])


def segment_reduce(values, indptr, *, reduce="sum"):
    row = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
    return aggregate(((len(indptr) - 1, 0), row, None, None), None, values, reduce=reduce)


def scatter(values, index, size, *, reduce="sum", correction=1):
    index, keeps_shape = np.asarray(index), reduce in ("softmax", "log_softmax")
    result = np.zeros((len(values) if keeps_shape else size, *values.shape[1:]))
    for group in np.unique(index):
        own = values[index == group]
        if reduce == "std":
            result[group] = own.std(0, ddof=correction) if len(own) > correction else 0
        elif keeps_shape:
            logs = own - np.logaddexp.reduce(own)
            result[index == group] = np.exp(logs) if reduce == "softmax" else logs
        else:
            result[group] = {"mul": np.prod, "logsumexp": np.logaddexp.reduce}.get(reduce, getattr(np, reduce, None))(
                own, 0
            )
    return result


def gatv2_scores(entries, query, key, weight, slope=0.2):
    both = query[entries.row] + key[entries.col]
    return (np.where(both > 0, both, slope * both) * weight).sum(-1)


def gather_mm(X, W, index):
    return np.reshape([x[..., None, :] @ W[r] for x, r in zip(X, index, strict=True)], (*X.shape[:-1], W.shape[-1]))


def segment_mm(X, W, indptr):
    return gather_mm(X, W, np.repeat(np.arange(len(W)), np.diff(indptr)))


# Of the largest expected number. Half types are rounded once, and sums in the others a few times.
_TOLERANCES = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 2**-17, "float64": 2**-45}


def assert_close(found, expected, dtype="float32"):
    """Infinities and NaN must be in the same places."""
    found, expected = as_numbers(found), np.asarray(expected, float)
    assert found.shape == expected.shape
    largest = abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=_TOLERANCES[dtype] * largest)


def assert_gradients(found, function, arrays, upstream, dtype="float32"):
    """Each gradient gives the slope that central differences of `function` do, in random directions."""
    rng, step = np.random.default_rng(0), 1e-6
    for place, gradient in enumerate(found):
        assert gradient.shape == arrays[place].shape
        for _ in range(2):
            direction = rng.normal(size=gradient.shape)
            ends = [
                function(*arrays[:place], arrays[place] + way * direction, *arrays[place + 1 :])
                for way in (step, -step)
            ]
            slope, terms = ((ends[0] - ends[1]) * upstream).sum() / (2 * step), gradient * direction
            assert abs(terms.sum() - slope) <= max(8 * _TOLERANCES[dtype], 1e-6) * (np.linalg.norm(terms) + 1)
