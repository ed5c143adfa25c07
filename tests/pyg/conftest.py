import pytest


@pytest.fixture(scope="module")
def installed():
    pytest.importorskip("torch_geometric")
    import tilesparse.pyg

    tilesparse.pyg.install()
    yield
    tilesparse.pyg.uninstall()
