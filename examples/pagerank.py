"""PageRank by power iteration, in two vectors that take turns as `out`."""

import numpy as np

import tilesparse as ts


def pagerank(links: ts.SparseMatrix, damping: float = 0.85, tolerance: float = 1e-10) -> np.ndarray:
    """Entry `(u, v)` of `links` is a link from `u` to `v`. A page without links leads to every page."""
    pages = links.shape[0]
    walk = ts.plan(ts.normalize(links.astype("float64"), "row").T, width=1)
    ranks, following = np.full(pages, 1 / pages), np.zeros(pages)
    while np.abs(ranks - following).sum() > tolerance:
        ts.spmv(walk, ranks, out=following)
        following *= damping
        following += (1 - following.sum()) / pages
        ranks, following = following, ranks
    return ranks


if __name__ == "__main__":
    ranks = pagerank(ts.datasets.generate("arxiv"))
    for page in np.argsort(-ranks)[:5]:
        print(f"page {page}: {ranks[page]:.2e}")
