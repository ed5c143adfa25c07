import gc
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import local_network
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

# --quick takes every test but those with one of these marks or fixtures, or whose id starts with one of these paths.
SLOW_MARKS = {"slow", "long", "triton", "mindspore", "toolchain"}
SLOW_FIXTURES = {"fresh_python", "hubs"}
SLOW_PATHS = (
    # They start many processes.
    *("distributed/", "robustness/", "toolchains/", "runtime/test_jit", "runtime/test_launch"),
    *("cli/test_devices", "cli/test_check_device", "cli/test_manners"),
    # They run benchmarks, examples or the manual.
    *("cli/bench/", "cli/test_bench", "test_examples", "public/test_manual", "frameworks/test_pyg_example"),
    *("dgl_layer/test_against", "dgl_layer/test_data"),
    # They use torch.compile.
    *(f"frameworks/test_torch_{name}" for name in ("compile", "devices", "export", "messages", "module")),
    # They sweep many sizes and types, or need large inputs.
    *("backends/", "datasets/", "ops/test_spmm", "planning/test_growth", "dgl_layer/test_narrow_types"),
    *("api/test_exact_sums", "api/test_messages", "conformance/test_sampling"),
)


def pytest_addoption(parser):
    parser.addoption("--device", choices=["cpu", "cuda", "npu", "ascend"], default="cpu", help="for tests/conformance")
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")
    parser.addoption("--quick", action="store_true", help="run a broad subset, and count the rest as deselected")
    parser.addoption("--long", action="store_true", help="add the tests marked long, and use Hypothesis's long profile")
    parser.addoption("--shard", default="0/1", help="K/N runs every Nth test, from the Kth")
    parser.addoption("--at-once", action="store_true", help="print each failure as it happens")
    parser.addoption("--examples", type=int, default=2000, help="for each property under --long")


def pytest_configure(config):
    local_network.stay_on_this_machine()
    os.environ["TRITON_INTERPRET"] = str(int(config.getoption("device") == "cpu"))
    examples = config.getoption("examples")
    settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=examples)
    if config.getoption("long"):
        settings.load_profile("long")


@pytest.hookimpl(trylast=True)  # so that shards are cut from what `-k` and `-m` leave
def pytest_collection_modifyitems(config, items):
    shard, shards = map(int, config.getoption("shard").split("/"))
    in_shard = set(items[shard::shards])

    def is_selected(item):
        if item not in in_shard:
            return False
        if item.get_closest_marker("long") and not config.getoption("long"):
            return False
        return not config.getoption("quick") or _is_quick(item)

    config.hook.pytest_deselected(items=[item for item in items if not is_selected(item)])
    items[:] = filter(is_selected, items)


def _is_quick(item):
    return not (
        any(mark.name in SLOW_MARKS for mark in item.iter_markers())
        or SLOW_FIXTURES.intersection(item.fixturenames)
        or item.nodeid.removeprefix("tests/").startswith(SLOW_PATHS)
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = _refuse_skip(item.config, (yield))
    if report.failed and item.config.getoption("at_once"):
        print(f"\nFAILED {item.nodeid}\n{report.longreprtext}", flush=True)
    return report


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
def repository(monkeypatch, tmp_path):
    """A local server in place of DGL's, and an empty folder for downloads."""
    with local_network.serving() as server:
        monkeypatch.setenv("DGL_REPO", server.url)
        monkeypatch.setenv("DGL_DOWNLOAD_DIR", str(tmp_path / "downloads"))
        yield server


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
