from contextlib import contextmanager

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from tilesparse import from_coo, load, plan, save
from tilesparse.io import matrix_market
from tilesparse.runtime.progress import listening

SUFFIXES = [".mtx", ".mtx.gz", ".MTX.BZ2", ".npz"]
ROW, COL = [2, 0, 2, 1, 0, 2], [3, 1, 3, 0, 0, 1]
DENSE = [[0, 1.5, 0], [-2, 0, 4]]


def extreme_values(dtype):
    if dtype is bool:
        return np.array([1, 0, 1, 1, 0, 1], bool)
    if np.issubdtype(dtype, np.integer):
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1, np.iinfo(dtype).max - 1, 7], dtype)
    values = np.array([0.1, -0.0, np.inf, np.nan, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal], dtype)
    if values.dtype.kind == "c":
        values.imag = values.real[::-1].copy()
    return values


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "dtype",
    [bool, np.int8, np.int64, np.uint64, np.float16, np.float32, np.float64, np.complex64, np.complex128],
)
def test_entries_come_back_in_order_with_exactly_their_values(tmp_path, suffix, dtype):
    values = extreme_values(dtype)
    save(tmp_path / f"a{suffix}", from_coo(ROW, COL, values, shape=(4, 5)))
    matrix = load(tmp_path / f"a{suffix}")
    assert (matrix.shape, [ids.tolist() for ids in matrix.coo()]) == ((4, 5), [ROW, COL])
    assert matrix.values.tobytes() == values.astype(matrix.dtype).tobytes()
    assert matrix.values.astype(dtype).tobytes() == values.tobytes()
    if suffix == ".npz" and dtype is not np.float16:
        assert matrix.dtype == dtype


@pytest.mark.parametrize("suffix", [".mtx", ".npz"])
def test_bfloat16_is_widened(tmp_path, entries, suffix):
    values = np.array([0.1], pytest.importorskip("ml_dtypes").bfloat16)
    save(tmp_path / f"a{suffix}", from_coo([0], [0], values, shape=(1, 1)))
    assert entries(load(tmp_path / f"a{suffix}")) == [(0, 0, 0.10009765625)]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("count", "shape"), [(6, (3, 4)), (0, (3, 4)), (0, (0, 0))])
def test_a_pattern_stays_a_pattern(tmp_path, entries, suffix, count, shape):
    pattern = from_coo(np.array(ROW)[:count], np.array(COL)[:count], shape=shape)
    save(tmp_path / f"a{suffix}", pattern)
    matrix = load(tmp_path / f"a{suffix}")
    assert (matrix.is_pattern, matrix.shape, entries(matrix)) == (True, shape, entries(pattern))


def test_a_matrix_that_is_skew_but_for_its_diagonal_is_unchanged(tmp_path, entries):
    save(tmp_path / "a.mtx", from_coo([0, 0, 1], [0, 1, 0], [3, -2, 2], shape=(2, 2)))
    assert entries(load(tmp_path / "a.mtx")) == [(0, 0, 3), (0, 1, -2), (1, 0, 2)]
    assert scipy.io.mmread(tmp_path / "a.mtx").toarray().tolist() == [[3, -2], [2, 0]]


@pytest.mark.parametrize(("row", "layout"), [([0, 0, 0, 1], "csr"), ([1, 0, 0, 0], "coo")])
@pytest.mark.parametrize("values", [None, np.array([1, 2, 4, 8], np.float16)])
def test_scipy_opens_a_saved_npz(tmp_path, entries, row, layout, values):
    matrix = from_coo(row, [1, 0, 1, 1], values, shape=(2, 2)).with_labels(np.array(["x", "é y"]))
    save(tmp_path / "a.npz", matrix)
    expected = np.zeros((2, 2))
    np.add.at(expected, matrix.coo(), matrix.values)
    opened, loaded = scipy.sparse.load_npz(tmp_path / "a.npz"), load(tmp_path / "a.npz")
    assert (opened.format, opened.toarray().tolist()) == (layout, expected.tolist())
    assert (entries(loaded), loaded.labels.tolist()) == (entries(matrix), ["x", "é y"])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_random_bits_survive_several_blocks_and_progress_adds_up(tmp_path, monkeypatch, entries, suffix):
    monkeypatch.setattr(matrix_market, "BLOCK_ENTRIES", 700)
    rng = np.random.default_rng(0)
    values = rng.integers(0, 0x7FF << 52, 2000).view(np.float64)
    matrix = from_coo(*rng.integers(0, 50, (2, 2000)), values, shape=(50, 50))
    steps = []

    @contextmanager
    def listener(label, total):
        amounts = []
        yield amounts.append
        steps.append((label, sum(amounts) / total))

    with listening(listener):
        save(tmp_path / f"a{suffix}", matrix)
        assert entries(load(tmp_path / f"a{suffix}")) == entries(matrix)
    assert steps == [(f"Writing a{suffix}", pytest.approx(1)), (f"Reading a{suffix}", pytest.approx(1))]


@pytest.mark.parametrize("suffix", [".mtx", ".npz"])
def test_a_plan_is_saved_as_its_matrix_in_the_callers_order(tmp_path, entries, suffix):
    planned = plan(from_coo(ROW, COL, np.arange(6, dtype=np.float32), shape=(4, 5)), reorder=True)
    save(tmp_path / f"a{suffix}", planned)
    save(tmp_path / f"t{suffix}", planned.T)
    assert entries(load(tmp_path / f"a{suffix}")) == list(zip(ROW, COL, range(6), strict=True))
    assert entries(load(tmp_path / f"t{suffix}")) == list(zip(COL, ROW, range(6), strict=True))


@pytest.mark.parametrize("suffix", [".mtx", ".npz"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
@pytest.mark.parametrize("kind", [scipy.sparse.coo_array, scipy.sparse.coo_matrix])
def test_a_scipy_matrix_is_saved(tmp_path, suffix, layout, kind):
    save(tmp_path / f"a{suffix}", kind(DENSE).asformat(layout))
    assert load(tmp_path / f"a{suffix}").to_dense().tolist() == DENSE


@pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")
@pytest.mark.parametrize("suffix", [".mtx", ".npz"])
@pytest.mark.parametrize("layout", ["sparse_coo", "sparse_csr", "sparse_csc"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("trained", [False, True])
def test_a_pytorch_sparse_tensor_is_saved(tmp_path, suffix, layout, dtype, trained):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(DENSE, dtype=getattr(torch, dtype)).to_sparse(layout=getattr(torch, layout))
    save(tmp_path / f"a{suffix}", tensor.requires_grad_(trained))
    assert load(tmp_path / f"a{suffix}").to_dense().tolist() == DENSE


def test_a_dense_array_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(TypeError, match="got ndarray"):
        save(tmp_path / "a.mtx", np.array(DENSE))
    assert not list(tmp_path.iterdir())


def test_an_unknown_suffix_writes_nothing(tmp_path):
    with pytest.raises(ValueError, match=r"a\.csv: the suffix .*\.mtx\.gz"):
        save(tmp_path / "a.csv", from_coo([0], [0], shape=(1, 1)))
    assert not list(tmp_path.iterdir())


def test_an_interrupted_save_leaves_the_old_file(tmp_path):
    def interrupt(amount):
        raise KeyboardInterrupt

    @contextmanager
    def listener(label, total):
        yield interrupt

    (tmp_path / "a.mtx").write_text("old")
    with listening(listener), pytest.raises(KeyboardInterrupt):
        save(tmp_path / "a.mtx", from_coo([0], [0], shape=(1, 1)))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
