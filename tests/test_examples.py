"""The examples for solvers, each against a dense computation."""

import runpy

import numpy as np
import pytest

import tilesparse as ts


@pytest.fixture
def example(request):
    """An example's names, after it has run as a script."""
    return lambda name: runpy.run_path(str(request.config.rootpath / "examples" / f"{name}.py"), run_name="__main__")


def test_conjugate_gradients(example, rng):
    names = example("conjugate_gradients")
    A, b = names["laplacian"](7), rng.normal(size=343)
    np.testing.assert_allclose(names["solve"](A, b), np.linalg.solve(A.to_dense(), b), atol=1e-9)


def test_pagerank(example):
    links = ts.from_coo([0, 0, 1, 2], [1, 2, 2, 3], shape=(4, 4))
    moves = np.array([[0, 0.5, 0.5, 0], [0, 0, 1, 0], [0, 0, 0, 1], [0.25] * 4])
    expected = np.linalg.solve(np.eye(4) - 0.85 * moves.T, np.full(4, 0.15 / 4))
    np.testing.assert_allclose(example("pagerank")["pagerank"](links), expected, atol=1e-9)


def test_multigrid_finds_its_structures_once(example, monkeypatch, rng):
    names = example("multigrid")
    A, P = ts.datasets.generate("stencil", scale=0.00025), names["interpolation"](5)
    coarsen = names["Coarsening"](A, P)
    monkeypatch.delattr("tilesparse.backends.cpu.products.spgemm.Passes.count")
    for values in rng.normal(size=(2, A.nnz)):
        expected = P.to_dense().T @ A.with_values(values).to_dense() @ P.to_dense()
        np.testing.assert_allclose(coarsen(values).to_dense(), expected, atol=1e-12)


def test_matching_names(example):
    pytest.importorskip("sklearn")
    register = ["Alder Mills", "Birch Mills", "Cedar Works"]
    assert example("match_names")["match"](["birch mils", "oak", "CEDAR WORK"], register) == [
        register[1],
        None,
        register[2],
    ]
