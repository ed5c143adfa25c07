"""The operators on points, and greedy matching, in plain loops."""

import itertools
import math

import numpy as np


def neighbours(points, queries, most=None, r=math.inf, indptr=None, query_indptr=None, exclude_self=False):
    """A list of ids for each query."""
    indptr, query_indptr = indptr or [0, len(points)], query_indptr or indptr or [0, len(queries)]
    rows = []
    for (first, end), own in zip(itertools.pairwise(indptr), itertools.pairwise(query_indptr), strict=True):
        for query in range(*own):
            squares = ((points[first:end] - queries[query]) ** 2).sum(1)
            ranked = np.argsort(squares, kind="stable")
            ids = ranked[squares[ranked] < r * r] + first
            rows.append((ids[ids != query] if exclude_self else ids)[:most].tolist())
    return rows


def farthest(points, count, start):
    samples, gaps = [], np.full(len(points), np.inf)
    for _ in range(count):
        samples.append(int(gaps.argmax()) if samples else start)
        gaps = np.minimum(gaps, ((points - points[samples[-1]]) ** 2).sum(1))
        gaps[samples[-1]] = -1
    return samples


def matching(row, col, weights, order):
    partners, turns = {}, {node: turn for turn, node in enumerate(order)}
    for node in order:
        edges = zip(row, col, weights, strict=True)
        free = [(-weight, turns[j], j) for i, j, weight in edges if i == node != j and j not in partners]
        if free and node not in partners:
            partners[node], partners[min(free)[2]] = min(free)[2], node
    return [min(node, partners.get(node, node)) for node in range(len(order))]
