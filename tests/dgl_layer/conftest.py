import importlib.util

import pytest

torch = pytest.importorskip("torch")

from dgl_programs import assert_same, plain  # noqa: E402


def pytest_itemcollected(item):
    """`-k against_dgl` selects every test that needs DGL itself."""
    if "real" in item.fixturenames:
        item.extra_keyword_matches.add("against_dgl")


@pytest.fixture(scope="session")
def real():
    """DGL itself."""
    if not importlib.util.find_spec("dgl"):
        pytest.skip("DGL is not installed: see docs/benchmarks.md")
    from benchmarks.dgl_release import import_dgl

    return import_dgl()


@pytest.fixture
def same(real):
    """Run a program, which takes the module `dgl`, under DGL and under ours from one seed, and compare the results."""
    import tilesparse.dgl as ours

    def run(program):
        results = []
        for module in (ours, real):
            torch.manual_seed(0)
            results.append(plain(program(module)))
        assert_same(*results)

    return run


@pytest.fixture
def both_refuse(real):
    import tilesparse.dgl as ours

    def run(program):
        for module in (ours, real):
            with pytest.raises(module.DGLError):
                program(module)

    return run
