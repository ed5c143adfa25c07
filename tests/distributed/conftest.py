import pytest
from ranks import Ranks

import tilesparse as ts


@pytest.fixture(scope="package")
def ranks():
    pytest.importorskip("torch")
    workers = Ranks()
    yield workers
    workers.stop()


@pytest.fixture
def cut(tmp_path):
    """Partition a matrix, and give the folder."""

    def write(A, parts, name="parts"):
        ts.distributed.partition(A, parts, tmp_path / name)
        return tmp_path / name

    return write
