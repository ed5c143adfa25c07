"""The fuzz targets still run. Their seeds open, and so a run does not only see refusals."""

import importlib

import pytest


def test_every_target_takes_its_seeds_and_some_damage(request, tmp_path, monkeypatch, rng):
    pytest.importorskip("torch")
    monkeypatch.syspath_prepend(request.config.rootpath)
    targets, results = importlib.import_module("fuzz.targets"), []
    opened = targets.opened
    monkeypatch.setattr(targets, "opened", lambda *args: results.append(opened(*args)) or results[-1])
    for name, make in targets.TARGETS.items():
        (tmp_path / name).mkdir()
        target = make(tmp_path / name)
        results.clear()
        for seed in target.seeds:
            target.run(seed)
        assert sum(result is not None for result in results) >= len(target.seeds) / 2, name
        for seed in target.seeds:
            target.run(seed[: rng.integers(len(seed))] + rng.bytes(5))
