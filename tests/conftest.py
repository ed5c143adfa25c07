import gc
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import tilesparse as ts

gc.set_threshold(50_000)  # Compilers make many objects, and collecting them as often as usual is 6% of the time.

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


def pytest_addoption(parser):
    parser.addoption("--device", choices=["cpu", "cuda", "npu", "ascend"], default="cpu", help="for tests/conformance")
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")
    parser.addoption("--long", action="store_true", help="add the tests marked long, and use Hypothesis's long profile")
    parser.addoption("--examples", type=int, default=2000, help="for each property under --long")


def pytest_configure(config):
    os.environ["TRITON_INTERPRET"] = str(int(config.getoption("device") == "cpu"))
    config.addinivalue_line("markers", "long: too slow or too large for CI; runs under --long")
    examples = config.getoption("examples")
    settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=examples)
    if config.getoption("long"):
        settings.load_profile("long")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("long"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _refuse_skip(item.config, (yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip(collector.config, (yield))


def _refuse_skip(config, report):
    if report.skipped and config.getoption("no_skips"):
        report.outcome, report.longrepr = "failed", f"--no-skips: {report.longrepr}"
    return report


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


class Entries(NamedTuple):
    """A matrix as plain arrays, in the order that `reference` takes them."""

    shape: tuple
    row: np.ndarray
    col: np.ndarray
    values: np.ndarray | None

    @property
    def T(self):
        return Entries(self.shape[::-1], self.col, self.row, self.values)

    def holding(self, values):
        return self._replace(values=values)

    def matrix(self):
        return ts.from_coo(self.row, self.col, self.values, shape=self.shape)

    def dense(self):
        dense = np.zeros(self.shape)
        np.add.at(dense, (self.row, self.col), 1 if self.values is None else self.values)
        return dense


@pytest.fixture(scope="session")
def make_entries():
    """Seeded entries in no order: a dense corner, duplicates, scattered entries, and an empty last row and column."""

    def make(rows=13, cols=9, scattered=20, dtype=np.float64, seed=0):
        rng = np.random.default_rng(seed)
        corner = np.indices((min(rows - 1, 8), min(cols - 1, 5))).reshape(2, -1)
        cells = np.hstack([corner, corner[:, :3], rng.integers([[rows - 1], [cols - 1]], size=(2, scattered))])
        row, col = rng.permutation(cells, axis=1)
        return Entries((rows, cols), row, col, rng.uniform(0.5, 2, len(row)).astype(dtype))

    return make


@pytest.fixture
def entries(make_entries):
    """A 13 x 9 matrix of positive float64 values."""
    return make_entries()


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def fresh_python():
    """Run a script in a new interpreter, and give what it printed."""

    def run(script):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
