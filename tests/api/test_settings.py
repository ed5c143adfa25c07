import numpy as np
import pytest

import tilesparse as ts


def test_the_thread_count_is_the_one_last_set(threads):
    threads(3)
    assert ts.get_num_threads() == 3


@pytest.mark.parametrize(("n", "error"), [(0, ValueError), (10**6, ValueError), (1.0, TypeError), (None, TypeError)])
def test_a_bad_thread_count_is_refused(threads, n, error):
    with pytest.raises(error, match="n must be"):
        threads(n)


def test_an_unknown_back_end_is_refused():
    with pytest.raises(ValueError, match=r"back end must be one of 'cpu'.*got 'abacus'"), ts.use_backend("abacus"):
        pass


def test_a_forced_back_end_overrides_the_environment_inside_its_block_only(monkeypatch):
    A = ts.from_coo([0], [0])
    monkeypatch.setenv("TILESPARSE_BACKEND", "abacus")
    with ts.use_backend("cpu"):
        assert (A @ np.ones(1)).tolist() == [1]
    with pytest.raises(ValueError, match=r"TILESPARSE_BACKEND must be one of.*'abacus'"):
        A @ np.ones(1)


def test_importing_and_multiplying_import_no_framework(fresh_python):
    script = """
        import sys, numpy as np, tilesparse as ts
        ts.plan(ts.normalize(ts.from_coo([0], [0]))) @ np.ones(1)
        print(sorted({"torch", "mindspore", "triton", "ml_dtypes"} & set(sys.modules)))
    """
    assert fresh_python(script) == "[]"


def test_loading_and_multiplying_do_not_import_scipy(fresh_python, tmp_path):
    ts.save(tmp_path / "a.npz", ts.from_coo([0, 1], [1, 0], [2.0, 3.0]))
    script = f"""
        import sys, numpy as np, tilesparse as ts
        print((ts.load({str(tmp_path / "a.npz")!r}) @ np.ones((2, 2))).sum())
        print("scipy" in sys.modules)
    """
    assert fresh_python(script).split() == ["10.0", "False"]
