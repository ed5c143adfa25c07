import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import tilesparse as ts

# Seeded, and without deadlines, since an example may have a kernel to compile.
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture
def data_dir():
    """The folder of real matrices and sample files."""
    folder = os.environ.get("TILESPARSE_DATA")
    if not folder:
        pytest.skip("TILESPARSE_DATA does not name a folder of sample data")
    return Path(folder)


@pytest.fixture
def threads():
    """`ts.set_num_threads`, undone after the test."""
    before = ts.get_num_threads()
    yield ts.set_num_threads
    ts.set_num_threads(before)
