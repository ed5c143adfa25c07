import warnings

import pytest

from tilesparse.io import load
from tilesparse.io.text import lines


@pytest.fixture(autouse=True)
def no_unexpected_warnings():
    """A reader either reads or refuses."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", category=UserWarning, module="tilesparse")
        yield


@pytest.fixture
def load_text(tmp_path):
    """Load a file with the given contents."""

    def run(contents, name="graph.txt", **options):
        path = tmp_path / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return load(path, **options)

    return run


@pytest.fixture
def entries():
    """A matrix's entries in order, as `(row, col)` for a pattern and `(row, col, value)` otherwise."""

    def run(matrix):
        columns = matrix.coo() if matrix.is_pattern else (*matrix.coo(), matrix.values)
        return list(zip(*(column.tolist() for column in columns), strict=True))

    return run


@pytest.fixture
def small_blocks(monkeypatch):
    """Cut text into blocks of a few lines."""
    monkeypatch.setattr(lines, "CHUNK_CHARS", 50)
