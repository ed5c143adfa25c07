import numpy as np

import tilesparse as ts
from tilesparse.planning import planner


def test_a_saved_plan_keeps_its_sweeps(tmp_path, monkeypatch, rng):
    monkeypatch.setattr(planner, "_sweeps", lambda csr, misses, costs: 3)
    P = ts.plan(ts.from_coo(*rng.integers(300, size=(2, 2000)), shape=(300, 300)), 8)
    P.save(tmp_path / "swept.plan")
    loaded, x = ts.load_plan(tmp_path / "swept.plan"), rng.normal(size=(300, 8))
    assert loaded._planned.analysis(False).program.sweeps == 3
    np.testing.assert_array_equal(loaded @ x, P @ x)
